//! What `-i` names: telling the formats apart, and reading Terraform behind them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;

use super::spec::{InventorySpec, KEYS};
use super::{Inventory, ansible, declared};
use crate::connection::Connection;
use crate::diagnostic::{Document, Error, Result, error};
use crate::template::Layer;
use crate::terraform::{Program, Snapshot};
use crate::{text, yaml};

pub struct Source {
    /// As the user gave it.
    pub path: PathBuf,
    /// The folder that relative paths and the default state are beside.
    pub folder: PathBuf,
    pub workspace: String,
    pub program: Option<Program>,
    pub(super) spec: InventorySpec,
    pub(super) ansible: Option<ansible::Model>,
    pub(super) snapshot: Option<Snapshot>,
    /// Where the snapshot was read.
    pub(super) terraform_path: PathBuf,
}

/// What to make of an output that the inventory names and Terraform lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    IsAnError,
    /// Before Terraform has run, or after it has destroyed everything.
    IsExpected,
}

enum Content {
    Terraform(Snapshot),
    Inventory(Box<InventorySpec>),
    Ansible(ansible::Model),
}

const STDIN: &str = "-";

impl Source {
    pub fn open(given: Option<&Path>, binary: Option<&Path>) -> Result<Self> {
        let default = ["inventory.yml", "inventory.yaml"].into_iter().map(Path::new).find(|path| path.exists());
        let path = given.or(default).unwrap_or(Path::new(".")).to_owned();
        let folder = text::folder_of(&if path.is_dir() { path.join("_") } else { path.clone() });
        let mut source = Self {
            terraform_path: path.clone(),
            path,
            folder,
            workspace: "default".into(),
            program: None,
            spec: InventorySpec::default(),
            ansible: None,
            snapshot: None,
        };
        match source.read(binary)? {
            Content::Terraform(snapshot) => source.snapshot = Some(snapshot),
            Content::Ansible(model) => source.ansible = Some(model),
            Content::Inventory(spec) => source.spec = *spec,
        }
        if let Some(written) = source.spec.terraform.clone() {
            let path = source.setting(&written)?;
            source.terraform_path = if path == STDIN {
                path.into()
            } else {
                text::resolve(source.path.parent().unwrap_or(&source.folder), &path)
            };
            match source.read(binary).map_err(|e| e.at(&written.place))? {
                Content::Terraform(snapshot) => source.snapshot = Some(snapshot),
                _ => {
                    return Err(error!("`terraform` must name a Terraform folder, outputs or state").at(&written.place));
                }
            }
        }
        Ok(source)
    }

    fn setting(&self, written: &yaml::Text) -> Result<String> {
        Ok(crate::template::Template::text(written)?.render(&crate::template::scope([]))?.into_owned())
    }

    /// The `state` key of inventory.yml.
    pub fn state(&self) -> Result<Option<String>> {
        self.spec.state.as_ref().map(|written| self.setting(written)).transpose()
    }

    /// Its file's name. A Terraform folder has none.
    pub fn name(&self) -> String {
        match self.path.file_name() {
            _ if self.is_stdin() => "stdin".into(),
            Some(name) if !self.path.is_dir() => name.to_string_lossy().into_owned(),
            _ => "terraform".into(),
        }
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new(STDIN)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    /// Asks Terraform again.
    pub fn refresh(&mut self) -> Result<()> {
        self.snapshot = self.program.as_ref().map(Program::snapshot).transpose()?;
        Ok(())
    }

    /// `overrides` and `flags` come from the command line, and win.
    pub fn inventory(&self, overrides: &Layer, flags: &Connection, absent: Absent) -> Result<Inventory> {
        let known_secrets = crate::secret::count();
        let inventory = declared::build(self, overrides, flags, absent)?;
        if crate::secret::count() == known_secrets {
            return Ok(inventory);
        }
        // A variable may have been made out of one that only later turned out to be a password.
        declared::build(self, overrides, flags, absent)
    }

    /// The same in every checkout of a repository.
    pub(super) fn origin(&self) -> Option<String> {
        let path = self.terraform_path.canonicalize().ok().filter(|_| self.terraform_path != Path::new(STDIN))?;
        let repository = path.ancestors().find(|folder| folder.join(".git").exists());
        let lineage = self.snapshot.as_ref().and_then(|snapshot| snapshot.lineage.clone());
        lineage.or_else(|| {
            Some(repository.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path).display().to_string())
        })
    }

    fn read(&mut self, binary: Option<&Path>) -> Result<Content> {
        let path = &self.terraform_path;
        if !path.is_dir() {
            let document = if path == Path::new(STDIN) {
                text::read_from(std::io::stdin(), Path::new("standard input"))
            } else {
                text::read(path)
            }?;
            return recognise(&document, &self.folder);
        }
        let is_terraform = |name: &str| {
            [".tf", ".tf.json", ".tofu", ".tofu.json", ".tfstate", ".terraform"].iter().any(|end| name.ends_with(end))
        };
        let mut entries = std::fs::read_dir(path).map_err(|e| Error::io("read", path, e))?.flatten();
        if !entries.any(|entry| is_terraform(&entry.file_name().to_string_lossy())) {
            let folder = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            return Err(error!("{} is not a Terraform folder, so there are no hosts to find in it", folder.display())
                .hint("run landfall beside your .tf files or an inventory.yml, or name one with -i"));
        }
        let program = self.program.insert(Program::find(path, binary)?);
        let (workspace, snapshot) = std::thread::scope(|scope| {
            let workspace = scope.spawn(|| program.workspace());
            let snapshot = program.snapshot();
            (workspace.join().expect("running a program does not panic"), snapshot)
        });
        self.workspace = workspace?;
        snapshot.map(Content::Terraform)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.program {
            _ if self.is_stdin() => f.write_str("standard input"),
            Some(_) if self.path == Path::new(".") => write!(f, "this folder (workspace {})", self.workspace),
            Some(_) => write!(f, "{} (workspace {})", self.path.display(), self.workspace),
            None => write!(f, "{}", self.path.display()),
        }
    }
}

fn recognise(document: &Arc<Document>, folder: &Path) -> Result<Content> {
    let (name, text) = (document.path.display(), document.text.trim_start());
    let extension = document.path.extension().and_then(|extension| extension.to_str()).unwrap_or("");
    let is_yaml_file = matches!(extension, "yml" | "yaml");
    let is_json_file = matches!(extension, "json" | "tfstate");
    let json = (!is_yaml_file && (is_json_file || text.starts_with(['{', '[', '"'])))
        .then(|| Snapshot::first_value(&document.text));
    match json.flatten() {
        _ if text.is_empty() => return Err(error!("{name} is empty")),
        _ if is_plain_output(text) => {
            return Err(error!("{name} is what plain `terraform output` prints, which hides values")
                .hint("use `terraform output -json`"));
        }
        Some(Ok((_, rest))) if rest.lines().any(starts_json) => {
            return Err(error!("{name} holds more than one JSON document")
                .hint("pass one, or merge them first, as `jq -s add` does"));
        }
        Some(Ok((json, _))) if !is_inventory(&json) => {
            return Snapshot::read(json).map(Content::Terraform).map_err(|e| e.context(name));
        }
        Some(Err(cause)) if is_json_file || text.starts_with('{') || text.starts_with("[[") || text.contains("\",") => {
            let line: usize =
                document.text.split_inclusive('\n').take(cause.line().saturating_sub(1)).map(str::len).sum();
            let cause_text = cause
                .to_string()
                .replace("recursion limit exceeded", "it is nested deeper than the limit of 128 levels");
            // No excerpt: the line may hold a secret that is not yet known as one.
            return Err(error!("{} is not valid JSON: {cause_text}", document.at(line).label()));
        }
        _ => {}
    }
    let first =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';'])).unwrap_or("");
    let starts_as_yaml = first.starts_with("---")
        || first.starts_with('{')
        || first.split_whitespace().next().is_some_and(|word| word.ends_with(':'));
    if !is_yaml_file && !starts_as_yaml {
        return ansible::read_ini(document, folder).map(Content::Ansible);
    }
    let explain = |failure| yaml::with_invisible_cause(failure, document);
    let root = yaml::parse(document).map_err(explain)?;
    let is_group = |(key, value): &(yaml::Node, yaml::Node)| {
        let is_section = |(key, _): &(yaml::Node, _)| matches!(key.text(), Some("hosts" | "children" | "vars"));
        !KEYS.contains(&key.text().unwrap_or("")) && value.entries().iter().any(is_section)
    };
    if root.entries().iter().any(is_group)
        && !root.entries().iter().any(|(key, _)| KEYS.contains(&key.text().unwrap_or("")))
    {
        return ansible::read_yaml(&root, document, folder).map(Content::Ansible);
    }
    InventorySpec::deserialize(&root).map(|spec| Content::Inventory(Box::new(spec))).map_err(explain)
}

/// The line may end before the document does.
fn starts_json(line: &str) -> bool {
    let is_json_so_far = Snapshot::first_value(line).is_some_and(|read| read.err().is_none_or(|cause| cause.is_eof()));
    line.trim_start().starts_with(['{', '[', '"']) && is_json_so_far
}

/// An inventory of ours or Ansible's, written as JSON.
fn is_inventory(json: &Json) -> bool {
    let Some(fields) = json.as_object().filter(|fields| !fields.is_empty()) else { return false };
    let is_ours = |(key, value): (&String, &Json)| KEYS.contains(&key.as_str()) && value.get("value").is_none();
    fields.iter().all(is_ours) || ["hosts", "children"].iter().any(|section| json["all"][section].is_object())
}

fn is_plain_output(text: &str) -> bool {
    let assigns =
        |line: &str| line.split_once(" = ").is_some_and(|(name, _)| text::is_identifier(&name.replace('-', "_")));
    text.lines().next().is_some_and(assigns)
        || text.lines().take(3).any(|line| line.contains("Warning: No outputs found"))
}
