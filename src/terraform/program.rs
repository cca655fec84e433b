//! Runs `tofu` or `terraform` in a folder.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Snapshot;
use crate::diagnostic::{Error, Result, error};
use crate::environment::is_on_path;

#[derive(Clone)]
pub struct Program {
    binary: PathBuf,
    pub folder: PathBuf,
}

impl Program {
    /// The chosen binary, else the one that wrote the folder's lock file, else either.
    pub fn find(folder: &Path, chosen: Option<&Path>) -> Result<Self> {
        let binary = match chosen {
            Some(chosen) if chosen.components().count() > 1 => {
                std::path::absolute(chosen).map_err(|e| Error::io("find", chosen, e))?
            }
            Some(chosen) => chosen.to_owned(),
            None => installed_binary(folder)?,
        };
        Ok(Self {
            binary,
            folder: folder.to_owned(),
        })
    }

    pub fn is_opentofu(&self) -> bool {
        let name = self.binary.file_name().unwrap_or_default();
        name.to_string_lossy().contains("tofu")
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .current_dir(&self.folder)
            .args(arguments)
            .stdin(Stdio::null());
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("TF_CLI_ARGS"))
        {
            command.env_remove(name);
        }
        command
    }

    fn show(&self, arguments: &[&str]) -> String {
        format!("{} {}", self.binary.display(), arguments.join(" "))
    }

    fn read(&self, arguments: &[&str]) -> Result<String> {
        let output = self
            .command(arguments)
            .output()
            .map_err(|e| Error::io("run", &self.binary, e))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let folder = self.folder.display();
            return Err(error!(
                "`{}` failed in {folder}:\n{}",
                self.show(arguments),
                said.trim()
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn read_json(&self, arguments: &[&str]) -> Result<Value> {
        let text = self.read(arguments)?;
        // Warnings about the CLI's own configuration can come first.
        let start = if text.starts_with('{') {
            0
        } else {
            text.find("\n{").unwrap_or(text.len())
        };
        match Snapshot::first_value(&text[start..]) {
            Some(Ok((value, _))) => Ok(value),
            Some(Err(cause)) => Err(error!(
                "`{}` printed no valid JSON: {cause}",
                self.show(arguments)
            )),
            None => Ok(serde_json::json!({})),
        }
    }

    pub fn workspace(&self) -> Result<String> {
        let printed = self.read(&["workspace", "show"])?;
        Ok(printed
            .trim()
            .lines()
            .last()
            .unwrap_or("default")
            .to_owned())
    }

    /// `state pull` needs no providers and gives the machines too. Some backends let a user
    /// read only the outputs.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let state = self.read_json(&["state", "pull"]);
        Snapshot::read(state.or_else(|_| self.read_json(&["output", "-json"]))?)
    }

    pub fn show_plan(&self, file: &Path) -> Result<Value> {
        self.read_json(&["show", "-json", &file.to_string_lossy()])
    }

    /// Runs with its output shown. It has a process group of its own, so that a Ctrl-C reaches
    /// it once, through us: a second signal would make it exit without saving its state.
    pub fn run(
        &self,
        verb: &str,
        arguments: &[String],
        output: Stdio,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<()> {
        let mut command = self.command(&[verb, "-input=false"]);
        let failed = |e| Error::io("run", &self.binary, e);
        let mut child = command
            .args(arguments)
            // Or it would advise applying our temporary file, without the hooks.
            .env("TF_IN_AUTOMATION", "1")
            .stdout(output)
            .process_group(0)
            .spawn()
            .map_err(failed)?;
        let mut has_signalled = false;
        loop {
            match child.try_wait().map_err(failed)? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => {
                    return Err(error!(
                        "`{} {verb}` failed ({status})",
                        self.binary.display()
                    ));
                }
                None if !has_signalled && interrupted() => {
                    has_signalled = kill_process(Pid::from_child(&child), Signal::INT).is_ok();
                }
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

fn installed_binary(folder: &Path) -> Result<PathBuf> {
    let lock = std::fs::read_to_string(folder.join(".terraform.lock.hcl")).unwrap_or_default();
    let names = if lock.contains("registry.terraform.io") {
        ["terraform", "tofu"]
    } else {
        ["tofu", "terraform"]
    };
    if let Some(name) = names.into_iter().find(|name| is_on_path(name)) {
        return Ok(name.into());
    }
    Err(error!(
        "{} is a Terraform folder, but neither `tofu` nor `terraform` is on PATH",
        folder.display()
    )
    .hint("install one, name it with --tf-bin, or pass a saved outputs or state file with -i"))
}
