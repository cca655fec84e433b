//! What a preview takes for granted, since none of its steps runs.

use std::collections::HashSet;

use super::Decider;
use crate::plan::{Fleet, PerHost, Plan, Step, TaskId};

/// The steps of which a preview cannot tell whether they will change anything.
pub(super) struct Uncertain(PerHost<HashSet<TaskId>>);

impl Uncertain {
    pub fn new(fleet: &Fleet) -> Self {
        Self(fleet.per_host(HashSet::new))
    }

    pub fn add(&mut self, step: Step) {
        self.0[step.host].insert(step.task_id());
    }

    pub fn contains(&self, step: Step) -> bool {
        self.0[step.host].contains(&step.task_id())
    }

    /// Whether one of them would set this step off, or is what it runs for.
    pub fn bears_on(&self, plan: &Plan, step: Step) -> bool {
        if self.0[step.host].is_empty() {
            return false;
        }
        let play = plan.play(step);
        let is_uncertain = |task: usize| self.contains(step.with_task(task));
        let may_be_set_off = |task: usize| play.tasks[task].set_off_by.iter().copied().any(is_uncertain);
        may_be_set_off(step.task) || play.consumers(step.task).any(|task| is_uncertain(task) || may_be_set_off(task))
    }
}

impl Decider<'_> {
    pub(super) fn may_become_due(&self, step: Step) -> bool {
        self.uncertain.bears_on(self.plan, step) || self.rebuild_of(step).is_some()
    }

    pub fn note_uncertain(&mut self, step: Step) {
        self.uncertain.add(step);
    }
}
