//! A group's `before`, `rescue` and `after`.

use rustix::process::Signal;

use crate::support::{Lab, wait_until};

/// A command that logs its name, and fails where a file says so.
fn logged(name: &str) -> String {
    format!("name: {name}, remote-exec: {{inline: 'echo {name} >>log; test ! -e fail-{name}'}}")
}

/// The log of a host since it was last read, in order.
fn log(lab: &Lab, host: &str) -> String {
    lab.sh(&format!("cd homes/{host}; touch log; xargs <log; rm log"))
        .trim()
        .to_owned()
}

fn rollout(hosts: &[&str], keys: &str) -> Lab {
    let lab = Lab::local(hosts);
    let [drain, restart, undrain, rollback, below] =
        ["drain", "restart", "undrain", "rollback", "below"].map(logged);
    lab.playbook(&format!(
        "- hosts: all
  serial: 1
  vars: {{release: 1}}
  tasks:
    - name: app
      {keys}
      before: [{{{drain}}}]
      tasks:
        - {{name: config, file: {{content: '{{{{ vars.release }}}}', destination: conf}}}}
        - {{{restart}}}
        - {{name: health, remote-exec: {{inline: 'test ! -e sick'}}, run: always}}
      rescue: [{{{rollback}}}]
      after: [{{{undrain}}}]
    - {{{below}}}"
    ));
    lab.run("apply").ok();
    for host in hosts {
        assert_eq!(log(&lab, host), "drain restart undrain below");
    }
    lab
}

#[test]
fn before_and_after_run_only_when_something_is_due() {
    let lab = rollout(&["a"], "");
    lab.run("plan --check").ok();
    assert_eq!(lab.changes(), [""; 0]);
    lab.write("homes/a/conf", "drifted");
    let foretold = lab.run("plan --json").steps("will_run");
    assert_eq!(lab.changes(), foretold);
    assert_eq!(log(&lab, "a"), "drain restart undrain below");
}

#[test]
fn after_is_owed_until_it_has_succeeded() {
    let lab = rollout(&["a"], "");
    lab.write("homes/a/fail-drain", "");
    lab.run("apply --var release=2").exits(1);
    assert_eq!(log(&lab, "a"), "drain");
    lab.run("state list").ok().says("owed");

    // The release is taken back, so nothing in the group is due.
    lab.sh("mv homes/a/fail-drain homes/a/fail-undrain");
    lab.run("apply").exits(1);
    assert_eq!(log(&lab, "a"), "undrain");
    lab.sh("rm homes/a/fail-undrain");
    lab.run("plan --check").exits(3);
    lab.run("apply").ok();
    assert_eq!(log(&lab, "a"), "undrain");
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn after_is_owed_through_a_crash_in_before() {
    let lab = rollout(&["a"], "");
    lab.edit("playbook.yml", "test ! -e fail-drain", "exec sleep 60");
    let apply = lab.spawn("apply --var release=2");
    wait_until(|| lab.read_if_there("homes/a/log").as_deref() == Some("drain\n"));
    apply.signal(Signal::KILL);
    apply.wait();
    lab.run("apply").ok();
    assert_eq!(log(&lab, "a"), "drain undrain");
}

#[test]
fn rescue_runs_and_the_host_has_still_failed() {
    let lab = rollout(&["a", "b"], "");
    lab.write("homes/a/sick", "");
    let run = lab.run("apply --var release=2 --json");
    assert_eq!(run.exits(1).steps("failed"), ["a app/health"]);
    run.says("`app/health` on a did not succeed");
    assert_eq!(log(&lab, "a"), "drain restart rollback");
    assert_eq!(log(&lab, "b"), "");

    // The rollback may have undone the restart.
    lab.sh("rm homes/a/sick");
    lab.run("apply --var release=2").ok();
    assert_eq!(log(&lab, "a"), "drain restart undrain below");
}

#[test]
fn host_goes_on_after_its_rescue_under_on_failure_continue() {
    let lab = rollout(&["a", "b"], "on_failure: continue");
    lab.write("homes/a/fail-restart", "");
    let run = lab.run("apply --var release=2 --json");
    assert_eq!(run.ok().steps("ignored"), ["a app/restart"]);
    assert!(run.steps("skipped").contains(&"a app/health".to_owned()));
    assert_eq!(log(&lab, "a"), "drain restart rollback undrain below");
    assert_eq!(log(&lab, "b"), "drain restart undrain below");

    lab.write("homes/a/fail-rollback", "");
    lab.run("apply --var release=2").exits(1);
    assert_eq!(log(&lab, "a"), "drain restart rollback");
}

#[test]
fn nested_rescues_run_from_the_inside_out() {
    let [fails, rest, first, second, between, outer, below] = [
        "fails", "rest", "first", "second", "between", "outer", "below",
    ]
    .map(logged);
    let cases = [
        ("fail", "fail", "", 1, "fails first second outer"),
        ("fail", "fail", "first", 1, "fails first outer"),
        ("fail", "continue", "", 0, "fails first second outer below"),
        ("fail", "continue", "first", 0, "fails first outer below"),
        (
            "continue",
            "fail",
            "",
            0,
            "fails first second between below",
        ),
        ("continue", "fail", "first", 1, "fails first outer"),
    ];
    for (inner, around, also_fails, status, expected) in cases {
        let lab = Lab::local(&["a"]);
        lab.write("homes/a/fail-fails", "")
            .write(&format!("homes/a/fail-{also_fails}"), "")
            .playbook(&format!(
                "- hosts: all
  tasks:
    - on_failure: {around}
      rescue: [{{{outer}}}]
      tasks:
        - on_failure: {inner}
          tasks: [{{{fails}}}, {{{rest}}}]
          rescue: [{{{first}}}, {{{second}}}]
        - {{{between}}}
    - {{{below}}}"
            ));
        lab.run("apply").exits(status);
        assert_eq!(log(&lab, "a"), expected, "{inner} in {around}");
    }
}

#[test]
fn failure_outside_a_group_calls_for_no_rescue_and_one_inside_blocks_other_hosts() {
    let lab = Lab::local(&["a", "b"]);
    let [above, inner, rescue, waits] = ["above", "inner", "rescue", "waits"].map(logged);
    lab.write("homes/a/fail-above", "").playbook(&format!(
        "- hosts: a
  tasks:
    - {{{above}}}
    - {{name: group, tasks: [{{{inner}}}], rescue: [{{{rescue}}}]}}
- hosts: b
  tasks: [{{{waits}, depends_on: group}}]"
    ));
    lab.run("apply").exits(1);
    assert_eq!(log(&lab, "a"), "above");
    lab.sh("mv homes/a/fail-above homes/a/fail-inner");
    let blocked = lab.run("apply --json").exits(1).steps("blocked");
    assert_eq!(blocked, ["b waits"]);
    assert_eq!(log(&lab, "a"), "above inner rescue");
}

#[test]
fn file_of_a_rescue_does_not_win_over_the_groups() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/conf", "old").tasks(&[
        "tasks: [{name: new, file: {content: new, destination: conf}}], \
         rescue: [{name: back, file: {content: old, destination: conf}}]",
    ]);
    assert_eq!(lab.changes(), ["a new"]);
}

#[test]
fn step_that_becomes_due_unforeseen_waits_for_the_next_before() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&format!(
        "before: [{{{}}}], tasks: [\
         {{remote-exec: {{inline: 'if test -e spoil; then rm spoil conf; fi'}}, run: always}}, \
         {{file: {{content: x, destination: conf}}}}]",
        logged("drain")
    )]);
    lab.run("apply").ok();
    assert_eq!(log(&lab, "a"), "drain");
    lab.write("homes/a/spoil", "");
    lab.run("apply").exits(1).says("apply again");
    assert_eq!(lab.read_if_there("homes/a/conf"), None);
    lab.run("apply").ok();
    assert_eq!(log(&lab, "a"), "drain");
}

#[test]
fn duties_that_cannot_work_are_refused() {
    let lab = Lab::local(&["a"]);
    let task = "{remote-exec: {inline: 'true'}}";
    let reads = "{name: n, remote-exec: {inline: date}, run: always, register: r}, \
                 {file: {content: '{{ results.r.stdout }}', destination: x}}";
    let cases = [
        (
            format!("print: {{message: x}}, rescue: [{task}]"),
            "no `rescue`",
        ),
        (
            format!("tasks: [{task}], after: [{task}], when: destroy"),
            "group of hooks",
        ),
        (
            format!("tasks: [{task}], before: [{task}], for_each: [1]"),
            "around the loop",
        ),
        (
            format!("tasks: [{reads}], before: [{task}]"),
            "move `n` above",
        ),
        (
            format!("tasks: [{task}], after: [{{local-exec: {{command: x}}, run: once}}]"),
            "no `run: once`",
        ),
    ];
    for (task, message) in cases {
        lab.tasks(&[&task]).run("validate").exits(2).says(message);
    }
}

#[test]
fn after_that_failed_runs_once_it_has_been_corrected() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["tasks: [remote-exec: {inline: 'true'}], after: [local-exec: {command: tuch up}]"]);
    lab.run("apply").exits(1);
    lab.edit("playbook.yml", "tuch", "touch");
    assert_eq!(lab.changes(), ["a touch up"]);
    lab.run("state list").ok().lacks("owed");
}

#[test]
fn after_that_is_owed_runs_although_its_groups_if_has_turned_false() {
    let lab = rollout(&["a"], "if: vars.release < 3");
    lab.write("homes/a/fail-drain", "");
    lab.run("apply --var release=2").exits(1);
    lab.run("apply --var release=3").ok();
    assert_eq!(log(&lab, "a"), "drain undrain");
}

#[test]
fn after_that_is_owed_is_not_dropped_in_silence() {
    for (from, to) in [("hosts: all", "hosts: b"), ("after: [", "# after: [")] {
        let lab = rollout(&["a", "b"], "");
        lab.write("homes/a/fail-undrain", "");
        lab.run("apply --var release=2").exits(1);
        lab.edit("playbook.yml", from, to);
        lab.run("apply").ok().says("`app/undrain` is owed on a");
    }
}

#[test]
fn step_whose_end_is_unknown_calls_for_no_rescue() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&format!(
        "tasks: [{{run: once, remote-exec: {{inline: 'touch began; exec sleep 60'}}}}], rescue: [{{{}}}]",
        logged("rollback")
    )]);
    let apply = lab.spawn("apply");
    wait_until(|| lab.path("homes/a/began").exists());
    apply.signal(Signal::KILL);
    apply.wait();
    lab.run("apply").exits(1).says("its end is unknown");
    assert_eq!(log(&lab, "a"), "");
}

#[test]
fn host_drains_for_what_another_has_run_for_the_whole_play() {
    let lab = Lab::local(&["a", "b"]);
    let [drain, migrate, restart] = ["drain", "migrate", "restart"].map(logged);
    lab.tasks(&[&format!(
        "name: app, before: [{{{drain}}}], tasks: [{{name: config, file: {{content: x, destination: conf}}}}, \
         {{{migrate}, scope: play}}, {{{restart}}}]"
    )]);
    lab.changes();
    log(&lab, "b");
    lab.write("homes/a/conf", "drifted");
    let foretold = lab.run("plan --json").steps("will_run");
    assert_eq!(lab.changes(), foretold);
    assert_eq!(log(&lab, "b"), "drain restart");

    lab.run("state taint b app").ok();
    assert!(lab.changes().contains(&"b app/migrate".to_owned()));
}

#[test]
fn task_of_the_whole_play_that_is_rescued_has_failed_for_all() {
    let lab = Lab::local(&["a", "b"]);
    let [migrate, rest, rollback] = ["migrate", "rest", "rollback"].map(logged);
    lab.write("homes/a/fail-migrate", "").tasks(&[&format!(
        "on_failure: continue, tasks: [{{{migrate}, scope: play}}, {{{rest}}}], rescue: [{{{rollback}}}]"
    )]);
    lab.run("apply").ok();
    assert_eq!(
        [log(&lab, "a"), log(&lab, "b")],
        ["migrate rollback", "rollback"]
    );
}

#[test]
fn body_never_runs_after_a_before_that_failed() {
    let lab = Lab::local(&["a"]);
    let [drain, work] = ["drain", "work"].map(logged);
    lab.write("homes/a/fail-drain", "").tasks(&[&format!(
        "on_failure: continue, before: [{{{drain}}}], tasks: [{{{work}}}]"
    )]);
    lab.run("apply").exits(1);
    assert_eq!(log(&lab, "a"), "drain");
}
