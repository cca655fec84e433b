//! A process under test, and what it printed.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

pub struct Running {
    child: Child,
    streams: [NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdout(streams[0].reopen().unwrap())
            .stderr(streams[1].reopen().unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        Self { child, streams }
    }

    fn printed(&self) -> [String; 2] {
        self.streams
            .each_ref()
            .map(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned())
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        super::wait_until(|| self.has_ended() || self.printed().concat().contains(text));
        assert!(
            self.printed().concat().contains(text),
            "it ended without `{text}`:\n{}",
            self.printed().concat()
        );
    }

    /// For a stand-in, which prints `ready URL`.
    #[track_caller]
    pub fn wait_for_url(&mut self) -> String {
        self.wait_for("ready http");
        super::wait_until(|| self.printed()[0].ends_with('\n'));
        self.printed()[0].trim().replace("ready ", "")
    }

    pub fn stderr(&self) -> String {
        let [_, stderr] = self.printed();
        stderr
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As a terminal sends it: to the whole process group.
    pub fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// The second one stops the steps that are running.
    pub fn interrupt_twice(mut self) -> Run {
        self.signal(Signal::INT);
        self.wait_for("again");
        self.signal(Signal::INT);
        self.wait()
    }

    pub fn wait(mut self) -> Run {
        let started = std::time::Instant::now();
        super::wait_until(|| self.has_ended() || started.elapsed().as_secs() > 140);
        let [stdout, stderr] = self.printed();
        assert!(
            self.has_ended() && !stderr.contains("panicked"),
            "it hung or panicked:\n{stdout}{stderr}"
        );
        Run {
            status: self.child.wait().unwrap().code().unwrap_or(-1),
            all: format!("{stdout}{stderr}"),
            stdout,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub all: String,
}

impl Run {
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.status, status, "{}", self.all);
        self
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.all.contains(text),
            "`{text}` is missing from:\n{}",
            self.all
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.all.contains(text), "`{text}` is in:\n{}", self.all);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        events
            .inspect(|event| assert_eq!(event["version"], 1))
            .filter(|event| event["event"] == kind)
            .collect()
    }

    /// `HOST TASK` for each step with this outcome, sorted.
    pub fn steps(&self, outcome: &str) -> Vec<String> {
        let finished = self
            .events("step_finished")
            .into_iter()
            .filter(|event| event["outcome"] == outcome);
        let mut steps: Vec<_> = finished
            .map(|event| {
                format!(
                    "{} {}",
                    event["host"].as_str().unwrap(),
                    event["task"].as_str().unwrap()
                )
            })
            .collect();
        steps.sort();
        steps
    }
}
