//! What `-i` names: a file, standard input or a Terraform folder.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::build::build;
use super::format::{Content, recognise};
use super::spec::InventorySpec;
use super::{Inventory, ansible};
use crate::connection::Connection;
use crate::diagnostic::{Document, Result, error};
use crate::secret_sources::{Fetcher, is_vault};
use crate::template::{self, Layer, Template};
use crate::terraform::{Program, Snapshot};
use crate::{text, yaml};

pub struct Source {
    /// As the user gave it.
    pub path: PathBuf,
    /// The folder that relative paths and the default state are beside.
    pub folder: PathBuf,
    pub workspace: String,
    pub program: Option<Program>,
    pub fetcher: Arc<Fetcher>,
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

const STDIN: &str = "-";
const NAME_OF_STDIN: &str = "stdin";
const NAME_OF_FOLDER: &str = "terraform";

impl Source {
    pub fn open(
        given: Option<&Path>,
        binary: Option<&Path>,
        fetcher: Arc<Fetcher>,
    ) -> Result<Self> {
        let default = ["inventory.yml", "inventory.yaml"]
            .into_iter()
            .map(Path::new)
            .find(|path| path.exists());
        let path = given.or(default).unwrap_or(Path::new(".")).to_owned();
        let folder = text::folder_of(&if path.is_dir() {
            path.join("_")
        } else {
            path.clone()
        });
        let mut source = Self {
            terraform_path: path.clone(),
            path,
            folder,
            workspace: "default".into(),
            program: None,
            fetcher,
            spec: InventorySpec::default(),
            ansible: None,
            snapshot: None,
        };
        match source.read(binary)? {
            Content::Terraform(snapshot) => source.snapshot = Some(snapshot),
            Content::Ansible(mut model) => {
                model.complete(&source.fetcher)?;
                source.ansible = Some(model);
            }
            Content::Inventory(spec) => source.spec = *spec,
        }
        if let Some(written) = source.spec.terraform.clone() {
            source.follow_terraform_key(&written, binary)?;
        }
        Ok(source)
    }

    fn follow_terraform_key(&mut self, written: &yaml::Text, binary: Option<&Path>) -> Result<()> {
        let path = render_setting(written)?;
        let base = self.path.parent().unwrap_or(&self.folder);
        self.terraform_path = if path == STDIN {
            path.into()
        } else {
            text::resolve(base, &path)
        };
        let content = self
            .read(binary)
            .map_err(|failure| failure.at(&written.place))?;
        let Content::Terraform(snapshot) = content else {
            return Err(
                error!("`terraform` must name a Terraform folder, outputs or state")
                    .at(&written.place),
            );
        };
        self.snapshot = Some(snapshot);
        Ok(())
    }

    /// The `state` key of inventory.yml.
    pub fn state(&self) -> Result<Option<String>> {
        self.spec.state.as_ref().map(render_setting).transpose()
    }

    /// Its file's name. A Terraform folder has none.
    pub fn name(&self) -> String {
        if self.is_stdin() {
            return NAME_OF_STDIN.into();
        }
        match self.path.file_name() {
            Some(name) if !self.path.is_dir() => name.to_string_lossy().into_owned(),
            _ => NAME_OF_FOLDER.into(),
        }
    }

    /// For a `name` that some source had.
    pub fn names_file(name: &str) -> bool {
        name != NAME_OF_STDIN && name != NAME_OF_FOLDER
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new(STDIN)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    /// As it would be if Terraform's state were this.
    pub fn with_snapshot(&self, snapshot: Snapshot) -> Self {
        Self {
            path: self.path.clone(),
            folder: self.folder.clone(),
            workspace: self.workspace.clone(),
            program: self.program.clone(),
            fetcher: self.fetcher.clone(),
            spec: self.spec.clone(),
            ansible: None,
            snapshot: Some(snapshot),
            terraform_path: self.terraform_path.clone(),
        }
    }

    /// Asks Terraform again.
    pub fn refresh(&mut self) -> Result<()> {
        self.snapshot = self.program.as_ref().map(Program::snapshot).transpose()?;
        Ok(())
    }

    /// `overrides` and `flags` come from the command line, and win.
    pub fn inventory(
        &self,
        overrides: &Layer,
        flags: &Connection,
        absent: Absent,
    ) -> Result<Inventory> {
        let known_secrets = crate::secret::count();
        let inventory = build(self, overrides, flags, absent)?;
        if crate::secret::count() == known_secrets {
            return Ok(inventory);
        }
        // A variable may have been made out of one that only later turned out to be a password.
        build(self, overrides, flags, absent)
    }

    /// The same in every checkout of a repository.
    pub(super) fn origin(&self) -> Option<String> {
        if self.terraform_path == Path::new(STDIN) {
            return None;
        }
        let path = self.terraform_path.canonicalize().ok()?;
        if let Some(Snapshot {
            lineage: Some(lineage),
            ..
        }) = &self.snapshot
        {
            return Some(lineage.clone());
        }
        let repository = path.ancestors().find(|folder| folder.join(".git").exists());
        let inside_repository = repository.and_then(|root| path.strip_prefix(root).ok());
        Some(inside_repository.unwrap_or(&path).display().to_string())
    }

    fn recognise(&self, document: &Arc<Document>) -> Result<Content> {
        if !is_vault(&document.text) {
            return recognise(document, &self.folder);
        }
        match self
            .fetcher
            .parse_vault(document, |opened| recognise(opened, &self.folder))?
        {
            Content::Ansible(model) => {
                model.mask_variables();
                Ok(Content::Ansible(model))
            }
            _ => Err(error!(
                "only an inventory of Ansible's may be encrypted, and {} is none",
                document.path.display()
            )),
        }
    }

    fn read(&mut self, binary: Option<&Path>) -> Result<Content> {
        let path = &self.terraform_path;
        if path == Path::new(STDIN) {
            let document = text::read_from(std::io::stdin(), Path::new("standard input"))?;
            return self.recognise(&document);
        }
        if !path.is_dir() {
            return self.recognise(&text::read(path)?);
        }
        let program = self.program.insert(Program::find(path, binary)?);
        let (workspace, snapshot) = program.workspace_and_snapshot()?;
        self.workspace = workspace;
        Ok(Content::Terraform(snapshot))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_stdin() {
            return f.write_str("standard input");
        }
        match &self.program {
            Some(_) if self.path == Path::new(".") => {
                write!(f, "this folder (workspace {})", self.workspace)
            }
            Some(_) => write!(f, "{} (workspace {})", self.path.display(), self.workspace),
            None => write!(f, "{}", self.path.display()),
        }
    }
}

fn render_setting(written: &yaml::Text) -> Result<String> {
    let rendered = Template::text(written)?.render(&template::scope([]))?;
    Ok(rendered.into_owned())
}
