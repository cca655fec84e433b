//! What `exclusive` deletes, and what it spares.

use super::{NOTHING, local_host};
use crate::support::Lab;

const EXCLUSIVE: &str = "name: site, file: {source: site/, destination: www, exclusive: true}";

#[test]
fn exclusive_deletes_what_the_source_lacks_and_follows_no_link() {
    let lab = local_host();
    lab.write("site/kept", "1")
        .write("site/sub/kept", "1")
        .write("outside/file", "");
    lab.sh(r#"mkdir -p homes/a/www/sub homes/a/www/old/deep; cd homes/a/www; ln -s ../../../outside link
              touch -- -rf .hidden sub/stale old/deep/file "$(printf 'a\nb\377')""#);
    lab.tasks(&[
        "name: earlier, file: {content: a, destination: www/earlier}",
        "name: site, file: {source: site/, destination: www, exclusive: true}",
        "directory: {path: www}",
        "directory: {path: www/uploads}",
        "name: later, file: {content: a, destination: www/extra/later}",
    ]);
    lab.run("plan --diff")
        .ok()
        .says("8 paths to delete")
        .says("--- ./www/sub/stale\n    to be deleted");
    lab.changes();
    lab.write("homes/a/www/uploads/theirs", "");
    let listing =
        ". ./earlier ./extra ./extra/later ./kept ./sub ./sub/kept ./uploads ./uploads/theirs\n";
    assert_eq!(lab.sh("cd homes/a/www; find . | sort | xargs"), listing);
    assert!(lab.path("outside/file").exists());
    assert_eq!(lab.changes(), NOTHING);
    lab.write("homes/a/www/new", "");
    assert_eq!(lab.changes(), ["a site"]);

    lab.sh("ln -s . homes/a/self");
    lab.tasks(&["file: {source: site/, destination: self, exclusive: true}"]);
    lab.run("apply").exits(1).says("is the login folder");
}

#[test]
fn exclusive_spares_what_is_kept_under_another_spelling() {
    let lab = local_host();
    lab.write("site/index", "");
    lab.sh(
        "mkdir -p homes/a/www/linked; cd homes/a; ln -s www current; ln -s www/linked data
            touch www/real.conf; ln -s www/real.conf app.conf",
    );
    let absolute = lab.path("homes/a/www/absolute");
    lab.tasks(&[
        EXCLUSIVE,
        &format!("directory: {{path: {}}}", absolute.display()),
        "file: {content: a, destination: current/extra/file}",
        "directory: {path: data}",
        "file: {content: a, destination: app.conf}",
    ]);
    lab.write("homes/a/www/linked/theirs", "").changes();
    lab.write("homes/a/www/absolute/theirs", "");
    assert_eq!(lab.changes(), NOTHING);
    lab.write("homes/a/www/extra/stale", "");
    assert_eq!(lab.changes(), ["a site"]);
    let files = "./absolute/theirs ./extra/file ./index ./linked/theirs ./real.conf\n";
    assert_eq!(
        lab.sh("cd homes/a/www; find . -type f | sort | xargs"),
        files
    );
}

#[test]
fn exclusive_spares_what_other_hosts_delegate_even_outside_the_limit() {
    let lab = Lab::local(&["a", "b"]);
    lab.write("site/index", "").sh("mkdir -p homes/a homes/b");
    lab.playbook(&format!(
        "- {{hosts: a, tasks: [{{{EXCLUSIVE}}}]}}
- {{hosts: b, tasks: [{{delegate_to: a, file: {{content: b, destination: www/b.conf}}}}]}}"
    ));
    lab.changes();
    assert_eq!(lab.changes(), NOTHING);
    lab.run("apply --limit a").ok();
    assert_eq!(lab.read("homes/a/www/b.conf"), "b");
}

#[test]
fn exclusive_deletes_nothing_while_a_path_in_it_is_unknown() {
    let lab = local_host();
    lab.write("site/index", "")
        .write("homes/a/www/data/theirs", "")
        .write("homes/a/www/stale", "");
    let find = "name: find, remote-exec: {inline: [echo data]}, register: found";
    let loop_in = |folder: &str| {
        let items = "for_each: '{{ [results.found.stdout] }}'";
        format!("name: folders, {items}, directory: {{path: '{folder}{{{{ item }}}}'}}")
    };
    let one = "name: folders, directory: {path: 'www/{{ results.found.stdout }}'}";
    let named_by_url =
        "name: folders, download: {url: 'file:///{{ results.found.stdout }}', destination: www/}";
    for keeper in [
        &loop_in("www/"),
        &loop_in("./"),
        &loop_in(""),
        one,
        named_by_url,
    ] {
        lab.tasks(&[EXCLUSIVE, find, keeper]);
        lab.run("plan").ok().lacks("to delete");
        lab.run("apply")
            .exits(1)
            .says("which paths there `folders` on a keeps");
        assert!(lab.path("homes/a/www/stale").exists());
    }
    lab.tasks(&[find, &loop_in("www/"), EXCLUSIVE]).changes();
    assert!(lab.path("homes/a/www/data/theirs").exists());
    assert!(!lab.path("homes/a/www/stale").exists());

    lab.write("homes/a/www/stale", "");
    lab.tasks(&[EXCLUSIVE, find, &loop_in("www/data/")])
        .changes();
    assert!(lab.path("homes/a/www/data/theirs").exists());
    assert!(!lab.path("homes/a/www/stale").exists());
}

#[test]
fn exclusive_refuses_a_folder_that_an_archive_fills() {
    let lab = local_host();
    lab.write("site/index", "")
        .sh("touch run; tar -cf app.tar run");
    lab.tasks(&["unpack: {source: app.tar, destination: www}", EXCLUSIVE]);
    lab.run("apply").exits(1).says("a folder of its own");
    assert!(lab.path("homes/a/www/run").exists());
}

#[test]
fn exclusive_refuses_a_folder_in_a_checkout() {
    let lab = local_host();
    lab.write("site/index", "").write("repo/www/tracked", "");
    lab.sh("cd repo; git init -q; git add .
            git -c user.name=tests -c user.email=tests@example.org commit -qm 1");
    let url = lab.path("repo");
    lab.tasks(&[
        &format!("git: {{url: {}, destination: app}}", url.display()),
        &EXCLUSIVE.replace("www", "app/www"),
    ]);
    lab.run("apply").exits(1).says("a folder of its own");
    assert!(lab.path("homes/a/app/www/tracked").exists());
}
