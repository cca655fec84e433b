//! Destroy hooks for hosts that leave an inventory.

use crate::support::Lab;

const HOOKS: &[&str] = &[
    "name: init, remote-exec: {inline: [echo init >>log]}, run: once",
    "name: stop, when: destroy, remote-exec: {inline: [echo stop >>log]}",
    "name: unlist, when: destroy, local-exec: {command: 'test ! -e stuck && echo {{ host.name }} {{ host.id or host.address }} >>hooks'}",
];

#[test]
fn no_remote_hook_reaches_another_machine_at_a_recycled_address() {
    let lab = Lab::fleet(1, &[]);
    let host = |id| [format!("a: {{address: {}, id: {id}}}", lab.address(0))];
    lab.set_hosts(&host("old")).tasks(HOOKS).run("apply").ok();
    lab.rebuild(0);
    lab.set_hosts(&host("new"))
        .write("stuck", "")
        .run("apply --auto-approve")
        .exits(1)
        .says("a (init): blocked");
    lab.sh("rm stuck");
    lab.run("apply --auto-approve")
        .ok()
        .says("(stop): skipped")
        .says("host replaced");
    assert_eq!(
        [lab.read_on(0, "log"), lab.read("hooks")],
        ["init\ninit\n", "a old\n"]
    );
}

#[test]
fn renamed_or_moved_host_has_not_left() {
    let lab = Lab::fleet(3, &[]);
    let host = |name, at| [format!("{name}: {{address: {}}}", lab.address(at))];
    lab.set_hosts(&host("a", 0)).tasks(HOOKS).run("apply").ok();
    assert_eq!(lab.set_hosts(&host("b", 0)).changes(), [""; 0]);
    lab.manage("stop fleet 1");
    lab.set_hosts(&host("b", 1))
        .run("apply --auto-approve --connect-timeout 4s")
        .exits(1)
        .says("moved or been replaced");
    lab.sh(&format!(
        "cp {} {}",
        lab.on(0, "/etc/lab/host_key*"),
        lab.on(1, "/etc/lab/")
    ));
    lab.manage("start fleet 1");
    assert_eq!(lab.changes(), [""; 0]);
    assert_eq!(
        lab.set_hosts(&host("b", 2)).changes(),
        ["b init", "b stop", "b unlist"]
    );
    assert_eq!(
        [lab.read_on(1, "log"), lab.read_on(2, "log")],
        ["stop\n", "init\n"]
    );
}

#[test]
fn host_with_nothing_but_hooks_is_pinned_for_them() {
    let lab = Lab::fleet(2, &[]);
    lab.tasks(&HOOKS[1..2]).run("apply").ok();
    assert_eq!(
        lab.set_hosts(&[format!("host-0: {{address: {}}}", lab.address(0))])
            .changes(),
        ["host-1 stop"]
    );
}

#[test]
fn unreachable_host_in_the_inventory_fails_its_hooks() {
    let lab = Lab::fleet(1, &[]);
    lab.tasks(HOOKS).run("apply").ok();
    lab.manage("stop fleet 0");
    lab.run("destroy --auto-approve --connect-timeout 4s")
        .exits(1)
        .says("unreachable");
    assert_eq!(lab.read_if_there("hooks"), None);
}

#[test]
fn empty_outputs_another_source_or_a_limit_never_mean_that_hosts_have_left() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(HOOKS).run("apply --state shared").ok();
    lab.run("apply --state shared --auto-approve --limit a")
        .ok();
    lab.write(
        "other.yml",
        "hosts: {c: {connection: {type: local, home: homes/c}}}",
    )
    .run("apply -i other.yml --state shared --auto-approve")
    .ok();

    let outputs = |ip: &str| format!(r#"{{"web_ips": {{"value": ["{ip}"], "type": "x"}}}}"#);
    lab.write(
        "piped.yml",
        "terraform: '-'\nconnection: {type: local, home: homes/piped}",
    )
    .write("one.json", outputs("192.0.2.1"))
    .write("two.json", outputs("192.0.2.2"));
    lab.shell(
        "for file in one two; do $LANDFALL apply -i piped.yml --auto-approve <$file.json; done",
    )
    .ok()
    .says("no hook runs");

    lab.write(
        "mixed.yml",
        "terraform: one.json\nconnection: {type: local, home: homes/mixed}\nhosts: {fixed: {}}",
    )
    .run("apply -i mixed.yml")
    .ok();
    lab.write("one.json", "{}")
        .run("apply -i mixed.yml --auto-approve")
        .ok();
    lab.run("apply -i one.json --auto-approve")
        .exits(2)
        .says("no hosts");
    assert_eq!(lab.read_if_there("hooks"), None);

    lab.set_local_hosts(&["a"]);
    lab.run("apply --state shared --auto-approve --limit a")
        .ok();
    assert_eq!(lab.read_if_there("hooks"), None);
    lab.run("apply --state shared --auto-approve").ok();
    assert_eq!(lab.read("hooks"), "b b\n");
}

#[test]
fn host_that_drops_out_of_a_play_has_not_left() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(HOOKS).run("apply").ok();
    lab.edit("playbook.yml", "hosts: all", "hosts: a")
        .run("apply")
        .ok()
        .says("no longer covers b");
    assert_eq!(lab.read_if_there("hooks"), None);
}

#[test]
fn host_that_stays_after_its_hooks_is_configured_from_the_top() {
    let lab = Lab::local(&["a"]);
    lab.tasks(HOOKS);
    for command in ["destroy", "destroy", "apply", "apply", "destroy", "apply"] {
        lab.run(&format!("{command} --auto-approve")).ok();
    }
    assert_eq!(lab.read("homes/a/log"), "stop\ninit\nstop\ninit\n");
}

#[test]
fn hooks_see_saved_values_and_the_current_playbook_wins() {
    let lab = Lab::new();
    let outputs =
        |nodes: &str, rest: &str| format!(r#"{{"nodes": {{"value": {{{nodes}}}}}{rest}}}"#);
    let secret =
        r#", "zone": {"value": "old.example"}, "api": {"value": "hunter2-api", "sensitive": true}"#;
    lab.write(
        "out.json",
        outputs(r#""a": "192.0.2.1", "b": "192.0.2.2""#, secret),
    );
    lab.write("inventory.yml", "terraform: out.json\nconnection: {type: local, home: 'homes/{{ host.name }}'}\ngroups: {web: {from: outputs.nodes}}");
    lab.tasks(&[
        "name: enrol, remote-exec: {inline: ['echo id-{{ host.name }}']}, register: enrolled",
        "name: token, local-exec: {command: 'echo fresh-$((40 + 2))'}, register: token, run: always, sensitive: true",
        "name: one, when: destroy, local-exec: {command: 'echo v1 {{ results.enrolled.stdout }} {{ outputs.zone }} {{ outputs.nodes[host.name] }} {{ results.token.stdout }} >>hooks'}",
        "name: two, when: destroy, local-exec: {command: 'true'}, environment: {KEY: '{{ outputs.api }}'}",
    ]);
    lab.run("apply").ok();
    lab.write("out.json", outputs(r#""a": "192.0.2.1""#, ""))
        .edit("playbook.yml", "v1", "v2")
        .edit(
            "playbook.yml",
            "name: one,",
            "name: one, if: host.name == 'b',",
        );
    lab.run("destroy --limit b --auto-approve")
        .exits(1)
        .says("`outputs.api` is not defined");
    assert_eq!(
        lab.read("hooks"),
        "v2 id-b old.example 192.0.2.2 fresh-42\n"
    );
    lab.run("state forget b").ok();
    lab.run("state list").ok().lacks(" b ");
}

#[test]
fn renamed_play_runs_its_hooks_once_and_a_group_may_become_empty() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "inventory.yml",
        lab.read("inventory.yml") + "  b: {groups: db}\n",
    );
    lab.tasks(HOOKS)
        .edit("playbook.yml", "hosts: all", "hosts: db")
        .run("apply")
        .ok();
    lab.set_local_hosts(&["a"]);
    assert_eq!(
        lab.edit("playbook.yml", "name: play", "name: renamed")
            .changes(),
        ["b stop", "b unlist"]
    );
    lab.run("validate").ok();
    lab.run("apply").ok();
}

fn cluster(leader: &str, follower: &str) -> String {
    format!(
        "connection: {{type: local, home: 'homes/{{{{ host.name }}}}'}}\nhosts: {{leader: {{id: {leader}}}, follower: {{id: {follower}}}}}"
    )
}

#[test]
fn hosts_replaced_together_leave_the_old_cluster_even_after_renames_and_a_retry() {
    let lab = Lab::new();
    lab.write("inventory.yml", cluster("l1", "f1")).playbook(
        "
- {name: lead, hosts: leader, tasks: [{name: make, remote-exec: {inline: ['echo of-{{ host.id }}']}, register: cluster, run: once}]}
- hosts: follower
  tasks:
    - {name: try, remote-exec: {inline: [echo tried, exit 3]}, register: attempt, on_failure: continue}
    - {name: leave, when: destroy, local-exec: {command: 'test ! -e stuck && echo {{ results.cluster.stdout }} {{ results.attempt.stdout }} >>hooks'}}",
    );
    lab.run("apply").ok();
    lab.write("inventory.yml", cluster("l2", "f2")).edit(
        "playbook.yml",
        "name: make",
        "name: renamed",
    );
    lab.write("stuck", "").run("apply --auto-approve").exits(1);
    lab.drain("stuck");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.read("hooks"), "of-l1 tried\n");
}

#[test]
fn skipped_hook_needs_no_result_and_groups_are_as_they_are_now() {
    let lab = Lab::local(&["a", "b", "c"]);
    lab.playbook(
        "
- {hosts: a, tasks: [{name: read, remote-exec: {inline: [test ! -e broken]}, register: r, run: always}]}
- hosts: web
  tasks:
    - {name: one, when: destroy, local-exec: {command: 'echo {{ vars.z }} {{ groups.web | length }} >>hooks'}}
    - {name: two, when: destroy, if: host.name == 'c', local-exec: {command: 'echo {{ results.r.status }}'}}",
    );
    lab.run("apply --var z=saved").ok();
    lab.set_local_hosts(&["a", "c"]);
    lab.write("homes/a/broken", "")
        .run("destroy --limit b --auto-approve")
        .ok();
    assert_eq!(lab.read("hooks"), "saved 2\n");
}

#[test]
fn hooks_of_a_serial_play_may_gather_results_but_not_wait_for_each_other() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "- hosts: all\n  serial: 1\n  tasks:
    - {name: make, remote-exec: {inline: [echo x]}, register: r}
    - {name: one, when: destroy, local-exec: {command: 'echo {{ results.r.by_host | length }} >>hooks'}}
    - {name: two, when: destroy, depends_on: one, local-exec: {command: 'true'}}",
    );
    lab.run("apply").exits(2).says("waits for all hosts");
    lab.edit("playbook.yml", "depends_on: one, ", "")
        .sh("$LANDFALL apply; $LANDFALL destroy --auto-approve");
    assert_eq!(lab.read("hooks"), "2\n2\n");
}

#[test]
fn skip_hooks_lets_departed_hosts_go_and_leaves_the_hooks_of_the_others() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&["name: bye, when: destroy, local-exec: {command: 'echo {{ host.name }} >>ran'}"]);
    lab.run("apply").ok();
    lab.set_local_hosts(&["a"]);
    lab.run("apply --skip-hooks")
        .ok()
        .says("`bye` is not run for b");
    lab.run("destroy --skip-hooks").ok();
    lab.run("destroy --auto-approve").ok();
    assert_eq!(lab.drain("ran"), ["a"]);
}
