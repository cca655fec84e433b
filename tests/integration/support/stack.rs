//! A small Terraform root whose machines are folders, with a playbook that logs what happens.

use super::{Lab, require};

const MAIN: &str = r#"
variable "web" { default = ["a", "b", "c"] }
variable "image" { default = 1 }
variable "motd" { default = "hello" }
variable "schema" { default = 1 }
locals { ips = { for name in var.web : name => "192.0.${var.image}.${index(["a", "b", "c", "d"], name)}" } }
resource "terraform_data" "database" { triggers_replace = var.schema }
resource "terraform_data" "web" {
  for_each         = toset(var.web)
  triggers_replace = local.ips[each.key]
  input            = local.ips[each.key]
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" { command = "echo make-${each.key} >>../log; test ! -e ../fail-make-${each.key}" }
}
output "web" {
  value = { for name, web in terraform_data.web : name => { id = web.id, ip = web.triggers_replace } }
}
output "motd" { value = var.motd }
output "database" { value = terraform_data.database.id }
"#;

const INVENTORY: &str = "terraform: infra
connection: {type: local, home: 'homes/{{ host.name }}'}
groups:
  web: {from: outputs.web}
hosts:
  lb: {}
";

const PLAYBOOK: &str = "
- name: web
  hosts: web
  tasks:
    - name: setup
      run: once
      local-exec: {command: 'echo setup-{{ host.name }} >>log; test ! -e fail-setup-{{ host.name }}'}
    - {name: motd, file: {source: files/motd.j2, template: true, destination: motd}}
    - name: unlist
      when: destroy
      local-exec: {command: 'echo unlist-{{ host.name }} >>log; test ! -e fail-unlist-{{ host.name }}'}
- name: balancer
  hosts: lb
  tasks:
    - name: pool
      file:
        content: \"{% for web in groups.web %}{{ web.name }} {{ web.address }}\\n{% endfor %}\"
        destination: pool
    - {name: database, file: {content: '{{ outputs.database }}', destination: database}}
";

impl Lab {
    /// Hosts `a`, `b` and `c` in the group `web`, which Terraform has yet to make, and `lb`.
    pub fn unapplied_stack() -> Self {
        require("tofu");
        let lab = Self::new();
        lab.write("infra/main.tf", MAIN)
            .write("inventory.yml", INVENTORY)
            .write(
                "files/motd.j2",
                "{{ outputs.motd }} {{ vars.release | default(1) }}\n",
            )
            .write("log", "")
            .playbook(PLAYBOOK);
        lab
    }

    pub fn stack() -> Self {
        let lab = Self::unapplied_stack();
        lab.run("tf apply --auto-approve").ok();
        lab.log();
        lab
    }

    /// The words of the file `log` since it was last read, in order.
    pub fn log(&self) -> String {
        let log = self.read("log");
        self.write("log", "");
        Vec::from_iter(log.split_whitespace()).join(" ")
    }
}
