//! A scratch project, the binary run in it, and the servers around it.

mod fleet;
mod machines;
mod proxy;
mod relay;
mod run;
mod ssm;
mod stack;
mod store;
mod winrm;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use fleet::PORT;
pub use proxy::{Fault, StoreProxy};
pub use relay::Relay;
pub use run::{Run, Running};
pub use ssm::{LINUX_ID, WINDOWS_ID};
pub(crate) use store::in_every_cloud;
pub use store::{Cloud, S3_PASSWORD, S3_USER, Store};
pub use winrm::PASSWORD;

pub struct Lab {
    root: tempfile::TempDir,
    pub environment: Vec<(String, String)>,
    /// The namespace of its machines, in which every command then runs.
    network: Option<String>,
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `LANDFALL_UNDER_TEST` names another build, to see which tests that one fails.
fn binary() -> String {
    std::env::var("LANDFALL_UNDER_TEST").unwrap_or_else(|_| env!("CARGO_BIN_EXE_landfall").into())
}

/// Fails the test, and says what to do, where a program that it needs is missing.
pub fn require(program: &str) -> PathBuf {
    let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    let found = std::env::split_paths(&path)
        .map(|folder| folder.join(program))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| {
        panic!("this test needs `{program}`: run scripts/test, which installs it")
    })
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(150),
            "the awaited condition never came"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Random bytes, the same each time.
pub fn blob(size: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(size))
}

pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

impl Lab {
    pub fn new() -> Self {
        Self {
            root: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
            network: None,
        }
    }

    /// Hosts of type `local` in the group `web`, whose homes are `homes/NAME`.
    pub fn local(names: &[&str]) -> Self {
        let lab = Self::new();
        lab.set_local_hosts(names);
        lab
    }

    pub fn set_local_hosts(&self, names: &[&str]) {
        let hosts: String = names
            .iter()
            .map(|name| format!("  {name}: {{groups: web}}\n"))
            .collect();
        self.write(
            "inventory.yml",
            format!(
                "connection: {{type: local, home: 'homes/{{{{ host.name }}}}'}}\nhosts:\n{hosts}"
            ),
        );
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let Some(text) = self.read_if_there(path) else {
            panic!("{path} is missing")
        };
        text
    }

    pub fn read_if_there(&self, path: &str) -> Option<String> {
        match std::fs::read(self.path(path)) {
            Ok(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
            Err(cause) => panic!("{path}: {cause}"),
        }
    }

    /// The lines that steps have added to a log since it was last drained, sorted.
    pub fn drain(&self, path: &str) -> Vec<String> {
        let Some(log) = self.read_if_there(path) else {
            return Vec::new();
        };
        std::fs::remove_file(self.path(path)).unwrap();
        let mut lines: Vec<_> = log.lines().map(String::from).collect();
        lines.sort();
        lines
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        assert!(self.read(path).contains(from), "{path} lacks {from}");
        self.write(path, self.read(path).replace(from, to))
    }

    pub fn playbook(&self, text: &str) -> &Self {
        self.write("playbook.yml", text)
    }

    /// A playbook of one play on all hosts. Each task is a YAML map without its braces.
    pub fn tasks(&self, tasks: &[&str]) -> &Self {
        self.playbook(&format!(
            "- name: play\n  hosts: all\n  tasks:\n{}",
            tasks
                .iter()
                .map(|task| format!("    - {{{task}}}\n"))
                .collect::<String>()
        ))
    }

    /// Nothing of the user's own reaches a test: no agent, no keys, no AWS settings.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(&program);
        if let Some(network) = &self.network {
            command = Command::new("nsenter");
            command.arg(format!("--net={network}")).arg(&program);
        }
        command
            .current_dir(self.root.path())
            .env_clear()
            .stdin(Stdio::null());
        command.envs([
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", self.root.path().display().to_string()),
        ]);
        command.envs([
            ("CHECKPOINT_DISABLE", "1"),
            ("TF_CLI_CONFIG_FILE", "/dev/null"),
            ("USER", "tester"),
            ("LANDFALL", &binary()),
        ]);
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running::start(
            self.command(binary())
                .args(shell_words::split(arguments).unwrap()),
        )
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.spawn(arguments).wait()
    }

    /// Runs a shell script, in which `$LANDFALL` is the binary.
    pub fn shell(&self, script: &str) -> Run {
        Running::start(self.command("sh").args(["-ec", script])).wait()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.shell(script).ok().stdout.clone()
    }

    #[track_caller]
    pub fn tofu(&self, arguments: &str) {
        self.sh(&format!("{} {arguments}", require("tofu").display()));
    }

    /// Lets these modules use the provider `local`. The first is the root.
    #[track_caller]
    pub fn init_with_local_provider(&self, modules: &[&str]) {
        let providers = std::env::var("TEST_PROVIDERS").expect("scripts/test sets TEST_PROVIDERS");
        for module in modules {
            self.write(
                &format!("{module}/providers.tf"),
                "terraform {\n  required_providers {\n    \
                 local = { source = \"registry.terraform.io/hashicorp/local\" }\n  }\n}",
            );
        }
        self.tofu(&format!(
            "-chdir={} init -plugin-dir={providers}",
            modules[0]
        ));
    }

    /// Has the real Ansible run a playbook on inventory.yml, with the Python that it is installed in.
    #[track_caller]
    pub fn ansible(&self, playbook: &str) {
        self.write("ansible.yml", playbook).sh(&format!(
            "LC_ALL=C.UTF-8 {} -i inventory.yml ansible.yml \
             -e 'ansible_python_interpreter={{{{ansible_playbook_python}}}}'",
            require("ansible-playbook").display()
        ));
    }

    /// Puts a script first on PATH, in place of the program of that name.
    pub fn replace_program(&mut self, name: &str, script: &str) {
        self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}"));
        self.sh(&format!("chmod +x bin/{name}"));
        let rest = std::env::var("PATH").unwrap();
        let path = format!("{}:{rest}", self.path("bin").display());
        self.environment.push(("PATH".into(), path));
    }

    /// Applies, and returns the steps that changed something, sorted.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        self.run("apply --json --auto-approve")
            .ok()
            .steps("changed")
    }

    /// Runs landfall on a terminal, and types each answer once its prompt shows.
    pub fn converse(&self, arguments: &str, answers: &[(&str, &str)]) -> Run {
        let mut command = self.command(require("script"));
        command
            .args([
                "-qefc",
                &format!("stty cols 100 rows 30; $LANDFALL {arguments}"),
                "/dev/null",
            ])
            .env("TERM", "xterm")
            .stdin(Stdio::piped());
        let mut running = Running::start(&mut command);
        for (prompt, answer) in answers {
            running.wait_for(prompt);
            running.type_line(answer);
        }
        running.wait()
    }
}
