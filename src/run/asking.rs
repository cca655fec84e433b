//! Questions to hosts, which change nothing there; and the steps that a run only previews.

use std::io;
use std::time::{Duration, Instant};

use super::diff::Secrecy;
use super::dispatcher::Dispatcher;
use super::worker::{Answer, Errand};
use super::{Finished, Mode, Outcome, diff};
use crate::plan::{Due, Effect, Fact, Finding, Question, Rebuild, Registered, Rendered, Stamp, Step};
use crate::schedule::StepId;
use crate::state::{HoldsSecret, Record, Status};
use crate::transport::{Command, End, Level, Operation, Probe, Stop};

/// What a step has asked, and will need in order to read the answer.
pub(super) enum Asked {
    Files(usize, Vec<(Step, Probe)>),
    Guard(usize, Step),
    OldContent,
    BootId,
}

const MOST_LOST_QUESTIONS: u32 = 3;
const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime";

impl Dispatcher<'_> {
    fn put(&mut self, id: StepId, rendered: &Rendered, asked: Asked, questions: Vec<(Operation, usize)>) {
        let timeout = rendered.timeout.filter(|_| matches!(asked, Asked::Guard(..)));
        self.entry(id).asked = Some(asked);
        if let Some(link) = self.link(id, rendered) {
            self.dispatch(id, link, rendered, timeout, Errand::Ask(questions));
        }
    }

    pub(super) fn ask(&mut self, id: StepId, question: Question) {
        match question {
            Question::Guard { step, rendered } => {
                let questions = rendered.guard.iter().map(|guard| (Operation::Run(guard.clone()), 0)).collect();
                self.put(id, &rendered, Asked::Guard(rendered.target, step), questions);
            }
            Question::Files { probes, rendered } => {
                let whole = joined(&probes);
                let limit = whole.longest_answer();
                self.put(id, &rendered, Asked::Files(rendered.target, probes), vec![(Operation::Probe(whole), limit)]);
            }
        }
    }

    pub(super) fn ask_boot_id(&mut self, id: StepId, rendered: &Rendered) {
        self.put(id, rendered, Asked::BootId, vec![(Operation::Run(Command::shell(BOOT_ID)), 256)]);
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

    pub(super) fn answered(&mut self, id: StepId, answers: io::Result<Vec<Answer>>) {
        let active = self.entry(id);
        let (asked, has_rebooted) = (active.asked.take(), active.rebooted.is_some());
        if has_rebooted {
            let now = answers.into_iter().flatten().find(Answer::has_succeeded).map(|answer| answer.stdout);
            if now.is_none() || now == active.boot_id {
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
        let answers = match answers {
            Ok(answers) => answers,
            Err(cause) if active.lost_questions >= MOST_LOST_QUESTIONS => {
                return self.finish(
                    id,
                    Finished::new(Outcome::Unreachable, format!("the connection keeps being lost: {cause}")),
                );
            }
            Err(_) => {
                active.lost_questions += 1;
                return self.advance(id);
            }
        };
        let (Some(asked), Some(answer)) = (asked, answers.first()) else { return self.advance(id) };
        let failed = |what: &str| {
            let outcome = match answer.end {
                Some(End::Stopped { by: Stop::Interrupt, .. }) => Outcome::Cancelled,
                Some(End::Stopped { by: Stop::Timeout, .. }) => Outcome::TimedOut,
                _ => Outcome::Failed,
            };
            Finished {
                tail: crate::text::printable(&String::from_utf8_lossy(&answer.stderr)),
                ..Finished::new(outcome, what)
            }
        };
        match asked {
            Asked::Guard(target, step) if matches!(answer.end, Some(End::Exited { .. })) => {
                self.decider.learn(step, Fact { target, finding: Finding::GuardHolds(answer.has_succeeded()) })
            }
            Asked::Guard(..) => return self.finish(id, failed("`unless` did not finish")),
            Asked::Files(target, probes) => {
                let Some(found) = joined(&probes).parse(&answer.stdout).filter(|_| answer.has_succeeded()) else {
                    return self.finish(id, failed("cannot look at the files on the host"));
                };
                let mut found = found.into_iter();
                for (step, probe) in probes {
                    let found = found.by_ref().take(probe.paths.len()).collect();
                    self.decider.learn(step, Fact { target, finding: Finding::Files(probe, found) });
                }
            }
            Asked::BootId if answer.has_succeeded() => self.entry(id).boot_id = Some(answer.stdout.clone()),
            Asked::BootId => return self.finish(id, failed("cannot read the host's boot id, which `reboot` needs")),
            Asked::OldContent => {
                let due = self.entry(id).due.take();
                return due.into_iter().for_each(|due| self.show_due(id, &due, &answers));
            }
        }
        self.advance(id);
    }

    pub(super) fn preview(&mut self, id: StepId, due: Box<Due>) {
        let wants_diff =
            self.runner.options.mode == Mode::Preview { diff: true } && !self.plan.task(self.step(id)).sensitive;
        let questions = due.changes.as_deref().filter(|_| wants_diff).map(diff::questions).unwrap_or_default();
        if questions.is_empty() {
            return self.show_due(id, &due, &[]);
        }
        let rendered = due.rendered.clone();
        self.entry(id).due = Some(due);
        self.put(id, &rendered, Asked::OldContent, questions);
    }

    fn show_due(&mut self, id: StepId, due: &Due, old_contents: &[Answer]) {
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

fn joined(probes: &[(Step, Probe)]) -> Probe {
    let paths = probes.iter().flat_map(|(_, probe)| probe.paths.iter().cloned()).collect();
    Probe {
        paths,
        bytes: probes.iter().map(|(_, probe)| probe.bytes).sum(),
        wants_names: probes.iter().any(|(_, probe)| probe.wants_names),
    }
}
