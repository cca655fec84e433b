//! `renamed_from`, recognised renames and `state mv`.

use crate::support::Lab;

const NOTHING: [&str; 0] = [];

fn once(name: &str, word: &str) -> String {
    format!("name: {name}, run: once, remote-exec: {{inline: 'echo {word} >>log'}}")
}

#[test]
fn task_whose_name_alone_has_changed_is_recognised_and_plan_says_so() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        &once("init", "x"),
        "name: each, for_each: [1], remote-exec: {inline: 'echo {{ item }}'}",
        "name: restart, remote-exec: {inline: 'true'}",
    ]);
    lab.changes();
    for (old, new) in [("init", "setup"), ("each", "all"), ("restart", "bounce")] {
        lab.edit(
            "playbook.yml",
            &format!("name: {old}"),
            &format!("name: {new}"),
        );
        let plan = lab.run("plan --check");
        plan.ok().says(&format!("`{old}` is renamed `{new}`"));
        assert_eq!(lab.changes(), NOTHING);
        lab.run("plan").lacks("renamed");
    }
}

#[test]
fn renamed_play_and_group_are_recognised_with_their_twins() {
    let lab = Lab::local(&["a"]);
    let twins = format!("{{{}}}, {{{}}}", once("one", "x"), once("two", "x"));
    lab.tasks(&[&format!("name: db, tasks: [{twins}]")])
        .changes();
    lab.edit("playbook.yml", "name: play", "name: other");
    assert_eq!(lab.changes(), NOTHING);
    lab.edit("playbook.yml", "name: db", "name: store");
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn task_that_ran_once_is_recognised_after_an_edit_or_with_new_values() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("init", "x")]).changes();
    lab.tasks(&[&once("init", "{{ groups.all | length }}")])
        .changes();
    lab.edit("playbook.yml", "init", "setup");
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn naming_one_of_several_unnamed_tasks_reruns_none() {
    let lab = Lab::local(&["a"]);
    let task = |word| format!("run: once, remote-exec: {{inline: [set -u, echo {word}]}}");
    lab.tasks(&[&task("one"), &task("two")]).changes();
    lab.tasks(&[&format!("name: first, {}", task("one")), &task("two")]);
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn nothing_is_guessed_where_two_are_alike() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("old", "x")]).changes();
    lab.tasks(&[&once("one", "x"), &once("two", "x")]);
    lab.run("apply").exits(2).says("cannot tell whether `one`");
    lab.edit("playbook.yml", "name: two", "name: two, renamed_from: old");
    assert_eq!(lab.changes(), ["a one"]);

    let plain = |name| format!("name: {name}, remote-exec: {{inline: 'true'}}");
    lab.tasks(&[&plain("x"), &plain("y")]).changes();
    lab.tasks(&[&plain("v"), &plain("w")]);
    lab.run("plan").says("counts as new").lacks("is renamed");
    assert_eq!(lab.changes(), ["a v", "a w"]);
}

#[test]
fn task_that_only_looks_like_an_old_one_is_new() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("old", "x")]).changes();
    lab.tasks(&[]).changes();
    assert_eq!(lab.tasks(&[&once("later", "x")]).changes(), ["a later"]);
    assert_eq!(lab.tasks(&[&once("other", "y")]).changes(), ["a other"]);

    for name in ["mysql", "postgres"] {
        lab.write(&format!("{name}/init.sh"), format!("echo {name}"))
            .write(
                &format!("{name}/module.yml"),
                "tasks: [{name: init, run: once, remote-exec: {script: init.sh}}]",
            )
            .tasks(&[&format!("use: {name}")]);
        assert_eq!(lab.changes(), [format!("a {name}/init")]);
    }
}

#[test]
fn renamed_from_carries_records_through_an_edit() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[&once("init", "v1")]).changes();
    let steps = [
        "{name: play, hosts: all, tasks: [{renamed_from: init, TASK}]}",
        "{name: db, renamed_from: play, hosts: all, tasks: [{TASK}]}",
        "{name: db, hosts: all, tasks: [{name: g, tasks: [{renamed_from: setup, TASK}]}]}",
        "{name: db, hosts: all, tasks: [{name: h, renamed_from: g, tasks: [{TASK}]}]}",
        "{name: x, hosts: all, tasks: [{renamed_from: db/h/setup, TASK}]}",
    ];
    for (number, play) in steps.iter().enumerate() {
        let task = once("setup", &format!("edit-{number}"));
        lab.playbook(&format!("- {}", play.replace("TASK", &task)));
        lab.run("apply --limit a").ok().says("is renamed");
        lab.run("apply").ok().lacks("warning");
        assert_eq!(lab.sh("cat homes/*/log"), "v1\nv1\n", "{play}");
    }
}

#[test]
fn renamed_from_that_is_in_use_or_means_nothing_is_not_passed_over() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("init", "x")]).changes();
    let second = format!("renamed_from: init, {}", once("setup", "y"));
    lab.tasks(&[&once("init", "x"), &second]);
    lab.run("plan").exits(2).says("still in the playbook");
    lab.tasks(&[&second.replace("init", "inti")]);
    lab.run("plan").ok().says("no record of `inti`");
}

#[test]
fn hooks_of_a_renamed_play_run_once_for_a_host_that_leaves_meanwhile() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&["name: bye, when: destroy, local-exec: {command: 'echo {{ host.name }} >>log'}"]);
    lab.changes();
    lab.edit(
        "playbook.yml",
        "name: play",
        "name: new\n  renamed_from: play",
    )
    .edit("playbook.yml", "bye", "farewell")
    .set_local_hosts(&["a"]);
    assert_eq!(lab.changes(), ["b farewell"]);
}

#[test]
fn after_stays_owed_through_a_rename_and_an_edit() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["tasks: [{name: work, remote-exec: {inline: 'true'}}], \
                 after: [{name: undrain, remote-exec: {inline: echo 1}}]"]);
    lab.run("apply --skip undrain").ok();
    lab.edit("playbook.yml", "undrain", "enable")
        .edit("playbook.yml", "echo 1", "echo 2");
    assert_eq!(lab.changes(), ["a enable"]);
    assert_eq!(lab.changes(), NOTHING);
}

const BYE: &str = "name: bye, when: destroy, local-exec: {command: 'echo {{ host.name }} >>said'}";

#[test]
fn state_mv_moves_a_task_a_group_or_a_play() {
    let lab = Lab::local(&["a", "b"]);
    let group = format!("name: grp, tasks: [{{{}}}]", once("inner", "v0"));
    lab.tasks(&[&once("init", "v0"), &group, BYE]).changes();
    let moves = [
        ("init", "setup", "init setup"),
        ("setup", "first", "play/setup play/first"),
        ("inner", "kept", "play/grp/inner grp/kept"),
        ("grp", "app", "grp app"),
        ("play", "db", "play db"),
    ];
    for (number, (old, new, arguments)) in moves.iter().enumerate() {
        lab.edit(
            "playbook.yml",
            &format!("name: {old}"),
            &format!("name: {new}"),
        )
        .edit(
            "playbook.yml",
            &format!("v{number}"),
            &format!("v{}", number + 1),
        );
        lab.run(&format!("state mv {arguments}")).ok().says("Moved");
        lab.run("plan --check").ok();
    }
    lab.edit("playbook.yml", "bye", "farewell")
        .set_local_hosts(&["a"]);
    assert_eq!(lab.changes(), ["b farewell"]);
}

#[test]
fn state_mv_neither_guesses_nor_overwrites() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("play", "x"), &once("init", "y")])
        .changes();
    lab.run("state mv play x")
        .exits(2)
        .says("may mean the play");
    lab.run("state mv init play").exits(2).says("of its own");
    lab.run("state mv inti x")
        .exits(2)
        .says("did you mean `init`?");
    lab.run("state mv playbook.yml playbook.yml")
        .exits(2)
        .says("of one file");
    lab.run("state mv playbook.yml x.yml")
        .exits(2)
        .says("no file");
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn renamed_playbook_is_noticed_and_can_be_followed() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[&once("init", "x"), BYE]).changes();
    lab.sh("mkdir site; mv playbook.yml site/main.yml");
    let command = "state mv playbook.yml site/main.yml";
    lab.run("plan site/main.yml").ok().says(command);
    lab.run(command).ok();
    lab.run("plan --check site/main.yml").ok().lacks("warning");
}

#[test]
fn renamed_inventory_is_noticed_and_can_be_followed() {
    for state in ["", "--state shared"] {
        let lab = Lab::local(&["a", "b"]);
        lab.tasks(&[&once("init", "x"), BYE]);
        lab.run(&format!("apply {state}")).ok();
        lab.set_local_hosts(&["c"]);
        lab.sh("mv inventory.yml prod.yml");
        let command = "state mv inventory.yml prod.yml -i prod.yml";
        let plan = lab.run(&format!("plan -i prod.yml {state}"));
        plan.ok().says("saved hooks never do").says(command);
        lab.run(&format!("{command} {state}")).ok();
        let apply = lab.run(&format!("apply -i prod.yml --auto-approve {state}"));
        apply.ok().lacks("warning");
        assert_eq!(lab.drain("said"), ["a", "b"]);
    }
}

#[test]
fn taint_takes_a_new_name_before_it_has_been_applied() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&once("init", "x")]).changes();
    lab.edit("playbook.yml", "init", "setup");
    lab.run("state taint a setup").ok();
    assert_eq!(lab.changes(), ["a setup"]);
}

#[test]
fn hook_that_is_renamed_along_with_its_play_runs_once() {
    for new_name in [
        "name: ciao",
        "name: ciao, renamed_from: bye, unless: 'false'",
    ] {
        let lab = Lab::local(&["a", "b"]);
        lab.playbook(&format!("- {{name: old, hosts: all, tasks: [{{{BYE}}}]}}"));
        lab.run("apply").ok();
        lab.edit("playbook.yml", "name: old", "name: new").edit(
            "playbook.yml",
            "name: bye",
            new_name,
        );
        let run = lab.run("destroy --limit b --auto-approve");
        run.ok().lacks("no record");
        assert_eq!(lab.read("said"), "b\n", "{new_name}");
    }
}
