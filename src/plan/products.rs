//! The local files that one step builds and another sends or runs.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::waits::Awaited;
use super::{Plan, Step, TaskId};
use crate::diagnostic::{Result, error};
use crate::lifecycle::HostId;
use crate::playbook::{Folder, TaskRef};
use crate::template::{Template, Value};

/// For each path in a `produces`: by task, the hosts whose steps make it.
#[derive(Default)]
pub(super) struct Products(BTreeMap<PathBuf, BTreeMap<TaskId, Vec<HostId>>>);

/// The steps of one task that build a source of another.
#[derive(Clone, Copy)]
pub(super) struct Builder {
    pub steps: Awaited,
    /// By `produces`. Otherwise its command merely names the file.
    pub is_declared: bool,
}

/// One is the other, or lies inside it.
pub fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// Two spellings of a path that does not exist yet can be compared only as text.
pub(super) fn local_path(folder: &Folder, written: &str) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in folder.source(written).components() {
        if component == Component::ParentDir { _ = tidy.pop() } else { tidy.push(component) }
    }
    tidy
}

/// The reader's own step if it is among the `hosts`', and else all of theirs.
fn steps_for(reader: Step, at: TaskId, hosts: &[HostId]) -> Awaited {
    match hosts {
        _ if hosts.binary_search(&reader.host).is_ok() => Awaited::One(at.on(reader.host)),
        [only] => Awaited::One(at.on(*only)),
        _ => Awaited::All(at),
    }
}

impl Plan<'_> {
    pub(super) fn index_products(&mut self) -> Result<()> {
        let mut products = Products::default();
        for (play, cast) in self.plays.iter().enumerate() {
            for (index, task) in cast.play().tasks.iter().enumerate().filter(|(_, task)| !task.produces().is_empty()) {
                if let Some(late) = task.produces().iter().find(|path| cast.play().reads_results(path)) {
                    return Err(error!("`produces` must be known before anything runs, so it cannot read a result")
                        .at(late.place()));
                }
                let at = TaskId { play, task: index };
                for step in self.steps_at(at) {
                    for path in self.declared_products(step) {
                        products.0.entry(path).or_default().entry(at).or_default().push(step.host);
                    }
                }
            }
        }
        self.products = products;
        Ok(())
    }

    /// Those that render without results. What is wrong with the others is found elsewhere.
    fn local_paths<'t>(&self, step: Step, templates: impl IntoIterator<Item = &'t Template>) -> Vec<PathBuf> {
        let mut templates = templates.into_iter().peekable();
        if templates.peek().is_none() || self.is_plainly_skipped(step) {
            return Vec::new();
        }
        let scope = self.lenient_scope(step, &Value::UNDEFINED).unwrap_or_default();
        let folder = &self.plays[step.play].playbook.folder;
        let written = templates.filter_map(|path| path.render(&scope).ok());
        written.map(|path| local_path(folder, &path)).collect()
    }

    /// The local files and folders that a step sends or runs.
    pub fn sources(&self, step: Step) -> Vec<PathBuf> {
        self.local_paths(step, self.task(step).action.paths())
    }

    pub fn declared_products(&self, step: Step) -> Vec<PathBuf> {
        self.local_paths(step, self.task(step).produces())
    }

    /// The sources of later steps that this step's command names, each with the step that reads it.
    pub fn named_products(&self, step: Step) -> Vec<(Step, PathBuf)> {
        let builder = self.task(step);
        let mut products = Vec::new();
        for at in builder.presumed_readers.iter().map(|reader| self.locate(step, *reader)) {
            let cast = &self.plays[at.play];
            let hosts = if cast.covers(step.host) { std::slice::from_ref(&step.host) } else { &cast.hosts };
            for reader in hosts.iter().map(|host| at.on(*host)) {
                if self.declared_builders(reader).is_empty() {
                    let named = self.task(reader).action.paths().iter().filter(|path| builder.names_file(path));
                    products.extend(self.local_paths(reader, named).into_iter().map(|path| (reader, path)));
                }
            }
        }
        products
    }

    fn declared_builders(&self, step: Step) -> Vec<Builder> {
        if self.products.0.is_empty() {
            return Vec::new();
        }
        let mut builders = Vec::new();
        for source in self.sources(step) {
            let around = source.ancestors().skip(1).filter_map(|folder| self.products.0.get(folder));
            let inside = self.products.0.range(source.clone()..).take_while(|(path, _)| path.starts_with(&source));
            for (task, hosts) in around.chain(inside.map(|(_, tasks)| tasks)).flatten() {
                builders.push(Builder { steps: steps_for(step, *task, hosts), is_declared: true });
            }
        }
        builders
    }

    /// A command that names a source counts only where no task says that it `produces` it.
    pub(super) fn builders(&self, step: Step) -> Vec<Builder> {
        let declared = self.declared_builders(step);
        if !declared.is_empty() {
            return declared;
        }
        let named = |builder: &TaskRef| {
            let at = self.locate(step, *builder);
            Builder { steps: steps_for(step, at, &self.plays[at.play].hosts), is_declared: false }
        };
        self.task(step).presumed_builders.iter().map(named).collect()
    }

    pub fn has_builders(&self, step: Step) -> bool {
        !self.builders(step).is_empty()
    }
}
