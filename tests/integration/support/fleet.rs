//! Real SSH hosts, from tests/fleet/fleet.py.

use std::os::unix::net::UnixStream;

use super::{Lab, Running, repository, require, wait_until};

pub const PORT: u16 = 22022;

impl Lab {
    /// Hosts `host-0` and up in the group `web`, with an inventory that logs in as `deploy`.
    pub fn fleet(hosts: usize, quirks: &[&str]) -> Self {
        assert!(
            rustix::process::geteuid().is_root(),
            "SSH tests need root, for their hosts' namespaces: run scripts/test"
        );
        for program in ["sshd", "sudo", "python3"] {
            require(program);
        }
        for program in ["dropbear", "busybox", "fish", "tcsh"] {
            if quirks.concat().contains(program) {
                require(program);
            }
        }
        let lab = Self::new();
        let others = std::env::var("HOST_QUIRKS").unwrap_or_default();
        lab.manage(&format!(
            "up fleet --hosts {hosts} --others '{others}' {}",
            quirks
                .iter()
                .map(|quirk| format!("--quirk {quirk} "))
                .collect::<String>()
        ));
        lab.connect("user: deploy, private_key_file: fleet/key");
        lab
    }

    /// Rewrites the inventory with these `connection` settings.
    pub fn connect(&self, settings: &str) -> &Self {
        self.write("inventory.yml", format!("terraform: fleet/outputs.json\nconnection: {{port: {PORT}, {settings}}}\ngroups:\n  web: {{from: outputs.web_ips}}\n"))
    }

    /// Rewrites the inventory as these entries of `hosts`, each a YAML line.
    pub fn set_hosts(&self, hosts: &[String]) -> &Self {
        let hosts: String = hosts.iter().map(|host| format!("  {host}\n")).collect();
        self.write(
            "inventory.yml",
            format!("connection: {{port: {PORT}, user: deploy, private_key_file: fleet/key}}\nhosts:\n{hosts}"),
        )
    }

    pub fn manage(&self, arguments: &str) {
        self.sh(&format!(
            "python3 {} {arguments}",
            repository("tests/fleet/fleet.py").display()
        ));
    }

    /// The same address, with a new host key.
    pub fn rebuild(&self, host: usize) {
        self.manage(&format!("stop fleet {host}"));
        self.manage(&format!("start fleet {host} --new-key"));
    }

    pub fn address(&self, host: usize) -> String {
        let outputs: serde_json::Value =
            serde_json::from_str(&self.read("fleet/outputs.json")).unwrap();
        outputs["web_ips"]["value"][format!("host-{host}")]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// A path in the lab for a host's absolute path, or for one in `deploy`'s home.
    pub fn on(&self, host: usize, path: &str) -> String {
        format!(
            "fleet/hosts/host-{host}{}{path}",
            if path.starts_with('/') {
                ""
            } else {
                "/home/deploy/"
            }
        )
    }

    #[track_caller]
    pub fn read_on(&self, host: usize, path: &str) -> String {
        self.read(&self.on(host, path))
    }

    /// For a file that a step may have yet to write.
    pub fn written_on(&self, host: usize, path: &str) -> String {
        self.read_if_there(&self.on(host, path)).unwrap_or_default()
    }

    /// What is in a host's /tmp, /var/tmp and /dev/shm.
    pub fn litter(&self, host: usize) -> String {
        let pid = self.read_on(host, "/pid");
        self.sh(&format!(
            "cd /proc/{}/root; find tmp var/tmp dev/shm -mindepth 1 || echo changing",
            pid.split(' ').next().unwrap()
        ))
    }

    /// An empty ssh-agent, which every command then has.
    pub fn start_agent(&mut self) -> Running {
        let socket = self.path("agent");
        let agent = Running::start(self.command("ssh-agent").args(["-D", "-a"]).arg(&socket));
        wait_until(|| UnixStream::connect(&socket).is_ok());
        self.environment
            .push(("SSH_AUTH_SOCK".into(), socket.display().to_string()));
        agent
    }

    pub fn logins(&self, host: usize) -> usize {
        self.read_on(host, "/log").matches("Accepted ").count()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.stop_machines();
        if self.path("fleet/hosts").exists() {
            let _ = self
                .command("python3")
                .arg(repository("tests/fleet/fleet.py"))
                .args(["down", "fleet"])
                .status();
        }
    }
}
