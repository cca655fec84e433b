//! When a host is asked again, after a built-in has had work.

use super::local_host;

#[test]
fn a_built_in_that_ends_after_ctrl_c_is_reported_as_the_change_that_it_is() {
    let lab = local_host();
    let validate = "echo validating; until test -e go; do sleep 0.05; done; test -s %s";
    lab.tasks(&[
        &format!("name: it, line: {{path: conf, text: a, create: true, validate: '{validate}'}}"),
        "name: below, directory: {path: below}",
    ]);
    let mut apply = lab.spawn("apply --json");
    apply.wait_for("validating");
    apply.press_ctrl_c();
    apply.wait_for("interrupted");
    lab.write("homes/a/go", "");
    let run = apply.wait();
    assert_eq!(run.steps("changed"), ["a it"]);
    assert_eq!(run.steps("cancelled"), ["a below"]);
}

#[test]
fn checks_past_a_step_that_has_work_are_not_repeated_before_it() {
    let lab = local_host();
    lab.tasks(&[
        "name: one, directory: {path: one}",
        "name: two, file: {content: a, destination: two}",
        "name: three, directory: {path: three}",
        "remote-exec: {inline: ['false']}, check: echo asked >>log",
    ]);
    assert_eq!(lab.changes(), ["a one", "a three", "a two"]);
    assert_eq!(lab.read("homes/a/log"), "asked\nasked\n");
}
