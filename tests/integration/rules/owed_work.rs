//! Owed work is never lost, and `run: once` never runs twice.

use rustix::process::Signal;

use crate::support::{Lab, wait_until};

const HELD: &str = "touch started; until [ -e go ]; do sleep 0.05; done";

#[track_caller]
fn assert_asks_for_a_taint(lab: &Lab) {
    lab.run("apply")
        .exits(1)
        .says("its end is unknown")
        .says("landfall state taint");
    assert_eq!(lab.read_on(0, "log"), "once\n");
}

fn once_step_on_a_stalled_link_is_unknown(keys: &str, signals: &[Signal]) {
    let (lab, relay) = Lab::relayed();
    lab.tasks(&[&format!(
        "name: t, run: once, {keys} remote-exec: {{inline: ['{HELD}', echo once >>log]}}"
    )]);
    let mut apply = lab.spawn("apply");
    wait_until(|| lab.path(&lab.on(0, "started")).exists());
    relay.go_silent();
    lab.write(&lab.on(0, "go"), "");
    for signal in signals {
        apply.signal(*signal);
        apply.wait_for("interrupted");
    }
    apply.wait().says("(t): unknown");
    wait_until(|| lab.written_on(0, "log") == "once\n");
    relay.resume();
    assert_asks_for_a_taint(&lab);
}

#[test]
fn once_step_on_a_stalled_link_is_unknown_after_sigterm() {
    once_step_on_a_stalled_link_is_unknown("", &[Signal::TERM]);
}

#[test]
fn once_step_on_a_stalled_link_is_unknown_after_two_ctrl_cs() {
    once_step_on_a_stalled_link_is_unknown("", &[Signal::INT, Signal::INT]);
}

#[test]
fn once_step_on_a_stalled_link_is_unknown_after_its_timeout() {
    once_step_on_a_stalled_link_is_unknown("timeout: 4s,", &[]);
}

#[test]
fn once_step_that_may_have_finished_is_not_run_again() {
    let drop_link = "kill -9 $(ps -o ppid= -p $PPID); sleep 600";
    for keys in [
        format!("retries: 2, delay: 0, remote-exec: {{inline: [echo once >>log, '{drop_link}']}}"),
        "timeout: 3s, remote-exec: {inline: [echo once >>log], reboot: true}".to_owned(),
        "timeout: 3s, remote-exec: {inline: [trap 'exit 0' TERM, echo once >>log, sleep 600 & wait]}".to_owned(),
    ] {
        let lab = Lab::fleet(1, &[]);
        lab.tasks(&[&format!("run: once, {keys}")]).run("apply").exits(1);
        assert_asks_for_a_taint(&lab);
    }
}

#[test]
fn once_step_whose_result_cannot_be_kept_is_not_run_again() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["run: once, register: r, remote-exec: {inline: [echo once >>log, seq 300000]}"]);
    lab.run("apply").exits(1).says("larger than");
    lab.run("apply");
    assert_eq!(lab.read("homes/a/log"), "once\n");
}

#[test]
fn restart_that_was_sent_ahead_on_a_stalled_link_stays_owed() {
    let (lab, relay) = Lab::relayed();
    lab.tasks(&[
        "name: a, file: {content: '{{ vars.v }}', destination: a}",
        "name: b, file: {content: '{{ vars.v }}', destination: b}",
        "name: restart, remote-exec: {inline: [test ! -e broken, cp b live]}, triggered_by: [b]",
    ]);
    lab.run("apply --var v=1").ok();
    // The host's own mv holds it at the first file, until the link has stalled.
    lab.write(
        &lab.on(0, "/opt/mv"),
        format!("#!/bin/sh\n{HELD}; exec /bin/mv \"$@\""),
    );
    lab.write(&lab.on(0, ".bashrc"), "PATH=/opt:$PATH")
        .sh(&format!("chmod +x {}", lab.on(0, "/opt/mv")));
    let apply = lab.write(&lab.on(0, "broken"), "").spawn("apply --var v=2");
    wait_until(|| lab.path(&lab.on(0, "started")).exists());
    relay.go_silent();
    lab.write(&lab.on(0, "go"), "");
    wait_until(|| lab.read_on(0, "b") == "2");
    apply.signal(Signal::TERM);
    apply.wait().exits(130);
    relay.resume();
    lab.drain(&lab.on(0, "broken"));
    lab.run("apply --var v=2").ok();
    assert_eq!(lab.read_on(0, "live"), "2");
}

#[test]
fn restart_stays_owed_whatever_becomes_of_the_task_that_set_it_off() {
    let file = "name: conf, file: {content: '{{ vars.v }}', destination: conf}";
    let renamed = file.replace("name: conf", "name: renamed");
    let check =
        "name: check, remote-exec: {inline: [test ! -e broken]}, run: always, triggered_by: []";
    let restart = "name: restart, remote-exec: {inline: [cp conf live]}";
    for edited in [
        &[&renamed, check, restart][..],
        &[restart],
        &[restart, file],
    ] {
        let lab = Lab::local(&["a"]);
        lab.tasks(&[file, check, restart])
            .run("apply --var v=1")
            .ok();
        lab.write("homes/a/broken", "")
            .run("apply --var v=2")
            .exits(1);
        lab.drain("homes/a/broken");
        lab.tasks(edited)
            .run("plan --var v=2")
            .ok()
            .says("changed above it");
        lab.run("apply --var v=2").ok();
        assert_eq!(lab.read("homes/a/live"), "2");
        lab.run("plan --check --var v=2").ok();
    }
}

#[test]
fn step_that_the_host_never_began_makes_nothing_owed() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: check, remote-exec: {inline: [test ! -e broken]}, run: always",
        "name: edited, remote-exec: {inline: ['echo {{ vars.v }}']}",
        "name: restart, remote-exec: {inline: ['true']}",
    ]);
    lab.run("apply --var v=1").ok();
    lab.write("homes/a/broken", "")
        .run("apply --var v=2")
        .exits(1);
    lab.run("plan --check --var v=1").ok();
}
