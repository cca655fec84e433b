//! With the real Terragrunt.

use super::{MACHINES, PLAYBOOK, set_roots, with_shared_net};
use crate::support::{Lab, require};

/// Its hooks print JSON and a word around each of Terraform's answers.
fn write_unit(lab: &Lab, unit: &str, names: &str) {
    let log = lab.path("log");
    let text = format!(
        r#"
terraform {{
  source = "../../module"
  before_hook "who" {{
    commands = ["state", "show", "workspace"]
    execute  = ["echo", "{{\"Account\": \"1\"}}"]
  }}
  after_hook "done" {{
    commands = ["state", "show", "workspace"]
    execute  = ["echo", "done"]
  }}
}}
remote_state {{
  backend  = "local"
  generate = {{ path = "backend.tf", if_exists = "overwrite" }}
  config   = {{ path = "${{get_terragrunt_dir()}}/terraform.tfstate" }}
}}
inputs = {{ names = {names}, log = {log:?} }}
"#
    );
    lab.write(&format!("live/{unit}/terragrunt.hcl"), text);
}

fn terragrunt() -> Lab {
    require("terragrunt");
    require("tofu");
    let lab = Lab::new();
    lab.write("module/main.tf", MACHINES)
        .write("log", "")
        .playbook(PLAYBOOK);
    lab
}

fn one_unit() -> Lab {
    let lab = terragrunt();
    write_unit(&lab, "app", r#"["a"]"#);
    lab.write(
        "inventory.yml",
        "terraform: live/app\nconnection: {type: local, home: 'homes/{{ host.name }}'}\n\
         groups: {web: {from: outputs.hosts}}",
    );
    lab
}

#[test]
fn folder_with_only_terragrunts_file_needs_no_command() {
    let lab = one_unit();
    write_unit(&lab, "app", r#"["a", "b"]"#);
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.drain("log"), ["setup-a", "setup-b"]);
    assert!(lab.path(".landfall/inventory.yml/state.db").exists());

    lab.run(r#"tf plan --out plan -- -var 'names=["b"]'"#)
        .ok()
        .says("a: bye");
    lab.run("tf apply --plan plan").ok();
    assert_eq!(lab.log(), "bye-a delete-a");
    lab.run("inventory -i live/app --tf-bin missing-tofu")
        .exits(2)
        .says("missing-tofu");
    lab.run("tf destroy --auto-approve").ok();
    assert_eq!(lab.log(), "end bye-b delete-b");
}

#[test]
fn terragrunt_units_come_up_in_the_order_of_their_dependency() {
    let lab = terragrunt();
    write_unit(&lab, "net", r#"["x"]"#);
    write_unit(&lab, "app", r#"["after-${dependency.net.outputs.first}"]"#);
    lab.edit(
        "live/app/terragrunt.hcl",
        "inputs =",
        "dependency \"net\" { config_path = \"../net\" }\ninputs =",
    );
    set_roots(
        &lab,
        "app: {dir: live/app, command: [terragrunt, run, --]}, net: {dir: live/net}",
    );
    lab.run("tf apply --root app --auto-approve")
        .exits(2)
        .says("detected no outputs");
    lab.run("tf apply --root net --auto-approve").ok();
    lab.run("tf apply --root app --auto-approve").ok();
    assert_eq!(lab.log(), "setup-x setup-after-x");
    lab.run("tf destroy --root app --auto-approve").ok();
    assert_eq!(lab.log(), "bye-after-x delete-after-x");
}

#[test]
fn terragrunts_file_beside_tf_files_is_said_to_be_unused() {
    let lab = with_shared_net();
    lab.write("app/terragrunt.hcl", "")
        .run("tf plan")
        .ok()
        .says("its terragrunt.hcl is not used");
}

#[test]
fn terragrunts_machines_are_replaced_one_at_a_time() {
    let lab = one_unit();
    write_unit(&lab, "app", r#"["a", "b"]"#);
    lab.run("tf apply --auto-approve").ok();
    lab.log();
    lab.edit(
        "module/main.tf",
        "  for_each =",
        "  triggers_replace = 2\n  for_each =",
    );
    lab.run("tf apply --auto-approve --rolling 1").ok();
    assert_eq!(lab.log(), "bye-a delete-a setup-a bye-b delete-b setup-b");
}

#[test]
fn apply_that_terragrunt_skips_is_a_failure_and_loses_no_record() {
    let lab = one_unit();
    lab.run("tf apply --auto-approve").ok();
    let exclude = "exclude {\n if = true\n no_run = true\n actions = [\"apply\"]\n}\ninputs =";
    lab.edit("live/app/terragrunt.hcl", "inputs =", exclude)
        .run("tf destroy --auto-approve")
        .exits(1)
        .says("Terraform's state is as it was");
    lab.run("state list").ok().says("setup");
}

#[test]
fn workspace_that_terragrunt_chooses_for_some_commands_only_is_refused() {
    let by_hook = r#"before_hook "choose" {
        commands = ["plan", "apply"]
        execute  = ["tofu", "workspace", "select", "-or-create", "dev"]
      }"#;
    let by_variable = r#"extra_arguments "choose" {
        commands = ["plan", "apply"]
        env_vars = { TF_WORKSPACE = "dev" }
      }"#;
    for (choice, cause) in [
        (
            by_hook,
            "the workspace was default before the plan and is dev now",
        ),
        (by_variable, "Terraform's state is as it was"),
    ] {
        let lab = one_unit();
        lab.edit(
            "live/app/terragrunt.hcl",
            "terraform {",
            &format!("terraform {{\n{choice}"),
        );
        lab.run("tf apply --auto-approve")
            .says(cause)
            .says("TF_WORKSPACE");
        assert_eq!(lab.log(), "");
        if choice == by_variable {
            lab.run("tf destroy --auto-approve")
                .exits(2)
                .says("made from another state");
        }
    }
}
