//! Whose facts a task names, and which.

use std::collections::HashSet;

use crate::action::Use;
use crate::facts::Topics;
use crate::lifecycle::{HostId, HostSet};
use crate::plan::{Plan, TaskId};
use crate::playbook::Task;
use crate::template::Reference;
use crate::template::facts::{OF_ANY_HOST, OWN};

#[derive(Default)]
pub(super) struct Named {
    pub own: bool,
    /// Through `groups`.
    pub others: HostSet,
}

impl Plan<'_> {
    /// Once all plays have been added.
    pub(in crate::plan) fn find_named_facts(&mut self) {
        for id in Vec::from_iter(self.tasks().map(|(id, _)| id)) {
            let mut references = Vec::new();
            for template in self.task_by_id(id).templates() {
                references.extend_from_slice(template.references());
            }
            if may_choose_template_by_facts(self.task_by_id(id)) {
                self.facts.topics.add(None);
            }
            // First without those files, since finding them opens loops that may rest on facts.
            self.note_named(id, &references);
            references.extend(self.references_in_computed_sources(id));
            self.note_named(id, &references);
        }
        if !self.facts.named.is_empty() {
            self.load_saved_facts();
        }
    }

    fn note_named(&mut self, id: TaskId, references: &[Reference]) {
        let mut topics = self.facts.topics;
        if let Some(named) = self.named_by(references, &mut topics) {
            self.facts.named.insert(id, named);
        }
        self.facts.topics = topics;
    }

    /// `None` where it names none.
    fn named_by(&self, references: &[Reference], topics: &mut Topics) -> Option<Named> {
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
    fn references_in_computed_sources(&self, id: TaskId) -> Vec<Reference> {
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

/// Such a file is not known before the run, and may read any other fact.
fn may_choose_template_by_facts(task: &Task) -> bool {
    let mut items = task.for_each.iter().flat_map(|it| it.items.templates());
    let loops_over_facts = items.any(|template| task.reads(template, OWN));
    let is_chosen = |path| task.reads(path, OWN) || (loops_over_facts && task.reads_item(path));
    task.action.use_of_sources() != Use::AsIs && task.action.sources().iter().any(is_chosen)
}
