//! What built files mean for deciding: a missing one makes its builder due, and a plan cannot
//! know what one will hold.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Decider;
use crate::plan::{Change, Step, TaskId};
use crate::playbook::Run;
use crate::state::Status;
use crate::transport::Kind;

#[derive(Default)]
pub(super) struct Builds {
    /// Whether each product was missing when first looked for. Its builder is then due on all its
    /// hosts, and not just on the one that gets there first.
    was_missing: HashMap<PathBuf, bool>,
    /// The `local-exec` tasks that a plan takes to have run, or perhaps to.
    previewed: HashMap<TaskId, Rebuild>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Rebuild {
    /// As at every apply, and so most likely with the same product.
    AsUsual,
    WithChange,
}

impl Decider<'_> {
    pub(super) fn missing_product(&mut self, step: Step) -> Option<String> {
        let plan = self.plan;
        let mut products = plan.declared_products(step);
        // A product that is only named, and not in `produces`, counts only if its reader still needs it.
        let is_needed = |reader: &Step| {
            let is_done = self.records.get(*reader).is_some_and(|record| record.status == Status::Done);
            plan.task(*reader).when == plan.task(step).when && !(is_done && plan.task(*reader).run == Some(Run::Once))
        };
        if plan.task(step).run != Some(Run::Once) {
            products.extend(
                plan.named_products(step).into_iter().filter(|(reader, _)| is_needed(reader)).map(|(_, path)| path),
            );
        }
        let mut missing = None;
        for path in products {
            let is_missing = !path.exists();
            if *self.builds.was_missing.entry(path.clone()).or_insert(is_missing) || is_missing {
                missing.get_or_insert(path);
            }
        }
        let path = missing?;
        Some(format!("{} is missing", path.strip_prefix(&plan.context.playbook.folder).unwrap_or(&path).display()))
    }

    /// Notes that a plan takes this step to have run.
    pub fn preview_run(&mut self, step: Step, rebuild: Rebuild) {
        if self.plan.task(step).is_local() {
            let known = self.builds.previewed.entry(step.task_id()).or_insert(rebuild);
            *known = rebuild.max(*known);
        }
    }

    /// In a plan, whether a file whose source has yet to be built may turn out to be on its host already.
    pub(super) fn may_match_once_built(&self, step: Step) -> bool {
        let is_compared = self.plan.task(step).is_file() && self.plan.host(step).saved.is_some();
        is_compared && self.rebuild_of(step) == Some(Rebuild::WithChange)
    }

    /// In a plan, whether the differences that were found may be others once the source is rebuilt.
    pub(super) fn hangs_on_rebuild(&self, step: Step, changes: &[Change]) -> bool {
        match self.rebuild_of(step) {
            None => false,
            Some(Rebuild::AsUsual) => changes.is_empty(),
            Some(Rebuild::WithChange) => !changes.iter().any(|change| change.found.kind == Kind::Missing),
        }
    }

    /// In a plan, whether a command that builds one of its sources would have run by now.
    pub(super) fn rebuild_of(&self, step: Step) -> Option<Rebuild> {
        if self.builds.previewed.is_empty() {
            return None;
        }
        let builders = self.plan.builders(step);
        builders.iter().filter_map(|builder| self.builds.previewed.get(&builder.steps.task_id()).copied()).max()
    }
}
