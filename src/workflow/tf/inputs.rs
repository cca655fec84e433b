//! Digests of all that a review was made from, by which a saved plan is known to be stale.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use walkdir::WalkDir;

use crate::diagnostic::{Error, Result};
use crate::digest::{sha256, sha256_of};
use crate::playbook::{Playbook, Task};
use crate::secret;
use crate::state::Store;
use crate::template::{self, Layers, Template};
use crate::workflow::deployment::GivenPlaybook;
use crate::workflow::project::Project;

/// They are the same in every checkout of a commit.
#[derive(Deserialize, Serialize)]
pub struct Inputs {
    /// As state names it.
    playbook: String,
    terraform_state: String,
    state: String,
    inventory: String,
    /// From the playbook's folder.
    files: BTreeMap<PathBuf, String>,
    /// The variables that templates read as `env.NAME`.
    environment: BTreeMap<String, String>,
}

impl Inputs {
    pub fn new(given: &GivenPlaybook, project: &Project, store: &Store) -> Result<Self> {
        let source = &project.source;
        let terraform = source.snapshot().filter(|it| !it.is_empty());
        let terraform = terraform.map(|it| json!([it.version(), it.outputs]));
        Ok(Self {
            playbook: project.scope(store, given.path)?.playbook,
            terraform_state: sha256(json!([source.workspace, terraform]).to_string().as_bytes()),
            state: store.digest()?,
            inventory: digest_of_inventory(project)?,
            files: BTreeMap::new(),
            environment: BTreeMap::new(),
        })
    }

    /// `root` is the folder of the playbook that the command was given.
    pub fn add_playbook(&mut self, playbook: &Playbook, root: &Path) -> Result<()> {
        for file in &playbook.files {
            self.add_file(&playbook.folder.path.join(file), root)?;
        }
        for task in playbook.plays.iter().flat_map(|play| &play.tasks) {
            for source in task.action.sources() {
                if let Some(path) = fixed_part_of(source, task, root) {
                    self.add_file(&path, root)?;
                }
            }
            for template in task.templates() {
                for file in template.included() {
                    self.add_file(file, root)?;
                }
                let read = template.references().iter().filter(|it| it.root() == "env");
                for name in read.filter_map(|it| it.part(1)) {
                    self.environment
                        .insert(name.into(), digest_of_variable(name));
                }
            }
        }
        Ok(())
    }

    pub fn add_file(&mut self, path: &Path, root: &Path) -> Result<()> {
        let name = path.strip_prefix(root).unwrap_or(path);
        if !self.files.contains_key(name) {
            self.files.insert(name.to_owned(), digest_of_path(path)?);
        }
        Ok(())
    }

    /// The first thing that is no longer as it was.
    pub fn first_change(
        &self,
        given: &GivenPlaybook,
        project: &Project,
        store: &Store,
    ) -> Result<Option<String>> {
        let now = Self::new(given, project, store)?;
        let mut changes = Vec::new();
        if now.playbook != self.playbook {
            changes.push(format!("it was made for {}", self.playbook));
        }
        for (what, then, now) in [
            (
                "Terraform's state",
                &self.terraform_state,
                now.terraform_state,
            ),
            ("landfall's state", &self.state, now.state),
            ("the inventory", &self.inventory, now.inventory),
        ] {
            if *then != now {
                changes.push(format!("{what} has changed"));
            }
        }
        for (name, digest) in &self.files {
            if digest_of_path(&given.playbook.folder.path.join(name))? != *digest {
                changes.push(format!("{} has changed", name.display()));
            }
        }
        for (name, digest) in &self.environment {
            if digest_of_variable(name) != *digest {
                changes.push(format!("`env.{name}` has changed"));
            }
        }
        Ok(changes.into_iter().next())
    }
}

/// For a path that is a template, the folder that it starts with: a host that has yet to come may
/// take any file there.
fn fixed_part_of(source: &Template, task: &Task, root: &Path) -> Option<PathBuf> {
    let written = source.source();
    if source.is_literal() {
        return Some(task.folder.resolve(written));
    }
    let (folder, _) = written.split('{').next()?.rsplit_once('/')?;
    let path = task.folder.resolve(folder);
    // Such a folder may hold state, the plan itself, or all of this machine.
    let is_too_wide = path.canonicalize().is_ok_and(|it| root.starts_with(it));
    (Path::new(folder).is_relative() && !folder.starts_with('~') && !is_too_wide).then_some(path)
}

/// Its file, and what that has made of the environment. A secret may be rotated meanwhile.
fn digest_of_inventory(project: &Project) -> Result<String> {
    let mut parts = Vec::new();
    if project.source.path.is_file() {
        parts.push(json!(digest_of_path(&project.source.path)?));
    }
    let public = |vars: Layers| secret::without(template::to_json(&vars.into_value()));
    parts.push(json!(public(
        Layers::default().with(&project.inventory.vars)
    )));
    for host in project.inventory.all_hosts() {
        let vars = public(host.vars.clone());
        parts.push(json!([host.name, host.address, host.groups, vars]));
    }
    Ok(sha256(json!(parts).to_string().as_bytes()))
}

fn digest_of_variable(name: &str) -> String {
    let value = std::env::var_os(name);
    value.map_or(String::new(), |value| sha256(value.as_encoded_bytes()))
}

/// Of names and contents, and of the one permission that git keeps. Empty if nothing is there.
fn digest_of_path(root: &Path) -> Result<String> {
    if !root.exists() {
        return Ok(String::new());
    }
    let digest = || -> std::io::Result<String> {
        let mut lines = String::new();
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            let path = entry.path();
            lines += &format!("\n{:?} ", path.strip_prefix(root).unwrap_or(path));
            if entry.depth() > 0 && entry.path_is_symlink() {
                lines += &format!("-> {:?}", path.read_link()?);
            } else if path.is_file() {
                let is_executable = path.metadata()?.permissions().mode() & 0o100 != 0;
                lines += &format!("{is_executable} {}", sha256_of(std::fs::File::open(path)?)?);
            }
        }
        Ok(sha256(lines.as_bytes()))
    };
    digest().map_err(|cause| Error::io("read", root, cause))
}
