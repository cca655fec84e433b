//! `scope: play`.

use crate::support::Lab;

const CONFIG: &str = "name: config, file: {content: v1, destination: conf}";
const BELOW: &str = "name: below, triggered_by: migrate, local-exec: {command: 'echo below >>log'}";

fn migrate(keys: &str) -> String {
    format!(
        "name: migrate, scope: play, {keys} \
         local-exec: {{command: 'test ! -e broken && sleep 0.1 && echo m1 {{{{ host.name }}}} >>log'}}"
    )
}

fn log(lab: &Lab) -> String {
    lab.sh("touch log; tr '\\n' , <log; rm log")
}

#[test]
fn one_host_runs_it_the_others_wait_and_it_sets_off_all() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[CONFIG, &migrate(""), BELOW]).changes();
    assert_eq!(log(&lab), "m1 a,below,below,");
    assert_eq!(lab.changes(), [""; 0]);
    lab.edit("playbook.yml", "m1", "m2");
    let foretold = lab.run("plan --json").steps("will_run");
    assert_eq!(foretold, ["a below", "a migrate", "b below"]);
    assert_eq!(lab.changes(), foretold);
}

#[test]
fn it_is_not_repeated_when_hosts_come_and_go() {
    for keys in ["", "run: once,"] {
        let lab = Lab::local(&["b", "c"]);
        lab.tasks(&[CONFIG, &migrate(keys)]).changes();
        assert_eq!(log(&lab), "m1 b,");
        for hosts in [&["a", "b", "c"][..], &["a", "c"], &["a", "d"]] {
            lab.set_local_hosts(hosts);
            lab.changes();
            assert_eq!(log(&lab), "", "{keys} {hosts:?}");
        }
    }
}

#[test]
fn record_outlives_the_only_host_that_had_it() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[CONFIG, &migrate("run: once,")]).changes();
    lab.set_local_hosts(&["b"]);
    assert_eq!(lab.changes(), ["b config"]);
}

#[test]
fn run_under_a_limit_counts_for_the_hosts_outside_it() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: migrate, scope: play, local-exec: {command: echo m1 >>log}",
        BELOW,
    ]);
    lab.changes();
    lab.edit("playbook.yml", "m1", "m2");
    lab.run("apply --limit b").ok();
    assert_eq!(lab.changes(), ["a below"]);
}

#[test]
fn failure_blocks_the_others_and_taint_on_any_host_runs_it_again() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[&migrate("run: once,"), CONFIG])
        .write("broken", "");
    let blocked = lab.run("apply --json").exits(1).steps("blocked");
    assert_eq!(blocked, ["a config", "b config", "b migrate"]);
    lab.sh("rm broken");
    lab.changes();
    lab.run("state taint b migrate").ok();
    assert_eq!(lab.changes(), ["b migrate"]);
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn every_host_and_other_plays_read_its_result() {
    let lab = Lab::local(&["a", "b", "c"]);
    lab.playbook(
        "- hosts: a,b
  tasks:
    - {scope: play, if: host.name != 'a', remote-exec: {inline: 'echo of-{{ host.name }}'}, register: r}
    - {file: {content: '{{ results.r.stdout }}', destination: out}}
- hosts: c
  tasks:
    - {file: {content: '{{ results.r.stdout }}', destination: out}}",
    );
    lab.changes();
    assert_eq!(lab.sh("cat homes/*/out"), "of-bof-bof-b");
}

#[test]
fn serial_lets_the_runner_in_first() {
    let lab = Lab::local(&["b", "c"]);
    lab.tasks(&[CONFIG, &migrate(""), BELOW])
        .edit("playbook.yml", "  tasks:", "  serial: 1\n  tasks:")
        .changes();
    log(&lab);
    lab.set_local_hosts(&["a", "b", "c"]);
    lab.edit("playbook.yml", "m1", "m2").changes();
    assert_eq!(log(&lab), "m2 b,below,below,below,");
}

#[test]
fn loop_runs_each_item_once() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: migrate, scope: play, for_each: [x], local-exec: {command: 'echo {{ item }} >>log'}",
        BELOW,
    ]);
    lab.changes();
    lab.edit("playbook.yml", "[x]", "[x, y]");
    assert_eq!(lab.changes(), ["a below", "a migrate[y]", "b below"]);
    lab.set_local_hosts(&["b"]);
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn it_runs_again_after_everything_was_destroyed() {
    let lab = Lab::local(&["a", "b"]);
    let hook = "name: stop, when: destroy, remote-exec: {inline: 'true'}";
    lab.tasks(&[&migrate("run: once,"), hook]).changes();
    lab.run("destroy --auto-approve --limit a").ok();
    assert_eq!(lab.changes(), [""; 0]);
    lab.run("destroy --auto-approve").ok();
    assert_eq!(lab.changes(), ["a migrate"]);
    lab.tasks(&[&format!("{hook}, scope: play")]);
    lab.run("validate").exits(2).says("go one by one");
}

#[test]
fn run_that_is_owed_outlives_its_host() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[CONFIG, &migrate("")]).changes();
    lab.run("state taint a migrate").ok();
    lab.set_local_hosts(&["b"]);
    assert_eq!(lab.changes(), ["b migrate"]);

    let lab = Lab::local(&["a"]);
    let task = "name: migrate, scope: play, remote-exec: {inline: 'true'}";
    lab.tasks(&[CONFIG, task]).changes();
    lab.edit("playbook.yml", "v1", "v2");
    lab.run("apply --skip migrate").ok();
    lab.set_local_hosts(&["b"]);
    assert_eq!(lab.changes(), ["b config", "b migrate"]);
}
