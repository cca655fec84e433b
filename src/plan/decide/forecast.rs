//! Looks ahead, for the tasks that run for the sake of a later one.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Decider, Deciding, Prepared, Verdict};
use crate::plan::{Rendered, Step};
use crate::playbook::Run;

/// Which tasks of a play will run on a host, as far as that has been worked out.
#[derive(Clone)]
pub(super) struct Forecast {
    /// The task whose turn it is. What those above it did is in their records.
    now: usize,
    will_run: HashMap<usize, bool>,
}

impl Forecast {
    /// A task cannot be due for the sake of one that only it would set off.
    pub fn at(step: Step) -> Self {
        Self { now: step.task, will_run: HashMap::from([(step.task, false)]) }
    }

    pub fn before_play() -> Self {
        Self { now: 0, will_run: HashMap::new() }
    }

    pub fn assuming(&self, task: usize, will_run: bool) -> Self {
        let mut forecast = self.clone();
        forecast.will_run.insert(task, will_run);
        forecast
    }
}

impl Decider<'_> {
    /// Why it is due for the sake of a later task: a file about to change, or a command that
    /// needs this file.
    pub(super) fn foreseen_reason(&mut self, step: Step) -> Deciding<Option<String>> {
        let plan = self.plan;
        let mut forecast = Forecast::at(step);
        for task in plan.plays[step.play].play().foreseen(step.task).filter(|_| !plan.is_destroy) {
            let later = Step { task, ..step };
            if self.will_run(later, &mut forecast)? {
                let verb = if plan.task(later).is_file() { "change" } else { "run" };
                return Ok(Some(format!("{} is about to {verb}", plan.task(later).name)));
            }
        }
        Ok(None)
    }

    /// Whether a task that has yet to have its turn will run, if nothing unforeseen happens first.
    pub(super) fn will_run(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<bool> {
        if let Some(known) = forecast.will_run.get(&step.task) {
            return Ok(*known);
        }
        forecast.will_run.insert(step.task, false);
        let will_run = self.will_be_rebuilt(step, forecast)? || self.will_be_due(step, forecast)?;
        forecast.will_run.insert(step.task, will_run);
        Ok(will_run)
    }

    /// What a source will hold once it is rebuilt cannot be foreseen, so its file is taken to change.
    fn will_be_rebuilt(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<bool> {
        let (plan, task) = (self.plan, self.plan.task(step));
        if !task.is_file() || task.run == Some(Run::Once) || plan.is_plainly_skipped(step) {
            return Ok(false);
        }
        for builder in plan.builders(step).iter().map(|builder| builder.steps.task_id().on(step.host)) {
            if builder.play != step.play || !(forecast.now..step.task).contains(&builder.task) {
                continue;
            }
            if self.will_run(builder, forecast)? {
                return Ok(true);
            }
            if self.is_uncertain(builder) || self.follows_uncertain(builder) {
                self.note_uncertain(step);
            }
        }
        Ok(false)
    }

    fn will_be_due(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<bool> {
        let task = self.plan.task(step);
        let record = self.records.get(step).cloned();
        let (rendered, fingerprint) = match self.prepare_ahead(step) {
            Ok(Prepared::Ready(rendered, fingerprint)) => (Some(rendered), fingerprint),
            Ok(Prepared::Outlined(fingerprint, missing)) => {
                if missing.is_none() {
                    self.note_uncertain(step);
                }
                (None, fingerprint)
            }
            Ok(Prepared::Skipped) | Err(_) => return Ok(false),
        };
        let is_due = match (&rendered, task.run) {
            (Some(rendered), None) => self.will_differ(step, rendered, forecast)?,
            (None, _) if self.may_match_once_built(step) => false,
            (_, Some(Run::Always)) => true,
            _ if self.own_reason(step, &fingerprint, record.as_ref()).is_some() => true,
            (_, Some(Run::OnChange)) => self.will_be_set_off(step, forecast)?,
            _ => false,
        };
        match rendered {
            Some(rendered) if is_due => Ok(!self.is_satisfied(step, &rendered)?),
            _ => Ok(is_due),
        }
    }

    fn will_differ(&mut self, step: Step, rendered: &Arc<Rendered>, forecast: &Forecast) -> Deciding<bool> {
        let changes = match self.changes(step, rendered, forecast) {
            Err(Verdict::Failed(_)) => return Ok(false),
            changes => changes?,
        };
        if self.hangs_on_rebuild(step, &changes) {
            self.note_uncertain(step);
            return Ok(false);
        }
        Ok(!changes.is_empty())
    }

    fn will_be_set_off(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<bool> {
        let play = self.plan.plays[step.play].play();
        let to_come = forecast.now..step.task;
        let above = play.tasks[step.task].set_off_by.iter().copied();
        let above = above.filter(|other| to_come.contains(other) && play.tasks[*other].run != Some(Run::Always));
        for task in above.chain(play.foreseen(step.task)) {
            if self.will_run(Step { task, ..step }, forecast)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
