//! `git`, from local repositories.

use rustix::process::Signal;

use super::{NOTHING, local_host};
use crate::support::wait_until;

#[test]
fn git_never_discards_local_work() {
    let lab = local_host();
    let commit = "git -c user.name=tests -c user.email=tests@example.org commit -qam";
    lab.sh(&format!(
        "git init -q -b main repo; cd repo; echo 1 >version; git add .; {commit} 1"
    ));
    let first = lab.sh("git -C repo rev-parse HEAD");
    let task = format!(
        "name: it, git: {{url: {}, destination: app, ref: main}}",
        lab.path("repo").display()
    );
    lab.tasks(&[&task]).changes();
    lab.write("homes/a/app/version", "edited");
    assert_eq!(lab.changes(), NOTHING);

    // The branch is rewritten, which makes no local work of the commit that was deployed.
    lab.sh(&format!(
        "cd repo; echo 2 >version; {commit} 2 --amend; git branch old {}",
        first.trim()
    ));
    lab.run("apply").exits(1).says("has local edits");
    lab.sh(&format!("cd homes/a/app; {commit} mine"));
    lab.run("apply").exits(1).says("has local commits");
    assert_eq!(lab.read("homes/a/app/version"), "edited");
    lab.sh("git -C homes/a/app reset -q --hard HEAD~");
    assert_eq!(lab.changes(), ["a it"]);
    assert_eq!(lab.read("homes/a/app/version"), "2\n");

    let tag = lab.sh("cd repo; git -c user.name=tests -c user.email=tests@example.org tag -am 1 v1 old; git rev-parse v1");
    for id in [tag.trim(), &first[..8], first.trim()] {
        lab.tasks(&[&task.replace("ref: main", &format!("ref: '{id}'"))])
            .changes();
        assert_eq!(lab.read("homes/a/app/version"), "1\n");
        assert_eq!(lab.changes(), NOTHING);
    }
    lab.write("homes/a/theirs/file", "");
    lab.edit("playbook.yml", "destination: app", "destination: theirs");
    lab.run("apply").exits(1).says("is no git checkout");
}

#[test]
fn git_finishes_a_checkout_that_was_cut_short() {
    let lab = local_host();
    lab.sh(
        "git init -q -b main repo; cd repo; echo 'm filter=gate' >.gitattributes
            for v in 1 2; do
              for file in a b m z only-$v; do echo $v >$file; done
              git add .; git -c user.name=tests -c user.email=tests@example.org commit -qm $v
              git tag v$v; rm only-$v
            done",
    );
    // Git stops at the file `m`, while `gate` exists.
    lab.write(
        "gitconfig",
        "[filter \"gate\"]\nsmudge = \"while test -e ../gate; do touch ../stuck; sleep 0.05; done; cat\"\n",
    );
    let folder = lab.path("").display().to_string();
    lab.tasks(&[&format!(
        "name: it, git: {{url: {folder}/repo, destination: app, ref: '{{{{ vars.ref }}}}'}}, \
         environment: {{GIT_CONFIG_GLOBAL: {folder}/gitconfig}}"
    )]);
    let apply = |reference| format!("apply --json --var ref={reference}");
    let cut_short = |reference| {
        lab.write("homes/a/gate", "");
        let run = lab.spawn(&apply(reference));
        wait_until(|| lab.path("homes/a/stuck").exists());
        run.signal(Signal::TERM);
        run.wait();
        lab.sh("rm homes/a/gate homes/a/stuck");
    };
    let assert_mended_to_v1 = || {
        assert_eq!(lab.run(&apply("v1")).ok().steps("changed"), ["a it"]);
        let tree = lab.sh("cd homes/a/app; git status --porcelain; cat * | xargs");
        assert_eq!(tree, "1 1 1 1 1\n");
        assert_eq!(lab.run(&apply("v1")).ok().steps("changed"), NOTHING);
    };
    cut_short("v1");
    assert_mended_to_v1();
    cut_short("v2");
    assert_eq!(lab.read("homes/a/app/a"), "2\n");
    lab.write("homes/a/app/b", "");
    assert_mended_to_v1();

    cut_short("v2");
    lab.write("homes/a/app/z", "edited");
    lab.run(&apply("v2"))
        .exits(1)
        .says("git will not finish it");
    assert_eq!(lab.read("homes/a/app/z"), "edited");
    lab.sh("rm homes/a/app/z");
    assert_mended_to_v1();
}

#[test]
fn git_that_is_refused_for_a_file_in_its_way_can_stay_where_it_was() {
    let lab = local_host();
    lab.sh("git init -q -b main repo; cd repo
            for v in 1 2; do
              echo $v >$v; git add .
              git -c user.name=tests -c user.email=tests@example.org commit -qm $v; git tag v$v
            done");
    let url = lab.path("repo");
    let task = format!("git: {{url: {}, destination: app, ref: v1}}", url.display());
    lab.tasks(&[&task]).changes();
    lab.write("homes/a/app/2", "theirs");
    lab.tasks(&[&task.replace("v1}", "v2}")])
        .run("apply")
        .exits(1);
    assert_eq!(lab.tasks(&[&task]).changes(), NOTHING);
    assert_eq!(lab.read("homes/a/app/2"), "theirs");
}
