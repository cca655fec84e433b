//! Position is no identity: a task with no name keeps its record when others come and go.

use crate::support::{Lab, Run};

/// Unnamed `run: once` tasks with the same first line, each of which logs its word.
fn apply(lab: &Lab, words: &[&str]) -> Run {
    let task = |word| {
        format!(
            "run: once, remote-exec: {{inline: [set -u, 'echo {word} >>log', ': {{{{ vars.v }}}}']}}"
        )
    };
    let tasks: Vec<_> = words.iter().map(task).collect();
    // The variable differs each time, so that no task renders as it did.
    lab.tasks(&tasks.iter().map(String::as_str).collect::<Vec<_>>())
        .run(&format!("apply --var v={}", words.concat()))
}

#[track_caller]
fn ran(lab: &Lab, words: &[&str]) -> String {
    apply(lab, words).ok();
    lab.drain("homes/a/log").join(" ")
}

#[test]
fn each_unnamed_task_runs_once_through_insertions_reorderings_and_removals() {
    let lab = Lab::local(&["a"]);
    assert_eq!(ran(&lab, &["old"]), "old");
    assert_eq!(ran(&lab, &["new", "old"]), "new");
    assert_eq!(ran(&lab, &["old", "third", "new"]), "third");
    assert_eq!(ran(&lab, &["new"]), "");
    assert_eq!(
        ran(&lab, &["new", "fourth"]),
        "fourth",
        "it is no edit of one that was removed earlier"
    );
    assert_eq!(
        ran(&lab, &["third", "old", "new", "fourth"]),
        "",
        "those that come back find their records"
    );
    assert_eq!(ran(&lab, &["third", "edited", "new", "fourth"]), "");
    lab.tasks(&["remote-exec: {inline: ['true']}"])
        .run("apply")
        .ok();
    assert_eq!(ran(&lab, &["fifth"]), "fifth");
}

#[test]
fn edit_and_addition_at_once_are_refused() {
    let lab = Lab::local(&["a"]);
    assert_eq!(ran(&lab, &["old"]), "old");
    apply(&lab, &["new", "edited"])
        .exits(2)
        .says("cannot tell whether `set -u` on a has run");
    lab.edit(
        "playbook.yml",
        "{run: once, remote-exec: {inline: [set -u, 'echo new",
        "{name: n, run: once, remote-exec: {inline: [set -u, 'echo new",
    );
    lab.run("apply --var v=1").ok();
    assert_eq!(lab.read("homes/a/log"), "new\n");
}

#[test]
fn unnamed_play_keeps_its_records_when_another_for_the_same_hosts_goes_above_it() {
    let lab = Lab::local(&["a"]);
    let play = |word| {
        format!(
            "- {{hosts: all, tasks: [{{name: init, run: once, remote-exec: {{inline: [echo {word} >>log]}}}}]}}\n"
        )
    };
    lab.playbook(&play("old")).run("apply").ok();
    lab.playbook(&(play("new") + &play("old")))
        .run("apply")
        .ok();
    lab.playbook(&play("old")).run("apply").ok();
    assert_eq!(lab.read("homes/a/log"), "old\nnew\n");
}

#[test]
fn taint_does_not_guess_which_task_a_renumbered_name_means() {
    let lab = Lab::local(&["a"]);
    let [old, new] = ["old", "new"]
        .map(|word| format!("run: once, remote-exec: {{inline: [set -u, echo {word} >>log]}}"));
    lab.tasks(&[&old]).run("apply").ok();
    lab.tasks(&[&new, &old])
        .run("state taint a 'set -u'")
        .exits(2)
        .says("may mean two tasks");
    lab.sh("$LANDFALL apply; $LANDFALL state taint a 'set -u (2)'; $LANDFALL apply");
    assert_eq!(lab.read("homes/a/log"), "old\nnew\nold\n");
}

#[test]
fn unnamed_plays_are_told_apart_by_their_variables() {
    let lab = Lab::local(&["a"]);
    let task = "{run: once, remote-exec: {inline: ['echo {{ vars.db }} >>log']}}";
    let play = |db| format!("- {{hosts: all, vars: {{db: {db}}}, tasks: [{task}]}}\n");
    lab.playbook(&play("orders")).run("apply").ok();
    lab.playbook(&(play("billing") + &play("orders")))
        .run("apply")
        .ok();
    assert_eq!(lab.read("homes/a/log"), "orders\nbilling\n");
}

#[test]
fn unnamed_tasks_are_told_apart_by_their_user() {
    for as_ops in ["become_user: ops", "connection: {user: ops}"] {
        let lab = Lab::fleet(1, &[]);
        let task = |login: &str| {
            format!("run: once, {login}, remote-exec: {{inline: ['id -un >>/tmp/log']}}")
        };
        lab.tasks(&[&task(as_ops)]).run("apply").ok();
        lab.tasks(&[&task("become: true"), &task(as_ops)])
            .run("apply")
            .ok();
        assert_eq!(lab.read(&lab.on(0, "/tmp/log")), "ops\nroot\n");
    }
}

#[test]
fn record_that_two_different_tasks_could_have_left_is_given_to_neither() {
    let lab = Lab::local(&["a"]);
    let task = |home: &str| {
        format!(
            "run: once, connection: {{home: {home}}}, remote-exec: {{inline: [echo ran >>log]}}"
        )
    };
    lab.tasks(&[&task("one")]).run("apply").ok();
    lab.tasks(&[&task("two"), &task("./one")])
        .run("apply")
        .exits(2)
        .says("cannot tell whether");
}
