//! Looks ahead, for the tasks that run for the sake of a later one.

use std::collections::HashMap;

use super::{Decider, Deciding, Prepared, Verdict};
use crate::plan::Step;
use crate::playbook::Run;

/// Which later tasks of the play will run, as far as that has been worked out.
pub(super) type Forecast = HashMap<usize, bool>;

impl Decider<'_> {
    /// Why it is due for the sake of a later task: a file about to change, or a command that
    /// needs this file.
    pub(super) fn foreseen_reason(&mut self, step: Step, forecast: &mut Forecast) -> Deciding<Option<String>> {
        let plan = self.plan;
        for task in plan.plays[step.play].play().foreseen(step.task).filter(|_| !plan.is_destroy) {
            let later = Step { task, ..step };
            if self.will_run(later, step.task, forecast)? {
                return Ok(Some(format!(
                    "{} is about to {}",
                    plan.task(later).name,
                    if plan.task(later).is_file() { "change" } else { "run" }
                )));
            }
        }
        Ok(None)
    }

    /// Whether a task after the one at `now` will run, if nothing unforeseen happens first.
    fn will_run(&mut self, step: Step, now: usize, forecast: &mut Forecast) -> Deciding<bool> {
        if let Some(known) = forecast.get(&step.task) {
            return Ok(*known);
        }
        forecast.insert(step.task, false);
        let (plan, task) = (self.plan, self.plan.task(step));
        // What a source will hold once it is rebuilt cannot be foreseen.
        for (play, builder) in plan.builders(step).iter().map(|builder| builder.steps.task()) {
            let is_between = play == step.play && (now + 1..step.task).contains(&builder);
            if is_between
                && task.is_file()
                && task.run != Some(Run::Once)
                && self.will_run(Step { task: builder, ..step }, now, forecast)?
            {
                forecast.insert(step.task, true);
                return Ok(true);
            }
            if is_between && self.follows_uncertain(Step { task: builder, ..step }) {
                self.note_uncertain(step);
            }
        }
        let record = self.ledger.get(plan, step).cloned();
        let (rendered, print) = match self.prepare(step, false) {
            Ok(Prepared::Ready(rendered, print)) => (Some(rendered), print),
            Ok(Prepared::Outlined(print, missing)) => {
                if missing.is_none() {
                    self.note_uncertain(step);
                }
                (None, print)
            }
            Ok(Prepared::Skipped) | Err(_) => return Ok(false),
        };
        let mut is_due = self.own_reason(step, &print, record.as_ref()).is_some() || task.run == Some(Run::Always);
        if let Some(rendered) = rendered.as_ref().filter(|_| task.run.is_none()) {
            let changes = match self.changes(step, rendered) {
                Err(Verdict::Failed(_)) => Vec::new(),
                changes => changes?,
            };
            let is_uncertain = self.hangs_on_rebuild(step, &changes);
            if is_uncertain {
                self.note_uncertain(step);
            }
            is_due = !changes.is_empty() && !is_uncertain;
        } else if !is_due && task.run == Some(Run::OnChange) {
            let is_between = |other: &&usize| {
                (now + 1..step.task).contains(*other)
                    && plan.task(Step { task: **other, ..step }).run != Some(Run::Always)
            };
            for other in task
                .set_off_by
                .iter()
                .filter(is_between)
                .copied()
                .chain(plan.plays[step.play].play().foreseen(step.task))
            {
                is_due = is_due || self.will_run(Step { task: other, ..step }, now, forecast)?;
            }
        }
        if let Some(rendered) = rendered.filter(|_| is_due) {
            is_due = !self.is_satisfied(step, &rendered)?;
        }
        forecast.insert(step.task, is_due);
        Ok(is_due)
    }
}
