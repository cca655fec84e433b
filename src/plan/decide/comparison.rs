//! The two things that only a host can say of a step: whether its guard holds, and how it differs
//! from the step's work.

use std::sync::Arc;

use super::forecast::Forecast;
use super::inquiry::has_timed_check;
use super::{Decider, Due, OrVerdict, Purpose, Question, Verdict};
use crate::action::{Change, Delivery, Difference, Host, Owed, Work};
use crate::plan::rerun::Case;
use crate::plan::{Rendered, Step};
use crate::transport::{Findings, Found, Survey};

impl Decider<'_> {
    pub(super) fn guard_holds(&self, step: Step, rendered: &Arc<Rendered>) -> OrVerdict<bool> {
        let Some(guard) = &rendered.guard else {
            return Ok(false);
        };
        match self.knowledge.guard_holds(step) {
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
        if self.plan.context.fleet[rendered.target].is_coming() {
            let nothing = vec![Found::default(); delivery.survey().probe.paths.len()];
            let changes = delivery.compare(&nothing, &[]).map_err(Verdict::Failed)?;
            return Ok(Difference::of_files(changes));
        }
        // A new small file is sent unasked, on condition that it is absent.
        let may_be_absent = self.records.get(step).is_none()
            && !self.knowledge.is_existing(step)
            && !self.knowledge.is_surveyed(step);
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
        self.spare_kept_paths(step, rendered, &delivery.root, &mut changes)?;
        self.without_overwritten(step, changes, forecast)
    }

    /// For a file that is on its host already, and whose record does not say so. State may then
    /// have an older content of it, and take ours for somebody's edit.
    pub(super) fn note_found_files(&mut self, step: Step, rendered: &Arc<Rendered>) {
        if let Work::Delivery(delivery) = &rendered.work
            && let Some(findings) = self.knowledge.findings(step, &delivery.survey())
        {
            let deeds = delivery.deeds_of_finding(&findings.found);
            self.note_deeds(step, rendered, deeds);
        }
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
        let host = self.host(step, rendered, &survey, owed);
        let found = rendered.work.check(&host);
        let task = self.plan.task(step);
        if let Some(verdict) =
            self.previewed[rendered.target].overrule(task, &rendered.work, &host, &found)
        {
            return Err(verdict);
        }
        found.map_err(|failure| Verdict::CheckFailed(failure, rendered.clone()))
    }

    /// After a checked step has run.
    pub fn verify(&mut self, step: Step, due: &mut Due) -> Verification {
        let rendered = &due.rendered;
        let survey = rendered.work.survey_afterwards().unwrap_or_default();
        let survey = match self.answered(step, rendered, survey) {
            Ok(survey) => survey,
            Err(question) => return Verification::Ask(*question),
        };
        let host = self.host(step, rendered, &survey, Owed::Nothing);
        let (problem, output) = match rendered.work.check(&host) {
            Ok(Difference::Nothing) => {
                for deed in &mut due.deeds {
                    deed.complete(|thing| host.content_of_thing(thing));
                }
                return Verification::Holds;
            }
            Ok(Difference::CheckFails(output)) => {
                ("its check still fails after it has run".into(), output)
            }
            Ok(Difference::Mend(mend)) => (
                format!("it ran, and still: {}", mend.describe()),
                String::new(),
            ),
            Ok(Difference::Files(_) | Difference::Unknown) => unreachable!("the step is checked"),
            Err(failure) => (failure.to_string(), String::new()),
        };
        Verification::Fails { problem, output }
    }

    pub(super) fn host<'h>(
        &'h self,
        step: Step,
        rendered: &Rendered,
        answered: &'h Survey,
        owed: Owed,
    ) -> Host<'h> {
        Host {
            survey: answered,
            findings: self.findings(step, answered),
            owed,
            previewed: self.previewed[rendered.target].files(),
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
    pub(super) fn answered(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        survey: Survey,
    ) -> Result<Survey, Box<Question>> {
        if self.knowledge.findings(step, &survey).is_some() {
            return Ok(survey);
        }
        let is_timed = has_timed_check(self.plan.task(step), rendered);
        let timeout = if is_timed { rendered.timeout } else { None };
        Err(Box::new(Question::Survey {
            inquiry: self.inquiry(step, rendered, survey),
            timeout,
            rendered: rendered.clone(),
        }))
    }

    fn findings(&self, step: Step, answered: &Survey) -> &Findings {
        let findings = self.knowledge.findings(step, answered);
        findings.expect("the survey has been answered")
    }
}

impl From<Box<Question>> for Verdict {
    fn from(question: Box<Question>) -> Self {
        Self::Ask(*question)
    }
}

pub enum Verification {
    Holds,
    Fails { problem: String, output: String },
    Ask(Question),
}
