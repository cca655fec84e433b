//! Whole Debian machines, from tests/fleet/machines.py.

use super::{Lab, Run, Running, repository, require};

impl Lab {
    /// Hosts `host-1` and up in the group `web`, with an inventory that logs in as `deploy`.
    pub fn machines(count: usize) -> Self {
        assert!(
            rustix::process::geteuid().is_root(),
            "whole machines need root: run scripts/test"
        );
        require("systemd-nspawn");
        let mut lab = Self::new();
        let script = repository("tests/fleet/machines.py");
        lab.sh(&format!(
            "python3 {} up machines --hosts {count}",
            script.display()
        ));
        lab.network = Some(lab.read("machines/network"));
        lab.write(
            "inventory.yml",
            "terraform: machines/outputs.json\n\
             connection: {user: deploy, private_key_file: machines/key}\n\
             groups:\n  web: {from: outputs.hosts}\n",
        );
        lab
    }

    pub(super) fn stop_machines(&mut self) {
        self.network = None;
        if self.path("machines/hosts").exists() {
            let _ = self
                .command("python3")
                .arg(repository("tests/fleet/machines.py"))
                .args(["down", "machines"])
                .status();
        }
    }

    /// Runs a script as root on a machine, by plain ssh.
    pub fn try_as_root(&self, host: usize, script: &str) -> Run {
        let options = "-F /dev/null -i machines/key -o BatchMode=yes -o LogLevel=error \
                       -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
                       -o KexAlgorithms=curve25519-sha256";
        let mut ssh = self.command("ssh");
        ssh.args(options.split_whitespace())
            .arg(format!("deploy@198.18.0.{}", host + 1))
            .arg(format!("sudo -H sh -ec {}", shell_words::quote(script)));
        Running::start(&mut ssh).wait()
    }

    /// On `host-1`. Gives its stdout.
    #[track_caller]
    pub fn as_root(&self, script: &str) -> String {
        self.try_as_root(1, script).ok().stdout.clone()
    }

    pub fn holds(&self, script: &str) -> bool {
        let run = self.try_as_root(1, script);
        assert_ne!(run.status, 255, "ssh failed: {}", run.all);
        run.status == 0
    }

    /// A path in the lab for one on `host-1`.
    pub fn on_machine(&self, path: &str) -> String {
        format!("machines/hosts/host-1/root{path}")
    }

    /// A playbook of one play on all hosts, as root.
    pub fn root_tasks(&self, tasks: &[&str]) -> &Self {
        self.tasks(tasks)
            .edit("playbook.yml", "  tasks:\n", "  become: true\n  tasks:\n")
    }

    /// The command line of each program that SSH logins start on `host-1` meanwhile.
    pub fn programs_started(&self, meanwhile: impl FnOnce()) -> Vec<String> {
        self.as_root(
            "sshd=$(systemctl show --value -p MainPID ssh)
             systemd-run -q --collect -u trace strace -fqqz -s 9999 -e trace=execve -e signal=none \
                 -o /var/tmp/trace -p $sshd
             until grep -q 'TracerPid:.[1-9]' /proc/$sshd/status; do sleep 0.05; done",
        );
        meanwhile();
        let trace = self.read(&self.on_machine("/var/tmp/trace"));
        self.as_root("systemctl stop trace");
        assert!(trace.contains("sudo"), "nothing was traced");
        trace.lines().map(String::from).collect()
    }
}
