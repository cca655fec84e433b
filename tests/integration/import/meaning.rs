//! What a provisioner meant is kept, or `import` says where it is not.

use super::{finish_import, imported, logging};
use crate::support::Lab;

#[test]
fn task_runs_once_in_its_resources_life_until_it_is_let_follow_changes() {
    let lab = Lab::new();
    let commands = ["echo ${var.note} >>../log", "echo mkfs >>../log"];
    let main = logging("disk", "triggers_replace = var.size", &commands);
    lab.write("infra/main.tf", main).write(
        "infra/variables.tf",
        "variable \"note\" { default = \"a\" }\nvariable \"size\" { default = 1 }",
    );
    lab.tofu("-chdir=infra apply -auto-approve");
    assert_eq!(lab.log(), "a mkfs");

    imported(&lab);
    lab.tofu("-chdir=infra apply -auto-approve");
    lab.run("apply --adopt").ok();
    lab.run("tf apply --auto-approve -- -var note=b").ok();
    assert_eq!(lab.log(), "");
    lab.run("tf apply --auto-approve -- -var note=b -var size=2")
        .ok();
    assert_eq!(lab.log(), "b mkfs");

    lab.playbook(&lab.read("playbook.yml").replacen("    run: once\n", "", 1));
    lab.run("tf apply --auto-approve -- -var note=c -var size=2")
        .ok();
    assert_eq!(lab.log(), "c");
}

#[test]
fn command_that_may_fail_is_not_run_again_for_having_failed() {
    let lab = Lab::new();
    let main = logging(
        "a",
        "",
        &["echo tried >>../log; false", "echo next >>../log"],
    );
    lab.write(
        "infra/main.tf",
        main.replacen("command", "on_failure = continue\n    command", 1),
    );
    imported(&lab);
    lab.run("tf apply --auto-approve").ok();
    lab.run("apply").ok();
    assert_eq!(lab.log(), "tried next");
}

#[test]
fn instances_stay_apart_although_their_ids_are_equal() {
    let lab = Lab::new();
    let child = "variable \"name\" {}\nresource \"local_file\" \"same\" {\n  content = \"same\"\n  \
                 filename = var.name\n  provisioner \"local-exec\" {\n    command = \"echo ${var.name} >>../log\"\n  }\n}";
    let call = |name: &str, more: &str| {
        format!("module \"{name}\" {{\n  source = \"../common\"\n  {more}\n}}\n")
    };
    let main = call(
        "many",
        "for_each = toset([\"a\", \"b\"])\n  name = each.key",
    ) + &call("one", "name = \"c\"")
        + &call("none", "count = 0\n  name = \"d\"");
    lab.write("common/main.tf", child)
        .write("infra/main.tf", main);
    lab.run("import infra --out out")
        .ok()
        .says("main.tf:1: this module lies outside the root")
        .says("cp out/common/landfall.tf infra/../common/");
    assert!(!lab.path("common/landfall.tf").exists());
    lab.sh("sed -i '/provisioner/,/^  }/d' common/main.tf; cp out/landfall.tf infra; cp out/common/* common");
    lab.init_with_local_provider(&["infra", "common"]);
    lab.sh("cd out; $LANDFALL tf apply --auto-approve; $LANDFALL apply");
    assert_eq!(lab.drain("log"), ["a", "b", "c"]);
    lab.run("inventory -i out/inventory.yml")
        .says("many-a.same")
        .says("one.same");
}

#[test]
fn machine_that_has_lost_its_address_for_a_while_is_not_set_up_again() {
    let lab = Lab::fleet(1, &[]);
    let main = format!(
        "variable \"ip\" {{ default = \"{}\" }}\nresource \"terraform_data\" \"vm\" {{\n  connection {{\n    \
         host = var.ip\n    port = {}\n    user = \"deploy\"\n    private_key = file(\"../fleet/key\")\n  }}\n  \
         provisioner \"remote-exec\" {{\n    inline = [\"echo mkfs >>log\"]\n  }}\n}}\n{}",
        lab.address(0),
        crate::support::PORT,
        logging("other", "", &["true"])
    );
    lab.write("infra/main.tf", main).sh("rm inventory.yml");
    imported(&lab);
    lab.run("tf apply --auto-approve").ok();
    lab.run("tf apply --auto-approve -- -var ip=").ok();
    lab.run("apply").ok();
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.read("fleet/hosts/host-0/home/deploy/log"), "mkfs\n");
    assert!(!lab.read("infra/terraform.tfstate").contains("PRIVATE KEY"));
}

#[test]
fn repeated_key_in_an_object_loses_nothing_and_the_last_wins() {
    let lab = Lab::new();
    let main = "locals { x = { a = 1, a = 2, \"a\" = 3, \"a\" = 4, a = 5 } }\n".to_owned()
        + &logging(
            "a",
            "",
            &["echo ${local.x.a} ${lookup({ b = self.id, b = 6 }, \"b\")} $C >>../log"],
        )
        .replace("command", "environment = { C = 0, C = 7 }\n    command");
    lab.write("infra/main.tf", main);
    imported(&lab);
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.log(), "5 6 7");
}

#[test]
fn absurd_nesting_and_a_module_that_calls_itself_are_refused() {
    let lab = Lab::new();
    for deep in ["[", "!", "\"${", "a {\n"] {
        lab.write(
            "infra/main.tf",
            format!("locals {{\n x = {}", deep.repeat(100_000)),
        )
        .run("import infra --out out")
        .exits(2)
        .says("main.tf:");
    }
    lab.write("infra/main.tf", "module \"me\" { source = \"./\" }")
        .run("import infra --out out")
        .exits(2)
        .says("main.tf:1: module `me` leads back to itself");
}

fn on_a_machine(provisioners: &str) -> String {
    format!(
        "resource \"aws_instance\" \"vm\" {{\n  connection {{ host = self.public_ip }}\n{provisioners}\n}}"
    )
}

#[test]
fn fields_are_named_for_what_they_hold() {
    let lab = Lab::new();
    let provisioners = r#"
  provisioner "file" {
    content     = templatefile("a.tftpl", { a = var.a })
    destination = "/etc/10-app.conf"
  }
  provisioner "file" {
    content     = var.is_big ? "a" : "b"
    destination = "/etc/motd"
  }
  provisioner "remote-exec" {
    inline = ["${var.ips[0]} ${var.ips[1]} ${join(",", var.ips)} ${var.ssh_user} ${self.id} ${var.port + 1}"]
  }"#;
    lab.write("infra/main.tf", on_a_machine(provisioners))
        .write("infra/a.tftpl", "");
    lab.run("import infra --out out").ok();
    let outputs = lab.read("out/landfall.tf");
    let fields = outputs
        .lines()
        .filter_map(|line| line.strip_prefix("    ")?.split(' ').next());
    assert_eq!(
        Vec::from_iter(fields).join(" "),
        "id content_of_10_app_conf content_of_motd ips ips_1 join_ips var_ssh_user self_id command_from_port address"
    );
}

#[test]
fn item_of_a_secret_for_each_is_secret() {
    let lab = Lab::new();
    let main = logging(
        "a",
        "for_each = var.passwords",
        &["echo ${each.value} >>../log"],
    );
    lab.write(
        "infra/main.tf",
        main + "variable \"passwords\" { default = { a = \"made-up-password\" } }",
    );
    imported(&lab);
    lab.run("tf apply --auto-approve")
        .ok()
        .lacks("made-up-password");
    lab.run("inventory --json").ok().lacks("made-up-password");
    assert_eq!(lab.log(), "made-up-password");
}

#[test]
fn what_is_to_be_checked_is_listed_and_the_result_is_valid_all_the_same() {
    let upload = |source: &str, destination: &str| {
        format!(
            "provisioner \"file\" {{\n source = \"{source}\"\n destination = \"{destination}\"\n}}"
        )
    };
    let lab = Lab::new();
    lab.write("infra/site/index.html", "")
        .sh("umask 077; touch infra/key");
    for (provisioner, note, source) in [
        (upload("site", "/tmp/site"), "taken not to exist yet", "infra/site/\n"),
        (upload("site", "/srv/www"), "taken to exist", "infra/site\n"),
        (upload("key", "/tmp/"), "private to its owner", ""),
        (upload("${var.token}", "/a").replace("source", "content"), "private to its owner", ""),
        (upload("made.tgz", "/tmp/"), "does not exist yet", "/made.tgz"),
        (
            "provisioner \"local-exec\" { command = file(\"made\") }".into(),
            "when Terraform plans",
            "",
        ),
        (
            "provisioner \"remote-exec\" { inline = [\"sudo reboot\"] }".into(),
            "add `reboot: true`",
            "",
        ),
        (
            "provisioner \"local-exec\" {\n command = var.token\n interpreter = [\"bash\", \"-c\"]\n}".into(),
            "refuses a secret in the command",
            "",
        ),
    ] {
        lab.write("infra/main.tf", on_a_machine(&provisioner)).sh("rm -f *.yml");
        lab.run("import infra --out .").ok().says("main.tf:3: ").says(note);
        assert!(lab.read("playbook.yml").contains(source), "{provisioner}");
        lab.run("validate --offline").ok().lacks("warning");
        lab.sh("rm landfall.tf");
    }
}

#[test]
fn file_that_terraform_or_an_earlier_command_makes_is_sent() {
    let lab = Lab::fleet(1, &[]);
    let main = format!(
        r#"resource "local_file" "made" {{
  filename = "by-terraform"
  content  = "a"
}}
resource "terraform_data" "vm" {{
  depends_on = [local_file.made]
  connection {{
    host        = "{}"
    port        = {}
    user        = "deploy"
    private_key = file("../fleet/key")
  }}
  provisioner "local-exec" {{
    command = "printf b >by-command"
  }}
  provisioner "file" {{
    source      = "by-terraform"
    destination = "a"
  }}
  provisioner "file" {{
    source      = "${{path.module}}/by-command"
    destination = "b"
  }}
}}"#,
        lab.address(0),
        crate::support::PORT
    );
    lab.write("infra/main.tf", main).sh("rm inventory.yml");
    lab.init_with_local_provider(&["infra"]);
    lab.run("import infra --out .").ok();
    finish_import(&lab, ".", "infra");
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.sh("cd fleet/hosts/host-0/home/deploy; cat a b"), "ab");
}

#[test]
fn values_are_spelt_as_terraform_spells_them() {
    let main = r#"
variable "tls" { default = true }
variable "unset" { default = null }
resource "terraform_data" "a" {
  count = 1
  input = ["p", "q"]
  provisioner "local-exec" {
    command     = "echo ${var.tls} ${pow(2, 70)} ${[for count in [{ index = 9 }] : count.index][0]} x$A$B >>../log"
    environment = { A = var.unset, B = null }
    working_dir = var.unset
  }
  provisioner "local-exec" {
    command     = "echo %{ for own in self.input }${own}${count.index}%{ endfor } x$A >>../log"
    environment = merge({ A = var.unset })
  }
}
"#;
    let lab = Lab::new();
    lab.write("infra/main.tf", main)
        .write("native/main.tf", main);
    lab.tofu("-chdir=native apply -auto-approve");
    let native = lab.log();
    assert_eq!(native, "true 1180591620717411300000 9 x p0q0 x");
    imported(&lab);
    lab.run("tf apply --auto-approve").ok();
    assert_eq!(lab.log(), native);
}

#[test]
fn value_that_an_output_cannot_give_as_the_provisioner_had_it_is_noted() {
    let lab = Lab::new();
    let main = logging("lead", "", &["echo new >token"])
        + &logging(
            "reader",
            "",
            &[
                "echo ${file(\"${path.module}/token\")}",
                "echo ${file(\"fixed\")}",
            ],
        )
        + &logging("other", "", &["echo ${var.once}"])
        + "variable \"once\" { ephemeral = true }";
    lab.write("infra/main.tf", main)
        .write("infra/token", "old")
        .write("infra/fixed", "")
        .run("import infra --out out")
        .ok()
        .says("main.tf:9: it reads a file that a command may write")
        .lacks("main.tf:12")
        .says("main.tf:18: no output can hold an ephemeral value");
}

#[test]
fn hook_never_gets_its_successors_secret() {
    let lab = Lab::new();
    let main = r#"
variable "n" { default = 1 }
resource "terraform_data" "app" {
  triggers_replace = { n = var.n, token = "made-up-token-${var.n}" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo down ${self.triggers_replace.n} >>../log"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo revoke ${self.triggers_replace.token} >>../log"
  }
}
"#;
    lab.write("infra/main.tf", main);
    imported(&lab)
        .says("main.tf:9: this hook's secret")
        .lacks("main.tf:5");
    lab.run("tf apply --auto-approve").ok();
    lab.run("tf apply --auto-approve -- -var n=2").ok();
    assert_eq!(lab.log(), "down 1 revoke made-up-token-1");
    lab.tofu("-chdir=infra apply -auto-approve -var n=3");
    lab.run("apply --auto-approve").exits(1);
    assert_eq!(lab.log(), "down 2");
}
