//! What leaves the playbook leaves the host.

mod machines;
mod set_off;
mod spared;

use crate::support::{Lab, Run};

const NOTHING: [&str; 0] = [];

fn file(path: &str) -> String {
    format!("name: '{path}', file: {{content: text, destination: '{path}'}}")
}

impl Lab {
    #[track_caller]
    fn applied(&self, tasks: &[&str]) -> &Self {
        self.tasks(tasks).run("apply").ok();
        self
    }

    fn prune(&self) -> Run {
        self.run("apply --prune --auto-approve --json")
    }

    #[track_caller]
    fn unclaimed(&self) -> Vec<String> {
        self.run("plan --json").ok().steps("unclaimed")
    }

    /// All that the `local` host has.
    fn paths_on(&self, host: &str) -> String {
        let find =
            format!("cd homes/{host}; find . -mindepth 1 | cut -c3- | LC_ALL=C sort | xargs");
        self.sh(&find).trim().to_owned()
    }
}

#[test]
fn unclaimed_things_are_listed_and_are_work_only_with_prune() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[&file("old"), &file("kept")])
        .tasks(&[&file("kept")]);
    assert_eq!(lab.unclaimed(), ["a file old"]);
    lab.run("plan --check")
        .ok()
        .says("`apply --prune` removes it");
    lab.run("plan --check --prune").exits(3).says("Plan: ");
    let apply = lab.run("apply --json");
    assert_eq!(apply.ok().steps("unclaimed"), ["a file old"]);
    assert_eq!(apply.events("summary")[0]["steps"]["unclaimed"], 1);
    assert_eq!(lab.paths_on("a"), "kept old");

    assert_eq!(lab.prune().ok().steps("changed"), ["a file old"]);
    assert_eq!(lab.paths_on("a"), "kept");
    assert_eq!(lab.unclaimed(), NOTHING);
    lab.run("apply --prune").ok();
}

#[test]
fn prune_asks_before_anything_runs() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[&file("old")]).tasks(&[&file("new")]);
    lab.run("apply --prune")
        .exits(2)
        .says("a: file old")
        .says("--auto-approve");
    lab.converse("apply --prune", &[("Remove these?", "no")])
        .exits(2);
    assert_eq!(lab.paths_on("a"), "old");
    lab.converse("apply --prune", &[("Remove these?", "yes")])
        .ok();
    assert_eq!(lab.paths_on("a"), "new");
}

#[test]
fn what_only_the_run_shows_to_be_unclaimed_is_asked_about_then() {
    let lab = Lab::local(&["a"]);
    lab.write("names", "x\ny\n").applied(&[
        "remote-exec: {inline: [cat ../../names]}, register: names, run: always",
        "for_each: '{{ results.names.stdout.splitlines() }}', file: {content: a, destination: '{{ item }}'}",
    ]);
    lab.write("names", "y\nz\n");
    lab.run("apply --prune")
        .exits(1)
        .says("a: file x")
        .says("--auto-approve");
    assert_eq!(lab.paths_on("a"), "x y z");
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "y z");
}

#[test]
fn things_go_newest_first_so_that_their_folders_and_files_can_follow() {
    let lab = Lab::local(&["a"]);
    lab.write("site/sub/page", "x")
        .sh("ln -s sub/page site/index");
    lab.applied(&[
        "directory: {path: app}",
        "file: {source: site, destination: app}",
        "link: {path: app/current, target: site}",
        "line: {path: app/conf, text: one, create: true}",
        "section: {path: app/conf, text: two}",
    ]);
    lab.playbook("[]");
    let order = |run: &Run| {
        let steps = run.ok().events("step_finished").into_iter();
        Vec::from_iter(steps.map(|step| step["task"].as_str().unwrap().to_owned()))
    };
    let plan = lab.run("plan --prune --json");
    plan.lacks("it stays");
    let pruned = order(&lab.prune());
    assert_eq!(order(&plan), pruned);
    assert_eq!(
        pruned[..3],
        [
            "section `# BEGIN landfall` in app/conf",
            "line in app/conf",
            "file app/conf"
        ]
    );
    assert_eq!(lab.paths_on("a"), "");
}

#[test]
fn thing_is_unclaimed_however_its_task_comes_to_drop_it() {
    let lab = Lab::local(&["a", "b"]);
    lab.write("site/one", "1").write("site/two", "2").playbook(
        "- hosts: all
  vars: {wanted: true, names: [x, y]}
  tasks:
    - file: {source: site/, destination: www}
    - {name: moves, file: {content: a, destination: here}}
    - {if: vars.wanted, file: {content: a, destination: optional}}
    - {for_each: '{{ vars.names }}', link: {path: '{{ item }}', target: t}}
- hosts: a:b
  tasks: [{directory: {path: extra}}]
",
    );
    lab.run("apply").ok();
    lab.sh("rm site/two");
    lab.edit("playbook.yml", "true, names: [x, y]", "false, names: [y]")
        .edit("playbook.yml", "here", "there")
        .edit("playbook.yml", "a:b", "a");
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "extra there www www/one y");
    assert_eq!(lab.paths_on("b"), "there www www/one y");
}

#[test]
fn line_that_is_wanted_absent_does_not_keep_its_file() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[&file("x")])
        .tasks(&["line: {path: x, text: other, state: absent}"]);
    lab.prune().ok();
    assert_eq!(lab.paths_on("a"), "");
}

#[test]
fn line_that_a_task_has_replaced_is_ours_only_if_the_old_one_was() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/conf", "theirs=1\r\nrest\r\n");
    for value in [2, 3] {
        lab.tasks(&[
            &format!("line: {{path: conf, match: ^theirs=, text: theirs={value}}}"),
            &format!("line: {{path: conf, match: ^ours=, text: ours={value}}}"),
        ]);
        assert_eq!(lab.unclaimed(), NOTHING);
        lab.run("apply").ok();
    }
    lab.playbook("[]").prune().ok();
    assert_eq!(lab.read("homes/a/conf"), "theirs=3\r\nrest\r\n");
}

#[test]
fn what_a_host_had_made_on_another_goes_when_it_has_left() {
    let lab = Lab::local(&["a", "b", "lb"]);
    lab.write("homes/lb/pool", "").playbook(
        "- {hosts: 'all:!lb', tasks: [{delegate_to: lb, line: {path: pool, text: '{{ host.name }}'}}]}",
    );
    lab.run("apply --forks 1").ok();
    lab.run("apply --prune --limit a:lb").ok();
    lab.set_local_hosts(&["a", "lb"]);
    assert_eq!(lab.prune().ok().steps("changed"), ["lb line in pool"]);
    assert_eq!(lab.read("homes/lb/pool"), "a\n");
}

#[test]
fn forgetting_keeps_unclaimed_things_on_the_host_and_nothing_else_changes() {
    let lab = Lab::local(&["a", "b"]);
    let once = "remote-exec: {inline: [echo >>../../ran]}, run: once";
    lab.applied(&[&file("old"), &file("later"), once])
        .tasks(&[&file("later"), once]);
    lab.drain("ran");
    lab.run("state forget c --unclaimed")
        .exits(2)
        .says("knows no host `c`");
    lab.run("state forget a --unclaimed")
        .ok()
        .says("Forgot 1 unclaimed thing.");
    assert_eq!(lab.unclaimed(), ["b file old"]);
    lab.tasks(&[once]).prune().ok();
    assert_eq!([lab.paths_on("a"), lab.paths_on("b")], ["old", ""]);
    assert_eq!(lab.drain("ran"), NOTHING);
}

#[test]
fn forgetting_takes_what_is_listed_from_every_playbook_and_nothing_else() {
    let lab = Lab::local(&["a"]);
    let other = |path| {
        lab.write(
            "other.yml",
            format!("- {{hosts: all, tasks: [{{{}}}]}}", file(path)),
        )
    };
    lab.applied(&[&file("dropped"), &file("moved")]);
    other("dropped").run("apply other.yml").ok();
    other("else").run("apply other.yml").ok();
    other("moved").playbook("[]");
    lab.run("state forget a --unclaimed --playbook playbook.yml")
        .ok()
        .says("Forgot 1 unclaimed thing.");
    lab.write("other.yml", "[]").prune().ok();
    lab.run("apply other.yml --prune --auto-approve").ok();
    assert_eq!(lab.paths_on("a"), "dropped");
}

#[test]
fn thing_that_has_gone_is_forgotten_so_that_its_successor_is_not_ours() {
    let lab = Lab::local(&["a"]);
    lab.applied(&[&file("by-hand"), &file("d/by-task")]);
    lab.sh("rm homes/a/by-hand");
    lab.tasks(&["absent: {path: d}"]);
    assert_eq!(lab.unclaimed(), NOTHING);
    lab.run("apply").ok();
    lab.write("homes/a/by-hand", "text")
        .write("homes/a/d/by-task", "text");
    lab.playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "by-hand d d/by-task");
}

#[test]
fn download_without_a_sum_goes_unless_it_has_been_edited() {
    let lab = Lab::local(&["a"]);
    let url = format!(
        "file://{}",
        lab.write("served", "1").path("served").display()
    );
    let download = |name| format!("download: {{url: '{url}', destination: {name}}}");
    lab.applied(&[&download("clean"), &download("edited")]);
    lab.write("homes/a/edited", "2").playbook("[]").prune().ok();
    assert_eq!(lab.paths_on("a"), "edited");
}

#[test]
fn removal_uses_the_login_and_the_sudo_of_the_task_that_made_it() {
    let lab = Lab::fleet(1, &[]);
    lab.applied(&[
        &format!("become: true, {}", file("/srv/of-root")),
        &format!("connection: {{user: ops}}, {}", file("mine")),
        "name: other, file: {content: text, destination: mine}",
    ]);
    lab.tasks(&[&file("mine")]).prune().ok();
    let list = "exec all -b -- 'ls /srv/of-root ~ops/mine ~deploy/mine 2>/dev/null || :'";
    lab.run(list)
        .ok()
        .says("/home/deploy/mine")
        .lacks("root")
        .lacks("ops");
}

#[test]
fn host_that_cannot_be_reached_fails_a_prune_and_not_a_mere_listing() {
    let lab = Lab::fleet(1, &[]);
    lab.applied(&[&file("old")])
        .playbook("[]")
        .manage("stop fleet 0");
    lab.run("apply --connect-timeout 1s")
        .ok()
        .says("(file old): unclaimed");
    lab.run("apply --prune --auto-approve --connect-timeout 1s")
        .exits(1)
        .says("unreachable");
}
