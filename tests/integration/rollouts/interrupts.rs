//! No host is left drained without a word.

use super::released;
use crate::support::{Lab, Running, wait_until};

/// A release that is waiting in this step, and has had its first Ctrl-C.
fn interrupted_at(lab: &Lab, step: &str) -> Running {
    lab.write(&format!("hold-{step}"), "");
    let mut running = lab.spawn("apply --var release=2");
    wait_until(|| lab.read_if_there("log").is_some_and(|it| it.contains(step)));
    running.press_ctrl_c();
    running.wait_for("and for a to finish the group");
    running
}

#[test]
fn first_ctrl_c_lets_a_drained_host_finish_its_group_and_no_more() {
    for step in ["drain-a", "restart-a"] {
        let lab = released(Lab::local(&["a", "b"]), "1");
        let below = "    - {local-exec: {command: echo below >>log}}";
        lab.playbook(&(lab.read("playbook.yml") + below));
        let running = interrupted_at(&lab, step);
        lab.sh("rm hold-*");
        running.wait().exits(130).lacks("owed");
        assert_eq!(lab.log(), "drain-a restart-a undrain-a");
    }
}

#[test]
fn host_that_finishes_its_group_keeps_its_retries_and_its_rescue() {
    let lab = released(Lab::local(&["a", "b"]), "1");
    let retried = "name: restart, retries: 2, delay: 10ms,";
    lab.edit("playbook.yml", "name: restart,", retried)
        .write("fail-restart-a", "");
    let running = interrupted_at(&lab, "drain-a");
    lab.sh("rm hold-*");
    running.wait().exits(130).says("owed: a (undrain)");
    assert_eq!(
        lab.log(),
        "drain-a restart-a restart-a restart-a rollback-a"
    );
}

#[test]
fn second_ctrl_c_stops_the_group_and_the_summary_names_the_drained_host() {
    let lab = released(Lab::local(&["a", "b"]), "1");
    let running = interrupted_at(&lab, "restart-a");
    running.press_ctrl_c();
    running.wait().exits(130).says("owed: a (undrain)");
    assert_eq!(lab.log(), "drain-a restart-a");

    let summary = lab.run("apply --limit b --json").ok().events("summary");
    assert_eq!(
        summary[0]["owed"],
        serde_json::json!([{"host": "a", "play": "app", "task": "undrain"}])
    );
    lab.sh("rm hold-*");
    lab.run("apply").ok().lacks("owed:");
}

#[test]
fn steps_that_were_sent_ahead_end_with_the_group() {
    let lab = Lab::local(&["a"]);
    let step = |name: &str| format!("{{remote-exec: {{inline: echo {name} >>../../log}}}}");
    let [drain, one, two, below] = ["drain", "one", "two", "below"].map(step);
    let held = "echo held >>../../log; while test -e ../../hold-held; do sleep 0.01; done";
    lab.playbook(&format!(
        "- hosts: a
  tasks:
    - before: [{drain}]
      tasks: [{{remote-exec: {{inline: '{held}'}}}}, {one}, {two}]
    - {below}"
    ));
    let running = interrupted_at(&lab, "held");
    lab.sh("rm hold-*");
    running.wait().exits(130);
    assert_eq!(lab.log(), "drain held one two");
}
