//! `tf plan`, and the one question of `tf apply`.

mod saved_plans;
mod unknown_values;

use crate::support::Lab;

const ALL_FILES: &str = "find . -type f ! -name '*-shm' ! -name '*-wal' | sort | xargs cksum";

#[test]
fn plan_shows_the_whole_change_and_changes_nothing() {
    let lab = Lab::stack();
    let before = lab.sh(ALL_FILES);
    lab.write("infra/new.auto.tfvars", r#"web = ["a", "b", "d"]"#);
    lab.run("tf plan --diff --check -- -var motd=bye")
        .exits(3)
        .says(r#"terraform_data.web["c"] will be destroyed"#)
        .says("  c: unlist\n")
        .says("$ echo unlist-c")
        .says("  d: new, at 192.0.1.3\n")
        .says("d (setup): will run: new")
        .says("d (motd): will run: new\n    --- ./motd (new)\n    @@ -0,0 +1 @@\n    +bye 1")
        .says("a (motd): will run: motd.j2 changed")
        .says("    -c 192.0.1.2\n    +d 192.0.1.3\n")
        .lacks("(database)")
        .says("Plan: Terraform's changes; 6 will run, 3 unchanged.");
    lab.sh("rm infra/new.auto.tfvars");
    assert_eq!(lab.sh(ALL_FILES), before);
}

#[test]
fn plan_foretells_the_steps_of_the_apply() {
    for change in [
        "-var image=2",
        "-var motd=bye",
        r#"'-replace=terraform_data.web["b"]'"#,
        "-destroy",
    ] {
        let lab = Lab::stack();
        lab.sh("rm -r homes/b");
        let foretold = lab
            .run(&format!("tf plan --json -- {change}"))
            .ok()
            .steps("will_run");
        assert_ne!(foretold, [""; 0]);
        if change.contains("image") {
            lab.sh("rm -r homes/a homes/c");
        }
        let run = lab.run(&format!("tf apply --auto-approve --json -- {change}"));
        assert_eq!(run.ok().steps("changed"), foretold, "{change}");
    }
}

#[test]
fn check_finds_work_of_each_kind_and_none_where_there_is_none() {
    let lab = Lab::stack();
    lab.run("tf plan --check")
        .ok()
        .says("No changes: 8 unchanged.");
    lab.run("tf plan --check --var release=2").exits(3);
    lab.run("tf plan --var release=2").ok();
    let more = lab.read("infra/main.tf") + r#"resource "terraform_data" "more" {}"#;
    lab.write("infra/main.tf", more)
        .run("tf plan --check")
        .exits(3)
        .lacks("No changes");
}

#[test]
fn plan_before_the_first_apply_shows_every_host_and_leaves_no_state() {
    let lab = Lab::unapplied_stack();
    let plan = lab.run("tf plan --json");
    assert_eq!(plan.ok().events("hosts_coming")[0]["hosts"][2]["host"], "c");
    assert_eq!(plan.steps("will_run").len(), 8);
    assert!(!lab.path(".landfall").exists());
    assert_eq!(lab.sh("ls -A infra"), "main.tf\n");
}

#[test]
fn mistake_in_the_playbook_fails_the_plan_and_saves_nothing() {
    let lab = Lab::unapplied_stack();
    lab.write("files/motd.j2", "{{ outputs.mtod }}");
    lab.run("tf plan --out saved")
        .exits(2)
        .says("did you mean `motd`")
        .lacks("Plan: Terraform");
    assert!(!lab.path("saved").exists());
}

#[test]
fn terminal_is_asked_once_about_terraform_the_hooks_the_steps_and_the_pruning() {
    let lab = Lab::stack();
    lab.edit("playbook.yml", "destination: pool", "destination: members");
    let command = r#"tf apply --prune --var release=2 -- '-replace=terraform_data.web["c"]'"#;
    lab.converse(command, &[("Only 'yes'", "no")])
        .exits(2)
        .says("c: unlist")
        .says("a (motd): ")
        .says("file pool");
    assert_eq!([lab.log(), lab.read("homes/a/motd")], ["", "hello 1\n"]);

    let run = lab.converse(command, &[("Only 'yes'", "yes")]);
    assert_eq!(run.ok().all.matches("Only 'yes'").count(), 1);
    assert_eq!(lab.log(), "unlist-c make-c setup-c");
    assert_eq!(lab.sh("ls homes/lb | xargs"), "database members\n");
}

#[test]
fn steps_alone_need_a_question_only_where_there_is_a_terminal() {
    let lab = Lab::stack();
    lab.converse("tf apply", &[]).ok().lacks("Only 'yes'");
    lab.converse(
        "tf apply --var release=2 --json >events",
        &[("Only 'yes'", "no")],
    )
    .exits(2)
    .says("a (motd): ");
    assert!(!lab.read("events").contains("motd"));
    lab.run("tf apply --var release=2").ok();
    assert_eq!(lab.read("homes/a/motd"), "hello 2\n");
    lab.run("tf apply -- -var motd=bye")
        .exits(2)
        .says("--auto-approve");
}

#[test]
fn machines_that_terraform_fails_to_remove_are_named_with_their_hooks_spent() {
    let lab = Lab::stack();
    lab.write("fail-make-b", "");
    let run = lab.run("tf apply --auto-approve --json -- -var image=2");
    run.exits(1).says("still up, although their destroy hooks");
    assert_eq!(run.events("summary")[0]["ok"], false);
    let spent = &run.events("hooks_spent")[0]["hosts"];
    assert!(spent.as_array().unwrap().contains(&"b".into()), "{spent}");

    let lab = Lab::stack();
    lab.write("fail-unlist-b", "");
    lab.run("tf destroy --auto-approve")
        .exits(1)
        .says("have begun or run: a, b, c\n");
}

#[test]
fn run_in_which_only_terraform_changes_something_is_listed() {
    let lab = Lab::stack();
    let more = lab.read("infra/main.tf") + r#"resource "terraform_data" "more" {}"#;
    lab.write("infra/main.tf", more)
        .run("tf apply --auto-approve")
        .ok();
    assert_eq!(
        lab.run("logs --runs --json").events("run")[1]["command"],
        "tf apply"
    );
}

#[test]
fn limit_may_name_a_host_that_goes() {
    let lab = Lab::stack();
    lab.write("infra/new.auto.tfvars", r#"web = ["a", "b"]"#);
    lab.run("tf plan --limit c,lb")
        .ok()
        .says("lb (pool): will run");
    lab.run("tf apply --auto-approve --limit c,lbb").exits(2);
    lab.run("tf apply --auto-approve --limit c,lb").ok();
    assert_eq!(lab.read("homes/lb/pool"), "a 192.0.1.0\nb 192.0.1.1\n");
}
