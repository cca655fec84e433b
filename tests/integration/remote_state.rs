//! State in a bucket, in every cloud. Each checkout is a folder of its own in one lab.

use rustix::process::Signal;

use crate::support::{Cloud, Lab, Run, Store, in_every_cloud, wait_until};

/// Steps log to the lab's root, which stands for the world outside the checkouts.
fn team(store: &Store) -> Lab {
    let mut lab = Lab::local(&["a", "b"]);
    lab.environment = store.environment();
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

fn fresh_checkout_finds_nothing_to_do_and_runs_the_hooks_of_a_host_that_left(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
    lab.run(&at("A", "apply")).ok();
    assert_eq!(lab.drain("log"), EVERYTHING);
    lab.run(&at("B", "plan --check")).ok();
    lab.run(&at("B", "apply")).ok().says("0 changed");
    lab.edit("B/inventory.yml", "  b: {groups: web}\n", "")
        .run(&at("B", "apply"))
        .ok();
    assert_eq!(lab.drain("log"), ["bye b"]);
}

fn of_two_applies_started_together_one_runs(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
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

fn run_killed_with_its_folder_deleted_resumes_elsewhere_after_unlock(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
    let apply = lab.write("hold", "").spawn(&at("A", "apply"));
    wait_in_mid_run(&lab);
    apply.signal(Signal::KILL);
    apply.wait();
    lab.sh("rm -r A hold");
    unlock(&lab, lab.run(&at("B", "apply")).exits(2));
    lab.run(&at("B", "apply")).ok().says("its end is unknown");
    assert_eq!(lab.drain("log"), EVERYTHING);
}

fn once_step_is_in_the_store_before_it_starts(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
    lab.tasks(&["local-exec: {command: 'true'}", "name: look, local-exec: {command: '$LANDFALL state list -i B/inventory.yml --limit {{ host.name }} | grep \"look  *unknown\"'}, run: once"]).run("apply").ok();
}

fn store_stopped_in_mid_run_loses_nothing(cloud: Cloud) {
    let mut store = Store::new(cloud);
    let lab = team(&store);
    let apply = lab.write("hold", "").spawn(&at("A", "apply"));
    wait_in_mid_run(&lab);
    store.stop();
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
    store.start();
    unlock(&lab, &run);
    lab.run(&at("A", "apply"))
        .ok()
        .says("going on from")
        .lacks("(wait)");
    lab.run(&at("B", "plan --check")).ok();
    assert_eq!(lab.drain("log"), EVERYTHING);
}

fn newer_state_is_never_overwritten(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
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

fn store_that_refuses_us_is_an_error_and_never_an_empty_state(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
    let (key, refusal, no_bucket) = match cloud {
        Cloud::S3 => (
            "AWS_SECRET_ACCESS_KEY",
            "SignatureDoesNotMatch",
            "NoSuchBucket",
        ),
        Cloud::Google => (
            "GOOGLE_OAUTH_ACCESS_TOKEN",
            "AuthenticationRequired",
            "NoSuchBucket",
        ),
        Cloud::Azure => (
            "AZURE_STORAGE_KEY",
            "AuthorizationFailure",
            "ContainerNotFound",
        ),
    };
    for command in ["plan", "apply", "exec all -- true"] {
        lab.shell(&format!("{key}=d3Jvbmcta2V5 $LANDFALL {command}"))
            .exits(2)
            .says(refusal);
        let missing = store.url("missing/x");
        lab.shell(&format!("LANDFALL_STATE={missing} $LANDFALL {command}"))
            .exits(2)
            .says(no_bucket);
    }
    lab.shell(&format!("{key}='line\nbreak' $LANDFALL plan"))
        .exits(2);
    let typo = store.url("ops/team").replace("//", "/");
    lab.run(&format!("apply --state {typo}"))
        .exits(2)
        .says("lacks a slash");
    assert_eq!(lab.read_if_there("log"), None);
}

fn pull_and_push_move_state_both_ways(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = team(&store);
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
        lab.read("inventory.yml") + "state: " + &store.url("ops/team"),
    )
    .shell("unset LANDFALL_STATE; $LANDFALL plan --check")
    .exits(3)
    .says("the command changed");
}

#[test]
fn googles_limit_of_one_write_a_second_only_slows_a_run() {
    let mut store = Store::new(Cloud::Google);
    store.lab.write("data/slow", "");
    let lab = team(&store);
    lab.run("apply").ok();
    store.wait_for("slowed down");
    assert_eq!(lab.drain("log"), EVERYTHING);
    lab.run(&at("B", "plan --check")).ok();
}

#[test]
fn azures_connection_string_takes_the_place_of_its_other_variables() {
    let store = Store::new(Cloud::Azure);
    let lab = team(&store);
    lab.run("apply").ok();
    let with = |text: &str| {
        lab.shell(&format!(
            "export AZURE_STORAGE_CONNECTION_STRING=\"{text}\"
             unset AZURE_STORAGE_ACCOUNT AZURE_STORAGE_ENDPOINT
             AZURE_STORAGE_KEY=d3Jvbmcta2V5 $LANDFALL plan --check"
        ))
    };
    with("AccountName=$AZURE_STORAGE_ACCOUNT;AccountKey=$AZURE_STORAGE_KEY;BlobEndpoint=$AZURE_STORAGE_ENDPOINT;").ok();
    with("AccountKey=$AZURE_STORAGE_KEY")
        .exits(2)
        .says("neither an AccountName nor a BlobEndpoint");
}

in_every_cloud!(
    fresh_checkout_finds_nothing_to_do_and_runs_the_hooks_of_a_host_that_left,
    of_two_applies_started_together_one_runs,
    run_killed_with_its_folder_deleted_resumes_elsewhere_after_unlock,
    once_step_is_in_the_store_before_it_starts,
    store_stopped_in_mid_run_loses_nothing,
    newer_state_is_never_overwritten,
    store_that_refuses_us_is_an_error_and_never_an_empty_state,
    pull_and_push_move_state_both_ways,
);
