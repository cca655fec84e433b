//! What waited for a provisioner.

use super::{imported, logging};
use crate::support::{Lab, Run};

/// Runs the commands that it gave for applying in stages, and returns them.
fn apply_in_stages(lab: &Lab, import: &Run) -> Vec<String> {
    let lines = import.stdout.lines();
    let commands = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("  landfall ")));
    for command in &commands {
        lab.run(&command.replace("tf apply", "tf apply --auto-approve --tf-bin tofu"))
            .ok();
    }
    commands.into_iter().map(String::from).collect()
}

const READER: &str = r#"
data "local_file" "kubeconfig" {
  filename   = "${path.root}/config${var.name}"
  depends_on = [terraform_data.cluster]
}
"#;

#[test]
fn what_waited_for_a_provisioner_is_named_and_applied_in_stages() {
    let lab = Lab::new();
    let main = READER.to_owned()
        + "variable \"name\" { default = \"\" }\nresource \"terraform_data\" \"name\" { input = \"one\" }\n"
        + &logging(
            "cluster",
            "",
            &["echo ${terraform_data.name.output} >config"],
        )
        + &logging(
            "chart",
            "",
            &["echo chart ${trimspace(data.local_file.kubeconfig.content)} >>../log"],
        );
    lab.write("infra/main.tf", main);
    lab.init_with_local_provider(&["infra"]);
    let import = imported(&lab);
    import.says("main.tf:2: data.local_file.kubeconfig waited for the provisioners of terraform_data.cluster");
    assert_eq!(
        apply_in_stages(&lab, &import),
        [
            "tf apply -- -target=terraform_data.cluster -target=terraform_data.name",
            "tf apply"
        ]
    );
    assert_eq!(lab.log(), "chart one");
}

#[test]
fn stages_take_a_module_with_instances_whole_or_leave_out_what_waits_in_it() {
    let cluster = "variable \"name\" {}\n".to_owned()
        + &logging("cluster", "", &["echo ${var.name} >config${var.name}"]);
    let call = "module \"site\" {\n  source = \"./site\"\n  for_each = toset([\"a\", \"b\"])\n  name = each.key\n}\n";
    let outside = "variable \"name\" { default = \"b\" }".to_owned()
        + &READER.replace("terraform_data.cluster", "module.site");
    for (in_root, in_module, first) in [
        (&*outside, "", "tf apply -- -target=module.site"),
        (
            "",
            READER,
            "tf apply -- -exclude=module.site.data.local_file.kubeconfig",
        ),
    ] {
        let lab = Lab::new();
        lab.write("infra/main.tf", format!("{call}{in_root}"))
            .write("infra/site/main.tf", format!("{cluster}{in_module}"));
        lab.init_with_local_provider(&["infra", "infra/site"]);
        assert_eq!(apply_in_stages(&lab, &imported(&lab)), [first, "tf apply"]);
        lab.shell("cat infra/terraform.tfstate").says(r#""b\n""#);
    }
}

#[test]
fn dependant_that_no_stage_can_hold_back_is_named() {
    let call = "module \"site\" {\n  source = \"./site\"\n  count = 2\n}\n";
    for user in [
        "output \"it\" { value = data.local_file.kubeconfig.content }".to_owned(),
        logging("chart", "", &["echo ${data.local_file.kubeconfig.content}"]),
    ] {
        let lab = Lab::new();
        let site = logging("cluster", "", &["true"]) + READER + &user;
        lab.write("infra/main.tf", call)
            .write("infra/site/main.tf", site)
            .run("import infra --out out")
            .ok()
            .says("No stage can hold back module.site.data.local_file.kubeconfig")
            .lacks("-exclude");
    }
}

#[test]
fn dependants_are_found_through_values_modules_and_providers() {
    let lab = Lab::new();
    let main = r#"resource "aws_instance" "vm" {
  provisioner "local-exec" { command = "true" }
}
locals { ip = aws_instance.vm.public_ip }
resource "aws_route53_record" "dns" { records = [local.ip] }
resource "aws_route53_health_check" "far" { fqdn = aws_route53_record.dns.fqdn }
data "http" "ready" { url = aws_route53_record.dns.fqdn }
provider "helm" { host = local.ip }
module "remote" {
  source = "example/thing/aws"
  ip     = local.ip
}
module "own" {
  source = "./own"
  ip     = local.ip
}
output "ip" { value = local.ip }
output "token" { value = file("token-${local.ip}") }
"#;
    lab.write("infra/main.tf", main).write(
        "infra/own/main.tf",
        "variable \"ip\" {}\nresource \"aws_eip\" \"it\" { tags = { a = var.ip } }\nresource \"aws_eip\" \"free\" {}",
    );
    let run = lab.run("import infra --out out");
    let waited = run
        .ok()
        .stdout
        .lines()
        .filter_map(|line| line.split_once(" waited for the"));
    assert_eq!(
        Vec::from_iter(waited.map(|(dependant, _)| dependant.trim())),
        [
            "infra/main.tf:5: aws_route53_record.dns",
            "infra/main.tf:7: data.http.ready",
            "infra/main.tf:8: provider.helm",
            "infra/main.tf:9: module.remote",
            "infra/main.tf:18: output.token",
            "infra/own/main.tf:2: module.own.aws_eip.it",
        ]
    );
}

#[test]
fn every_way_to_write_a_reference_makes_a_play_wait() {
    for (more, command) in [
        ("", "%{ for it in terraform_data.z }${it.id}%{ endfor }"),
        ("", "${resource.terraform_data.z[0].id}"),
        ("depends_on = [\"terraform_data.z\"]", "true"),
        ("depends_on = [\"terraform_data.z[0]\"]", "true"),
        ("", "${ephemeral.thing.it.value}"),
    ] {
        let lab = Lab::new();
        let main = logging("a", more, &[command])
            + &logging("z", "count = 1", &["true"])
            + "ephemeral \"thing\" \"it\" { after = terraform_data.z }";
        lab.write("infra/main.tf", main)
            .run("import infra --out .")
            .ok()
            .says("ephemeral.thing.it waited");
        let playbook = lab.read("playbook.yml");
        assert!(
            playbook.contains("depends_on:\n  - terraform_data.z"),
            "{playbook}"
        );
    }
}
