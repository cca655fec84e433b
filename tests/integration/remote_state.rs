//! State in S3, against a real MinIO. Each checkout is a folder of its own in one lab.

use rustix::process::Signal;

use crate::support::{Lab, Minio, Run, wait_until};

/// Steps log to the lab's root, which stands for the world outside the checkouts.
fn team(minio: &Minio) -> Lab {
    let mut lab = Lab::local(&["a", "b"]);
    lab.environment = minio.environment();
    lab.tasks(&[
        "name: init, local-exec: {command: 'echo init {{ host.name }} >>~/log'}, run: once",
        "name: wait, local-exec: {command: 'touch ~/waiting-{{ host.name }}; while [ -e ~/hold ]; do sleep 0.05; done'}",
        "name: last, local-exec: {command: 'echo last {{ host.name }} >>~/log'}, run: once",
        "name: bye, when: destroy, local-exec: {command: 'echo bye {{ host.name }} >>~/log'}",
    ]);
    lab.sh("for name in A B; do mkdir $name; cp *.yml $name; done");
    lab
}

fn at(checkout: &str, command: &str) -> String {
    format!("{command} {checkout}/playbook.yml -i {checkout}/inventory.yml --auto-approve")
}

fn wait_in_mid_run(lab: &Lab) {
    wait_until(|| lab.path("waiting-a").exists() && lab.path("waiting-b").exists());
    wait_until(|| lab.run("state list").stdout.matches("done").count() == 2);
}

fn unlock(lab: &Lab, refusal: &Run) {
    let id = refusal
        .all
        .split("state unlock ")
        .nth(1)
        .unwrap()
        .split('`')
        .next()
        .unwrap();
    lab.run("state unlock 0000").exits(2).says(id);
    lab.run(&format!("state unlock {id}")).ok();
}

const EVERYTHING: [&str; 4] = ["init a", "init b", "last a", "last b"];

#[test]
fn fresh_checkout_finds_nothing_to_do_and_runs_the_hooks_of_a_host_that_left() {
    let minio = Minio::new();
    let lab = team(&minio);
    lab.run(&at("A", "apply")).ok();
    assert_eq!(lab.drain("log"), EVERYTHING);
    lab.run(&at("B", "plan --check")).ok();
    lab.run(&at("B", "apply")).ok().says("0 changed");
    lab.edit("B/inventory.yml", "  b: {groups: web}\n", "")
        .run(&at("B", "apply"))
        .ok();
    assert_eq!(lab.drain("log"), ["bye b"]);
}

#[test]
fn of_two_applies_started_together_one_runs() {
    let minio = Minio::new();
    let lab = team(&minio);
    lab.write("hold", "");
    let mut both = [lab.spawn(&at("A", "apply")), lab.spawn(&at("B", "apply"))];
    wait_until(|| both.iter_mut().any(|apply| apply.has_ended()));
    wait_in_mid_run(&lab);
    lab.run(&at("B", "plan")).ok();
    lab.run("exec all -- true").ok();
    let mut patient = lab.spawn("apply --lock-timeout 2m");
    patient.wait_for("waiting: the state is locked by tester");
    lab.drain("hold");
    let mut statuses = both.map(|apply| apply.wait().status);
    statuses.sort_unstable();
    patient.wait().ok().says("0 changed");
    assert_eq!(
        (statuses, lab.drain("log")),
        ([0, 2], EVERYTHING.map(String::from).to_vec())
    );
}

#[test]
fn run_killed_with_its_folder_deleted_resumes_elsewhere_after_unlock() {
    let minio = Minio::new();
    let lab = team(&minio);
    let apply = lab.write("hold", "").spawn(&at("A", "apply"));
    wait_in_mid_run(&lab);
    apply.signal(Signal::KILL);
    apply.wait();
    lab.sh("rm -r A hold");
    unlock(&lab, lab.run(&at("B", "apply")).exits(2));
    lab.run(&at("B", "apply")).ok().says("its end is unknown");
    assert_eq!(lab.drain("log"), EVERYTHING);
}

#[test]
fn once_step_is_in_the_store_before_it_starts() {
    let minio = Minio::new();
    let lab = team(&minio);
    lab.tasks(&["local-exec: {command: 'true'}", "name: look, local-exec: {command: '$LANDFALL state list -i B/inventory.yml --limit {{ host.name }} | grep \"look  *unknown\"'}, run: once"]).run("apply").ok();
}

#[test]
fn store_stopped_in_mid_run_loses_nothing() {
    let mut minio = Minio::new();
    let lab = team(&minio);
    let apply = lab.write("hold", "").spawn(&at("A", "apply"));
    wait_in_mid_run(&lab);
    minio.stop();
    lab.drain("hold");
    let run = apply.wait();
    run.exits(1)
        .says("the state was not saved")
        .says("nothing is lost");
    assert_eq!(
        lab.read("log").matches("last").count(),
        0,
        "a once step may not start unrecorded"
    );
    lab.run(&at("B", "plan")).exits(2).says("cannot read");
    minio.start();
    unlock(&lab, &run);
    lab.run(&at("A", "apply"))
        .ok()
        .says("going on from")
        .lacks("(wait)");
    lab.run(&at("B", "plan --check")).ok();
    assert_eq!(lab.drain("log"), EVERYTHING);
}

#[test]
fn newer_state_is_never_overwritten() {
    let minio = Minio::new();
    let lab = team(&minio);
    let slow = lab.write("hold", "").spawn(&at("A", "apply"));
    wait_in_mid_run(&lab);
    unlock(&lab, lab.run(&at("B", "apply")).exits(2));
    lab.edit("B/playbook.yml", "~/hold", "~/nothing")
        .run(&at("B", "apply"))
        .ok();
    lab.drain("hold");
    slow.wait().exits(1).says("not overwritten");
    lab.run(&at("B", "plan --check")).ok();
    assert_eq!(lab.drain("log"), EVERYTHING);
}

#[test]
fn store_that_refuses_us_is_an_error_and_never_an_empty_state() {
    let minio = Minio::new();
    let lab = team(&minio);
    for command in ["plan", "apply", "exec all -- true"] {
        lab.shell(&format!(
            "AWS_SECRET_ACCESS_KEY=wrong-key $LANDFALL {command}"
        ))
        .exits(2)
        .says("SignatureDoesNotMatch");
        lab.shell(&format!(
            "LANDFALL_STATE=s3://missing/x $LANDFALL {command}"
        ))
        .exits(2)
        .says("NoSuchBucket");
    }
    assert_eq!(lab.read_if_there("log"), None);
}

#[test]
fn pull_and_push_move_state_both_ways() {
    let minio = Minio::new();
    let lab = team(&minio);
    lab.run("apply --state here").ok();
    lab.run("state pull backup --state here").ok();
    lab.run("state push backup").ok();
    lab.edit("playbook.yml", "sleep 0.05", "sleep 0.06")
        .run("apply")
        .ok()
        .says("2 changed");
    lab.run("state push backup").exits(2).says("is older than");
    lab.sh("$LANDFALL state pull later; $LANDFALL state push later --state there; $LANDFALL plan --check --state there; $LANDFALL state push backup --force");
    lab.write(
        "inventory.yml",
        lab.read("inventory.yml") + "state: s3://ops/team\n",
    )
    .shell("unset LANDFALL_STATE; $LANDFALL plan --check")
    .exits(3)
    .says("the command changed");
}
