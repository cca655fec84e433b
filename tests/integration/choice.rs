//! `tags`, `--only` and `--skip`.

use crate::support::Lab;

fn changes(lab: &Lab, flags: &str) -> Vec<String> {
    let run = lab.run(&format!("apply --json --auto-approve {flags}"));
    run.ok().steps("changed")
}

#[test]
fn tags_plays_groups_and_tasks_can_be_chosen() {
    let playbook = "
- name: base
  hosts: all
  tags: early
  tasks:
    - {name: 'one, two', remote-exec: {inline: 'true'}}
    - {name: guard, tags: [always], remote-exec: {inline: 'true'}}
- name: web
  hosts: all
  tasks:
    - name: app
      tags: app
      tasks:
        - {name: config, tags: files, file: {content: x, destination: x}}
        - {name: restart, remote-exec: {inline: 'true'}}
";
    let cases: [(&str, &[&str]); 7] = [
        ("--only early", &["guard", "one, two"]),
        ("--only 'one, two' --skip always", &["one, two"]),
        ("--only web --skip guard", &["app/config", "app/restart"]),
        ("--only files,base", &["app/config", "guard", "one, two"]),
        ("--only web/app/restart", &["app/restart", "guard"]),
        ("--skip base --skip files", &["app/restart"]),
        ("--only app --skip app/config", &["app/restart", "guard"]),
    ];
    for (flags, tasks) in cases {
        let lab = Lab::local(&["a"]);
        lab.playbook(playbook);
        let expected: Vec<_> = tasks.iter().map(|task| format!("a {task}")).collect();
        let plan = lab.run(&format!("plan --json {flags}"));
        assert_eq!(plan.steps("will_run"), expected, "{flags}");
        assert_eq!(changes(&lab, flags), expected, "{flags}");
    }
}

#[test]
fn unknown_word_and_the_tag_never_are_refused() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["tags: files, print: {message: x}"]);
    for flag in ["--only", "--skip"] {
        let run = lab.run(&format!("apply {flag} files,fiels"));
        run.exits(2).says(flag).says("did you mean `files`?");
    }
    lab.run("apply --only ''").exits(2);
    lab.edit("playbook.yml", "files", "[never, wipe]");
    lab.run("apply").exits(2).says("`never`");
}

#[test]
fn restart_that_is_left_out_stays_owed_and_its_group_drains_for_it() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["name: app, \
         before: [{name: drain, remote-exec: {inline: 'true'}}], \
         after: [{name: undrain, remote-exec: {inline: 'true'}}], \
         tasks: [{name: config, file: {content: v1, destination: x}}, \
                 {name: restart, remote-exec: {inline: 'true'}}]"]);
    lab.changes();
    lab.edit("playbook.yml", "v1", "v2");
    assert_eq!(changes(&lab, "--skip app/config"), [""; 0]);
    assert_eq!(
        changes(&lab, "--only app/config"),
        ["a app/config", "a app/drain", "a app/undrain"]
    );
    assert_eq!(
        changes(&lab, "--skip app/undrain"),
        ["a app/drain", "a app/restart"]
    );
    assert_eq!(lab.changes(), ["a app/undrain"]);
}

#[test]
fn what_is_left_out_counts_only_if_state_shows_it_done() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "- name: db
  hosts: a
  tasks:
    - {name: slow, tags: x, local-exec: {command: sleep 0.2; echo slow >>log}, run: always}
    - {name: token, remote-exec: {inline: echo t}, run: always, register: token}
    - {name: last, remote-exec: {inline: 'true'}}
- name: web
  hosts: b
  depends_on: db
  tasks:
    - {name: first, remote-exec: {inline: 'true'}}
    - {name: join, tags: x, local-exec: {command: 'echo {{ results.token.stdout }} >>log'}, run: always}",
    );
    let run = lab.run("apply --only x --json");
    assert_eq!(run.exits(1).steps("blocked"), ["b join"]);
    run.says("`last` on a is left out");
    changes(&lab, "--only db");
    lab.drain("log");
    changes(&lab, "--only x");
    assert_eq!(lab.read("log"), "slow\nt\n");
}

#[test]
fn hooks_that_are_left_out_stay_owed() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: work, remote-exec: {inline: 'true'}",
        "name: stop, when: destroy, local-exec: {command: 'echo stop {{ host.name }} >>log'}",
        "name: unlist, when: destroy, local-exec: {command: 'echo unlist {{ host.name }} >>log'}",
    ]);
    lab.changes();
    lab.set_local_hosts(&["a"]);
    lab.run("apply --only work").ok().says("stay owed");
    assert_eq!(changes(&lab, "--skip unlist"), ["b stop"]);
    assert_eq!(lab.changes(), ["b unlist"]);
    assert_eq!(lab.read("log"), "stop b\nunlist b\n");
}

#[test]
fn force_runs_the_chosen_commands_but_none_that_is_once_or_has_nothing_to_do() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: file, file: {content: x, destination: note}",
        "name: once, run: once, remote-exec: {inline: 'true'}",
        "name: checked, check: test -e made, remote-exec: {inline: touch made}",
        "name: guarded, creates: note, remote-exec: {inline: 'false'}",
        "name: app, before: [{name: drain, remote-exec: {inline: 'true'}}], \
         tasks: [{name: restart, remote-exec: {inline: 'true'}}]",
        "name: other, triggered_by: [], remote-exec: {inline: 'true'}",
    ]);
    lab.run("apply").ok();
    let chosen = "--force --limit a --skip other --json";
    let forced = ["a app/drain", "a app/restart"];
    assert_eq!(lab.run(&format!("plan {chosen}")).steps("will_run"), forced);
    assert_eq!(lab.run(&format!("apply {chosen}")).steps("changed"), forced);
    lab.run("plan --check").ok();
    lab.run("apply --force --adopt").exits(2);
}

#[test]
fn adopt_records_only_the_chosen_tasks() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: old, run: once, remote-exec: {inline: 'false'}",
        "name: new, remote-exec: {inline: 'true'}",
    ]);
    lab.run("apply --adopt --only old").ok();
    assert_eq!(lab.changes(), ["a new"]);
}
