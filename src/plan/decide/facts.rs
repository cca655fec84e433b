//! What hosts have been asked, and how long their answers hold.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::overwrites::Overwrites;
use super::{Decider, Deciding, Forecast, Prepared, Verdict};
use crate::plan::HostId;
use crate::plan::{Change, Rendered, Step, TaskId, Work};
use crate::playbook::{Run, When};
use crate::state::Status;
use crate::transport::{Found, Probe};

pub enum Question {
    /// Files that are all on one host and for one user.
    Files(Vec<(Step, Arc<Rendered>)>),
    Guard(Step, Arc<Rendered>),
}

pub enum Fact {
    Files(Probe, Vec<Found>),
    Guard(bool),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum About {
    Files,
    Guard,
}

/// What is known of one host's steps, until something runs that could change it.
#[derive(Default)]
pub(super) struct Knowledge {
    /// With the target, and its epoch at the time.
    facts: HashMap<(TaskId, About), (Fact, usize, u32)>,
    /// Files that turned out to exist.
    pub existing: HashSet<TaskId>,
    /// In a plan, the tasks that may or may not run.
    pub uncertain: HashSet<TaskId>,
    pub overwrites: Overwrites,
}

impl Decider<'_> {
    pub(super) fn is_satisfied(&self, step: Step, rendered: &Arc<Rendered>) -> Deciding<bool> {
        match self.fact(step, About::Guard) {
            _ if rendered.guard.is_none() => Ok(false),
            Some(Fact::Guard(holds)) => Ok(*holds),
            _ => Err(Verdict::Ask(Question::Guard(step, rendered.clone()))),
        }
    }

    pub(super) fn changes(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        forecast: &Forecast,
    ) -> Deciding<Vec<Change>> {
        let Work::Delivery(delivery) = &rendered.work else { return Ok(Vec::new()) };
        let (probe, found) = match self.fact(step, About::Files) {
            Some(Fact::Files(probe, found)) if *probe == delivery.probe() => (probe, found),
            _ => return Err(Verdict::Ask(Question::Files(self.files_ahead(step, rendered)))),
        };
        let paths = probe.paths.iter().map(|(path, _)| path.clone());
        let previewed = self.knowledge[step.host].overwrites.found_after_preview(rendered, paths, found);
        let changes = delivery.compare(previewed.as_ref().unwrap_or(found)).map_err(Verdict::Failed)?;
        self.without_overwritten(step, changes, forecast)
    }

    /// This file and the host's later ones, up to a command whose running would void the answers.
    fn files_ahead(&mut self, first: Step, rendered: &Arc<Rendered>) -> Vec<(Step, Arc<Rendered>)> {
        let (plan, mut files) = (self.plan, vec![(first, rendered.clone())]);
        let is_ahead = |step: &Step| step.task_id() > first.task_id() && plan.task(*step).when == When::Create;
        if plan.is_destroy || rendered.target != first.host {
            return files;
        }
        for step in plan.steps_of(first.host).filter(is_ahead) {
            let (task, record) = (plan.task(step), self.records.get(step));
            let is_due = task.run == Some(Run::Always)
                || record.is_none_or(|record| record.status == Status::Done && self.set_off(step, record).is_some());
            if !task.is_file() && self.is_applying && is_due && task.condition.is_none() {
                break;
            }
            if task.run.is_none()
                && let Ok(Prepared::Ready(other, _)) = self.prepare_ahead(step)
            {
                let is_alike = (other.target, &other.connection, &other.sudo)
                    == (rendered.target, &rendered.connection, &rendered.sudo);
                files.extend((is_alike && self.fact(step, About::Files).is_none()).then_some((step, other)));
            }
        }
        files
    }

    pub(super) fn fact(&self, step: Step, about: About) -> Option<&Fact> {
        let (fact, target, epoch) = self.knowledge[step.host].facts.get(&(step.task_id(), about))?;
        (self.epochs[*target] == *epoch).then_some(fact)
    }

    pub fn learn(&mut self, step: Step, target: HostId, fact: Fact) {
        let about = if matches!(fact, Fact::Guard(_)) { About::Guard } else { About::Files };
        self.knowledge[step.host].facts.insert((step.task_id(), about), (fact, target, self.epochs[target]));
    }

    /// Forgets what was known only for the sake of a step that has ended.
    pub fn forget(&mut self, step: Step) {
        let facts = &mut self.knowledge[step.host].facts;
        facts.remove(&(step.task_id(), About::Files));
        facts.remove(&(step.task_id(), About::Guard));
        if facts.is_empty() {
            facts.shrink_to_fit();
        }
    }

    pub fn note_existing(&mut self, step: Step) {
        self.knowledge[step.host].existing.insert(step.task_id());
    }

    pub(super) fn is_uncertain(&self, step: Step) -> bool {
        self.knowledge[step.host].uncertain.contains(&step.task_id())
    }

    pub fn note_uncertain(&mut self, step: Step) {
        self.knowledge[step.host].uncertain.insert(step.task_id());
    }

    /// Forgets what running this step could change.
    pub fn note_run(&mut self, step: Step, rendered: &Rendered) {
        match &rendered.work {
            Work::Delivery(delivery) if rendered.target == step.host => {
                let is_untouched =
                    |fact: &Fact| matches!(fact, Fact::Files(probe, _) if !delivery.overlaps(&probe.paths[0].0));
                self.knowledge[step.host].facts.retain(|_, (fact, ..)| is_untouched(fact));
            }
            _ => self.epochs[rendered.target] += 1,
        }
    }

    /// A step on this machine may have written any source, up to its last moment.
    pub fn note_end(&mut self, rendered: &Rendered) {
        if rendered.is_local || rendered.target == self.plan.context.fleet.local {
            self.plan.context.sources.doubt();
        }
    }
}
