//! Files that a `local-exec` builds and another task sends.

use crate::support::Lab;

const NOTHING: [&str; 0] = [];
const SEND: &str = "name: send, file: {source: art.txt, destination: art}";
/// One says what it makes, and one only names it.
const BUILDS: [&str; 2] = [
    "name: build, local-exec: {command: 'sh build.sh {{ vars.v }}', produces: [out/../art.txt]}",
    "name: build, local-exec: {command: 'echo {{ vars.v }} >art.txt'}",
];

fn project(hosts: &[&str]) -> Lab {
    let lab = Lab::local(hosts);
    lab.write("build.sh", "echo $1 >art.txt");
    lab
}

#[test]
fn source_is_read_only_once_its_build_has_ended() {
    let lab = project(&["a"]);
    // The build is held until the host has looked ahead to its files.
    lab.playbook(
        "
- name: build
  hosts: local
  tasks: [{local-exec: {command: 'until [ -e homes/a/looked ]; do sleep 0.02; done; sh build.sh {{ vars.v }}'}}]
- hosts: a
  tasks:
    - {run: always, remote-exec: {inline: [sleep 0.3]}}
    - file: {content: x, destination: any}
    - {run: always, if: 'true', remote-exec: {inline: [touch looked]}}
    - {depends_on: build, file: {source: art.txt, destination: art}}",
    );
    lab.write("art.txt", "stale");
    for version in ["1", "2"] {
        lab.drain("homes/a/looked");
        lab.run(&format!("apply --var v={version}")).ok();
        assert_eq!(lab.read("homes/a/art").trim(), version);
    }
}

#[test]
fn missing_product_is_rebuilt() {
    for build in BUILDS {
        let lab = project(&["a", "b"]);
        lab.tasks(&[build, SEND]).run("apply --var v=1").ok();
        lab.drain("art.txt");
        lab.edit("playbook.yml", "name: send", "name: renamed")
            .run("validate --var v=1")
            .ok();
        lab.run("plan --check --var v=1")
            .exits(3)
            .says("(build): will run: art.txt is missing")
            .says("(renamed): known after");
        assert_eq!(
            lab.run("apply --var v=1 --json --forks 1")
                .ok()
                .steps("changed"),
            ["a build", "b build"]
        );
        lab.run("plan --check --var v=1").ok();
    }
}

#[test]
fn drain_is_known_after_apply_when_its_file_is_rebuilt() {
    let drain = "name: drain, remote-exec: {inline: ['true']}, triggered_by: [send]";
    for build in BUILDS {
        let lab = project(&["a"]);
        lab.tasks(&[build, drain, SEND]).run("apply --var v=1").ok();
        assert_eq!(
            lab.run("plan --var v=2 --json")
                .ok()
                .steps("known_after_apply"),
            ["a drain", "a send"]
        );
        assert_eq!(
            lab.run("apply --var v=2 --json").ok().steps("changed"),
            ["a build", "a drain", "a send"]
        );

        lab.tasks(&[drain, &format!("{build}, triggered_by: []"), SEND])
            .drain("art.txt");
        assert_eq!(
            lab.run("apply --var v=3 --json").ok().steps("changed"),
            ["a build", "a drain", "a send"]
        );
    }
}

#[test]
fn file_waits_for_a_build_in_another_play() {
    for build in BUILDS {
        let lab = project(&["a"]);
        let slow = build.replace("command: '", "command: 'sleep 0.3; ");
        lab.playbook(&format!(
            "- {{hosts: local, tasks: [{{{slow}}}]}}\n- {{hosts: a, tasks: [{{{SEND}}}]}}"
        ));
        lab.run("apply --var v=1 --limit a")
            .exits(2)
            .says("outside --limit");
        for version in ["1", "2"] {
            lab.run(&format!("apply --var v={version}")).ok();
            assert_eq!(lab.read("homes/a/art").trim(), version);
        }
    }
}

#[test]
fn no_host_sends_a_file_while_another_hosts_step_rewrites_it() {
    let lab = project(&["a", "b"]);
    let a = "until [ -e truncated ]; do sleep 0.02; done";
    let b = ": >art.txt; touch truncated; sleep 0.5; echo whole >art.txt";
    let command = format!("if [ {{{{ host.name }}}} = a ]; then {a}; else {b}; fi");
    lab.tasks(&[&format!("local-exec: {{command: '{command}'}}"), SEND])
        .run("apply")
        .ok();
    assert_eq!(
        [lab.read("homes/a/art"), lab.read("homes/b/art")],
        ["whole\n"; 2]
    );
}

#[test]
fn part_of_a_word_builds_nothing() {
    let lab = project(&["a"]);
    for command in [
        "echo configuring",
        "cat app.conf",
        "cat conf.d/x",
        "./gen-conf",
    ] {
        lab.tasks(&[
            &format!("local-exec: {{command: {command}}}"),
            "file: {source: conf, destination: conf}",
        ]);
        lab.run("validate")
            .exits(2)
            .says("cannot read")
            .says("`produces`");
    }
    for command in ["make conf", "cc -oconf x.c", "'x >./conf; y'", "cp x conf/"] {
        lab.tasks(&[
            &format!("local-exec: {{command: {command}}}"),
            "file: {source: conf, destination: conf}",
        ]);
        lab.run("validate").ok();
    }
}

#[test]
fn product_that_cannot_be_had_is_an_error() {
    let lab = project(&["a"]);
    lab.tasks(&["local-exec: {command: 'true', produces: art.txt}"])
        .run("apply")
        .exits(1)
        .says("did not make");
    lab.tasks(&[SEND, BUILDS[0]])
        .run("apply --var v=1")
        .exits(2)
        .says("only later");
    for build in BUILDS {
        let lab = project(&["a"]);
        lab.tasks(&[&format!("{build}, run: once"), SEND])
            .run("apply --var v=1")
            .ok();
        lab.drain("art.txt");
        for command in ["plan --check", "apply"] {
            lab.run(&format!("{command} --var v=1"))
                .exits(1)
                .says("landfall state taint");
        }
    }
}

#[test]
fn command_is_not_rerun_for_a_file_that_was_sent_once_and_removed() {
    let lab = project(&["a"]);
    lab.tasks(&[
        "local-exec: {command: echo key >art.txt}",
        &format!("{SEND}, run: once"),
    ])
    .run("apply")
    .ok();
    lab.drain("art.txt");
    assert_eq!(lab.changes(), NOTHING);
}
