//! The local files that one step builds and another sends or runs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::waits::Awaited;
use super::{Plan, Step, TaskId};
use crate::diagnostic::{Result, error};
use crate::lifecycle::HostId;
use crate::playbook::{Task, TaskRef};
use crate::template::{Template, Value};

/// For each path in a `produces`: by task, the hosts whose steps make it.
#[derive(Default)]
pub(super) struct Products(BTreeMap<PathBuf, BTreeMap<TaskId, Vec<HostId>>>);

impl Products {
    fn add(&mut self, path: PathBuf, step: Step) {
        let tasks = self.0.entry(path).or_default();
        let hosts = tasks.entry(step.task_id()).or_default();
        if hosts.last() != Some(&step.host) {
            hosts.push(step.host);
        }
    }

    /// The makers of each product that is `source`, holds it or lies inside it.
    fn makers_of(&self, source: &Path) -> Vec<(&TaskId, &Vec<HostId>)> {
        let mut makers = Vec::new();
        for folder in source.ancestors().skip(1) {
            makers.extend(self.0.get(folder).into_iter().flatten());
        }
        for (path, tasks) in self.0.range(source.to_owned()..) {
            if !path.starts_with(source) {
                break;
            }
            makers.extend(tasks);
        }
        makers
    }
}

/// The steps of one task that build a source of another.
#[derive(Clone, Copy)]
pub(super) struct Builder {
    pub steps: Awaited,
    /// By `produces`. Otherwise its command merely names the file.
    pub is_declared: bool,
}

/// The reader's own step if it is among the `hosts`', and else all of theirs.
fn steps_for(reader: Step, at: TaskId, hosts: &[HostId]) -> Awaited {
    if hosts.binary_search(&reader.host).is_ok() {
        return Awaited::One(at.on(reader.host));
    }
    match hosts {
        [only] => Awaited::One(at.on(*only)),
        _ => Awaited::All(at),
    }
}

/// In a group's loop all items are built before any is sent, so each would get the last one's.
fn refuse_one_product_for_all_items(task: &Task, products: &[PathBuf]) -> Result<()> {
    let is_in_groups_loop = task.for_each.iter().any(|it| it.of_group.is_some());
    let mut templates = task.action.templates().into_iter();
    if !is_in_groups_loop || !templates.any(|it| task.reads_item(it)) {
        return Ok(());
    }
    let mut seen = HashSet::new();
    match products.iter().find(|path| !seen.insert(*path)) {
        Some(path) => Err(error!("several items produce {}", path.display())
            .at(&task.place)
            .hint("give each item a path of its own")),
        None => Ok(()),
    }
}

impl Plan<'_> {
    pub(super) fn index_products(&mut self) -> Result<()> {
        let mut products = Products::default();
        for (play, planned) in self.plays.iter().enumerate() {
            for (index, task) in planned.play().tasks.iter().enumerate() {
                let paths = task.action.produces();
                if paths.is_empty() {
                    continue;
                }
                if let Some(late) = paths.iter().find(|path| task.reads_what_a_run_gives(path)) {
                    return Err(error!(
                        "`produces` must be known before anything runs, so it cannot read a result or facts"
                    )
                    .at(late.place()));
                }
                let steps = self.steps_at(TaskId { play, task: index });
                for step in steps.filter(|step| self.runners_step(*step).is_none()) {
                    let paths = self.declared_products(step);
                    refuse_one_product_for_all_items(task, &paths)?;
                    for path in paths {
                        products.add(path, step);
                    }
                }
            }
        }
        self.products = products;
        Ok(())
    }

    /// Those that render without results. What is wrong with the others is found elsewhere.
    fn local_paths<'t>(
        &self,
        step: Step,
        templates: impl IntoIterator<Item = &'t Template>,
    ) -> Vec<PathBuf> {
        let mut templates = templates.into_iter().peekable();
        if templates.peek().is_none() || self.is_plainly_skipped(step) {
            return Vec::new();
        }
        let templates: Vec<_> = templates.collect();
        let folder = &self.task(step).folder;
        let mut steps = self.known_steps(step);
        // Of a loop whose items rest on a result, the paths that read no item are known.
        if steps.is_empty() && self.is_late(step) {
            steps.push(step);
        }
        let mut paths = Vec::new();
        for step in steps {
            if step.item.is_some() && self.is_plainly_skipped(step) {
                continue;
            }
            let scope = self
                .lenient_scope(step, &Value::UNDEFINED)
                .unwrap_or_default();
            let written = templates.iter().filter_map(|path| path.render(&scope).ok());
            paths.extend(written.map(|path| folder.comparable(&path)));
        }
        paths
    }

    /// The local files and folders that a step sends or runs.
    pub fn sources(&self, step: Step) -> Vec<PathBuf> {
        self.local_paths(step, self.task(step).action.sources())
    }

    pub fn declared_products(&self, step: Step) -> Vec<PathBuf> {
        self.local_paths(step, self.task(step).action.produces())
    }

    /// The sources of later steps that this step's command names, each with the step that reads it.
    pub fn named_products(&self, step: Step) -> Vec<(Step, PathBuf)> {
        let builder = self.task(step);
        let mut products = Vec::new();
        for at in builder
            .presumed_readers
            .iter()
            .map(|reader| self.locate(step, *reader))
        {
            let planned = &self.plays[at.play];
            let hosts = if planned.covers(step.host) {
                std::slice::from_ref(&step.host)
            } else {
                &planned.hosts
            };
            for reader in hosts.iter().map(|host| at.on(*host)) {
                if !self.declared_builders(reader).is_empty() {
                    continue;
                }
                let sources = self.task(reader).action.sources();
                let named = sources
                    .iter()
                    .filter(|path| builder.action.seems_to_build(path));
                for path in self.local_paths(reader, named) {
                    products.push((reader, path));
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
            for (task, hosts) in self.products.makers_of(&source) {
                builders.push(Builder {
                    steps: steps_for(step, *task, hosts),
                    is_declared: true,
                });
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
            Builder {
                steps: steps_for(step, at, &self.plays[at.play].hosts),
                is_declared: false,
            }
        };
        self.task(step)
            .presumed_builders
            .iter()
            .map(named)
            .collect()
    }

    pub fn has_builders(&self, step: Step) -> bool {
        !self.builders(step).is_empty()
    }
}
