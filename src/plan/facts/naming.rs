//! Whose facts a task names, and which.

use std::collections::HashSet;

use crate::action::Use;
use crate::facts::Topics;
use crate::lifecycle::{HostId, HostSet};
use crate::plan::{Plan, TaskId};
use crate::template::Reference;
use crate::template::facts::{OF_ANY_HOST, OWN};

#[derive(Default)]
pub(super) struct Named {
    pub own: bool,
    /// Through `groups`.
    pub others: HostSet,
}

impl Plan<'_> {
    /// `None` where it names none.
    pub(super) fn named_by(&self, references: &[Reference], topics: &mut Topics) -> Option<Named> {
        let with_root = |root| references.iter().filter(move |it| it.root() == root);
        let mut named = Named::default();
        for reference in with_root(OWN) {
            named.own = true;
            topics.add(reference.part(1));
        }
        if with_root(OF_ANY_HOST).next().is_some() {
            // The step's own host may be in a variable, or among `hostvars`.
            named.own |= with_root("host").any(|it| it.part(1).is_none());
            named.own |= with_root("hostvars").next().is_some();
            for reference in with_root("groups") {
                named.others.extend(self.hosts_of_group(reference.part(1)));
            }
            let has_groups = with_root("groups").next().is_some();
            for reference in with_root("hostvars") {
                match reference.part(1) {
                    Some("inventory_hostname") => {}
                    Some(name) => {
                        let position = self.context.inventory.position(name);
                        named.others.extend(position.map(HostId::from));
                    }
                    None if has_groups => {}
                    None => named.others.extend(self.hosts_of_group(None)),
                }
            }
        }
        if !named.own && named.others.is_empty() {
            return None;
        }
        for reference in with_root(OF_ANY_HOST) {
            topics.add(reference.part(1));
        }
        Some(named)
    }

    /// With no name it may be any.
    fn hosts_of_group(&self, name: Option<&str>) -> Vec<HostId> {
        match name {
            None | Some("all") => self.context.fleet.listed().collect(),
            Some(name) => {
                let members = self
                    .context
                    .inventory
                    .groups
                    .get(name)
                    .into_iter()
                    .flatten();
                members.map(|position| HostId::from(*position)).collect()
            }
        }
    }

    /// Those of the template files whose paths are themselves templates.
    pub(super) fn references_in_computed_sources(&self, id: TaskId) -> Vec<Reference> {
        let action = &self.task_by_id(id).action;
        let mut references = Vec::new();
        let usage = action.use_of_sources();
        if usage == Use::AsIs || action.sources().iter().all(|path| path.is_literal()) {
            return references;
        }
        let paths: HashSet<_> = self
            .steps_at(id)
            .flat_map(|step| self.sources(step))
            .collect();
        // One that is missing is reported when its step is checked.
        for source in paths
            .iter()
            .flat_map(|it| self.context.sources.get(it, usage))
        {
            for template in source.templates.iter().flatten() {
                references.extend_from_slice(template.references());
            }
        }
        references
    }
}
