//! The two things that only a host can say of a step: whether its guard holds, and how its files
//! differ.

use std::sync::Arc;

use super::forecast::Forecast;
use super::prepare::Prepared;
use super::{Decider, OrVerdict, Purpose, Question, Verdict};
use crate::action::{Change, Work};
use crate::plan::{Rendered, Step};
use crate::playbook::{Policy, When};
use crate::state::Status;
use crate::transport::Probe;

impl Decider<'_> {
    pub(super) fn guard_holds(&self, step: Step, rendered: &Arc<Rendered>) -> OrVerdict<bool> {
        let Some(guard) = &rendered.guard else {
            return Ok(false);
        };
        match self.facts.guard_holds(step) {
            Some(holds) => Ok(holds),
            None => Err(Verdict::Ask(Question::Guard {
                step,
                guard: Box::new(guard.clone()),
                rendered: rendered.clone(),
            })),
        }
    }

    /// `None` for a command, and for a new small file, which is sent unasked on condition that it
    /// is absent.
    pub(super) fn changes_in_turn(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
    ) -> OrVerdict<Option<Vec<Change>>> {
        let Work::Delivery(delivery) = &rendered.work else {
            return Ok(None);
        };
        let may_be_absent = self.records.get(step).is_none()
            && !self.facts.is_existing(step)
            && self.facts.files(step).is_none();
        if self.purpose == Purpose::Apply && may_be_absent && delivery.is_one_small_file() {
            return Ok(None);
        }
        let changes = self.changes(step, rendered, &Forecast::at(step))?;
        if self.hangs_on_rebuild(step, &changes)
            || self.may_be_overwritten_once_built(step, &changes)
        {
            return Err(Verdict::KnownAfterApply);
        }
        Ok(Some(changes))
    }

    pub(super) fn changes(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        forecast: &Forecast,
    ) -> OrVerdict<Vec<Change>> {
        let Work::Delivery(delivery) = &rendered.work else {
            return Ok(Vec::new());
        };
        let probe = delivery.probe();
        let Some((_, found)) = self.facts.files(step).filter(|(asked, _)| **asked == probe) else {
            let mut probes = vec![(step, probe)];
            probes.extend(self.probes_ahead(step, rendered));
            return Err(Verdict::Ask(Question::Files {
                probes,
                rendered: rendered.clone(),
            }));
        };
        let previewed = self.overwrites[step.host].found_after_preview(rendered, &probe, found);
        let changes = delivery
            .compare(previewed.as_deref().unwrap_or(found))
            .map_err(Verdict::Failed)?;
        self.without_overwritten(step, changes, forecast)
    }

    /// The host's later files can be asked about in the same round trip, up to a command whose
    /// running would void the answers.
    fn probes_ahead(&mut self, first: Step, rendered: &Rendered) -> Vec<(Step, Probe)> {
        let plan = self.plan;
        let mut probes = Vec::new();
        if plan.is_destroy || rendered.target != first.host {
            return probes;
        }
        for step in plan.steps_of(first.host) {
            let task = plan.task(step);
            if step.task_id() <= first.task_id() || task.when != When::Create {
                continue;
            }
            if self.purpose == Purpose::Apply && self.is_plainly_a_due_command(step) {
                break;
            }
            if task.policy == Policy::Compare
                && self.facts.files(step).is_none()
                && let Ok(Prepared::Ready(other, _)) = self.prepare_ahead(step)
                && let Work::Delivery(delivery) = &other.work
                && other.shares_session_with(rendered)
            {
                probes.push((step, delivery.probe()));
            }
        }
        probes
    }

    /// A cheap guess, which only saves work when it is right.
    fn is_plainly_a_due_command(&self, step: Step) -> bool {
        let task = self.plan.task(step);
        if task.action.is_file() || task.condition.is_some() {
            return false;
        }
        match self.records.status(step) {
            _ if task.policy == Policy::Always => true,
            None => true,
            Some(Status::Done) => self.records.set_off_by(step).is_some(),
            Some(_) => false,
        }
    }
}
