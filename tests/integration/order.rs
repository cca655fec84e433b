//! Who waits for whom.

use crate::support::{Lab, wait_until};

#[test]
fn slow_or_dead_host_delays_only_what_depends_on_it() {
    let lab = Lab::fleet(2, &[]);
    lab.manage("stop fleet 0");
    lab.tasks(&[
        "name: one, remote-exec: {inline: [touch one]}",
        "name: two, remote-exec: {inline: [touch two]}",
    ]);
    let mut apply = lab.spawn("apply --forks 1");
    apply.wait_for("host-0 (one): waiting: connection refused");
    apply.wait_for("host-1 (two): changed");
    lab.manage("start fleet 0");
    apply.wait().ok().says("host-[0-1]  2 changed");
}

#[test]
fn failure_blocks_its_host_and_dependents_and_nothing_else() {
    let lab = Lab::local(&["a", "b", "c"]);
    lab.playbook(
        "
- {name: first, hosts: 'a,b', tasks: [{name: check, remote-exec: {inline: ['test {{ host.name }} = b']}}, {name: next, remote-exec: {inline: ['true']}}]}
- {name: free, hosts: c, tasks: [{name: may fail, on_failure: continue, remote-exec: {inline: ['false']}}, {name: free, remote-exec: {inline: ['true']}}]}
- {name: tied, hosts: c, depends_on: first, tasks: [{name: tied, remote-exec: {inline: ['true']}}]}",
    );
    let run = lab.run("apply --json");
    run.exits(1);
    assert_eq!(
        ["failed", "ignored", "blocked", "changed"].map(|outcome| run.steps(outcome).join(", ")),
        [
            "a check",
            "c may fail",
            "a next, c tied",
            "b check, b next, c free"
        ]
    );
    lab.run("apply --json --fail-fast --forks 1")
        .exits(1)
        .says("cancelled");
}

#[test]
fn results_are_the_hosts_own_or_gathered_by_host() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        r#"
- hosts: local
  tasks: [{name: gather, local-exec: {command: "echo {% for name, r in results.who.by_host | items %}{{ name }}={{ r.stdout }} {% endfor %} >all"}}]
- hosts: all
  vars: {mine: "{{ results.who.stdout }}"}
  tasks:
    - {name: who, remote-exec: {inline: ['basename $PWD | tr a-z A-Z']}, register: who}
    - {name: probe, remote-exec: {inline: [exit 3]}, register: probe, on_failure: continue, run: always}
    - {name: own, file: {content: "{{ vars.mine }}{{ results.probe.status }}", destination: own}}"#,
    );
    lab.run("apply").ok();
    assert_eq!(
        [lab.read("all"), lab.read("homes/b/own")],
        ["a=A b=B\n", "B3"]
    );
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn missing_result_blocks_its_reader() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: make, remote-exec: {inline: [echo x]}, register: x, if: 'false'",
        "name: use, file: {content: '{{ results.x.stdout }}', destination: f}",
    ]);
    lab.run("apply")
        .exits(1)
        .says("blocked: `results.x` is missing");
}

#[test]
fn serial_lets_no_new_host_in_after_a_failure_and_resumes_with_the_unfinished() {
    let lab = Lab::local(&["a", "b", "c"]);
    lab.playbook(
        "- hosts: all\n  serial: 34%\n  tasks:
    - {name: in, local-exec: {command: 'echo in {{ host.name }} >>log'}, triggers: '{{ vars.v }}'}
    - {name: out, local-exec: {command: 'test ! -e broken-{{ host.name }} && echo out {{ host.name }} >>log'}}",
    );
    lab.write("broken-b", "").run("apply --var v=1").exits(1);
    lab.sh("rm broken-b; echo >>log");
    lab.run("apply --var v=2").ok();
    assert_eq!(
        lab.read("log"),
        "in a\nout a\nin b\n\nin b\nout b\nin a\nout a\nin c\nout c\n"
    );
}

#[test]
fn thirty_steps_delegated_at_once_share_one_login() {
    let lab = Lab::fleet(1, &["0:one-session"]);
    let owners = (0..30).map(|n| format!("n{n}: {{groups: web, connection: {{type: local}}}}"));
    lab.set_hosts(
        &owners
            .chain([format!("lb: {{address: {}}}", lab.address(0))])
            .collect::<Vec<_>>(),
    );
    lab.playbook("- hosts: web\n  tasks: [{delegate_to: lb, remote-exec: {inline: [mkdir busy, 'echo {{ host.name }} >>pool', rmdir busy]}}]").run("apply").ok();
    assert_eq!(
        (lab.read_on(0, "pool").lines().count(), lab.logins(0)),
        (30, 1)
    );
}

#[test]
fn limit_counts_outside_dependencies_only_if_state_shows_them_done() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "
- {name: base, hosts: a, tasks: [{name: init, remote-exec: {inline: [echo init >>log]}}, {name: read, remote-exec: {inline: [echo read >>log, echo v]}, register: v, run: always}]}
- {name: app, hosts: b, tasks: [{name: use, depends_on: init, file: {content: '{{ results.v.stdout }} {{ groups.web | length }}', destination: f}}]}",
    );
    lab.run("apply --limit b").exits(1).says("outside --limit");
    lab.run("apply --limit a").ok();
    lab.drain("homes/a/log");
    lab.run("apply --limit b").ok();
    assert_eq!(
        [lab.read("homes/a/log"), lab.read("homes/b/f")],
        ["read\n", "v 2"]
    );
}

#[test]
fn finished_host_is_disconnected_while_others_go_on() {
    let lab = Lab::fleet(2, &[]);
    lab.tasks(&["remote-exec: {inline: ['[ $(hostname) = host-0 ] || until [ -e go ]; do sleep 0.05; done']}"]);
    let apply = lab.spawn("apply --timings");
    wait_until(|| lab.read_on(0, "/log").contains("Disconnected from user"));
    lab.write(&lab.on(1, "go"), "");
    let run = apply.wait();
    assert!(
        run.ok()
            .says("Slowest steps")
            .stdout
            .split("Critical path")
            .nth(1)
            .unwrap()
            .contains("host-1")
    );
}

#[test]
fn graph_has_a_node_for_each_task() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook("[{name: p, hosts: a, tasks: [{name: 'say \"x\"', local-exec: {command: x}}]}, {name: q, hosts: b, depends_on: p, tasks: [{local-exec: {command: y}}]}]");
    lab.run("graph")
        .ok()
        .says(r#"t0_0 [label="say \"x\"\na"];"#)
        .says("t0_0 -> t1_0;");
    lab.run("graph --format mermaid").ok().says("t0_0 --> t1_0");
}
