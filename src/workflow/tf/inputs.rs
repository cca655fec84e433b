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
use crate::template::{self, Layers, Template, outside};
use crate::text::without_dots;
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
    files: BTreeMap<PathBuf, Option<String>>,
    /// The variables that templates read as `env.NAME`.
    environment: BTreeMap<String, Option<String>>,
}

impl Inputs {
    pub fn new(given: &GivenPlaybook, project: &Project, store: &Store) -> Result<Self> {
        let source = &project.source;
        let driven = source.snapshot().filter(|it| !it.is_empty());
        let of_driven = json!(driven.map(|it| json!([it.version(), it.outputs])));
        let mut terraform = vec![json!(source.roots.workspace()), of_driven];
        // An apply of another root matters only if it changes what is read from it.
        terraform.extend(source.roots.others().map(|it| json!(it.snapshot.outputs)));
        Ok(Self {
            playbook: project.scope(store, given.path)?.playbook,
            terraform_state: sha256(json!(terraform).to_string().as_bytes()),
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
                    self.add_variable(name);
                }
            }
        }
        Ok(())
    }

    /// What has been read for the steps so far.
    pub fn add_what_was_read(&mut self, project: &Project, root: &Path) -> Result<()> {
        let reads = outside::reads();
        for path in project.sources.paths().iter().chain(&reads.files) {
            self.add_file(path, root)?;
        }
        for name in &reads.variables {
            self.add_variable(name);
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, root: &Path) -> Result<()> {
        let name = path.strip_prefix(root).unwrap_or(path);
        if !self.files.contains_key(name) {
            self.files.insert(name.to_owned(), digest_of_path(path)?);
        }
        Ok(())
    }

    fn add_variable(&mut self, name: &str) {
        self.environment
            .insert(name.to_owned(), digest_of_variable(name));
    }

    /// `None` if all is as it was.
    pub fn why_stale(
        &self,
        given: &GivenPlaybook,
        project: &Project,
        store: &Store,
    ) -> Result<Option<String>> {
        let now = Self::new(given, project, store)?;
        if now.playbook != self.playbook {
            return Ok(Some(format!("it was made for {}", self.playbook)));
        }
        let mut changed = Vec::new();
        if now.terraform_state != self.terraform_state {
            changed.push("Terraform's state".to_owned());
        } else if now.inventory != self.inventory {
            changed.push("the inventory".to_owned());
        }
        if now.state != self.state {
            changed.push("landfall's state".to_owned());
        }
        for (name, digest) in &self.files {
            if digest_of_path(&given.playbook.folder.path.join(name))? != *digest {
                changed.push(name.display().to_string());
            }
        }
        for (name, digest) in &self.environment {
            if digest_of_variable(name) != *digest {
                changed.push(format!("`env.{name}`"));
            }
        }
        Ok(match &changed[..] {
            [] => None,
            [only] => Some(format!("{only} has changed")),
            _ => Some(format!("{} have changed", changed.join(", "))),
        })
    }
}

/// For a path that is a template, the folder that it starts with: a host that has yet to come may
/// take any file there.
fn fixed_part_of(source: &Template, task: &Task, root: &Path) -> Option<PathBuf> {
    let written = source.source();
    if source.is_literal() {
        return Some(task.folder.resolve(written));
    }
    let (before_template, _) = written.split_once('{')?;
    let (folder, _) = before_template.rsplit_once('/')?;
    // Such folders may hold state, the plan itself, or all of this machine.
    if folder.is_empty() || folder.starts_with(['/', '~']) {
        return None;
    }
    let path = task.folder.resolve(folder);
    if root.starts_with(without_dots(&path)) {
        return None;
    }
    Some(path)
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

fn digest_of_variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name);
    value.map(|value| sha256(value.as_encoded_bytes()))
}

/// Of names and contents, and of the one permission that git keeps. `None` if nothing is there.
fn digest_of_path(root: &Path) -> Result<Option<String>> {
    if !root.exists() {
        return Ok(None);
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
    digest()
        .map(Some)
        .map_err(|cause| Error::io("read", root, cause))
}
