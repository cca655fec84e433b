//! Takes a step from one phase to the next, and says what the dispatcher is to do with it.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use super::batch::Batcher;
use super::diff;
use super::ending::{AfterRun, Ended};
use super::event::{Finished, Outcome};
use super::job::{Job, JobKind, Reply};
use super::local_files::LocalFiles;
use super::options::{Diffs, Mode, Options};
use super::output::Collector;
use super::pool::{Lease, SessionKey};
use super::question::{Answer, Question, Unanswered};
use super::sessions::{NoSession, Sessions};
use super::signals::Signals;
use super::step::{ActiveStep, Batch, Next, Phase, Reboot, Retry, Started};
use super::timers::TICK;
use crate::diagnostic::Error;
use crate::lifecycle::HostId;
use crate::plan::{Decider, Due, DueAfterApply, Node, Plan, Registered, Rendered, Step, Verdict};
use crate::playbook::Policy;
use crate::schedule::Scheduler;
use crate::state::Status;
use crate::transport::{Attempt, End, RefusalKind};

const MOST_LOST_QUESTIONS: u32 = 3;
const REBOOT_PATIENCE: Duration = Duration::from_secs(600);
const REBOOT_POLL: Duration = Duration::from_secs(1);

pub struct Driver<'a> {
    pub plan: &'a Plan<'a>,
    pub options: &'a Options,
    pub signals: &'a Signals,
    /// The hosts that must not start, and why.
    pub held: &'a HashMap<HostId, String>,
    pub decider: Decider<'a>,
    pub sessions: Sessions<'a>,
    pub local_files: LocalFiles,
}

/// Before a step is sent.
impl Driver<'_> {
    /// Takes a step that has a worker as far as it can go without its host.
    pub fn advance(&mut self, active: &mut ActiveStep, scheduler: &Scheduler<Node>) -> Next {
        let step = active.step;
        if active.is_rebooting() {
            return self.ask_whether_back(active);
        }
        if self.signals.is_stopping() {
            return Next::End(Finished::cancelled());
        }
        if let Some(why) = self.held.get(&step.host) {
            return end(Outcome::Blocked, why);
        }
        if self.local_files.must_wait(self.plan, step) {
            return Next::Park(TICK);
        }
        let verdict = match active.take_phase() {
            // A built source may have been rebuilt while the step waited.
            Phase::Due(due) if !self.plan.has_builders(step) => Verdict::Due(due),
            _ if self.options.mode == Mode::Adopt => self.decider.adopt(step),
            _ => self.decider.verdict(step),
        };
        self.follow(active, verdict, scheduler)
    }

    fn follow(
        &mut self,
        active: &mut ActiveStep,
        verdict: Verdict,
        scheduler: &Scheduler<Node>,
    ) -> Next {
        let step = active.step;
        match verdict {
            Verdict::Ask(question) => {
                self.ask(active, &question.rendered(), Question::ForVerdict(question))
            }
            Verdict::Due(due) if self.options.mode == Mode::Apply => {
                self.send(active, due, scheduler)
            }
            Verdict::Due(due) => self.preview(active, due),
            Verdict::Skipped => {
                self.decider.records.register(step, Registered::Missing);
                end(Outcome::Skipped, "`if` is false")
            }
            Verdict::Guarded(stamp) => {
                self.decider.records.note(step, Status::Skipped, &stamp);
                end(
                    Outcome::Skipped,
                    "`creates` or `unless` finds nothing to do",
                )
            }
            Verdict::UpToDate(stamp) => {
                if let Some(stamp) = stamp {
                    self.decider.records.note(step, Status::Done, &stamp);
                }
                end(Outcome::Unchanged, "up to date")
            }
            Verdict::Adopt(stamp) => {
                self.decider.records.adopt(step, &stamp);
                end(Outcome::Adopted, "recorded as done, without running")
            }
            Verdict::KnownAfterApply => {
                self.decider.preview_unknown(step);
                end(Outcome::KnownAfterApply, "known after apply")
            }
            Verdict::DueAfterApply(DueAfterApply {
                reason,
                stamp,
                effect,
            }) => {
                self.decider.preview_run(step, &stamp, effect);
                end(Outcome::WillRun, format!("{reason}; known after apply"))
            }
            Verdict::Blocked(why) if self.plan.is_destroy => end(Outcome::Failed, why),
            Verdict::Blocked(why) => end(Outcome::Blocked, why),
            Verdict::Failed(failure) => end(Outcome::Failed, failure),
        }
    }

    fn preview(&mut self, active: &mut ActiveStep, due: Box<Due>) -> Next {
        if self.wants_diff()
            && !self.plan.task(active.step).sensitive
            && let Some(question) = diff::question(&due)
        {
            let rendered = due.rendered.clone();
            active.phase = Phase::Due(due);
            return self.ask(active, &rendered, question);
        }
        Next::End(self.end_preview(active.step, &due, &[]))
    }

    fn wants_diff(&self) -> bool {
        self.options.mode == Mode::Preview(Diffs::Shown)
    }

    fn end_preview(&mut self, step: Step, due: &Due, old_files: &[Vec<u8>]) -> Finished {
        let outcome = if due.effect.is_change() {
            Outcome::WillRun
        } else {
            Outcome::WillRunAlways
        };
        let mut finished = Finished::new(outcome, &due.reason);
        if let Some(changes) = &due.changes {
            if self.wants_diff() {
                let secrecy = diff::secrecy(self.plan, &self.decider.records, step, &due.stamp);
                finished.diff = Some(diff::show(changes, old_files, secrecy));
            }
            self.decider.preview_write(step, &due.rendered, changes);
        }
        self.decider.preview_run(step, &due.stamp, due.effect);
        finished
    }

    fn send(
        &mut self,
        active: &mut ActiveStep,
        due: Box<Due>,
        scheduler: &Scheduler<Node>,
    ) -> Next {
        if due.has_nothing_to_send() {
            let started = self.batcher(scheduler).start(active.id, due);
            return Next::End(
                self.record_end(started, Ended::without_exit_status())
                    .finished,
            );
        }
        let rendered = due.rendered.clone();
        if self.plan.task(active.step).action.reboots() && active.boot_id.is_none() {
            active.phase = Phase::Due(due);
            return self.ask(active, &rendered, Question::BootId);
        }
        let mut lease = match self.sessions.lease(active.step, &rendered) {
            Ok(lease) => lease,
            Err(lack) => {
                active.phase = Phase::Due(due);
                return self.without_session(active, lack);
            }
        };
        // Only a step that is really about to be sent may become unknown.
        if !lease.session.is_ready(rendered.sudo.as_deref()) {
            active.phase = Phase::Due(due);
            return Next::Send(Job::new(active.id, lease, &rendered, JobKind::Open));
        }
        let (batch, orders) = self.batcher(scheduler).gather(active.id, due);
        active.phase = Phase::Sent(batch);
        Next::Send(Job::new(
            active.id,
            lease,
            &rendered,
            JobKind::Perform(orders),
        ))
    }

    fn ask(&mut self, active: &ActiveStep, rendered: &Rendered, question: Question) -> Next {
        match self.sessions.lease(active.step, rendered) {
            Ok(lease) => Next::Send(Job::new(active.id, lease, rendered, JobKind::Ask(question))),
            Err(lack) => self.without_session(active, lack),
        }
    }

    fn without_session(&mut self, active: &ActiveStep, lack: NoSession) -> Next {
        match lack {
            NoSession::NoRoom => Next::Park(TICK),
            NoSession::BadSettings(failure) => end(Outcome::Failed, failure),
            NoSession::Unreachable(key, failure, kind) => {
                self.unreachable(active, key, failure, kind)
            }
        }
    }
}

/// When a worker comes back.
impl<'a> Driver<'a> {
    pub fn take_reply(&mut self, active: &mut ActiveStep, lease: Lease, reply: Reply) -> Next {
        let key = lease.key.clone();
        self.sessions.give_back(lease);
        match reply {
            Reply::Attempted(attempt) => self.attempted(active, key, attempt),
            Reply::Answered(answer) if active.is_rebooting() => {
                self.answered_after_reboot(active, answer)
            }
            Reply::Answered(answer) => self.answered(active, answer),
            Reply::Ended(end, collector) => self.ended(active, end, *collector),
        }
    }

    fn attempted(&mut self, active: &ActiveStep, key: SessionKey, attempt: Attempt) -> Next {
        match attempt {
            Attempt::Ready => Next::Advance,
            Attempt::Later { delay, why } => Next::Wait(delay, why),
            Attempt::Unreachable { failure, kind } => self.unreachable(active, key, failure, kind),
            // An earlier step, which a preview does not run, may be what makes the user.
            Attempt::Denied(_) if self.decider.hosts_with_work().contains(&key.host) => {
                end(Outcome::KnownAfterApply, "known after apply")
            }
            Attempt::Denied(failure) => end(Outcome::Failed, failure),
        }
    }

    fn unreachable(
        &mut self,
        active: &ActiveStep,
        key: SessionKey,
        failure: Error,
        kind: RefusalKind,
    ) -> Next {
        if active.is_rebooting() {
            return match kind {
                RefusalKind::NotUp | RefusalKind::Login => wait_for_reboot(REBOOT_POLL),
                RefusalKind::WrongKey | RefusalKind::Fatal => end(Outcome::Unknown, failure),
            };
        }
        let host = &self.plan.context.fleet[key.host];
        let next = if host.is_gone() && matches!(kind, RefusalKind::NotUp | RefusalKind::WrongKey) {
            let why = format!(
                "{} has left, and its pinned key does not answer ({})",
                host.name, failure.message
            );
            end(Outcome::Skipped, why)
        } else {
            end(Outcome::Unreachable, &failure)
        };
        self.sessions.note_unreachable(key, failure, kind);
        next
    }

    fn answered(&mut self, active: &mut ActiveStep, answer: Result<Answer, Unanswered>) -> Next {
        match answer {
            Ok(Answer::Facts(facts)) => {
                for (step, fact) in facts {
                    self.decider.learn(step, fact);
                }
            }
            Ok(Answer::BootId(boot_id)) => active.boot_id = Some(boot_id),
            Ok(Answer::OldFiles(old_files)) => {
                if let Phase::Due(due) = active.take_phase() {
                    return Next::End(self.end_preview(active.step, &due, &old_files));
                }
            }
            Err(Unanswered::Lost(cause)) if active.lost_questions >= MOST_LOST_QUESTIONS => {
                return end(
                    Outcome::Unreachable,
                    format!("the connection keeps being lost: {cause}"),
                );
            }
            Err(Unanswered::Lost(_)) => active.lost_questions += 1,
            Err(Unanswered::Failed(finished)) => return Next::End(*finished),
        }
        Next::Advance
    }

    /// The step has succeeded, and its host has started the next of its batch, which is returned.
    pub fn passed(
        &mut self,
        mut active: ActiveStep,
        collector: Collector,
    ) -> (Finished, ActiveStep) {
        let Batch { running, mut ahead } = take_batch(&mut active);
        let mut ended = Ended::exited_with_0();
        ended.finished.tail = collector.tail;
        let finished = self.record_end(running, ended).finished;

        let running = ahead
            .pop_front()
            .expect("the host starts only what was sent");
        let mut next = ActiveStep::new(running.id, running.step);
        next.phase = Phase::Sent(Batch { running, ahead });
        (finished, next)
    }

    fn ended(
        &mut self,
        active: &mut ActiveStep,
        heard: io::Result<End>,
        collector: Collector,
    ) -> Next {
        let Batch { running, ahead } = take_batch(active);
        // Without the host's word that they never began, those sent ahead stay unknown in state.
        if heard.is_ok() {
            for started in ahead.into_iter().rev() {
                self.take_back(started);
            }
        }
        match AfterRun::of(
            self.plan,
            running.step,
            &running.due.rendered,
            heard,
            collector,
        ) {
            AfterRun::FileExists => {
                self.take_back(running);
                self.decider.note_existing(active.step);
                Next::Advance
            }
            AfterRun::Rebooting(once_back) => {
                let deadline =
                    Instant::now() + running.due.rendered.timeout.unwrap_or(REBOOT_PATIENCE);
                active.phase = Phase::Rebooting(Box::new(Reboot {
                    started: running,
                    deadline,
                    once_back,
                }));
                wait_for_reboot(REBOOT_POLL / 2)
            }
            AfterRun::Ended(ended) if self.may_retry(active, &running, ended.status) => {
                self.retry(active, running, ended)
            }
            AfterRun::Ended(ended) => Next::End(self.record_end(running, ended).finished),
        }
    }

    fn may_retry(&self, active: &ActiveStep, started: &Started, status: Status) -> bool {
        let may_repeat = match status {
            Status::Failed => true,
            Status::Unknown => self.plan.task(active.step).policy != Policy::Once,
            _ => false,
        };
        may_repeat && active.retries < started.due.rendered.retries && !self.signals.is_stopping()
    }

    fn retry(&mut self, active: &mut ActiveStep, started: Started, ended: Ended) -> Next {
        let Recorded { finished, due } = self.record_end(
            started,
            Ended {
                result: None,
                ..ended
            },
        );
        active.retries += 1;
        let retry = Retry {
            why: finished.explanation(),
            attempt: active.retries + 1,
            of: due.rendered.retries.saturating_add(1),
            delay: due.rendered.delay,
        };
        // A file is compared with the host afresh.
        if !self.plan.task(active.step).action.is_file() {
            active.phase = Phase::Due(due);
        }
        Next::Retry(retry)
    }

    fn ask_whether_back(&mut self, active: &mut ActiveStep) -> Next {
        if self.signals.is_killing() {
            return end(Outcome::Interrupted, "stopped while the host was rebooting");
        }
        if let Phase::Rebooting(reboot) = &active.phase
            && Instant::now() <= reboot.deadline
        {
            return self.ask(active, &reboot.started.due.rendered, Question::BootId);
        }
        let why = "the host did not come back with a new boot id";
        let reboot = take_reboot(active);
        let mut ended = Ended::new(Status::Unknown, Outcome::TimedOut, why);
        ended.finished.tail = reboot.once_back.finished.tail;
        Next::End(self.record_end(reboot.started, ended).finished)
    }

    fn answered_after_reboot(
        &mut self,
        active: &mut ActiveStep,
        answer: Result<Answer, Unanswered>,
    ) -> Next {
        match answer {
            Ok(Answer::BootId(now)) if active.boot_id.as_ref() != Some(&now) => {
                let reboot = take_reboot(active);
                Next::End(self.record_end(reboot.started, reboot.once_back).finished)
            }
            _ => wait_for_reboot(REBOOT_POLL),
        }
    }

    /// For a job that never left the outbox.
    pub fn withdraw(&mut self, active: &mut ActiveStep, job: Job) -> Next {
        self.sessions.give_back(job.lease);
        if let Phase::Sent(Batch { running, ahead }) = active.take_phase() {
            for started in ahead.into_iter().rev() {
                self.take_back(started);
            }
            self.take_back(running);
        }
        Next::End(Finished::cancelled())
    }

    /// Of a batch the latest goes first, since one start may have marked a record that the next one
    /// replaced.
    fn take_back(&mut self, started: Started) {
        self.local_files.end(started.id);
        self.decider.records.undo(started.undo);
    }

    fn record_end(&mut self, started: Started, ended: Ended) -> Recorded {
        let Started {
            id,
            step,
            due,
            undo,
        } = started;
        let Ended {
            status,
            mut finished,
            result,
        } = ended;
        self.local_files.end(id);
        self.decider.end(step, &due, undo, status, result);
        if finished.outcome.passes() {
            finished.outcome = if due.effect.is_change() {
                Outcome::Changed
            } else {
                Outcome::Ran
            };
            finished.reason = due.reason.to_string();
        }
        Recorded { finished, due }
    }

    fn batcher<'b>(&'b mut self, scheduler: &'b Scheduler<Node>) -> Batcher<'a, 'b> {
        Batcher {
            plan: self.plan,
            options: self.options,
            scheduler,
            decider: &mut self.decider,
            local_files: &mut self.local_files,
        }
    }
}

/// A step whose end is in its record.
struct Recorded {
    finished: Finished,
    /// For another try.
    due: Box<Due>,
}

fn take_batch(active: &mut ActiveStep) -> Batch {
    let Phase::Sent(batch) = active.take_phase() else {
        unreachable!("a host ends only what was sent")
    };
    batch
}

fn take_reboot(active: &mut ActiveStep) -> Reboot {
    let Phase::Rebooting(reboot) = active.take_phase() else {
        unreachable!("only a rebooting step is waited for")
    };
    *reboot
}

fn end(outcome: Outcome, reason: impl ToString) -> Next {
    Next::End(Finished::new(outcome, reason))
}

fn wait_for_reboot(delay: Duration) -> Next {
    Next::Wait(delay, "rebooting".into())
}
