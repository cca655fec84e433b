//! An upgrade reruns no task and loses no saved hook.
//!
//! Each fixture is a project as a release left it after an apply. None is ever regenerated.

use crate::support::{Lab, Store, repository, require};

fn copy_of(fixture: &str) -> Lab {
    let lab = Lab::new();
    let folder = repository("tests/fixtures").join(fixture);
    lab.sh(&format!("cp -r {}/. .", folder.display()));
    lab
}

fn as_release_left_it() -> Lab {
    copy_of("release-0.1")
}

/// Host b leaves together with the play and the script of its hooks.
fn remove_host_b_and_its_play(lab: &Lab) {
    lab.sh("rm files/leave.sh; sed -i '/name: farewell/,$d' playbook.yml");
    lab.edit(
        "terraform.tfstate",
        r#", "b": {"id": "i-2", "ip": "192.0.2.12"}"#,
        "",
    );
}

const HOOKS_OF_B: &str = "leave b.old.example cluster-7\nunlist b old.example\n";

#[test]
fn upgrade_reruns_nothing() {
    let lab = as_release_left_it();
    let stored = lab.sh("cksum state/state.db");
    lab.run("plan --check").ok();
    assert_eq!(
        lab.sh("cksum state/state.db"),
        stored,
        "a plan leaves the state to the older release"
    );
    for _ in 0..2 {
        assert_eq!(lab.changes(), [""; 0]);
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn what_the_release_has_made_is_never_pruned() {
    let lab = as_release_left_it();
    let files = lab.sh("find homes -type f");
    assert_ne!(files, "");
    lab.run("apply").ok();
    lab.playbook("[]").run("apply --prune --auto-approve").ok();
    assert_eq!(lab.sh("find homes -type f"), files);
}

#[test]
fn apply_that_is_refused_leaves_the_state_to_the_older_release() {
    let lab = as_release_left_it();
    let stored = lab.sh("cksum state/state.db");
    lab.edit(
        "playbook.yml",
        "destination: staged",
        "destination: staged, mode: 0999",
    )
    .run("apply")
    .exits(2);
    assert_eq!(lab.sh("cksum state/state.db"), stored);
}

#[test]
fn upgrade_runs_the_saved_hooks_and_nothing_else() {
    let lab = as_release_left_it();
    remove_host_b_and_its_play(&lab);
    assert_eq!(lab.changes(), ["b leave", "b unlist"]);
    assert_eq!(lab.read("ran"), HOOKS_OF_B);
}

#[test]
fn upgrade_holds_for_a_state_in_s3() {
    let store = Store::s3();
    let mut lab = as_release_left_it();
    lab.environment = store.environment();
    lab.run("state push state/state.db").ok();
    lab.sh("rm -r state");
    lab.run("plan --check").ok();
    remove_host_b_and_its_play(&lab);
    assert_eq!(lab.changes(), ["b leave", "b unlist"]);
    assert_eq!(lab.read("ran"), HOOKS_OF_B);
}

#[test]
fn older_state_can_be_pushed_over_an_older_one() {
    let lab = as_release_left_it();
    lab.sh("cp -r state backup");
    lab.run("state push backup/state.db").ok();
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn old_records_of_unnamed_tasks_match_after_another_is_put_in_above() {
    let lab = as_release_left_it();
    let first = "    - {remote-exec: {inline: [set -u, echo format";
    let inserted = "    - {remote-exec: {inline: [set -u, echo new >>../../ran]}, run: once}\n";
    lab.edit("playbook.yml", first, &format!("{inserted}{first}"))
        .run("apply")
        .ok();
    let mut ran = lab.drain("ran");
    ran.retain(|line| ["format", "seed", "join", "new"].contains(&line.as_str()));
    assert_eq!(ran, ["new", "new"]);
}

/// In it, `tf` has deleted c, which the outputs still list. `restart` is owed on a, to a task that
/// has been deleted. An unnamed task has been removed, and so has a playbook with a hook.
#[test]
fn state_of_format_version_2_opens_whole() {
    require("tofu");
    let lab = copy_of("state-v2");
    lab.sh("sed -i '/name: check/d' playbook.yml");
    let seed = "    - {run: once, remote-exec: {inline: [set -u, echo seed >>../../ran]}}\n";
    lab.edit("playbook.yml", "  tasks:\n", &format!("  tasks:\n{seed}"));
    assert_eq!(lab.changes(), ["a restart"]);
    lab.run("tf destroy --auto-approve").ok();
    assert_eq!(
        lab.drain("ran"),
        ["restart a", "unmonitor a eu", "unmonitor b eu"]
    );
}

/// In it, a loop has run once for each item, `restart` is owed to a loop, and a hook that loops is
/// saved with the results that it reads. landfall has created one of two folders.
#[test]
fn state_of_format_version_3_opens_whole() {
    let lab = copy_of("state-v3");
    lab.sh("sed -i '/name: gate/d' playbook.yml");
    assert_eq!(lab.changes(), ["a restart"]);
    let plan = lab.playbook("[]").run("plan --json");
    assert_eq!(plan.ok().steps("unclaimed"), ["a directory made"]);
    lab.run("destroy --auto-approve").ok();
    assert_eq!(
        lab.drain("ran"),
        ["release id-p", "release id-q", "restart"]
    );
}

/// In it, a task has run for the whole play, an `after` is owed, and a module's hook is saved with
/// its script, its input, a result and facts.
#[test]
fn state_of_format_version_4_opens_whole() {
    let lab = copy_of("state-v4");
    lab.edit("playbook.yml", "{name: gate,", "{name: gate, if: 'false',");
    lab.run("apply").ok();
    assert_eq!(lab.drain("ran"), ["undrain"]);
    lab.sh("rm -r site");
    lab.playbook("[]").run("destroy --auto-approve").ok();
    assert_eq!(lab.drain("ran"), ["release shop.test id-7 Linux"]);
}

/// In it, landfall has created three files, a line and a link, and found a fourth file. One file is
/// unclaimed already, and its loop sets off `reload`. A saved hook reads a secret.
#[test]
fn state_of_format_version_5_opens_whole() {
    let lab = copy_of("state-v5");
    assert_eq!(lab.changes(), [""; 0]);
    lab.run("apply --prune --auto-approve").ok();
    assert_eq!(lab.drain("ran"), ["reload"]);

    lab.sh("sed -i '/name: things/,$d' playbook.yml");
    lab.run("apply --prune --auto-approve").ok();
    assert_eq!(lab.sh("cd homes/a; ls; cat found"), "found\ntheirs\n");
}

#[test]
fn hook_saved_in_format_version_5_fetches_its_secret() {
    let lab = copy_of("state-v5");
    lab.write("token", "later")
        .playbook("[]")
        .run("destroy --auto-approve")
        .ok();
    assert_eq!(lab.drain("ran"), ["release later"]);
}

#[test]
fn logs_of_an_older_release_are_shown_beside_new_ones() {
    let lab = copy_of("state-v4");
    lab.run("apply").exits(1);
    let runs = lab.run("logs --runs --json").events("run");
    assert_eq!(runs[0]["outcome"], "unknown");
    assert_eq!(runs.last().unwrap()["outcome"], "failed");
    lab.run("logs --run 1").says("a (migrate): changed: new\n");
}

/// In it, a forced run has failed with b drained, and a hook is saved from a play with guards.
#[test]
fn state_of_format_version_6_opens_whole() {
    let lab = copy_of("state-v6");
    lab.run("logs --runs").says("apply --force").says("failed");
    lab.run("logs --failed")
        .says("b (gate): failed: exit status 1 [20");
    lab.write("open-b", "").run("apply").ok();
    lab.playbook("[]").run("destroy --auto-approve").ok();
    assert_eq!(
        lab.drain("ran"),
        ["drain b", "leave a", "leave b", "undrain b"]
    );
}
