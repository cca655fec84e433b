//! `download`, from local files.

use super::{NOTHING, local_host};

#[test]
fn download_keeps_the_old_file_on_a_wrong_sum_and_follows_its_url_without_one() {
    let lab = local_host();
    lab.write("v1", "one").write("v2", "two");
    let url = format!("file://{}", lab.path("v1").display());
    lab.tasks(&[&format!(
        "name: it, download: {{url: '{url}', destination: app}}"
    )])
    .changes();
    lab.sh("chmod 700 homes/a/app; mv v2 later");
    lab.edit("playbook.yml", "/v1", "/v2").run("apply").exits(1);
    lab.sh("mv later v2");
    lab.run("apply").ok().says("the url changed");
    assert_eq!(
        lab.sh("cat homes/a/app; stat -c %a homes/a/app"),
        "two700\n"
    );
    assert_eq!(lab.changes(), NOTHING);

    lab.edit(
        "playbook.yml",
        "/v2', ",
        &format!("/v1', sha256: {}, ", "a".repeat(64)),
    );
    lab.run("apply").exits(1).says("has the sha256 7692c3ad");
    assert_eq!(lab.sh("ls -A homes/a; cat homes/a/app"), "app\ntwo");
}

#[test]
fn sensitive_download_is_private() {
    let lab = local_host();
    let url = format!("file://{}", lab.write("key", "").path("key").display());
    lab.tasks(&[&format!(
        "sensitive: true, download: {{url: '{url}', destination: key}}"
    )]);
    lab.changes();
    assert_eq!(lab.sh("stat -c %a homes/a/key"), "600\n");
}

#[test]
fn download_follows_its_url_whichever_step_last_fetched_the_file() {
    let lab = local_host();
    lab.write("v1", "one").write("v2", "two");
    let download = format!(
        "download: {{url: 'file://{}{{{{ item }}}}', destination: app}}",
        lab.path("v").display()
    );
    for (version, content) in [(1, "one"), (2, "two"), (1, "one")] {
        lab.tasks(&[&format!("for_each: [{version}], {download}")])
            .changes();
        assert_eq!(lab.read("homes/a/app"), content);
        assert_eq!(lab.changes(), NOTHING);
    }
}
