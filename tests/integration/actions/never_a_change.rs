//! `wait`, `assert` and `print`.

use std::io::Write;
use std::net::TcpListener;

use super::{NOTHING, local_host};
use crate::support::Lab;

#[test]
fn wait_is_never_a_change_and_later_checks_are_made_after_it() {
    let lab = local_host();
    lab.tasks(&[
        "name: wait, wait: {path: ready}",
        "name: folder, directory: {path: made-meanwhile}",
        "name: below, remote-exec: {inline: ['true']}",
    ]);
    for changes in [&["a below"][..], &[]] {
        let mut apply = lab.spawn("apply --json");
        apply.wait_for("waits for ./ready");
        lab.sh("mkdir -p homes/a/made-meanwhile; touch homes/a/ready");
        assert_eq!(apply.wait().ok().steps("changed"), changes);
        lab.sh("rm homes/a/ready");
        lab.run("plan --check").ok();
    }
}

#[test]
fn wait_for_a_server_that_never_answers_keeps_to_its_timeout() {
    let lab = local_host();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    lab.tasks(&[&format!("wait: {{url: 'http://{address}/'}}, timeout: 1s")]);
    lab.run("apply").exits(1).says("timed out after 1s");
}

#[test]
fn wait_takes_a_body_that_never_ends_for_an_answer() {
    let lab = local_host();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut kept_open = Vec::new();
        for mut client in server.incoming().flatten() {
            client
                .write_all(b"HTTP/1.0 200 OK\r\n\r\nand more")
                .unwrap();
            kept_open.push(client);
        }
    });
    lab.tasks(&[&format!("wait: {{url: 'http://{address}/'}}")]);
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn wait_refuses_a_file_as_its_url() {
    let lab = local_host();
    lab.tasks(&["wait: {url: 'FILE:///ready'}"]);
    lab.run("apply").exits(2).says("give the file as `path`");
}

#[test]
fn assert_and_print_need_no_connection() {
    let lab = Lab::new();
    lab.write("inventory.yml", "connection: {port: 1, timeout: 1s}\nhosts:\n  a: {address: 127.0.0.1}\n  b: {address: 127.0.0.2}\n");
    lab.tasks(&[
        "name: only a, assert: {that: host.name == 'a'}",
        "name: hello, print: {message: 'hello {{ host.name }}'}",
    ]);
    for command in ["plan", "apply"] {
        let run = lab.run(command);
        run.exits(1)
            .says("`host.name == 'a'` is false")
            .says("hello a")
            .lacks("hello b");
    }
}
