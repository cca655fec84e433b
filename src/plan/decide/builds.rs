//! What built files mean for deciding: a missing one makes its builder due, and a preview cannot
//! know what one will hold.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Decider;
use crate::action::Change;
use crate::plan::{Step, TaskId};
use crate::playbook::Policy;
use crate::state::Status;
use crate::transport::Kind;

#[derive(Default)]
pub(super) struct Builds {
    /// Whether each product was missing when first looked for. Its builder is then due on all its
    /// hosts, and not just on the one that gets there first.
    was_missing: HashMap<PathBuf, bool>,
    /// The `local-exec` tasks that a preview takes to have run, or perhaps to.
    previewed: HashMap<TaskId, Rebuild>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Rebuild {
    /// As at every apply, and so most likely with the same product.
    AsUsual,
    WithChange,
}

impl Decider<'_> {
    /// The first product that is missing, as the playbook would write it.
    pub(super) fn missing_product(&mut self, step: Step) -> Option<String> {
        let mut missing = Vec::new();
        for path in self.needed_products(step) {
            let is_missing = !path.exists();
            let was_missing = *self
                .builds
                .was_missing
                .entry(path.clone())
                .or_insert(is_missing);
            if is_missing || was_missing {
                missing.push(path);
            }
        }
        let first = missing.first()?;
        let folder = &self.plan.context.playbook.folder.path;
        Some(
            first
                .strip_prefix(folder)
                .unwrap_or(first)
                .display()
                .to_string(),
        )
    }

    /// A product that is only named, and not in `produces`, counts only if its reader still needs
    /// it.
    fn needed_products(&self, step: Step) -> Vec<PathBuf> {
        let plan = self.plan;
        let mut products = plan.declared_products(step);
        if plan.task(step).policy == Policy::Once {
            return products;
        }
        for (reader, path) in plan.named_products(step) {
            let is_done_for_good = plan.task(reader).policy == Policy::Once
                && self.records.status(reader) == Some(Status::Done);
            if plan.task(reader).when == plan.task(step).when && !is_done_for_good {
                products.push(path);
            }
        }
        products
    }

    /// Notes that a preview takes this step to have run.
    pub(super) fn preview_build(&mut self, step: Step, rebuild: Rebuild) {
        if self.plan.task(step).action.runs_locally() {
            let known = self
                .builds
                .previewed
                .entry(step.task_id())
                .or_insert(rebuild);
            *known = rebuild.max(*known);
        }
    }

    /// In a preview, whether a file whose source has yet to be built may turn out to be on its host
    /// already.
    pub(super) fn may_match_once_built(&self, step: Step) -> bool {
        let is_compared =
            !self.plan.task(step).is_command() && self.plan.host(step).saved.is_some();
        is_compared && self.rebuild_of(step) == Some(Rebuild::WithChange)
    }

    /// In a preview, whether the differences that were found may be others once the source is
    /// rebuilt.
    pub(super) fn hangs_on_rebuild(&self, step: Step, changes: &[Change]) -> bool {
        match self.rebuild_of(step) {
            None => false,
            Some(Rebuild::AsUsual) => changes.is_empty(),
            Some(Rebuild::WithChange) => !changes
                .iter()
                .any(|change| change.found.kind == Kind::Missing),
        }
    }

    /// In a preview, whether a command that builds one of its sources would have run by now.
    pub(super) fn rebuild_of(&self, step: Step) -> Option<Rebuild> {
        if self.builds.previewed.is_empty() {
            return None;
        }
        let builders = self.plan.builders(step);
        let rebuilds = builders
            .iter()
            .filter_map(|builder| self.builds.previewed.get(&builder.steps.task_id()));
        rebuilds.max().copied()
    }
}
