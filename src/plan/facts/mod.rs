//! Whose facts a run reads, and which steps have to wait for that.
//!
//! A host's own step asks for its facts, along with its checks. For the hosts whose facts another
//! host or a hook names, the plan gains a play with one step that does no more than name them.

mod naming;
mod views;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Plan, Step, TaskId};
use crate::action::Use;
use crate::diagnostic::Result;
use crate::facts::{Facts, Topics};
use crate::lifecycle::{Fleet, HostId, HostSet};
use crate::playbook::Playbook;
use crate::template::facts::OWN;
use crate::template::{Reference, Template, Value};
use naming::Named;
pub(super) use views::Unread;
use views::Views;

pub(super) struct FleetFacts {
    pub views: Views,
    pub topics: Topics,
    named: HashMap<TaskId, Named>,
    /// The hosts whose facts this run is to read.
    wanted: HostSet,
    /// Those of them that are outside `--limit`.
    only_read: HostSet,
    /// The task that other hosts' steps wait for, and whether all its hosts have been read.
    for_others: Option<(TaskId, Cell<bool>)>,
    /// The position of the first play that only reads facts.
    first_reading_play: Option<usize>,
}

impl FleetFacts {
    pub fn new(fleet: &Fleet) -> Self {
        Self {
            views: Views::new(fleet),
            topics: Topics::default(),
            named: HashMap::new(),
            wanted: HostSet::new(),
            only_read: HostSet::new(),
            for_others: None,
            first_reading_play: None,
        }
    }
}

impl Plan<'_> {
    /// Once all plays have been added.
    pub(super) fn find_named_facts(&mut self) {
        let tasks = Vec::from_iter(self.tasks().map(|(id, _)| id));
        for id in tasks {
            let task = self.task_by_id(id);
            let templates = task.templates();
            let mut references = Vec::new();
            for template in &templates {
                references.extend_from_slice(template.references());
            }
            // The file that a fact chooses is not known yet, and may read any other.
            let mut sources = task.action.sources().iter();
            let names_file = sources.any(|path| task.reads(path, OWN) || task.reads_item(path));
            let names_any = names_file && templates.iter().any(|it| it.reads(OWN));
            if names_any && task.action.use_of_sources() != Use::AsIs {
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

    fn load_saved_facts(&self) {
        for (id, host) in self.context.fleet.iter() {
            let Some(saved) = host.saved.as_ref().map(|it| &it.description.facts) else {
                continue;
            };
            let is_all_there_is = host.is_gone() && !saved.is_empty();
            if is_all_there_is || self.facts.topics.are_all_in(saved) {
                self.facts.views.set_saved(id, Value::from_serialize(saved));
            }
        }
    }

    fn use_saved_facts(&self, host: HostId) -> bool {
        let saved = self.facts.views.saved(host);
        if let Some(saved) = saved {
            self.facts.views.set_read(host, saved.clone());
        }
        saved.is_some()
    }

    /// Hooks see facts as saved. A host that has none saved, and is still there, is asked.
    pub(super) fn plan_facts_of_hooks(&mut self) {
        for (id, host) in self.context.fleet.iter() {
            if !self.facts.named.is_empty() && !self.use_saved_facts(id) && !host.is_gone() {
                self.facts.wanted.insert(id);
            }
        }
    }

    /// Returns the steps that are to come before `steps`.
    pub(super) fn plan_facts(&mut self, steps: &[Step], in_limit: &HostSet) -> Result<Vec<Step>> {
        let mut for_others = HostSet::new();
        let mut for_hooks = HostSet::new();
        let mut wanted = HostSet::new();
        for (id, named) in &self.facts.named {
            let is_hook = self.task_by_id(*id).is_hook();
            let mut readers = if is_hook {
                Vec::from_iter(self.steps_at(*id).filter(|it| in_limit.contains(&it.host)))
            } else {
                Vec::from_iter(steps.iter().copied().filter(|it| it.task_id() == *id))
            };
            readers.retain(|step| !self.is_plainly_skipped(*step));
            let hosts = readers.iter().map(|step| step.host).filter(|_| named.own);
            let others = named.others.iter().filter(|_| !readers.is_empty());
            if is_hook {
                for_hooks.extend(hosts.chain(others.copied()));
            } else {
                wanted.extend(hosts);
                for_others.extend(others);
            }
        }
        // Like any dependency outside the limit, they count as state has them.
        for hosts in [&mut for_others, &mut for_hooks] {
            hosts.retain(|it| {
                in_limit.contains(it) || wanted.contains(it) || !self.use_saved_facts(*it)
            });
        }
        for_hooks.retain(|host| !for_others.contains(host));
        wanted.extend(for_others.iter().chain(&for_hooks));
        self.facts.only_read = wanted.difference(in_limit).copied().collect();
        self.facts.wanted = wanted;

        let mut reading = self.add_reading_play(for_others)?;
        self.facts.for_others = reading.first().map(|it| (it.task_id(), Cell::new(false)));
        reading.extend(self.add_reading_play(for_hooks)?);
        Ok(reading)
    }

    fn add_reading_play(&mut self, hosts: HostSet) -> Result<Vec<Step>> {
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let id = TaskId {
            play: self.plays.len(),
            task: 0,
        };
        self.add_play(
            &Rc::new(Playbook::reading_facts()?),
            0,
            Vec::from_iter(hosts),
        );
        self.left_out.remove(&id);
        self.facts.first_reading_play.get_or_insert(id.play);
        let own = Named {
            own: true,
            ..Named::default()
        };
        self.facts.named.insert(id, own);
        Ok(self.steps_at(id).collect())
    }

    /// It is of no playbook, and leaves no record.
    pub(super) fn only_reads_facts(&self, step: Step) -> bool {
        self.facts
            .first_reading_play
            .is_some_and(|first| step.play >= first)
    }

    pub(super) fn is_only_asked_for_facts(&self, host: HostId) -> bool {
        self.facts.only_read.contains(&host)
    }

    /// The hosts whose facts it reads, and so keeps in state.
    pub fn hosts_with_facts(&self) -> &HostSet {
        &self.facts.wanted
    }

    pub(super) fn must_read_facts(&self, host: HostId) -> bool {
        self.facts.wanted.contains(&host) && !self.facts.views.is_read(host)
    }

    pub(super) fn set_facts(&self, host: HostId, facts: &Facts) {
        self.facts
            .views
            .set_read(host, Value::from_serialize(facts));
    }

    pub(super) fn names_own_facts(&self, step: Step) -> bool {
        self.facts
            .named
            .get(&step.task_id())
            .is_some_and(|it| it.own)
    }

    /// The task that reads the other hosts' facts which this step names.
    pub(super) fn awaited_for_facts(&self, step: Step) -> Option<TaskId> {
        let named = self.facts.named.get(&step.task_id())?;
        let (task, _) = self.facts.for_others.as_ref()?;
        (!named.others.is_empty()).then_some(*task)
    }

    /// Whether facts that it names have yet to be read.
    pub(super) fn lacks_facts(&self, step: Step) -> bool {
        let Some(named) = self.facts.named.get(&step.task_id()) else {
            return false;
        };
        let views = &self.facts.views;
        // What a hook lacks by now it will always lack, and it fails by that name.
        if self.is_destroy && views.unread() == Unread::Undefined {
            return named.own && self.must_read_facts(step.host);
        }
        if named.own && !views.is_read(step.host) {
            return true;
        }
        let Some((task, are_read)) = &self.facts.for_others else {
            return named.others.iter().any(|host| !views.is_read(*host));
        };
        if !are_read.get() {
            are_read.set(
                self.plays[task.play]
                    .hosts
                    .iter()
                    .all(|it| views.is_read(*it)),
            );
        }
        let is_hook = self.task(step).is_hook();
        !named.others.is_empty() && (is_hook || !are_read.get())
    }

    /// Whether all that it lacks are its host's own, and those are saved.
    pub(super) fn can_guess_facts(&self, step: Step) -> bool {
        let has_saved = self.facts.views.saved(step.host).is_some();
        !self.lacks_facts(step) || (has_saved && self.awaited_for_facts(step).is_none())
    }

    /// Whether it reads what only the run can give: a result, or facts that have yet to be read.
    pub(super) fn is_late(&self, step: Step) -> bool {
        !self.task(step).needs.is_empty() || self.lacks_facts(step)
    }

    /// Likewise, for one of its templates.
    pub(super) fn is_late_in(&self, step: Step, template: &Template) -> bool {
        let task = self.task(step);
        task.reads_results(template) || (self.lacks_facts(step) && task.reads_facts(template))
    }
}
