//! The hosts of the model, and the things that go wrong with them.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Lab, Relay, Run, Running, Store, is_alive, wait_until};

#[derive(Clone, PartialEq)]
pub struct Host {
    pub name: &'static str,
    /// Also the name of its folder.
    pub id: String,
}

/// This one is reached over SSH, through a relay. The others are folders on this machine.
pub const REMOTE: &str = "a";
pub const NAMES: [&str; 3] = [REMOTE, "b", "c"];

pub struct World {
    pub lab: Lab,
    relay: Relay,
    is_in_s3: bool,
    pub hosts: Vec<Host>,
    made: usize,
}

impl World {
    pub fn new(store: Option<&Store>, seed: u64) -> Self {
        let (mut lab, relay) = Lab::relayed();
        if let Some(store) = store {
            lab.environment = store.environment();
            lab.environment
                .push(("LANDFALL_STATE".into(), format!("s3://ops/seed-{seed}")));
        }
        Self {
            lab,
            relay,
            is_in_s3: store.is_some(),
            hosts: Vec::new(),
            made: 0,
        }
    }

    pub fn add_host(&mut self, name: &'static str) {
        self.made += 1;
        let host = Host {
            name,
            id: format!("{name}{}", self.made),
        };
        self.lab
            .sh(&format!("mkdir -p -m 777 {}", self.path(&host, "")));
        self.hosts.push(host);
    }

    pub fn write_inventory(&self) {
        let entry = |Host { name, id }: &Host| match *name {
            REMOTE => format!(
                "{name}: {{id: {id}, address: 127.0.0.1, connection: {{port: {}}}}}",
                self.relay.port
            ),
            _ => format!("{name}: {{id: {id}, connection: {{type: local, home: homes}}}}"),
        };
        self.lab
            .set_hosts(&self.hosts.iter().map(entry).collect::<Vec<_>>());
    }

    pub fn path(&self, host: &Host, file: &str) -> String {
        let inside = format!("{}/{file}", host.id);
        if host.name == REMOTE {
            self.lab.on(0, &inside)
        } else {
            format!("homes/{inside}")
        }
    }

    pub fn read(&self, host: &Host, file: &str) -> String {
        self.lab
            .read_if_there(&self.path(host, file))
            .unwrap_or_default()
    }

    pub fn has(&self, host: &Host, file: &str) -> bool {
        self.lab.path(&self.path(host, file)).exists()
    }

    pub fn put(&self, host: &Host, file: &str) {
        self.lab.write(&self.path(host, file), "");
    }

    pub fn remove(&self, host: &Host, file: &str) {
        if self.has(host, file) {
            std::fs::remove_file(self.lab.path(&self.path(host, file))).unwrap();
        }
    }

    pub fn run(&self, command: &str) -> Run {
        self.lab.run(&format!("{command} --json --auto-approve"))
    }

    pub fn apply_and_fail_at(&self, host: &Host, checkpoint: &str) {
        self.put(host, &format!("fail-{checkpoint}"));
        self.run("apply");
        self.remove(host, &format!("fail-{checkpoint}"));
    }

    /// Starts an apply, and calls `act` while that command is running.
    fn apply_and_hold_at(&self, host: &Host, checkpoint: &str, act: impl FnOnce(&Running)) {
        self.put(host, &format!("hold-{checkpoint}"));
        let mut apply = self.lab.spawn("apply --auto-approve");
        wait_until(|| apply.has_ended() || self.has(host, "held"));
        assert!(
            self.has(host, "held"),
            "the plan said that {checkpoint} would run on {}",
            host.id
        );
        act(&apply);
        apply.wait();
        self.wait_for_quiet();
        self.remove(host, &format!("hold-{checkpoint}"));
        self.remove(host, "held");
    }

    pub fn apply_and_crash_at(&self, host: &Host, checkpoint: &str) {
        self.apply_and_hold_at(host, checkpoint, |apply| apply.signal(Signal::KILL));
    }

    pub fn apply_and_crash_after(&self, delay: Duration) {
        let apply = self.lab.spawn("apply --auto-approve");
        std::thread::sleep(delay);
        apply.signal(Signal::KILL);
        apply.wait();
        self.wait_for_quiet();
    }

    /// The host goes on with its work, and landfall hears no more of it before it is stopped.
    pub fn apply_and_stall_at(&self, host: &Host, checkpoint: &str) {
        self.apply_and_hold_at(host, checkpoint, |apply| {
            let mut process = String::new();
            wait_until(|| {
                process = self.read(host, "held");
                !process.is_empty()
            });
            self.relay.go_silent();
            self.remove(host, &format!("hold-{checkpoint}"));
            wait_until(|| !is_alive(&process));
            apply.signal(Signal::TERM);
        });
        self.relay.resume();
    }

    /// Until nothing that a dead run started is left, here or on the remote host.
    fn wait_for_quiet(&self) {
        let user = format!("$(stat -c %u {})", self.lab.on(0, "/home/deploy"));
        let sshd = format!("$(cut -d' ' -f1 {})", self.lab.on(0, "/pid"));
        let on_host = format!("pgrep -c -U {user} --nslist uts --ns {sshd} || :");
        wait_until(|| self.lab.sh(&on_host) == "0\n" && !is_anything_running_in(&self.lab));
    }

    /// With state in S3, the next run may be from another checkout.
    pub fn clear_up_after_a_crash(&self, loses_checkout: bool) {
        if !self.is_in_s3 {
            return;
        }
        if loses_checkout {
            self.lab.sh("rm -rf .landfall built-*");
        }
        unlock(&self.lab);
    }
}

pub fn is_anything_running_in(lab: &Lab) -> bool {
    let is_in_lab = |process: std::fs::DirEntry| {
        std::fs::read_link(process.path().join("cwd"))
            .is_ok_and(|folder| folder.starts_with(lab.path("")))
    };
    std::fs::read_dir("/proc").unwrap().flatten().any(is_in_lab)
}

/// Clears the lock in S3, if a dead run has left one.
pub fn unlock(lab: &Lab) {
    let refusal = lab.run("state unlock none").all;
    if let Some(rest) = refusal.split("the lock's id is ").nth(1) {
        let id = rest.split(',').next().unwrap();
        lab.run(&format!("state unlock {id}")).ok();
    }
}
