//! One root module: its folder or its saved outputs, and what Terraform says of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::{Content, STDIN, read_document, recognise};
use super::origins::{Origin, origin_of_path};
use crate::diagnostic::{Kind, Place, Result, error};
use crate::template::unknown::{Mark, OTHER_KEYS};
use crate::terraform::{Program, Snapshot};
use crate::text;

#[derive(Clone, Default)]
pub struct Root {
    /// Its key under `terraform`, if that is a map.
    pub name: Option<String>,
    pub path: PathBuf,
    /// A file has none. Offline, only a root with a `command` has one.
    pub program: Option<Program>,
    pub is_read_only: bool,
    /// `--root` names it, or else it is the only one that is not `read_only`.
    pub is_driven: bool,
    /// Terragrunt cannot read it before a root that it depends on is applied. It counts as empty.
    pub(super) awaits_dependency: bool,
    /// Only a folder that has been read has one.
    pub workspace: Option<String>,
    pub snapshot: Arc<Snapshot>,
    /// Where inventory.yml names it.
    pub(super) place: Place,
}

impl Root {
    pub(super) fn read(&mut self) -> Result<()> {
        let Some(program) = &self.program else {
            self.snapshot = Arc::new(self.read_file()?);
            return Ok(());
        };
        // State is open in that workspace by now, so only the snapshot is read again.
        if self.workspace.is_some() {
            self.snapshot = Arc::new(program.snapshot()?);
            return Ok(());
        }
        let answer = program.workspace_and_snapshot();
        self.awaits_dependency = !self.is_driven
            && answer
                .as_ref()
                .is_err_and(|it| it.kind == Kind::UnappliedDependency);
        if !self.awaits_dependency {
            let (workspace, snapshot) = answer?;
            self.workspace = Some(workspace);
            self.snapshot = Arc::new(snapshot);
        }
        Ok(())
    }

    fn read_file(&self) -> Result<Snapshot> {
        let document = read_document(&self.path)?;
        match recognise(&document, &text::folder_of(&self.path))? {
            Content::Terraform(snapshot) => Ok(snapshot),
            _ => Err(error!(
                "`terraform` must name a Terraform folder, outputs or state"
            )),
        }
    }

    /// In place of reading it: it may have any output, of any value.
    pub(super) fn leave_unknown(&mut self) {
        self.snapshot = Arc::new(Snapshot {
            outputs: [(OTHER_KEYS.into(), Mark::Anything.fresh().into())].into(),
            ..Snapshot::default()
        });
    }

    pub(super) fn origin(&self) -> Origin {
        let of_path = origin_of_path(&self.path)?;
        Some(self.snapshot.lineage.clone().unwrap_or(of_path))
    }

    /// As when its backend lets the user read no more.
    pub(super) fn gave_only_outputs(&self) -> bool {
        self.program.is_some() && self.snapshot.lineage.is_none()
    }

    /// How a template names one of its outputs.
    pub(super) fn expression_for(&self, output: &str) -> String {
        match &self.name {
            Some(name) => format!("outputs.{name}.{output}"),
            None => format!("outputs.{output}"),
        }
    }

    /// `output -json NAME` does not print the name, so the file's stands in for it.
    pub(super) fn name_of_bare_output(&self) -> &str {
        match self.path.file_stem().and_then(|stem| stem.to_str()) {
            None | Some(STDIN) => "hosts",
            Some(stem) => stem,
        }
    }
}

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the root `{name}`"),
            None if self.path == Path::new(".") => f.write_str("this folder"),
            None => write!(f, "{}", self.path.display()),
        }
    }
}
