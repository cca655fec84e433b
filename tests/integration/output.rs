//! What a run says is enough to act on, and is said once.

use crate::support::Lab;

#[test]
fn progress_does_not_push_the_cause_out_of_a_failure() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "install.sh",
        "echo 'E: no space left'; seq 5000 | sed 's/^/Reading /' | tr '\\n' '\\r'; exit 100",
    );
    lab.tasks(&["name: install, remote-exec: {script: install.sh}"]);
    lab.converse("apply", &[]).exits(1).says("| E: no space");
    lab.run("apply").exits(1).lacks("Reading 4999");
    lab.run("logs").ok().says("E: no space");

    let run = lab.run("apply --json");
    assert_eq!(
        run.events("step_finished")[0]["last_lines"],
        serde_json::json!(["E: no space left", "Reading 5000"])
    );
    assert_eq!(run.events("output").len(), 5001);
}

#[test]
fn output_of_a_failure_is_printed_once() {
    let lab = Lab::local(&["a"]);
    lab.write("fail.sh", "echo the cause >&2; exit 3");
    for keys in ["", ", sensitive: true"] {
        lab.tasks(&[&format!("remote-exec: {{script: fail.sh}}{keys}")]);
        let run = lab.run("apply");
        assert_eq!(run.all.matches("the cause").count(), 1, "{}", run.all);
    }
}

#[test]
fn delegated_failure_names_the_host_that_it_ran_on() {
    let lab = Lab::local(&["a", "balancer"]);
    lab.playbook(
        "- {hosts: a, tasks: [{name: drain, delegate_to: balancer, remote-exec: {inline: 'false'}}]}",
    );
    let failure = "exit status 1 in item 1 `false`, delegated to balancer";
    lab.run("apply")
        .says(&format!("a (drain): failed: {failure}"))
        .says(&format!("failed: a (drain): {failure}"));
    lab.run("logs --failed").says(failure);
    let finished = lab.run("apply --json").events("step_finished");
    assert_eq!(finished[0]["delegated_to"], "balancer");
}

#[test]
fn line_names_the_play_where_two_have_a_task_of_one_name() {
    let lab = Lab::local(&["a"]);
    lab.playbook(
        "- {name: shop, hosts: a, tasks: [{name: setup, remote-exec: {inline: echo one}}]}
- name: blog
  hosts: a
  tasks:
    - {name: own, remote-exec: {inline: 'true'}}
    - {name: setup, remote-exec: {inline: 'false'}}",
    );
    lab.run("plan")
        .says("a (shop/setup): will run")
        .says("a (own): will run");
    lab.run("apply")
        .says("a (shop/setup): one")
        .says("failed: a (blog/setup)");
}

#[test]
fn plan_lists_idle_steps_only_when_verbose() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: note, file: {content: x, destination: note}",
        "name: never, if: 'false', remote-exec: {inline: 'true'}",
    ]);
    lab.run("apply").ok();
    assert_eq!(
        lab.run("plan").ok().all,
        "No changes: 2 unchanged, 2 skipped.\n"
    );
    lab.run("plan --verbose")
        .says("b (note): up to date")
        .says("a (never): skipped");
    lab.sh("rm homes/b/note");
    lab.run("plan").says("b (note): will run").lacks("a (");
}

#[test]
fn diff_shows_the_text_of_due_commands_masked() {
    let mut lab = Lab::local(&["a"]);
    lab.environment.push(("TOKEN".into(), "it's-hidden".into()));
    lab.write("join.sh", "join --now\n").tasks(&[
        "name: inline, remote-exec: {inline: ['login {{ secrets.token | quote }} {{ host.name }}']}",
        "name: script, remote-exec: {script: join.sh}",
        "name: local, local-exec: {command: notify all}",
        "name: quiet, local-exec: {command: hush one, quiet: true}",
        "name: sensitive, remote-exec: {inline: hush two}, sensitive: true",
    ]);
    lab.edit(
        "playbook.yml",
        "  tasks:",
        "  secrets: {token: {env: TOKEN}}\n  tasks:",
    );
    lab.run("plan").ok().lacks("$ ");
    lab.run("plan --diff")
        .says("    $ login '(sensitive)' a\n")
        .says("    --- join.sh\n    $ join --now\n")
        .says("    $ notify all\n")
        .lacks("hush");
    lab.run("plan --diff --json").lacks("hidden").says("login");
}
