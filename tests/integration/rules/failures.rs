//! A failure is never a success.

use crate::support::{Lab, wait_until};

#[test]
fn errexit_stops_a_script_whatever_its_shebang() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["remote-exec: {script: s.sh, errexit: true}"]);
    for shebang in [
        "/usr/bin/env bash",
        "/bin/sh -",
        "/bin/bash --",
        "/usr/bin/env -S bash -u",
        "/bin/sh -u",
        "/bin/sh",
    ] {
        lab.write(
            "s.sh",
            format!("#!{shebang}\necho before >>log\nfalse\necho after >>log\n"),
        );
        lab.run("apply").exits(1).says("exit status 1 in s.sh");
        assert_eq!(lab.drain("homes/a/log"), ["before"], "{shebang}");
    }
}

#[test]
fn failing_item_is_found_after_what_only_looks_like_a_here_document_or_a_block() {
    let lab = Lab::local(&["a"]);
    for first in [
        "echo $((1<<2))",
        "echo ${x#<<}",
        "echo {",
        r#"echo \"${x:-it's}\""#,
    ] {
        lab.tasks(&[&format!(
            r#"remote-exec: {{inline: ["{first}", false && true, echo x]}}"#
        )]);
        lab.run("apply").exits(1).says("item 2 `false && true`");
    }
}

#[test]
fn test_of_bash_may_be_split_over_items() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "remote-exec: {inline: ['#!/bin/bash', '[[ -d /etc', '&& -d /usr ]]', touch done, false && true, 'true']}",
    ]);
    lab.run("apply").exits(1).says("item 5 `false && true`");
    assert!(lab.path("homes/a/done").exists());
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["remote-exec: {inline: [touch ran]}"]);
    for command in [
        "inventory --format json",
        "schema playbook",
        "plan",
        "exec all -- echo x",
        "apply --json",
    ] {
        lab.shell(&format!("$LANDFALL {command} >/dev/full"))
            .exits(1)
            .says("cannot write to standard output");
    }
    assert!(lab.path("homes/a/ran").exists(), "an apply goes on unread");
}

#[test]
fn second_document_in_a_source_is_refused_and_a_trailing_warning_is_not() {
    let lab = Lab::new();
    let outputs = |name: &str, ip: u8| format!(r#"{{"{name}_ip": {{"value": "192.0.2.{ip}"}}}}"#);
    for between in ["", "\n", "\nWarning: something\n"] {
        lab.write("both", [outputs("web", 1), outputs("db", 2)].join(between));
        lab.shell("$LANDFALL inventory -i - <both")
            .exits(2)
            .says("more than one JSON document");
    }
    lab.write("one", outputs("web", 1) + "\n[WARN] something\n")
        .run("inventory -i one")
        .ok()
        .says("192.0.2.1");
    lab.write("inventory.yml", "hosts: {a: }\n---\nhosts: {b: }")
        .run("inventory")
        .exits(2)
        .says("one document");
}

#[test]
fn source_that_is_overwritten_during_its_upload_is_not_installed() {
    let (lab, relay) = Lab::relayed();
    lab.write("tree/big", "old").write("tree/small", "old");
    let sends = ["copy all tree/big file", "copy all tree/ tree"];
    for send in sends {
        lab.run(send).ok();
    }
    for send in sends {
        lab.write("tree/small", "new")
            .sh("head -c 40000000 /dev/zero >tree/big; touch -r tree/small tree/big");
        relay.pause_after(1_000_000);
        let copy = lab.spawn(send);
        wait_until(|| relay.is_paused());
        lab.sh("yes | head -c 40000000 | dd of=tree/big conv=notrunc status=none; touch -r tree/small tree/big");
        relay.resume();
        copy.wait()
            .exits(1)
            .says("it changed while it was being read");
    }
    assert_eq!(
        ["file", "tree/big", "tree/small"].map(|path| lab.read_on(0, path)),
        ["old"; 3]
    );
}
