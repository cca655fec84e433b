//! Nothing is done that is wider than what was asked.

use super::who_goes::applied;
use crate::support::Lab;

#[test]
fn condition_that_is_text_is_refused_with_its_right_spelling() {
    let lab = Lab::local(&["a", "b"]);
    let with_condition = |condition: &str| {
        lab.tasks(&[
            "name: read, remote-exec: {inline: [touch first]}, register: r",
            &format!(
                "name: t, local-exec: {{command: 'echo {{{{ host.name }}}} >>log'}}, run: always, if: {condition:?}"
            ),
        ])
        .run("apply")
    };
    with_condition("{{ host.name }} == b")
        .exits(2)
        .says("`if: host.name == 'b'`");
    with_condition("'{{ host.name }}' != 'b'")
        .exits(2)
        .says("`if: host.name != 'b'`");
    with_condition("{{ results.r.status }} == 0")
        .exits(2)
        .says("`if: results.r.status == 0`");
    with_condition("{% if true %}{{ host.name }} == b{% endif %}")
        .exits(2)
        .says("always count as true");
    assert!(!lab.path("homes/a/first").exists());
    for right in [
        "{{ host.name == 'b' }}\n",
        "{{- [host.name] | select('eq', 'b') | list -}}",
        "{% if host.name == 'b' %}yes{% endif %}\n",
        "{% if host.name == 'b' %}1{% else %}0{% endif %}",
    ] {
        with_condition(right).ok();
        assert_eq!(lab.drain("log"), ["b"], "{right}");
    }
}

#[test]
fn name_of_both_a_host_and_a_group_is_refused_until_it_is_said_which() {
    let lab = Lab::new();
    lab.write(
        "hosts",
        "[db]\ndb\nreplica\n[solo]\nsolo\n[all:vars]\nansible_connection=local",
    );
    lab.tasks(&["name: t, local-exec: {command: 'echo {{ host.name }} >>log'}, run: once"]);
    for command in ["exec db true", "exec 'all:!db' true", "apply --limit db"] {
        lab.run(&format!("{command} -i hosts"))
            .exits(2)
            .says("`host=db` or `group=db`");
    }
    lab.edit("playbook.yml", "name: play\n  hosts: all", "hosts: db")
        .run("apply -i hosts")
        .exits(2);
    lab.edit("playbook.yml", "hosts: db", "hosts: host=db")
        .run("apply -i hosts")
        .ok();
    lab.edit("playbook.yml", "host=db", "group=db")
        .run("apply -i hosts")
        .ok();
    assert_eq!(lab.read("log"), "db\nreplica\n");
    lab.run("state forget db -i hosts")
        .exits(2)
        .says("`host=db`");
    lab.run("exec solo -i hosts -- true").ok();
}

#[test]
fn pattern_whose_start_came_out_empty_is_not_everyone_else() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&["remote-exec: {inline: ['true']}"]).edit(
        "playbook.yml",
        "hosts: all",
        "hosts: '{{ vars.to }}:!a'",
    );
    lab.run("apply --var to=").exits(2).says("is empty");
}

#[test]
fn limit_is_obeyed_or_refused() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&["name: t, remote-exec: {inline: ['echo from {{ host.name }}']}"])
        .run("apply")
        .ok();
    lab.run("logs --host all --limit a")
        .ok()
        .says("from a")
        .lacks("from b");
    lab.run("ssh b --limit a -- true")
        .exits(2)
        .says("outside --limit");
    lab.run("state pull backup").ok();
    for command in ["state pull other", "state push backup", "state unlock 0"] {
        lab.run(&format!("{command} --limit a"))
            .exits(2)
            .says("takes no --limit");
    }
    for command in ["state taint all", "state forget all"] {
        lab.run(&format!("{command} --limit typo")).exits(2);
        lab.run(&format!("{command} --limit a")).ok();
        assert_eq!(lab.changes(), ["a t"], "{command}");
    }
}

/// Puts a sudo first on PATH that notes each call, and ends without a word.
fn with_silent_sudo(mut lab: Lab, status: u8) -> Lab {
    let calls = lab.path("calls");
    let script = format!("echo called >>{}\nexit {status}", calls.display());
    lab.replace_program("sudo", &script);
    lab
}

#[test]
fn become_of_a_play_never_reaches_this_machine() {
    let lab = with_silent_sudo(Lab::local(&["a"]), 1);
    lab.playbook(
        "- {hosts: local, become: true, tasks: [{file: {content: x, destination: here}}]}
- {hosts: a, become_user: app, tasks: [{remote-exec: {inline: ['true']}, delegate_to: localhost}]}",
    );
    lab.run("apply --connect-timeout 2s").ok();
    lab.write(
        "inventory.yml",
        lab.read("inventory.yml") + "  localhost: {connection: {home: ''}}\n",
    );
    lab.run("apply --connect-timeout 2s").ok().says("1 changed");
    assert!(!lab.path("calls").exists());
}

#[test]
fn sudo_that_fails_without_a_word_is_tried_once() {
    for status in [0, 1, 77] {
        let lab = with_silent_sudo(Lab::local(&["a"]), status);
        lab.tasks(&["remote-exec: {inline: [touch ran]}, become: true"]);
        lab.run("apply --connect-timeout 2s")
            .exits(1)
            .says("cannot become root on a: sudo ended");
        assert_eq!(
            (lab.read("calls").as_str(), lab.path("homes/a/ran").exists()),
            ("called\n", false)
        );
    }
}

#[test]
fn auto_approve_is_false_in_each_of_gos_spellings() {
    let lab = applied("");
    for value in ["0", "f", "F", "False", "FALSE"] {
        lab.run(&format!("tf destroy -- -auto-approve={value}"))
            .exits(2)
            .says("needs a confirmation");
    }
    lab.run("tf destroy -- -auto-approve=no")
        .exits(2)
        .says("takes true or false");
    lab.run("tf destroy -- -auto-approve=T")
        .ok()
        .says("2 destroyed");
}

#[test]
fn plan_that_only_imports_or_invokes_is_asked_about() {
    let lab = applied("");
    // Only Terraform has actions, so its entry is added to a real plan of OpenTofu's.
    let invocation = r#"s/^{/{"action_invocations": [{"address": "action.x.y"}], /"#;
    lab.write(
        "invoking",
        format!("#!/bin/sh\n[ $1 = show ] || exec tofu \"$@\"\ntofu \"$@\" | sed '{invocation}'"),
    );
    lab.sh("chmod +x invoking");
    lab.run("tf apply --tf-bin ./invoking")
        .exits(2)
        .says("needs a confirmation");
    lab.run("tf apply").ok();
    lab.write(
        "infra/new.tf",
        "resource \"terraform_data\" \"x\" {}\nimport {\n to = terraform_data.x\n id = \"x\"\n}",
    );
    lab.run("tf apply")
        .exits(2)
        .says("1 to import, 0 to add, 0 to change")
        .says("needs a confirmation");
}
