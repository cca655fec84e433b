//! playbooks/haproxy.yml on whole machines that Terraform makes, under a client that never stops.

use crate::support::{Lab, Running, repository, wait_until};

const MAIN: &str = r#"
variable "servers" { default = 3 }
variable "image" { default = 1 }
variable "tool" {}
resource "terraform_data" "app" {
  count            = var.servers
  triggers_replace = { machine = "app-${count.index + 1}-${var.image}", ip = "198.18.0.${var.image}${count.index}" }
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" {
    command = "python3 ${var.tool} add ../machines ${self.triggers_replace.machine} ${self.triggers_replace.ip}"
  }
}
output "app" {
  value = { for n, app in terraform_data.app : "app-${n + 1}" => { id = app.id, ip = app.triggers_replace.ip } }
}
"#;

/// Ends each machine that an apply has dropped. A destroy provisioner does not run under
/// `create_before_destroy`.
const TOFU: &str = r#"
PATH=${PATH#*:}
tofu "$@" || exit
[ "$1" = apply ] || exit 0
for machine in $(ls ../machines/hosts | grep app-); do
  grep -q "\"$machine\"" terraform.tfstate || python3 "$TF_VAR_tool" remove ../machines "$machine"
done
"#;

const INVENTORY: &str = "terraform: infra
connection: {user: deploy, private_key_file: machines/key}
groups:
  app: {from: outputs.app}
hosts:
  balancer: {address: 198.18.0.2}
";

const CLIENT: &str = r#"
import time, urllib.request
while True:
    try:
        print(urllib.request.urlopen("http://198.18.0.2/", timeout=60).read().decode().strip(), flush=True)
    except OSError as failure:
        print("failed:", failure, flush=True)
    time.sleep(0.02)
"#;

struct Client<'a> {
    lab: &'a Lab,
    _running: Running,
}

impl Client<'_> {
    /// The last few answers, once there are enough new ones to have come from every server.
    fn next_answers(&self) -> Vec<String> {
        let all = || Vec::from_iter(self.lab.read("answers").lines().map(String::from));
        let seen = all().len();
        wait_until(|| all().len() > seen + 10);
        all()[seen + 1..seen + 10].to_vec()
    }

    #[track_caller]
    fn gets_only(&self, answer: &str) {
        assert_eq!(self.next_answers(), [answer; 9]);
        let answers = self.lab.read("answers");
        let wrong = answers
            .lines()
            .filter(|it| !["Release 1", "Release 2"].contains(it));
        assert_eq!(Vec::from_iter(wrong), [""; 0]);
    }
}

fn pool(lab: &Lab) -> String {
    lab.as_root("awk '$1 == \"server\" {print $3}' /etc/haproxy/haproxy.cfg | sort | xargs")
}

#[test]
fn no_request_fails_through_a_release_a_rollback_a_replacement_and_a_scale_in() {
    let mut lab = Lab::machines(1);
    let tool = repository("tests/fleet/machines.py").display().to_string();
    lab.environment.push(("TF_VAR_tool".into(), tool));
    lab.replace_program("tofu", TOFU);
    lab.sh(&format!("cp -r {} .", repository("playbooks").display()));
    lab.write("infra/main.tf", MAIN)
        .write("inventory.yml", INVENTORY)
        .write("playbooks/haproxy/releases/3/index.html", "Broken\n")
        .write("answers", "")
        .write("client.py", CLIENT);
    let apply = |rest: &str| {
        lab.run(&format!(
            "tf apply playbooks/haproxy.yml --auto-approve {rest}"
        ))
    };
    apply("").ok();
    let client = Client {
        lab: &lab,
        _running: Running::start(
            lab.command("sh")
                .args(["-c", "exec python3 client.py >answers"]),
        ),
    };
    client.gets_only("Release 1");

    apply("--var release=2").ok();
    client.gets_only("Release 2");

    apply("--var release=3")
        .exits(1)
        .says("app-1 (release/roll back): changed")
        .says("owed: app-1 (release/undrain)")
        .lacks("app-2 (release/drain): changed");
    assert_eq!(
        lab.sh("readlink machines/hosts/app-1-1/root/srv/app/current"),
        "2\n"
    );
    client.gets_only("Release 2");
    apply("--var release=2").ok();
    assert_eq!(
        pool(&lab),
        "198.18.0.10:8080 198.18.0.11:8080 198.18.0.12:8080\n"
    );

    apply("--var release=2 --rolling 1 -- -var image=2").ok();
    client.gets_only("Release 2");
    assert_eq!(
        pool(&lab),
        "198.18.0.20:8080 198.18.0.21:8080 198.18.0.22:8080\n"
    );

    apply("--var release=2 -- -var image=2 -var servers=2").ok();
    client.gets_only("Release 2");
    assert_eq!(
        lab.sh("ls machines/hosts | xargs"),
        "app-1-2 app-2-2 host-1\n"
    );

    // The client does notice a server that stops without having been drained.
    lab.run("exec app-2 --become -- systemctl stop app").ok();
    assert!(
        client
            .next_answers()
            .iter()
            .any(|it| it.starts_with("failed"))
    );
}
