//! All the root modules of a source, and the one that `tf` drives.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::format::STDIN;
use super::root::Root;
use super::source::{SourceOptions, render_setting};
use super::spec::{RootSpec, TerraformSpec};
use crate::diagnostic::{Result, error};
use crate::template::Value;
use crate::template::unknown::Mark;
use crate::terraform::{Arguments, DEFAULT_WORKSPACE, FolderKind, Program, Snapshot};
use crate::text;
use crate::yaml::{Located, TextOr};

#[derive(Clone, Default)]
pub struct Roots {
    all: Vec<Root>,
    /// Offline they are not read. Outputs that `-i` names are read even then.
    pub(super) are_unknown: bool,
}

impl Roots {
    pub(super) fn of_file(path: &Path, snapshot: Snapshot) -> Self {
        let root = Root {
            path: path.to_owned(),
            is_driven: true,
            snapshot: Arc::new(snapshot),
            ..Root::default()
        };
        Self {
            all: vec![root],
            are_unknown: false,
        }
    }

    pub(super) fn of_folder(path: &Path, options: &SourceOptions) -> Result<Self> {
        let root = Root {
            path: path.to_owned(),
            program: program_in(path, options)?,
            ..Root::default()
        };
        Self::read(vec![root], options)
    }

    /// `base` is the folder of inventory.yml.
    pub(super) fn of_spec(
        spec: &Located<TerraformSpec>,
        base: &Path,
        options: &SourceOptions,
    ) -> Result<Self> {
        let mut all = Vec::new();
        match &spec.value {
            TextOr::Text(dir) => {
                let dir = Located {
                    value: dir.clone(),
                    place: spec.place.clone(),
                };
                all.push(find(None, &RootSpec::in_dir(dir), base, options)?);
            }
            TextOr::Map(by_name) => {
                for (name, root) in by_name {
                    all.push(find(Some(name), root, base, options)?);
                }
            }
        }
        Self::read(all, options)
    }

    fn read(mut all: Vec<Root>, options: &SourceOptions) -> Result<Self> {
        if let Some(driven) = choose(&all, options.root.as_deref())? {
            all[driven].is_driven = true;
        }
        let mut roots = Self {
            all,
            are_unknown: options.offline.is_some(),
        };
        if roots.are_unknown {
            for root in &mut roots.all {
                root.leave_unknown();
            }
        } else {
            roots.read_where(|_| true)?;
        }
        Ok(roots)
    }

    /// Asks Terraform again, after it has run.
    pub(super) fn refresh(&mut self) -> Result<()> {
        self.read_where(|root| root.is_driven || root.awaits_dependency)
    }

    fn read_where(&mut self, is_wanted: fn(&Root) -> bool) -> Result<()> {
        // Terragrunt also works in the folders of a root's dependencies.
        let has_wrapper = self.programs().any(Program::is_wrapper);
        let wanted = Vec::from_iter(self.all.iter_mut().filter(|root| is_wanted(root)));
        let read = |root: &mut Root| root.read().map_err(|failure| failure.at(&root.place));
        if wanted.len() > 1 && !has_wrapper {
            wanted.into_par_iter().try_for_each(read)?;
        } else {
            wanted.into_iter().try_for_each(read)?;
        }
        self.refuse_mixed_workspaces()
    }

    /// State is kept by workspace, whichever root is driven.
    fn refuse_mixed_workspaces(&self) -> Result<()> {
        for pair in self.deciding_workspace().windows(2) {
            if let [(first, ours), (other, theirs)] = pair
                && ours != theirs
            {
                return Err(
                    error!("{first} is in workspace {ours}, and {other} in {theirs}")
                        .at(&other.place)
                        .hint("select the same one in both, or make a shared root `read_only`"),
                );
            }
        }
        Ok(())
    }

    /// Each with its workspace. One that is `read_only` has a say only where all are.
    fn deciding_workspace(&self) -> Vec<(&Root, &str)> {
        let are_all_read_only = self.iter().all(|root| root.is_read_only);
        let mut deciding = Vec::new();
        for root in &self.all {
            if let Some(workspace) = &root.workspace
                && (are_all_read_only || !root.is_read_only)
            {
                deciding.push((root, workspace.as_str()));
            }
        }
        deciding
    }

    pub fn workspace(&self) -> &str {
        match self.deciding_workspace()[..] {
            [(_, workspace), ..] => workspace,
            [] => DEFAULT_WORKSPACE,
        }
    }

    /// As templates see it.
    pub(super) fn workspace_value(&self) -> Value {
        if self.are_unknown {
            return Mark::Anything.fresh().into();
        }
        self.workspace().into()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Root> {
        self.all.iter()
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        self.iter().filter_map(|root| root.program.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn has_folder(&self) -> bool {
        self.programs().next().is_some()
    }

    /// Outputs are then `outputs.ROOT.NAME`.
    pub fn are_named(&self) -> bool {
        self.iter().any(|root| root.name.is_some())
    }

    pub fn driven(&self) -> Option<&Root> {
        self.iter().find(|root| root.is_driven)
    }

    /// All but the driven one.
    pub fn others(&self) -> impl Iterator<Item = &Root> {
        self.iter().filter(|root| !root.is_driven)
    }

    /// Those that `--root` may name.
    pub fn drivable_names(&self) -> Vec<&str> {
        let drivable = self.iter().filter(|root| !root.is_read_only);
        drivable.filter_map(|root| root.name.as_deref()).collect()
    }

    /// As they would be if the driven one's state were this.
    pub(super) fn with_snapshot(&self, snapshot: Snapshot) -> Self {
        let mut roots = self.clone();
        if let Some(driven) = roots.all.iter_mut().find(|root| root.is_driven) {
            driven.snapshot = Arc::new(snapshot);
        }
        roots
    }

    /// `outputs`, with what `of_root` makes of each root's.
    pub(super) fn outputs(&self, of_root: impl Fn(&Snapshot) -> Value) -> Value {
        match &self.all[..] {
            [] => of_root(&Snapshot::default()),
            [only] if only.name.is_none() => of_root(&only.snapshot),
            all => all
                .iter()
                .map(|root| {
                    (
                        root.name.clone().unwrap_or_default(),
                        of_root(&root.snapshot),
                    )
                })
                .collect(),
        }
    }
}

fn find(
    name: Option<&String>,
    spec: &RootSpec,
    base: &Path,
    options: &SourceOptions,
) -> Result<Root> {
    let place = &spec.dir.place;
    let dir = render_setting(&spec.dir, [])?;
    let path: PathBuf = match dir.as_str() {
        STDIN => dir.into(),
        _ => text::resolve(base, &dir),
    };
    let program = if spec.command.is_empty() {
        program_in(&path, options)
    } else {
        command_in(&path, spec, base, options).map(Some)
    };
    let program = program.map_err(|failure| failure.at(place))?;
    Ok(Root {
        name: name.cloned(),
        // Saved outputs cannot be driven.
        is_read_only: spec.read_only || (name.is_some() && !path.is_dir()),
        path,
        program,
        place: place.clone(),
        ..Root::default()
    })
}

/// `None` for a file, and offline, where no program need be installed.
fn program_in(path: &Path, options: &SourceOptions) -> Result<Option<Program>> {
    if options.offline.is_some() {
        // Saved outputs may have yet to be written, but a folder must be there.
        let extension = path.extension().unwrap_or_default();
        let is_saved = extension == "json" || extension == "tfstate" || path == Path::new(STDIN);
        if !is_saved && !path.is_file() {
            FolderKind::of(path)?;
        }
        return Ok(None);
    }
    if !path.is_dir() {
        return Ok(None);
    }
    let program = Program::find(path, options.tf_bin.as_deref())?;
    Ok(Some(program.with_variables(&variables(options))))
}

fn variables(options: &SourceOptions) -> Vec<String> {
    [
        Arguments::variables_for_reading(),
        options.tf_variables.clone(),
    ]
    .concat()
}

fn command_in(
    path: &Path,
    spec: &RootSpec,
    base: &Path,
    options: &SourceOptions,
) -> Result<Program> {
    if !path.is_dir() {
        return Err(error!(
            "a `command` needs a folder to run in, and {} is none",
            path.display()
        ));
    }
    let mut words = Vec::new();
    for word in &spec.command {
        words.push(render_setting(word, [])?);
    }
    let program = words.remove(0);
    let binary = if program.contains('/') {
        text::resolve(base, &program)
    } else if program.contains(' ') {
        return Err(error!("no shell reads a `command`")
            .at(&spec.command[0].place)
            .hint("write a list, such as `[terragrunt, run, --]`"));
    } else {
        program.into()
    };
    let program = Program::wrapper(path, &binary, words, options.tf_bin.as_deref())?;
    Ok(program.with_variables(&variables(options)))
}

/// `None` where it would take `--root`, or where there is none to drive.
fn choose(all: &[Root], named: Option<&str>) -> Result<Option<usize>> {
    let Some(named) = named else {
        let drivable = Vec::from_iter((0..all.len()).filter(|it| !all[*it].is_read_only));
        return Ok(match drivable[..] {
            [only] => Some(only),
            _ => None,
        });
    };
    let has_that_name = |root: &Root| root.name.as_deref() == Some(named);
    match all.iter().position(has_that_name) {
        Some(position) if all[position].is_read_only => {
            Err(error!("--root names `{named}`, which is read-only").at(&all[position].place))
        }
        Some(position) => Ok(Some(position)),
        None => {
            let names = all.iter().filter_map(|root| root.name.as_ref());
            Err(
                error!("--root names `{named}`, which is no root under `terraform:`")
                    .suggest(named, names),
            )
        }
    }
}
