//! Chooses between `tofu` and `terraform`. Each rewrites a state that the other wrote.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::diagnostic::{Result, error};
use crate::environment::is_on_path;

const TOFU: &str = "tofu";
const TERRAFORM: &str = "terraform";
const FIRST_TOFU: [u64; 2] = [1, 6];

/// The one that has worked in the folder before, as far as that shows. Otherwise `tofu`.
pub fn installed(folder: &Path) -> Result<PathBuf> {
    let name = match (is_on_path(TOFU), is_on_path(TERRAFORM)) {
        (true, true) => last_used(folder).unwrap_or(TOFU),
        (true, false) => TOFU,
        (false, true) => TERRAFORM,
        (false, false) => {
            return Err(error!(
                "{} is a Terraform folder, but neither `tofu` nor `terraform` is on PATH",
                folder.display()
            )
            .hint(
                "install one, name it with --tf-bin, or pass a saved outputs or state file with -i",
            ));
        }
    };
    Ok(name.into())
}

fn last_used(folder: &Path) -> Option<&'static str> {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let lock = read(&folder.join(".terraform.lock.hcl"));
    if let Some(name) = by_registry(&lock) {
        return Some(name);
    }
    let workspaces = std::fs::read_dir(folder.join("terraform.tfstate.d"));
    let mut folders = vec![folder.to_owned()];
    folders.extend(
        workspaces
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path()),
    );
    // The state here only names the backend.
    folders.push(folder.join(".terraform"));
    folders.iter().find_map(|folder| {
        let state = read(&folder.join("terraform.tfstate"));
        writer_of(&serde_json::from_str(&state).ok()?)
    })
}

fn by_registry(text: &str) -> Option<&'static str> {
    if text.contains("registry.terraform.io") {
        Some(TERRAFORM)
    } else if text.contains("registry.opentofu.org") {
        Some(TOFU)
    } else {
        None
    }
}

fn writer_of(state: &Value) -> Option<&'static str> {
    let mut resources = state["resources"].as_array().into_iter().flatten();
    if let Some(name) = resources.find_map(|it| by_registry(it["provider"].as_str()?)) {
        return Some(name);
    }
    let written = version_in(state)?;
    let tofu = version_of(TOFU)?;
    if written == tofu {
        return Some(TOFU);
    }
    let is_none_of_tofus = written > tofu || written[..] < FIRST_TOFU[..];
    (is_none_of_tofus || version_of(TERRAFORM)? == written).then_some(TERRAFORM)
}

fn version_of(program: &str) -> Option<Vec<u64>> {
    let mut command = Command::new(program);
    command.args(["version", "-json"]).stdin(Stdio::null());
    // Or Terraform would look online for a newer one.
    command.env("CHECKPOINT_DISABLE", "1");
    let printed = command.env_remove("TF_CLI_ARGS").output().ok()?.stdout;
    version_in(&serde_json::from_slice(&printed).ok()?)
}

fn version_in(json: &Value) -> Option<Vec<u64>> {
    let parts = json["terraform_version"].as_str()?.split(['.', '-']);
    Some(parts.map_while(|part| part.parse().ok()).collect())
}
