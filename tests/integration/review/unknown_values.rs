//! What rests on a value that only Terraform's apply gives is "known after apply", and nothing else is.

use crate::support::{Lab, PORT, require};

/// A stack whose balancer has these tasks, and a plan that replaces the database and the host `b`.
fn unknown_after_replacement(vars: &str, tasks: &[&str]) -> Vec<String> {
    let lab = Lab::unapplied_stack();
    let inventory = lab.read("inventory.yml") + &format!("vars: {{{vars}}}\n");
    lab.write("inventory.yml", inventory).tasks(tasks).edit(
        "playbook.yml",
        "hosts: all",
        "hosts: lb",
    );
    lab.run("tf apply --auto-approve").ok();
    let plan = lab.run(r#"tf plan --json -- -var schema=2 '-replace=terraform_data.web["b"]'"#);
    assert_eq!(
        plan.ok().lacks("known-after-apply").steps("will_run"),
        [""; 0]
    );
    plan.steps("known_after_apply")
}

#[test]
fn every_way_to_read_an_unknown_value_is_noticed() {
    let ways = [
        "{{ outputs.database }}",
        "{{ outputs.database | length }}",
        "{{ outputs.database | default(1) }}",
        "{% if outputs.database == \"x\" %}x{% endif %}",
        "{{ outputs.web }}",
        "{{ outputs.web.b.id }}",
        "{{ outputs.web.values() | map(attribute=\"id\") | list | length }}",
        "{{ groups.web[1].id }}",
        "{{ groups.web[1].vars.id }}",
        "{{ vars.derived }}",
        "{{ vars.whole.b.id }}",
    ];
    let mut tasks = Vec::new();
    for (number, way) in ways.iter().enumerate() {
        tasks.push(format!(
            "name: t{number:02}, file: {{content: '{way}', destination: t{number}}}"
        ));
    }
    let command = "triggered_by: [], remote-exec: {inline: 'true'}";
    tasks.extend([
        format!("name: u-if, if: outputs.database != '', {command}"),
        format!("name: u-triggers, triggers: '{{{{ outputs.web }}}}', {command}"),
        format!("name: u-loop, for_each: ['{{{{ outputs.database }}}}'], {command}"),
        "name: u-check, check: 'echo {{ outputs.database }}', remote-exec: {inline: 'true'}".into(),
    ]);
    let unknown = unknown_after_replacement(
        "derived: '{{ outputs.database | upper }}', whole: '{{ outputs.web }}'",
        &Vec::from_iter(tasks.iter().map(String::as_str)),
    );
    assert_eq!(unknown.len(), tasks.len(), "{unknown:?}");
}

#[test]
fn known_parts_beside_an_unknown_one_are_rendered() {
    let unknown = unknown_after_replacement(
        "unused: '{{ outputs.database }}'",
        &[
            "file: {content: '{{ outputs.web.a.id }} {{ outputs.web.b.ip }}', destination: one}",
            "file: {content: '{{ outputs.web | length }} {{ outputs.web | list }}', destination: two}",
            "file: {content: '{{ groups.web | map(attribute=\"address\") | join }}', destination: three}",
        ],
    );
    assert_eq!(unknown, [""; 0]);
}

const WHOLLY_UNKNOWN: &str = r#"
variable "colour" { default = "red" }
variable "ip" {}
resource "terraform_data" "web" { input = { ip = var.ip, colour = var.colour } }
output "web" { value = { a = merge(terraform_data.web.output, { id = terraform_data.web.id }) } }
"#;

fn on_a_real_host(main: &str) -> Lab {
    require("tofu");
    let lab = Lab::fleet(1, &[]);
    let login = format!("connection: {{user: deploy, port: {PORT}, private_key_file: fleet/key}}");
    lab.write("infra/main.tf", main)
        .write("infra/ip.auto.tfvars", format!("ip = {:?}", lab.address(0)))
        .write(
            "inventory.yml",
            format!("terraform: infra\n{login}\nvars: {{colour: grey}}\n"),
        )
        .tasks(&[
            "name: colour, file: {content: '{{ vars.colour }}', destination: colour}",
            "name: fixed, file: {content: x, destination: fixed}",
        ]);
    lab.run("tf apply --auto-approve").ok();
    lab
}

#[test]
fn host_that_stays_is_asked_although_the_plan_knows_nothing_of_its_entry() {
    let lab = on_a_real_host(WHOLLY_UNKNOWN);
    let plan = lab.run("tf plan --json -- -var colour=blue");
    assert_eq!(plan.ok().steps("known_after_apply"), ["a colour"]);
    assert_eq!(plan.steps("unchanged"), ["a fixed"]);
    plan.lacks("hosts_coming");
}

#[test]
fn machine_that_is_to_be_replaced_is_not_asked_for_its_successor() {
    let lab = on_a_real_host(WHOLLY_UNKNOWN);
    let logins = lab.logins(0);
    lab.run("tf plan -- -replace=terraform_data.web")
        .ok()
        .says("a: a replacement, at an address that is known after apply")
        .says("a (fixed): will run: host replaced");
    assert_eq!(lab.logins(0), logins);
}

#[test]
fn group_whose_members_are_unknown_is_said_to_be() {
    let lab = Lab::unapplied_stack();
    let main = r#"
variable "last" { default = 1 }
resource "terraform_data" "pool" { input = [for n in range(var.last + 1) : "192.0.2.${n}"] }
output "web" { value = terraform_data.pool.output }"#;
    lab.write("infra/main.tf", main).playbook(
        "- {hosts: web, tasks: [{name: note, local-exec: {command: 'true'}}]}
- {hosts: lb, tasks: [{name: size, file: {content: '{{ groups.web | length }}', destination: size}}]}",
    );
    let open = "any others in `web`, and their steps: known after apply";
    lab.run("tf plan")
        .ok()
        .says(open)
        .says("(note): will run: new");
    lab.run("tf apply --auto-approve").ok();
    lab.run("tf plan --verbose -- -var last=2")
        .ok()
        .says(open)
        .says("192.0.2.1 (note): up to date")
        .says("lb (size): known after apply")
        .lacks("known-after-apply");
}

#[test]
fn planned_sensitive_output_is_masked() {
    let lab = Lab::stack();
    lab.edit(
        "infra/main.tf",
        "{ value = var.motd }",
        "{\nvalue = var.motd\nsensitive = true\n}",
    );
    lab.write("infra/new.auto.tfvars", r#"motd = "not-yet-in-state""#);
    lab.run("tf plan --diff")
        .ok()
        .says("+(sensitive) 1")
        .lacks("not-yet-in-state");
}

#[test]
fn wholly_unknown_output_keeps_the_hosts_and_the_names_of_today() {
    let ips = "terraform_data.web[*].output";
    let names = r#"compact([for n, web in terraform_data.web : web.id == "" ? "" : "w${n}"])"#;
    let output = |name: &str, value: &str| format!("output \"{name}\" {{ value = {value} }}\n");
    let joined = output("web_ips", &format!("join(\",\", {ips})"));
    for (outputs, groups) in [
        (joined.clone(), ""),
        (joined, "web: {from: \"outputs.web_ips.split(',')\"}"),
        (output("web_ips", &format!("jsonencode({ips})")), ""),
        (output("nodes", &format!("{{ web = compact({ips}) }}")), ""),
        (output("web_ips", ips) + &output("web_names", names), ""),
    ] {
        let lab = Lab::unapplied_stack();
        let machines = r#"variable "n" { default = 2 }
resource "terraform_data" "web" {
  count = var.n
  input = "192.0.2.${count.index + 1}"
}
"#;
        lab.write("infra/main.tf", format!("{machines}{outputs}"))
            .edit("inventory.yml", "web: {from: outputs.web}", groups)
            .playbook(
                "- {hosts: web, tasks: [{name: own, local-exec: {command: 'true'}}]}
- {hosts: lb, tasks: [{name: names, file: {content: '{{ groups.web | map(attribute=\"name\") | join }}', destination: names}}]}",
            );
        lab.run("tf apply --auto-approve").ok();
        let plan = lab.run("tf plan --json -- -var n=3");
        plan.ok().lacks("state forget");
        assert_eq!(plan.steps("unchanged").len(), 2, "{outputs}{}", plan.all);
        assert_eq!(plan.steps("known_after_apply"), ["lb names"], "{outputs}");
    }
}

#[test]
fn host_whose_login_changes_is_not_asked_through_the_old_one() {
    let lab = Lab::unapplied_stack();
    lab.edit(
        "inventory.yml",
        "lb: {}",
        "lb: {connection: {home: 'homes/{{ outputs.motd }}'}}",
    );
    lab.run("tf apply --auto-approve").ok();
    let plan = lab.run("tf plan --json -- -var motd=bye");
    assert_eq!(plan.steps("known_after_apply"), ["lb database", "lb pool"]);
}

#[test]
fn setting_that_is_unknown_hides_no_faulty_one() {
    let lab = Lab::unapplied_stack();
    lab.edit(
        "inventory.yml",
        "from: outputs.web",
        "from: outputs.web, connection: {user: '{{ item.id }}', timeout: '{{ item.typo }}'}",
    );
    lab.run("tf plan")
        .exits(2)
        .says("`item.typo` is not defined");
}

#[test]
fn loop_over_hosts_is_previewed_item_by_item() {
    let each = |content: &str| {
        let file = format!(
            "{{content: '{{{{ item.{content} }}}}', destination: '{content}-{{{{ item.name }}}}'}}"
        );
        format!("name: {content}, for_each: '{{{{ groups.web }}}}', file: {file}")
    };
    assert_eq!(
        unknown_after_replacement("", &[&each("address"), &each("id")]),
        ["lb id[b]"]
    );
}
