//! The secrets of destroy hooks.

use super::{with_source, with_store};

#[test]
fn saved_hook_fetches_its_secret_when_it_runs_from_where_it_was_declared() {
    let lab = with_store(
        &["hook"],
        &["when: destroy, local-exec: {command: 'echo {{ secrets.hook }} >>ran'}"],
    );
    lab.edit("playbook.yml", "./get, hook", "./get, '{{ vars.path }}'")
        .edit(
            "playbook.yml",
            "  tasks:",
            "  vars: {path: '{{ vars.given }}'}\n  tasks:",
        );
    lab.run("apply --var given=hook").ok();
    lab.sh("rm store/hook");
    lab.playbook("[]").set_local_hosts(&["a"]);
    lab.run("apply --auto-approve")
        .exits(1)
        .says("the secret `hook`");
    lab.write("store/hook", "canary-later")
        .run("apply --auto-approve")
        .ok()
        .lacks("canary");
    assert_eq!(lab.drain("ran"), ["canary-later"]);
}

#[test]
fn removing_a_task_does_not_fetch_the_secret_of_a_hook() {
    let hook = "when: destroy, local-exec: {command: 'echo {{ secrets.hook }}'}";
    let lab = with_store(
        &["hook"],
        &[
            "name: old, when: create, local-exec: {command: 'true'}",
            hook,
        ],
    );
    lab.run("apply").ok();
    lab.edit(
        "playbook.yml",
        "name: old, when: create",
        "name: new, when: destroy",
    );
    lab.run("apply").ok();
    assert_eq!(lab.read_if_there("fetched"), None);
}

#[test]
fn hook_is_checked_as_far_as_it_can_be_without_its_secret() {
    let hook = "when: destroy, file: {content: '{{ secrets.hook }}', destination: x, mode: '0600'}";
    for (right, wrong, message) in [
        ("0600", "0999", "0999"),
        ("secrets.hook", "secrets.hok", "did you mean `hook`?"),
    ] {
        let lab = with_store(&["hook"], &[&hook.replace(right, wrong)]);
        lab.run("apply").exits(2).says(message);
    }
}

#[test]
fn what_a_hook_loses_for_looking_like_part_of_a_secret_is_warned_of() {
    let lab = with_source("{file: db.json, format: json}", "it.password");
    let hook = "{when: destroy, local-exec: {command: 'echo postgresql {{ vars.db.role | default(1) }} >>ran'}}";
    lab.write("db.json", r#"{"user": "postgres", "password": "canary"}"#)
        .edit("playbook.yml", "out}", &format!("out}}\n    - {hook}"));
    let with_hosts = |hosts: &str| {
        let connection = "connection: {type: local, home: homes/a}";
        lab.write("inventory.yml", format!("{connection}\nhosts: {{{hosts}}}"))
    };
    with_hosts(
        "a: {vars: {db: {}}}, b: {vars: {db: {role: postgres}}}, c: {vars: {db: {role: postgres}}}",
    )
    .run("apply")
    .ok()
    .says("it is not saved whole");
    lab.run("destroy --auto-approve --limit c")
        .ok()
        .lacks("will not find");
    assert_eq!(lab.drain("ran"), ["postgresql postgres"]);
    with_hosts("a: {vars: {db: {}}}")
        .run("plan")
        .ok()
        .says("will not find `vars.db.role` of b");
}
