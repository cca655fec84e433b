//! `tf apply --rolling`.

use crate::support::Lab;

const ROLL: &str = "tf apply --auto-approve --rolling 1 -- -var image=2";

fn round(hosts: &str) -> String {
    let of_host = |host| format!("unlist-{host} make-{host} setup-{host}");
    Vec::from_iter(hosts.split(' ').map(of_host)).join(" ")
}

#[test]
fn machines_are_added_then_replaced_one_by_one_and_only_then_removed() {
    let lab = Lab::stack();
    let note = "    - {name: note, local-exec: {command: 'xargs <homes/lb/pool >>pools'}}\n";
    lab.playbook(&(lab.read("playbook.yml") + note));
    lab.write("infra/new.auto.tfvars", r#"web = ["a", "b", "d"]"#);
    lab.run(ROLL).ok().says("a, b will be replaced 1 at a time");
    assert_eq!(
        lab.log(),
        format!("make-d setup-d {} unlist-c", round("a b"))
    );
    let pools = lab.read("pools");
    assert!(pools.contains("\na 192.0.2.0 b 192.0.1.1"), "{pools}");
    lab.run("tf plan --check -- -var image=2").ok();
}

#[test]
fn batch_is_as_large_as_asked() {
    let lab = Lab::stack();
    lab.run(&ROLL.replace("rolling 1", "rolling 2")).ok();
    let log = lab.log();
    assert!(
        log.ends_with(&round("c")) && log.matches("unlist").count() == 3,
        "{log}"
    );
}

#[test]
fn failure_stops_it_and_the_next_run_mends_that_before_it_goes_on() {
    let lab = Lab::stack();
    lab.write("fail-setup-b", "");
    lab.run(ROLL).exits(1).says("still to be replaced: c");
    assert_eq!(lab.log(), round("a b"));
    lab.run(ROLL).exits(1);
    assert_eq!(lab.log(), "setup-b");
    lab.sh("rm fail-setup-b");
    lab.run(ROLL).ok();
    assert_eq!(lab.log(), format!("setup-b {}", round("c")));
}

#[test]
fn machine_that_is_out_of_service_goes_first() {
    let lab = Lab::stack();
    lab.edit(
        "playbook.yml",
        "hosts: lb\n",
        "hosts: lb\n  depends_on: web/setup\n",
    );
    lab.write("fail-setup-c", "")
        .run("state taint c setup")
        .ok();
    lab.run("apply").exits(1);
    lab.sh("rm fail-setup-c");
    lab.log();
    lab.run(ROLL).ok();
    assert_eq!(lab.log(), round("c a b"));
}

#[test]
fn change_that_was_not_approved_is_never_applied() {
    let with_edit_after_review = |file: &str, from: &str, to: &str| {
        let lab = Lab::unapplied_stack();
        lab.write("infra/schema", "1")
            .write("infra/input", "1")
            .edit("infra/main.tf", "= var.schema", r#"= file("schema")"#)
            .edit(
                "infra/main.tf",
                "input            = local.ips[each.key]",
                r#"input = file("input")"#,
            );
        lab.run("tf apply --auto-approve").ok();
        lab.log();
        lab.run("tf plan --out saved -- -var image=2").ok();
        lab.edit(file, from, to);
        let run = lab.run("tf apply --plan saved --rolling 1");
        run.exits(1).says("--rolling has stopped");
        (lab, run)
    };
    let (lab, run) = with_edit_after_review("infra/main.tf", "echo make", "echo other");
    run.says("Terraform's files have changed");
    assert_eq!(lab.log(), "");

    let (lab, run) = with_edit_after_review("infra/input", "1", "2");
    run.says("another `input`, which the approved plan did not have");
    assert_eq!(lab.log(), "");

    let (lab, run) = with_edit_after_review("infra/schema", "1", "2");
    run.says("delete and then create terraform_data.database");
    assert_eq!(lab.log(), round("a b c"));
    assert_eq!(
        lab.sh("tofu -chdir=infra output -raw database"),
        lab.read("homes/lb/database")
    );
}

#[test]
fn replacement_outlives_its_trigger() {
    let lab = Lab::stack();
    let trigger = "lifecycle { replace_triggered_by = [terraform_data.database] }";
    lab.edit(
        "infra/main.tf",
        "lifecycle { create_before_destroy = true }",
        trigger,
    );
    lab.run("tf apply --auto-approve --rolling 1 -- -var schema=2")
        .ok();
    assert_eq!(lab.log(), round("a b c"));
}

#[test]
fn machine_that_the_others_depend_on_goes_first_and_alone() {
    let lab = Lab::unapplied_stack();
    let leader = r#"
resource "terraform_data" "leader" {
  triggers_replace = var.image
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" { command = "echo make-z >>../log" }
}
output "leader" { value = { z = { id = terraform_data.leader.id, ip = "192.0.9.9" } } }"#;
    lab.write("infra/main.tf", lab.read("infra/main.tf") + leader)
        .edit(
            "infra/main.tf",
            "  for_each ",
            "  depends_on = [terraform_data.leader]\n  for_each ",
        )
        .edit(
            "inventory.yml",
            "from: outputs.web",
            "from: '[outputs.web, outputs.leader]'",
        );
    lab.run("tf apply --auto-approve").ok();
    lab.log();
    lab.run(ROLL).ok();
    assert_eq!(lab.log(), round("z a b c"));
}

#[test]
fn resources_that_will_lag_behind_are_named_before_the_question() {
    let lab = Lab::unapplied_stack();
    let record = r#"resource "terraform_data" "record" { input = terraform_data.web["a"].id }"#;
    lab.write("infra/main.tf", lab.read("infra/main.tf") + record);
    lab.run("tf apply --auto-approve").ok();
    lab.run("tf apply --rolling 1 -- -var image=2")
        .exits(2)
        .says("is replaced: terraform_data.record\n");
    lab.run(ROLL).ok();
    lab.run("tf plan --check -- -var image=2").ok();
}

#[test]
fn rolling_is_refused_where_it_could_not_be_obeyed() {
    let lab = Lab::stack();
    lab.run("tf apply --auto-approve --rolling 0").exits(2);
    lab.run("tf apply --auto-approve --rolling 1 -- -destroy")
        .exits(2)
        .says("a destroy");
    lab.write(
        "infra/main.tf",
        lab.read("infra/main.tf") + r#"output "new" { value = 1 }"#,
    );
    lab.write("files/motd.j2", "{{ outputs.new }}");
    lab.run(ROLL).exits(2).says("-target");
    assert_eq!(lab.log(), "");
}

#[test]
fn machine_that_terraform_failed_to_make_comes_before_any_healthy_one() {
    for creates_first in ["true", "false"] {
        let lab = Lab::stack();
        let setting = format!("create_before_destroy = {creates_first}");
        lab.edit("infra/main.tf", "create_before_destroy = true", &setting);
        lab.run("tf apply --auto-approve").ok();
        lab.write("fail-make-b", "")
            .run(ROLL)
            .exits(1)
            .says("Not done");
        assert_eq!(lab.log(), round("a") + " unlist-b make-b");
        lab.run(ROLL).exits(1);
        assert_eq!(lab.log(), "make-b");
        lab.sh("rm fail-make-b");
        lab.run(ROLL).ok();
        assert_eq!(lab.log(), format!("make-b setup-b {}", round("c")));
        lab.run("tf plan --check -- -var image=2").ok();
    }
}

#[test]
fn apply_goes_on_after_terraform_has_failed_halfway_through_a_replacement() {
    let lab = Lab::stack();
    lab.edit(
        "infra/main.tf",
        "create_before_destroy = true",
        "create_before_destroy = false",
    );
    lab.run("tf apply --auto-approve").ok();
    let replace = r#"tf apply --auto-approve -- '-replace=terraform_data.web["b"]'"#;
    lab.write("fail-make-b", "").run(replace).exits(1);
    lab.sh("rm fail-make-b");
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.log(), "unlist-b make-b make-b setup-b");
}

#[test]
fn resources_that_go_with_the_first_machine_are_named_before_the_question() {
    let lab = Lab::unapplied_stack();
    lab.edit(
        "infra/main.tf",
        "input            = local.ips[each.key]",
        "input = terraform_data.database.id",
    );
    lab.run("tf apply --auto-approve").ok();
    lab.run("tf apply --rolling 1 -- -var image=2 -var schema=2")
        .exits(2)
        .says("may go with the first: terraform_data.database\n");
}

#[test]
fn missing_machine_is_made_before_a_healthy_one_is_removed() {
    let lab = Lab::unapplied_stack();
    lab.edit(
        "infra/main.tf",
        "create_before_destroy = true",
        "create_before_destroy = false",
    );
    lab.run("tf apply --auto-approve").ok();
    lab.write("infra/new.auto.tfvars", r#"web = ["a", "b"]"#);
    lab.write("fail-make-b", "").run(ROLL).exits(1);
    lab.sh("rm fail-make-b");
    lab.log();
    lab.run(ROLL).ok();
    assert_eq!(lab.log(), "make-b setup-b unlist-c");
}

#[test]
fn output_that_a_targeted_plan_leaves_alone_is_refreshed() {
    let lab = Lab::unapplied_stack();
    let of_two_resources = "ip = web.triggers_replace, database = terraform_data.database.id";
    lab.edit(
        "infra/main.tf",
        "ip = web.triggers_replace",
        of_two_resources,
    );
    lab.run("tf apply --auto-approve").ok();
    lab.log();
    let run =
        lab.run(r#"tf apply --auto-approve --rolling 1 -- '-replace=terraform_data.web["b"]'"#);
    assert_eq!(run.ok().all.matches("Apply complete!").count(), 3);
    assert_eq!(lab.log(), round("b"));
    lab.run("tf plan --check").ok();
}
