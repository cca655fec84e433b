//! The two things that only a host can say of a step: whether its guard holds, and how it differs
//! from the step's work.

use std::sync::Arc;

use super::forecast::Forecast;
use super::inquiry::has_timed_check;
use super::{Decider, OrVerdict, Purpose, Question, Verdict};
use crate::action::{Change, Delivery, Difference, Host, Owed, Work};
use crate::plan::rerun::Case;
use crate::plan::{Rendered, Step};
use crate::transport::{Findings, Survey};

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

    pub(super) fn difference_in_turn(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        case: &Case,
    ) -> OrVerdict<Difference> {
        let Work::Delivery(delivery) = &rendered.work else {
            let owed = self.owed(step, case);
            return self.checked_difference(step, rendered, owed);
        };
        // A new small file is sent unasked, on condition that it is absent.
        let may_be_absent = self.records.get(step).is_none()
            && !self.facts.is_existing(step)
            && !self.facts.is_surveyed(step);
        if self.purpose == Purpose::Apply && may_be_absent && delivery.is_one_small_file() {
            return Ok(Difference::Unknown);
        }
        let changes = self.changes(step, rendered, delivery, &Forecast::at(step))?;
        let is_replaced =
            changes.is_empty() && self.previewed[rendered.target].has_replaced(&delivery.root);
        if is_replaced
            || self.hangs_on_rebuild(step, &changes)
            || self.may_be_overwritten_once_built(step, &changes)
        {
            return Err(Verdict::KnownAfterApply);
        }
        Ok(Difference::of_files(changes))
    }

    pub(super) fn changes(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        delivery: &Delivery,
        forecast: &Forecast,
    ) -> OrVerdict<Vec<Change>> {
        let survey = self.answered(step, rendered, delivery.survey())?;
        let findings = self.findings(step, &survey);
        let previewed = self.overwrites[step.host].found_after_preview(
            rendered,
            &survey.probe,
            &findings.found,
        );
        let mut changes = delivery
            .compare(
                previewed.as_deref().unwrap_or(&findings.found),
                &findings.replies,
            )
            .map_err(Verdict::Failed)?;
        self.spare_kept_paths(step, rendered, &delivery.root, &mut changes);
        self.without_overwritten(step, changes, forecast)
    }

    /// For a command or a built-in.
    pub(super) fn checked_difference(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        owed: Owed,
    ) -> OrVerdict<Difference> {
        let Some(survey) = rendered.work.survey() else {
            return Ok(Difference::Unknown);
        };
        let survey = self.answered(step, rendered, survey)?;
        let findings = self.findings(step, &survey);
        let earlier = &self.previewed[rendered.target];
        let Work::BuiltIn(work) = &rendered.work else {
            return match &findings.replies[0] {
                reply if reply.status != 0 => Ok(Difference::CheckFails(reply.complaint.clone())),
                _ if earlier.has_changed() => Err(Verdict::KnownAfterApply),
                _ => Ok(Difference::Nothing),
            };
        };
        let is_owed = !matches!(owed, Owed::Nothing);
        let host = Host {
            survey: &survey,
            findings,
            owed,
            previewed: earlier.files(),
        };
        if !is_owed && earlier.has_touched(&survey, findings) {
            return Err(Verdict::KnownAfterApply);
        }
        let only_waits = self.plan.task(step).action.only_waits();
        match work.compare(&host) {
            Err(failure) if earlier.has_run() => Err(Verdict::LacksNow(failure)),
            Err(failure) => Err(Verdict::CheckFailed(failure, rendered.clone())),
            Ok(mend) if mend.is_needed() && only_waits && earlier.has_run() => {
                Err(Verdict::KnownAfterApply)
            }
            Ok(mend) if mend.is_needed() => Ok(Difference::Mend(Box::new(mend))),
            Ok(_) if work.wanted.is_absence() && earlier.may_have_made_anything() => {
                Err(Verdict::KnownAfterApply)
            }
            Ok(_) => Ok(Difference::Nothing),
        }
    }

    /// After a checked step has run.
    pub fn verify(&mut self, step: Step, rendered: &Arc<Rendered>) -> Verification {
        match self.checked_difference(step, rendered, Owed::Nothing) {
            Ok(Difference::CheckFails(output)) => Verification::Fails {
                problem: "its check still fails after it has run".into(),
                output,
            },
            Ok(Difference::Mend(mend)) => Verification::Fails {
                problem: format!("it ran, and still: {}", mend.describe()),
                output: String::new(),
            },
            Err(Verdict::Ask(question)) => Verification::Ask(question),
            Err(Verdict::CheckFailed(failure, _)) => Verification::Fails {
                problem: failure.to_string(),
                output: String::new(),
            },
            _ => Verification::Holds,
        }
    }

    pub(super) fn owed(&self, step: Step, case: &Case) -> Owed {
        match case.trigger() {
            None => Owed::Nothing,
            Some(reason) if self.records.owes_only_reload(step) => Owed::Reload(reason.to_string()),
            Some(reason) => Owed::Redo(reason.to_string()),
        }
    }

    /// Gives the survey back if its findings are known, and else asks.
    fn answered(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        survey: Survey,
    ) -> OrVerdict<Survey> {
        if self.facts.findings(step, &survey).is_some() {
            return Ok(survey);
        }
        let is_timed = has_timed_check(self.plan.task(step), rendered);
        Err(Verdict::Ask(Question::Survey {
            inquiry: self.inquiry(step, rendered, survey),
            timeout: rendered.timeout.filter(|_| is_timed),
            rendered: rendered.clone(),
        }))
    }

    fn findings(&self, step: Step, answered: &Survey) -> &Findings {
        let findings = self.facts.findings(step, answered);
        findings.expect("the survey has been answered")
    }
}

pub enum Verification {
    Holds,
    Fails { problem: String, output: String },
    Ask(Question),
}
