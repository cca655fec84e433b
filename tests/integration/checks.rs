//! `check`, `changed_if` and `failed_if`.

use crate::support::Lab;

const NOTHING: [&str; 0] = [];
const CONFIG: &str = "name: config, file: {content: c1, destination: config}";
const BELOW: &str = "name: below, remote-exec: {inline: ['true']}";

#[test]
fn command_is_due_when_its_check_fails_and_not_for_a_change_above_it() {
    let lab = Lab::local(&["a"]);
    let make = "name: make, remote-exec: {inline: [touch made]}, check: test -e made";
    lab.tasks(&[CONFIG, make, BELOW]);
    assert_eq!(lab.changes(), ["a below", "a config", "a make"]);
    lab.edit("playbook.yml", "c1", "c2")
        .edit("playbook.yml", "touch made", "touch  made");
    assert_eq!(
        lab.run("plan --json").steps("known_after_apply"),
        ["a make"]
    );
    assert_eq!(lab.changes(), ["a below", "a config"]);

    lab.sh("rm homes/a/made");
    lab.run("plan --check")
        .exits(3)
        .says("will run: its check fails");
    assert_eq!(lab.changes(), ["a below", "a make"]);
    lab.sh("rm -r .landfall");
    assert_eq!(lab.changes(), ["a below"]);
    lab.run("state taint a make").ok();
    assert_eq!(lab.changes(), ["a below", "a make"]);
}

#[test]
fn step_fails_if_its_check_still_does() {
    let lab = Lab::local(&["a"]);
    for action in [
        "remote-exec: {inline: [echo >>$LOG]}",
        "local-exec: {command: echo >>$LOG}",
    ] {
        let action = action.replace("$LOG", &lab.path("log").display().to_string());
        lab.tasks(&[&format!(
            "{action}, check: 'echo not yet; false', retries: 1, delay: 0"
        )]);
        lab.run("apply")
            .exits(1)
            .says("its check still fails")
            .says("| not yet");
        assert_eq!(lab.drain("log").len(), 2);
    }
}

#[test]
fn trigger_stays_owed_through_a_failure_although_the_check_passes() {
    let lab = Lab::local(&["a"]);
    let task = "name: it, remote-exec: {inline: ['[ ! -e fail ]']}, check: 'true', \
                triggers: t1, triggered_by: config";
    lab.tasks(&[CONFIG, task]);
    assert_eq!(lab.changes(), ["a config", "a it"]);
    for (old, new) in [("t1", "t2"), ("c1", "c2")] {
        lab.write("homes/a/fail", "").edit("playbook.yml", old, new);
        lab.run("apply").exits(1);
        lab.sh("rm homes/a/fail");
        assert_eq!(lab.changes(), ["a it"]);
        assert_eq!(lab.changes(), NOTHING);
    }
    lab.run("state taint a it").ok();
    lab.write("homes/a/fail", "").run("apply").exits(1);
    lab.sh("rm homes/a/fail");
    assert_eq!(lab.changes(), ["a it"]);
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn checks_that_go_out_together_each_have_their_own_setting() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/sub/here", "");
    let never = "remote-exec: {inline: [exit 9]}";
    lab.tasks(&[
        &format!(
            "{never}, environment: {{A: b c}}, check: 'cd /; X=1; [ \"$A\" = \"b c\" ] && exit 0'"
        ),
        &format!("{never}, check: '[ -z \"$A$X$LC_ALL\" ] && [ -d sub ] && ! read -r line'"),
        "remote-exec: {inline: [exit 9], working_dir: sub}, check: test -e here",
        &format!("{never}, check: \"#!/bin/bash\\n[[ a == a ]]\""),
        "name: broken, remote-exec: {inline: ['true']}, check: 'if (', on_failure: continue",
        &format!("name: slow, {never}, check: sleep 100, timeout: 1s"),
    ]);
    let run = lab.run("apply --json");
    assert_eq!(run.steps("unchanged").len(), 4);
    assert_eq!(
        [run.steps("ignored"), run.steps("timed_out")],
        [["a broken"], ["a slow"]]
    );
}

#[test]
fn check_is_not_made_before_what_its_task_waits_for() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "- {name: slow, hosts: b, tasks: [{remote-exec: {inline: ['until [ -e ../a/asked ]; do sleep 0.05; done; touch up']}}]}
- hosts: a
  tasks:
    - {remote-exec: {inline: [exit 9]}, check: touch asked}
    - {remote-exec: {inline: [exit 9]}, check: test -e ../b/up, depends_on: slow}",
    );
    lab.run("apply").ok();
}

#[test]
fn drain_fires_before_a_built_in_that_is_about_to_change() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: drain, remote-exec: {inline: ['true']}, triggered_by: release",
        "name: release, link: {path: current, target: v1}",
    ]);
    lab.changes();
    assert_eq!(lab.changes(), NOTHING);
    lab.edit("playbook.yml", "v1", "v2");
    assert_eq!(lab.changes(), ["a drain", "a release"]);
}

#[test]
fn hook_that_found_nothing_to_do_is_asked_again_after_its_host_has_stayed() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: make, directory: {path: data}",
        "name: remove, when: destroy, absent: {path: data}",
        "name: refuse, when: destroy, assert: {that: vars.go is defined}",
    ]);
    lab.run("destroy --auto-approve").exits(1);
    assert_eq!(lab.changes(), ["a make"]);
    lab.run("destroy --auto-approve --var go=1").ok();
    assert!(!lab.path("homes/a/data").exists());
}

#[test]
fn changed_if_decides_what_is_set_off() {
    let lab = Lab::local(&["a"]);
    let migrate = "name: migrate, remote-exec: {inline: [cat answer]}, run: always, \
                   changed_if: \"'applied' in result.stdout\"";
    let query = "name: query, remote-exec: {inline: [echo q1]}, changed_if: no";
    lab.write("homes/a/answer", "nothing")
        .tasks(&[migrate, query, BELOW]);
    assert_eq!(lab.changes(), ["a below"]);
    lab.edit("playbook.yml", "q1", "q2");
    assert_eq!(
        lab.run("plan --json").steps("known_after_apply"),
        ["a below"]
    );
    assert_eq!(
        lab.run("apply --json").steps("ran"),
        ["a migrate", "a query"]
    );
    assert_eq!(lab.run("apply --json").steps("ran"), ["a migrate"]);
    lab.write("homes/a/answer", "2 applied");
    assert_eq!(lab.changes(), ["a below", "a migrate"]);
}

#[test]
fn failed_if_takes_the_place_of_the_exit_status_and_polls() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: grep, remote-exec: {inline: [exit 1]}, failed_if: result.status > 1, register: r",
        "name: poll, remote-exec: {inline: ['echo >>tries; wc -l <tries']}, \
         failed_if: result.stdout | int < 2 + results.r.status, retries: 5, delay: 0",
        "name: says, remote-exec: {inline: ['echo ERROR >&2']}, failed_if: \"'ERROR' in result.stderr\"",
    ]);
    let run = lab.run("apply --json");
    assert_eq!(run.exits(1).steps("changed"), ["a grep", "a poll"]);
    run.says("`failed_if` holds, with exit status 0");
    assert_eq!(lab.drain("homes/a/tries").len(), 3);
}

#[test]
fn trigger_stays_owed_while_a_guard_skips_its_task() {
    let lab = Lab::local(&["a"]);
    let task = "name: it, remote-exec: {inline: ['true']}, check: 'true', \
                triggered_by: config, creates: paused";
    lab.write("homes/a/paused", "").tasks(&[CONFIG, task]);
    assert_eq!(lab.changes(), ["a config"]);
    lab.sh("rm homes/a/paused");
    assert_eq!(lab.changes(), ["a it"]);
}

#[test]
fn drain_fires_where_an_earlier_step_is_what_makes_its_trigger_due() {
    for (cause, trigger) in [
        (
            "file: {content: v1, destination: f}, run: on_change",
            "line: {path: f, text: a}",
        ),
        (
            "link: {path: current, target: v1}",
            "file: {content: a, destination: current/f}",
        ),
    ] {
        let lab = Lab::local(&["a"]);
        lab.sh("mkdir -p homes/a/v1 homes/a/v2");
        lab.tasks(&[
            "name: drain, remote-exec: {inline: ['true']}, triggered_by: it",
            &format!("name: cause, {cause}"),
            &format!("name: it, {trigger}"),
        ]);
        lab.changes();
        assert_eq!(lab.changes(), NOTHING);
        lab.edit("playbook.yml", "v1", "v2");
        assert_eq!(lab.run("plan --json").steps("unchanged"), NOTHING);
        assert_eq!(lab.changes(), ["a cause", "a drain", "a it"]);
    }
}

#[test]
fn change_that_a_failing_command_reports_is_not_lost() {
    let lab = Lab::local(&["a"]);
    let migrate = "name: migrate, remote-exec: {inline: [. ./answer]}, triggers: t1, \
                   changed_if: result.stdout == 'applied'";
    lab.write("homes/a/answer", "")
        .tasks(&[migrate, BELOW])
        .changes();
    lab.edit("playbook.yml", "t1", "t2");
    for answer in ["exit 1", "echo applied; exit 1"] {
        lab.write("homes/a/answer", answer).run("apply").exits(1);
    }
    lab.write("homes/a/answer", "");
    assert_eq!(lab.changes(), ["a below"]);
}

#[test]
fn retry_asks_the_check_first() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "remote-exec: {inline: [echo >>made, exit 1]}, check: test -e made, retries: 1, delay: 0",
    ]);
    lab.run("apply").ok();
    assert_eq!(lab.read("homes/a/made"), "\n");
}

#[test]
fn errors_of_a_sensitive_result_are_secret_once_failed_if_accepts_it() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/token", "canary-8812").tasks(&[
        "remote-exec: {inline: [cat token >&2, exit 1]}, failed_if: false, \
         register: r, sensitive: true, run: always",
        "print: {message: 'it is {{ results.r.stderr }}'}",
    ]);
    lab.run("apply")
        .ok()
        .says("it is (sensitive)")
        .lacks("canary");
}
