//! Questions to hosts, which change nothing there; and the steps that a run only previews.

use std::time::{Duration, Instant};

use super::diff::Secrecy;
use super::dispatcher::Dispatcher;
use super::job::Request;
use super::question::{Answer, Question, Unanswered};
use super::{Finished, Mode, Outcome, diff};
use crate::plan::{Due, Effect, Rebuild, Registered, Rendered, Stamp, Step};
use crate::schedule::StepId;
use crate::state::{HoldsSecret, Record, Status};
use crate::transport::Level;

const MOST_LOST_QUESTIONS: u32 = 3;

impl Dispatcher<'_> {
    fn put(&mut self, id: StepId, rendered: &Rendered, question: Question) {
        if let Some(link) = self.link(id, rendered) {
            self.dispatch(id, link, rendered, Request::Ask(question));
        }
    }

    pub(super) fn ask(&mut self, id: StepId, question: crate::plan::Question) {
        self.put(id, &question.rendered(), Question::ForVerdict(question));
    }

    pub(super) fn ask_boot_id(&mut self, id: StepId, rendered: &Rendered) {
        self.put(id, rendered, Question::BootId);
    }

    pub(super) fn await_reboot(&mut self, id: StepId) {
        let active = self.entry(id);
        let (rendered, is_overdue) = (
            active.due.as_ref().map(|due| due.rendered.clone()),
            active.rebooted.is_some_and(|deadline| Instant::now() > deadline),
        );
        match rendered {
            _ if self.runner.signals.interrupt.level() == Level::Killing => {
                self.finish(id, Finished::new(Outcome::Interrupted, "stopped while the host was rebooting"))
            }
            Some(rendered) if !is_overdue => self.ask_boot_id(id, &rendered),
            _ => {
                let tail = std::mem::take(&mut self.entry(id).tail);
                self.complete(
                    id,
                    Status::Unknown,
                    None,
                    Finished {
                        tail,
                        ..Finished::new(Outcome::TimedOut, "the host did not come back with a new boot id")
                    },
                );
            }
        }
    }

    pub(super) fn answered(&mut self, id: StepId, answer: Result<Answer, Unanswered>) {
        let active = self.entry(id);
        if active.rebooted.is_some() {
            if !matches!(&answer, Ok(Answer::BootId(now)) if Some(now) != active.boot_id.as_ref()) {
                return self.wait(id, Duration::from_secs(1), "rebooting".into());
            }
            let tail = std::mem::take(&mut active.tail);
            return self.complete(
                id,
                Status::Done,
                None,
                Finished { tail, ..Finished::new(Outcome::Changed, "rebooted") },
            );
        }
        match answer {
            Err(Unanswered::Lost(cause)) if active.lost_questions >= MOST_LOST_QUESTIONS => {
                return self.finish(
                    id,
                    Finished::new(Outcome::Unreachable, format!("the connection keeps being lost: {cause}")),
                );
            }
            Err(Unanswered::Lost(_)) => active.lost_questions += 1,
            Err(Unanswered::Failed(finished)) => return self.finish(id, *finished),
            Ok(Answer::Facts(facts)) => {
                for (step, fact) in facts {
                    self.decider.learn(step, fact);
                }
            }
            Ok(Answer::BootId(boot_id)) => active.boot_id = Some(boot_id),
            Ok(Answer::OldFiles(old_files)) => {
                if let Some(due) = active.due.take() {
                    return self.show_due(id, &due, &old_files);
                }
            }
        }
        self.advance(id);
    }

    pub(super) fn preview(&mut self, id: StepId, due: Box<Due>) {
        let wants_diff =
            self.runner.options.mode == Mode::Preview { diff: true } && !self.plan.task(self.step(id)).sensitive;
        let Some(question) = due.changes.as_deref().filter(|_| wants_diff).and_then(diff::question) else {
            return self.show_due(id, &due, &[]);
        };
        let rendered = due.rendered.clone();
        self.entry(id).due = Some(due);
        self.put(id, &rendered, question);
    }

    fn show_due(&mut self, id: StepId, due: &Due, old_contents: &[Vec<u8>]) {
        let step = self.step(id);
        let secrecy = if self.plan.task(step).sensitive {
            Secrecy::Whole
        } else if due.stamp.holds_secret == HoldsSecret::Yes
            || self.decider.records.may_replace_secret(step, &due.stamp)
        {
            Secrecy::OldLines
        } else {
            Secrecy::KnownValues
        };
        let changes = due.changes.as_deref().filter(|_| self.runner.options.mode == Mode::Preview { diff: true });
        let diff = changes.map(|changes| diff::show(changes, old_contents, secrecy));
        if let Some(changes) = &due.changes {
            self.decider.preview_write(step, &due.rendered, changes);
        }
        self.preview_as_run(step, &due.stamp, due.effect);
        self.finish(
            id,
            Finished {
                diff,
                ..Finished::new(
                    if due.effect.is_change() { Outcome::WillRun } else { Outcome::WillRunAlways },
                    &due.reason,
                )
            },
        );
    }

    /// Lets later decisions go as if the step had run.
    pub(super) fn preview_as_run(&mut self, step: Step, stamp: &Stamp, effect: Effect) {
        let is_change = effect.is_change();
        let may_fail_again = effect == Effect::Retry && self.plan.task(step).may_fail;
        if may_fail_again {
            self.decider.note_uncertain(step);
        }
        let started = self.started_record(step, stamp, is_change && !may_fail_again);
        self.record(step, Some(Record { status: Status::Done, ..started }));
        self.register(step, Registered::AfterApply);
        self.decider.preview_build(step, if is_change { Rebuild::WithChange } else { Rebuild::AsUsual });
        self.has_work[step.host] |= is_change;
    }

    /// For a step of which only a real run can know whether it is due.
    pub(super) fn leave_open(&mut self, step: Step) -> Finished {
        self.decider.note_uncertain(step);
        self.decider.preview_build(step, Rebuild::AsUsual);
        self.register(step, Registered::AfterApply);
        Finished::new(Outcome::KnownAfterApply, "known after apply")
    }

    pub(super) fn adopt(&mut self, id: StepId, stamp: Stamp) {
        let step = self.step(id);
        let saved = self.decider.records.get(step).and_then(|record| record.result.clone());
        if saved.is_none() {
            self.register(step, Registered::AfterApply);
        }
        let started = self.started_record(step, &stamp, false);
        self.record(step, Some(Record { status: Status::Done, result: saved, ..started }));
        self.finish(id, Finished::new(Outcome::Adopted, "recorded as done, without running"));
    }
}
