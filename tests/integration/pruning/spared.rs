//! What is never removed.

use std::time::{Duration, Instant};

use super::{NOTHING, file};
use crate::support::{Lab, wait_until};

#[test]
fn what_was_there_before_stays_although_landfall_has_changed_it() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/file", "old")
        .write("homes/a/conf", "same\n# BEGIN landfall\n# END landfall\n");
    lab.write("homes/a/becomes-link", "")
        .sh("cd homes/a; mkdir folder; ln -s old link; ln -s aim dangling");
    lab.applied(&[
        &file("file"),
        &file("dangling"),
        "directory: {path: folder, mode: '0700'}",
        "link: {path: link, target: new}",
        "link: {path: becomes-link, target: new}",
        "line: {path: conf, text: same}",
        "section: {path: conf, text: new}",
    ]);
    let before = (lab.paths_on("a"), lab.read("homes/a/conf"));
    assert_eq!(lab.playbook("[]").unclaimed(), NOTHING);
    lab.prune().ok();
    assert_eq!((lab.paths_on("a"), lab.read("homes/a/conf")), before);
}

#[test]
fn what_somebody_has_edited_stays_and_is_listed_with_the_reason() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/conf", "").applied(&[
        &file("edited"),
        &file("replaced"),
        "directory: {path: folder}",
        "link: {path: link, target: ours}",
        "line: {path: conf, text: reworded}",
        "line: {path: conf, text: twice}",
        "section: {path: conf, text: inside}",
    ]);
    lab.sh("cd homes/a; echo more >>edited; mv replaced real; ln -s real replaced; touch folder/.x
            ln -sfn theirs link; sed -i 's/reworded/reworded #/; s/inside/changed/' conf; echo twice >>conf");
    let before = (lab.paths_on("a"), lab.read("homes/a/conf"));
    let pruned = lab.playbook("[]").prune();
    assert_eq!(pruned.ok().steps("unclaimed").len(), 7);
    pruned
        .says("it has gone or been edited")
        .says("it has been edited since")
        .says("it is not empty");
    assert_eq!((lab.paths_on("a"), lab.read("homes/a/conf")), before);
    lab.run("plan --check --prune").ok();
}

#[test]
fn edit_that_the_playbook_has_taken_over_is_landfalls_own() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[&file("x")]).write("homes/a/x", "better");
    lab.edit("playbook.yml", "text", "better").run("apply").ok();
    lab.playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "");
}

#[test]
fn another_spelling_is_the_same_claim_and_takes_the_thing_over() {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a/real homes/a/other; ln -s real homes/a/alias");
    let absolute = lab.path("homes/a/real/x").display().to_string();
    let tasks = |path: &str| {
        [
            file(path),
            format!("line: {{path: '{path}.conf', text: ours, create: true}}"),
        ]
    };
    for path in [
        "real/x",
        "~/real//x",
        "other/../real/x",
        "alias/x",
        &absolute,
    ] {
        let [file, line] = tasks(path);
        assert_eq!(lab.tasks(&[&file, &line]).unclaimed(), NOTHING, "{path}");
        lab.prune().ok();
        assert_eq!(lab.read("homes/a/real/x.conf"), "ours\n", "{path}");
        assert_eq!(lab.read("homes/a/real/x"), "text", "{path}");
    }
    lab.playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "alias other real");
}

/// Each task of the second list needs what its counterpart has made.
#[test]
fn what_another_kind_of_task_needs_is_still_claimed() {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a/v1 homes/a/opt; ln -s written-through homes/a/door; printf text >packed; tar -cf app.tar packed");
    lab.applied(&[
        &file("edited-by-line"),
        &file("written-through"),
        &file("target"),
        &file("opt/packed"),
        "link: {path: current, target: v1}",
        "line: {path: sent, text: inside, create: true}",
        "section: {path: moved, text: alone, create: true}",
    ]);
    lab.tasks(&[
        "line: {path: edited-by-line, text: text}",
        &file("door"),
        "link: {path: opt/link, target: ../target}",
        "unpack: {source: app.tar, destination: opt}",
        &file("v1/../current/x"),
        "file: {content: \"inside\\n\", destination: sent}",
        "line: {path: moved, text: alone}",
    ]);
    lab.run("apply").ok();
    assert_eq!(lab.prune().ok().steps("changed"), NOTHING);
    lab.run("plan --check").ok();
}

#[test]
fn task_that_is_left_out_or_outside_the_limit_keeps_its_things() {
    let lab = Lab::local(&["a", "b"]);
    let each = |name: &str, items: &str| {
        format!("name: {name}, for_each: [{items}], directory: {{path: '{name}{{{{ item }}}}'}}")
    };
    lab.applied(&[&each("p", "1, 2"), &each("q", "1, 2"), &file("deleted")]);
    lab.tasks(&[&each("p", "1"), &each("q", "")]);
    lab.run("apply --prune --auto-approve --limit a --skip q")
        .ok();
    assert_eq!(
        [lab.paths_on("a"), lab.paths_on("b")],
        ["deleted p1 q1 q2", "deleted p1 p2 q1 q2"]
    );
    lab.run("apply --prune --auto-approve --limit b --only q")
        .ok();
    assert_eq!(lab.paths_on("b"), "deleted p1 p2");
}

#[test]
fn left_out_task_whose_path_is_not_known_might_claim_anything_there() {
    let lab = Lab::local(&["a"]);
    let each = |items| {
        format!(
            "name: each, for_each: [{items}], file: {{content: a, destination: '{{{{ item }}}}'}}"
        )
    };
    lab.applied(&[&each("conf/x, else/y")]).tasks(&[
        &each(""),
        "tags: late, remote-exec: {inline: [echo x]}, register: name",
        "tags: late, file: {content: a, destination: 'conf/{{ results.name.stdout }}'}",
    ]);
    lab.run("apply --prune --auto-approve --skip late").ok();
    assert_eq!(lab.paths_on("a"), "conf conf/x else");
}

#[test]
fn task_that_is_passed_over_still_claims() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[
        "remote-exec: {inline: [ls]}, register: there, run: always",
        &format!("if: not results.there.stdout, {}", file("when-needed")),
        "if: not results.there.stdout, for_each: '{{ [results.there.stdout ~ \"item\"] }}', directory: {path: '{{ item }}'}",
        &format!("creates: guarded, {}", file("guarded")),
        &format!("run: once, {}", file("once")),
    ]);
    lab.edit("playbook.yml", "destination: 'once'", "destination: never")
        .prune()
        .ok();
    assert_eq!(lab.paths_on("a"), "guarded item once when-needed");
}

#[test]
fn nothing_goes_from_a_host_with_a_step_that_has_not_succeeded() {
    let lab = Lab::local(&["a", "b"]);
    let failing = "remote-exec: {inline: ['test {{ host.name }} = a']}";
    lab.applied(&[&file("old")])
        .tasks(&[failing])
        .prune()
        .exits(1)
        .says("nothing is pruned on b");
    lab.tasks(&[&format!("on_failure: continue, {failing}")])
        .prune()
        .ok()
        .says("once no step");
    assert_eq!([lab.paths_on("a"), lab.paths_on("b")], ["", "old"]);
}

#[test]
fn thing_goes_only_once_the_last_playbook_has_let_go_of_it() {
    let lab = Lab::local(&["a"]);
    let other = |tasks: &str| lab.write("other.yml", format!("- {{hosts: all, tasks: [{tasks}]}}"));
    let prune_other = || lab.run("apply other.yml --prune --auto-approve");
    lab.applied(&[&file("shared"), &file("moved")]);
    other("{file: {content: other, destination: '{{ vars.path }}'}}");
    lab.run("apply other.yml --var path=shared").ok();

    // It claims one as of its last apply, and the other only as it is written now.
    lab.edit(
        "other.yml",
        "tasks: [",
        &format!("tasks: [{{{}}}, ", file("~/moved")),
    );
    assert_eq!(lab.playbook("[]").unclaimed(), NOTHING);
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "moved shared");

    other("{nonsense: 1}");
    lab.prune().exits(2).says("another playbook may claim");
    lab.run("apply").ok();

    other("");
    prune_other().ok();
    assert_eq!(lab.paths_on("a"), "moved");
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "");
}

#[test]
fn hosts_that_are_one_machine_keep_each_others_things() {
    let local = Lab::local(&["a", "b"]);
    let remote = Lab::fleet(1, &[]);
    let address = remote.address(0);
    remote.set_hosts(&["a", "b"].map(|name| format!("{name}: {{address: {address}}}")));
    let on_this_machine = local.path("x").display().to_string();
    for (lab, path, seen_here) in [
        (&local, on_this_machine.as_str(), "x".into()),
        (&remote, "x", remote.on(0, "x")),
    ] {
        lab.tasks(&[&file(path)]).run("apply --limit a").ok();
        lab.run("apply").ok();
        lab.edit("playbook.yml", "hosts: all", "hosts: b")
            .prune()
            .ok();
        assert_eq!(lab.read(&seen_here), "text");
        lab.playbook("[]").prune().ok();
        assert_eq!(lab.read_if_there(&seen_here), None);
    }
}

#[test]
fn relative_path_of_an_earlier_login_is_not_that_of_the_new_one() {
    let lab = Lab::fleet(1, &[]);
    lab.applied(&[&file("x")])
        .sh(&format!("chmod 777 {}", lab.on(0, "")));
    lab.run("exec all -u ops -- 'printf text >x'").ok();
    lab.playbook("[]")
        .run("apply -u ops --prune --auto-approve")
        .ok();
    assert_eq!(lab.read_if_there(&lab.on(0, "x")), None);
    lab.run("exec all -u ops -- test -f x").ok();
}

#[test]
fn machine_that_may_be_a_new_one_after_destroy_has_nothing_of_ours() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[
        &file("x"),
        "when: destroy, file: {content: a, destination: farewell}",
    ]);
    lab.run("destroy --auto-approve").ok();
    lab.playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "farewell x");
}

#[test]
fn thing_that_a_secret_setting_led_to_is_not_looked_for_without_it() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/x", "text")
        .write("where", "hidden-home")
        .sh("mkdir hidden-home");
    let play = |task: &str| {
        lab.playbook(&format!(
            "- {{hosts: all, secrets: {{home: {{file: where}}}}, tasks: [{task}]}}"
        ))
    };
    let there = |path| {
        format!(
            "{{connection: {{home: '{{{{ secrets.home }}}}'}}, {}}}",
            file(path)
        )
    };
    play(&there("x")).run("apply").ok();
    play("").prune().ok().says("no task has the `connection`");
    assert_eq!(
        [lab.read("homes/a/x"), lab.read("hidden-home/x")],
        ["text"; 2]
    );
    play(&there("y")).prune().ok();
    assert_eq!(lab.sh("ls hidden-home"), "y\n");
    assert_eq!(lab.read("homes/a/x"), "text");
}

#[test]
fn section_stays_for_a_claimed_line_in_it_however_the_file_is_spelled() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/conf", "").sh("ln -s conf homes/a/alias");
    lab.applied(&["section: {path: conf, text: wanted}"]);
    let before = lab.read("homes/a/conf");
    lab.tasks(&["line: {path: alias, text: wanted}"])
        .prune()
        .ok()
        .says("a task claims a line of it");
    assert_eq!(lab.read("homes/a/conf"), before);
}

#[test]
fn new_item_of_another_playbook_that_rests_on_a_secret_might_claim_its_file() {
    let lab = Lab::local(&["a"]);
    let other = |items: &str| {
        let line = "line: {path: '{{ item }}', text: '{{ secrets.it }}', create: true}";
        let task = format!("{{name: each, for_each: [{items}], {line}}}");
        lab.write(
            "other.yml",
            format!("- {{hosts: all, secrets: {{it: {{file: it}}}}, tasks: [{task}]}}"),
        )
    };
    lab.write("it", "a secret")
        .applied(&[&file("moved"), &file("dropped")]);
    other("own").run("apply other.yml").ok();
    other("own, moved").playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "moved own");
}

#[test]
fn look_alike_behind_a_link_that_has_been_turned_stays() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/old/conf", "")
        .sh("ln -s old homes/a/current");
    lab.write("homes/a/new/conf", "line\n")
        .write("homes/a/new/x", "text");
    lab.sh("ln -s old homes/a/steady");
    lab.applied(&[
        &file("current/x"),
        &file("steady/y"),
        "line: {path: current/conf, text: line}",
    ]);
    lab.playbook("[]");
    // For its first seconds, a thing cannot be told to be older than a link.
    let created = Instant::now();
    wait_until(|| created.elapsed() > Duration::from_secs(5));
    lab.sh("ln -sfn new homes/a/current; touch homes/a/new/*");
    let pruned = lab.prune();
    assert_eq!(pruned.ok().steps("changed"), ["a file steady/y"]);
    assert_eq!(pruned.ok().steps("unclaimed").len(), 2);
    pruned.says("a link on its path is newer");
    assert_eq!(lab.sh("cd homes/a/new; cat conf x"), "line\ntext");
}

#[test]
fn thing_that_only_a_missing_playbook_claims_is_listed_until_that_is_forgotten() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&file("x")]).sh("cp playbook.yml old.yml");
    lab.run("apply old.yml").ok();
    lab.sh("rm old.yml");
    lab.run("apply").ok();
    lab.playbook("[]")
        .prune()
        .ok()
        .says("old.yml, which is missing");
    assert_eq!(lab.paths_on("a"), "x");
    lab.run("state forget a --playbook old.yml").ok();
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "");
}
