//! A removal counts as a change of the task that last claimed the thing.

use rustix::process::Signal;

use super::{NOTHING, file};
use crate::support::{Lab, wait_until};

const SITES: &str = "name: sites, for_each: '{{ vars.sites.split(\",\") }}', \
                     file: {content: a, destination: 'conf/{{ item }}'}";
const RELOAD: &str = "name: reload, remote-exec: {inline: ['echo $(ls conf) >>../../ran']}";

fn with_two_sites(tasks: &[&str]) -> Lab {
    let lab = Lab::local(&["a"]);
    lab.tasks(tasks).run("apply --var sites=x,y").ok();
    lab.drain("ran");
    lab
}

const PRUNE: &str = "apply --var sites=y --prune --auto-approve --json";

#[test]
fn what_the_task_sets_off_runs_in_the_same_apply_and_plan_says_so() {
    let routine = "name: routine, remote-exec: {inline: [echo routine >>../../ran]}, run: always";
    let lab = with_two_sites(&[routine, SITES, RELOAD]);
    lab.run("apply --var sites=y").ok();
    assert_eq!(lab.drain("ran"), ["routine"]);
    let plan = lab.run("plan --var sites=y --prune --json");
    assert_eq!(plan.ok().steps("will_run"), ["a reload"]);
    assert_eq!(
        lab.run(PRUNE).ok().steps("changed"),
        ["a file conf/x", "a reload"]
    );
    assert_eq!(lab.drain("ran"), ["routine", "y"]);
    lab.run("plan --var sites=y --prune --check").ok();
}

#[test]
fn it_follows_a_task_that_has_been_renamed() {
    let lab = with_two_sites(&[SITES, RELOAD]);
    lab.run("apply --var sites=y").ok();
    lab.edit("playbook.yml", "name: sites", "name: vhosts")
        .run("apply --var sites=y")
        .ok();
    lab.edit("playbook.yml", "name: vhosts", "name: hosts")
        .run("state mv vhosts hosts")
        .ok();
    lab.drain("ran");
    lab.run(PRUNE).ok();
    assert_eq!(lab.drain("ran"), ["y"]);
}

#[test]
fn file_that_stays_sets_off_nothing() {
    let lab = with_two_sites(&[SITES, RELOAD]);
    lab.write("homes/a/conf/x", "edited").run(PRUNE).ok();
    assert_eq!(lab.drain("ran"), NOTHING);
}

#[test]
fn groups_duties_go_around_it_and_its_other_items_are_left_alone() {
    let echo = |word: &str| {
        format!("[{{name: {word}, remote-exec: {{inline: [echo {word} >>../../ran]}}}}]")
    };
    let lab = with_two_sites(&[
        &format!(
            "name: web, before: {}, after: {}, tasks: [{{{SITES}}}, {{{RELOAD}}}]",
            echo("drain"),
            echo("undrain")
        ),
        "name: each, for_each: '{{ vars.sites.split(\",\") }}', tasks: [\
         {name: unit, file: {content: a, destination: 'units/{{ item }}'}}, \
         {name: start, remote-exec: {inline: [echo start >>../../ran]}}]",
    ]);
    lab.run(PRUNE).ok();
    assert_eq!(lab.read("ran"), "drain\ny\nundrain\n");
    assert_eq!(lab.paths_on("a"), "conf conf/y units units/y");
}

#[test]
fn crash_after_a_removal_loses_neither_the_rest_nor_the_reload() {
    let mut lab = Lab::local(&["a"]);
    lab.tasks(&[SITES, RELOAD])
        .run("apply --var sites=w,x,y")
        .ok();
    lab.drain("ran");
    let (hold, held) = (lab.path("hold"), lab.path("held"));
    lab.replace_program(
        "rm",
        &format!(
            "/bin/rm \"$@\"\ncase $2 in */x) touch {}; while [ -e {} ]; do sleep 0.02; done ;; esac",
            held.display(),
            hold.display()
        ),
    );
    let apply = lab.write("hold", "").spawn(PRUNE);
    wait_until(|| held.exists());
    apply.signal(Signal::KILL);
    apply.wait();
    std::fs::remove_file(hold).unwrap();
    assert_eq!(lab.sh("ls homes/a/conf"), "w\ny\n");

    lab.run("apply --var sites=y")
        .ok()
        .says("(file conf/w): unclaimed");
    assert_eq!(lab.drain("ran"), ["w y"]);
    lab.run(PRUNE).ok();
    assert_eq!(lab.drain("ran"), ["y"]);
}

#[test]
fn task_that_is_deleted_from_a_group_counts_as_a_change_of_the_group() {
    let echo =
        |word: &str| format!("name: {word}, remote-exec: {{inline: [echo {word} >>../../ran]}}");
    let lab = Lab::local(&["a"]);
    let with_sites = |sites: &str| {
        lab.tasks(&[
            &format!(
                "name: web, before: [{{{}}}], after: [{{{}}}], tasks: [{sites}]",
                echo("drain"),
                echo("undrain")
            ),
            &format!("triggered_by: [web], {}", echo("reload")),
            &format!("triggered_by: [web/shop], {}", echo("warm")),
        ])
    };
    let staying = format!("{{{}}}, {{{}}}", file("docs"), file("shop"));
    with_sites(&format!("{{{}}}, {staying}", file("blog")))
        .run("apply")
        .ok();
    lab.drain("ran");
    with_sites(&staying).prune().ok().says("web changed");
    assert_eq!(lab.read("ran"), "drain\nundrain\nreload\n");
    lab.run("plan --check --prune").ok();
}

#[test]
fn deleted_task_follows_its_group_to_a_new_name() {
    let lab = Lab::local(&["a"]);
    let with_group = |name: &str, sites: &[&str]| {
        let sites = Vec::from_iter(sites.iter().map(|it| format!("{{{}}}", file(it))));
        lab.tasks(&[
            &format!("name: {name}, tasks: [{}]", sites.join(", ")),
            &format!("triggered_by: [{name}], {RELOAD}"),
        ])
    };
    with_group("old", &["conf/x", "conf/y"]).run("apply").ok();
    with_group("new", &["conf/y"]).run("apply").ok();
    lab.drain("ran");
    lab.prune().ok();
    assert_eq!(lab.drain("ran"), ["y"]);
}

#[test]
fn reload_for_a_host_that_has_left_is_run_by_one_that_stays() {
    let lab = Lab::local(&["a", "b", "lb"]);
    lab.playbook(&format!(
        "- hosts: 'all:!lb'
  tasks:
    - {{delegate_to: lb, file: {{content: a, destination: 'conf/{{{{ host.name }}}}'}}}}
    - {{delegate_to: lb, {RELOAD}}}"
    ));
    lab.run("apply").ok();
    lab.drain("ran");
    lab.set_local_hosts(&["a", "lb"]);
    let plan = lab.run("plan --prune --check --json");
    assert_eq!(plan.exits(3).steps("unclaimed"), ["lb file conf/b"]);
    assert_eq!(plan.steps("will_run"), ["a reload"]);
    lab.run("apply --prune --auto-approve --limit b:lb").ok();
    lab.prune().ok();
    assert_eq!(lab.drain("ran"), ["a"]);
}
