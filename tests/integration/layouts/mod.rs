//! Several roots, and workspaces.

mod terragrunt;

use crate::support::{Lab, require};

/// Its machines log their own end, so that hooks can be seen to come before it.
const MACHINES: &str = r#"
variable "names" { type = list(string) }
variable "log" {}
resource "terraform_data" "machine" {
  for_each = toset(var.names)
  input    = { name = each.key, log = var.log }
  provisioner "local-exec" {
    when    = destroy
    command = "echo delete-${each.key} >>${self.input.log}"
  }
}
output "hosts" {
  value = { for name, it in terraform_data.machine : name => { id = it.id, ip = "192.0.2.1" } }
}
output "first" { value = try(var.names[0], "") }
"#;

const PLAYBOOK: &str = "
- name: all
  hosts: all
  tasks:
    - {name: setup, run: once, local-exec: {command: 'echo setup-{{ host.name }} >>log'}}
    - {name: bye, when: destroy, local-exec: {command: 'echo bye-{{ host.name }} >>log'}}
- name: here
  hosts: local
  tasks:
    - {name: end, when: destroy, local-exec: {command: 'echo end >>log'}}
";

fn set_machines(lab: &Lab, root: &str, names: &[&str]) {
    let log = lab.path("log");
    lab.write(&format!("{root}/main.tf"), MACHINES).write(
        &format!("{root}/terraform.tfvars"),
        format!("names = {names:?}\nlog = {log:?}"),
    );
}

fn set_roots(lab: &Lab, roots: &str) {
    lab.write(
        "inventory.yml",
        format!(
            "terraform: {{{roots}}}
connection: {{type: local, home: 'homes/{{{{ host.name }}}}'}}
groups:
  web: {{from: outputs.app.hosts}}
  db: {{from: outputs.net.hosts}}
"
        ),
    );
}

/// `app` has the machines a and b, and `net` has x. Neither has been applied.
fn two_roots(net: &str) -> Lab {
    require("tofu");
    let lab = Lab::new();
    set_machines(&lab, "app", &["a", "b"]);
    set_machines(&lab, "net", &["x"]);
    set_roots(&lab, &format!("app: {{dir: app}}, net: {net}"));
    lab.write("log", "").playbook(PLAYBOOK);
    lab
}

fn with_shared_net() -> Lab {
    let lab = two_roots("{dir: net, read_only: yes}");
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.drain("log"), ["setup-a", "setup-b", "setup-x"]);
    lab
}

#[test]
fn tf_drives_the_root_that_is_not_read_only_and_spares_the_others_hosts() {
    let lab = with_shared_net();
    let net = lab.read("net/terraform.tfstate");
    set_machines(&lab, "app", &["a"]);
    lab.run("tf plan").ok().says("b: bye").lacks("x: bye");
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.log(), "bye-b delete-b");
    lab.run("tf destroy --auto-approve").ok();
    assert_eq!(lab.log(), "end bye-a delete-a");
    assert_eq!(lab.read("net/terraform.tfstate"), net);

    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.log(), "setup-a");
    lab.run("tf apply --root net")
        .exits(2)
        .says("`net`, which is read-only");
    lab.run("tf plan --root ap")
        .exits(2)
        .says("did you mean `app`");
}

#[test]
fn host_that_leaves_a_read_only_root_gets_its_hooks_but_not_for_a_wrong_workspace() {
    let lab = with_shared_net();
    lab.edit(
        "inventory.yml",
        "outputs.net.hosts",
        "'outputs.net.hosts | default({})'",
    );
    lab.tofu("-chdir=net workspace new other");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.read_if_there("log"), None);

    set_machines(&lab, "net", &["y"]);
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.log(), "setup-y");

    lab.tofu("-chdir=net workspace select default");
    set_machines(&lab, "net", &["z"]);
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.log(), "delete-x bye-x setup-z");
}

#[test]
fn several_roots_are_driven_one_at_a_time_on_one_state() {
    let lab = two_roots("{dir: net}");
    lab.run("tf apply --auto-approve")
        .exits(2)
        .says("pass --root with one of: app, net");
    lab.run("tf apply --root net --auto-approve")
        .ok()
        .says("the root `app` has not been applied");
    assert_eq!(lab.log(), "setup-x");
    lab.run("tf plan --root app --out plan").ok();
    lab.run("tf apply --root net --plan plan")
        .exits(2)
        .says("not made with this --root");
    lab.run("tf apply --plan plan").ok();
    assert_eq!(lab.drain("log"), ["setup-a", "setup-b"]);
    lab.run("plan --check").ok();

    lab.run("tf destroy --root net --auto-approve").ok();
    assert_eq!(lab.log(), "bye-x delete-x");
    lab.run("tf destroy --root app --auto-approve").ok();
    assert_eq!(
        lab.drain("log"),
        ["bye-a", "bye-b", "delete-a", "delete-b", "end"]
    );
}

#[test]
fn misspelt_output_is_an_error_although_another_root_has_yet_to_be_applied() {
    let lab = two_roots("{dir: net}");
    lab.edit("inventory.yml", "net.hosts", "net.hsots")
        .run("tf apply --root net --auto-approve")
        .exits(1)
        .says("`outputs.net.hsots` is not defined");
    lab.edit(
        "inventory.yml",
        "  db: {from: outputs.net.hsots}",
        "hosts: {x: {address: '{{ outputs.net.frist }}'}}",
    )
    .run("tf apply --root net --auto-approve")
    .says("`outputs.net.frist` is not defined");
}

#[test]
fn saved_plan_is_stale_once_another_roots_outputs_have_changed() {
    let lab = with_shared_net();
    lab.run("tf plan --out plan").ok();
    lab.write("net/more.tf", "output \"more\" { value = 1 }");
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("tf apply --plan plan")
        .exits(2)
        .says("Terraform's state has changed");
}

#[test]
fn one_address_in_two_roots_is_two_machines() {
    let lab = Lab::new();
    // The plan's machine is of a known type, and has the address of the other root's host.
    let state = |lineage: &str, resources: &str| {
        format!(
            r#"{{"version": 4, "serial": 1, "lineage": "{lineage}", "resources": [{resources}],
                "outputs": {{"ssh_user": {{"value": "{lineage}"}}}}}}"#
        )
    };
    let machine = |name: &str| {
        format!(
            r#"{{"type": "aws_instance", "name": "{name}", "instances":
                [{{"attributes": {{"id": "i-{name}", "private_ip": "10.0.0.5", "tags": {{"Name": "{name}"}}}}}}]}}"#
        )
    };
    lab.write("app.tfstate", state("ubuntu", &machine("web")))
        .write("net.tfstate", state("admin", &machine("gate")))
        .write(
            "inventory.yml",
            "terraform: {app: {dir: app.tfstate}, net: {dir: net.tfstate}}",
        );
    let config = lab.run("inventory --format ssh-config").ok().stdout.clone();
    let lines = config.lines().map(str::trim);
    let logins = lines.filter(|line| line.starts_with("Host ") || line.starts_with("User "));
    assert_eq!(
        Vec::from_iter(logins).join(" ").replace('"', ""),
        "Host web User ubuntu Host gate User admin"
    );
}

#[test]
fn naming_the_only_root_loses_no_record_and_no_hook() {
    let lab = two_roots("{dir: net, read_only: true}");
    let named = lab.read("inventory.yml");
    lab.write(
        "inventory.yml",
        "terraform: app\nconnection: {type: local, home: 'homes/{{ host.name }}'}\n\
         groups: {web: {from: outputs.hosts}}",
    )
    .edit("playbook.yml", "bye-", "bye-{{ outputs.first }}-");
    lab.run("tf apply --auto-approve").ok();
    lab.log();

    set_machines(&lab, "app", &["b"]);
    lab.tofu("-chdir=app apply -auto-approve");
    lab.tofu("-chdir=net apply -auto-approve");
    lab.write("inventory.yml", named)
        .edit("playbook.yml", "outputs.first", "outputs.net.first");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.log(), "delete-a bye-x-a setup-x");

    // A hook still has an output that has gone since.
    lab.edit("net/main.tf", "\"first\"", "\"other\"");
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("destroy --limit b --auto-approve").ok();
    assert_eq!(lab.log(), "bye-x-b");
}

#[test]
fn workspace_is_in_templates_and_in_every_question() {
    let lab = two_roots("{dir: net}");
    lab.edit(
        "inventory.yml",
        "groups:",
        "state: 'states/{{ workspace }}'\nvars: {stage: '{{ workspace }}'}\ngroups:",
    )
    .edit(
        "playbook.yml",
        "bye-",
        "bye-{{ workspace }}-{{ vars.stage }}-",
    );
    lab.tofu("-chdir=app workspace new staging");
    lab.run("tf apply --root app --auto-approve")
        .exits(2)
        .says("the root `app` is in workspace staging, and the root `net` in default");

    lab.edit("inventory.yml", "dir: net", "dir: net, read_only: true");
    lab.tofu("-chdir=net apply -auto-approve");
    let question = "Workspace staging, root app. Do all of this?";
    lab.converse("tf apply", &[(question, "yes")]).ok();
    assert!(lab.path("states/staging/state-staging.db").exists());
    lab.log();
    let question = "Workspace staging. Run these destroy hooks?";
    lab.converse("destroy --limit a", &[(question, "yes")]).ok();
    assert_eq!(lab.log(), "bye-staging-staging-a");
}

#[test]
fn mistakes_in_a_root_are_named() {
    let lab = two_roots("{dir: net}");
    for (roots, cause) in [
        ("dir: app", "expected a root's name"),
        ("app: app", "expected a root's name"),
        ("app: {read_only: true}", "the key `dir` is missing"),
        (
            "app: {dir: app, readonly: true}",
            "did you mean `read_only`",
        ),
        ("app: {dir: ap}", "cannot read ap"),
        (
            "app: {dir: app, command: terragrunt run --}",
            "no shell reads a `command`",
        ),
        (
            "app: {dir: ap, command: [tofu]}",
            "needs a folder to run in",
        ),
        ("app: {dir: app, command: [./missing]}", "cannot run"),
        (
            "app: {dir: app}, nte: {dir: net}",
            "`outputs.net` is not defined",
        ),
        (
            "app: {dir: app, read_only: true}, net: {dir: net, read_only: true}",
            "all are read-only",
        ),
    ] {
        set_roots(&lab, roots);
        lab.run("tf plan").exits(2).says(cause);
    }
}

#[test]
fn deleted_machine_takes_no_host_of_another_root_along_for_its_address() {
    let lab = two_roots("{dir: net, read_only: true}");
    let without_ids = |names: &[&str], root: &str| {
        set_machines(&lab, root, names);
        lab.edit(
            &format!("{root}/main.tf"),
            "name = each.key",
            "ip = \"192.0.2.${length(each.key)}\"",
        )
        .edit(
            &format!("{root}/main.tf"),
            "id = it.id, ip = \"192.0.2.1\"",
            "ip = it.input.ip",
        );
    };
    without_ids(&["a", "bb"], "app");
    without_ids(&["x"], "net");
    lab.tofu("-chdir=net apply -auto-approve");
    lab.run("tf apply --auto-approve").ok();
    lab.log();
    without_ids(&["bb"], "app");
    lab.run("tf apply --auto-approve").ok().lacks("left out");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.log(), "bye-a delete-a");
}

#[test]
fn machine_that_moves_to_another_root_keeps_its_records_and_gets_no_hook() {
    let lab = two_roots("{dir: net}");
    for root in ["app", "net"] {
        lab.run(&format!("tf apply --root {root} --auto-approve"))
            .ok();
    }
    lab.log();
    let b = r#"'terraform_data.machine["b"]'"#;
    lab.tofu(&format!(
        "state mv -state=app/terraform.tfstate -state-out=net/terraform.tfstate {b} {b}"
    ));
    set_machines(&lab, "app", &["a"]);
    set_machines(&lab, "net", &["b", "x"]);
    for root in ["app", "net"] {
        lab.run(&format!("tf apply --root {root} --auto-approve"))
            .ok();
    }
    assert_eq!(lab.log(), "");
    lab.run("tf destroy --root net --auto-approve").ok();
    assert_eq!(lab.drain("log"), ["bye-b", "bye-x", "delete-b", "delete-x"]);
}

#[test]
fn plan_that_terraform_saved_for_one_root_is_not_applied_to_another() {
    let lab = two_roots("{dir: net}");
    lab.tofu("-chdir=net plan -out=../plan");
    lab.run("tf apply --root app --plan plan")
        .exits(2)
        .says("is for that root");
    assert!(!lab.path("app/terraform.tfstate").exists());
}
