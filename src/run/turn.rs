//! A step's turn: its verdict, and what that leads to.

use super::dispatcher::{Dispatcher, TICK};
use super::{Finished, Mode, Outcome};
use crate::diagnostic::Result;
use crate::plan::{DueAfterApply, Registered, Role, Step, Verdict};
use crate::playbook::When;
use crate::schedule::StepId;
use crate::state::{Record, Status, Store};

impl Dispatcher<'_> {
    /// Takes a step that has a worker as far as it can go without its host.
    pub(super) fn advance(&mut self, id: StepId) {
        self.clock.start(id);
        let Some(step) = self.plan.graph[id].step else { return self.release(id, true) };
        if self.plan.graph[id].role == Role::Assume {
            return self.release(id, self.decider.is_assumed_done(step));
        }
        if self.active.get(&id).is_some_and(|active| active.rebooted.is_some()) {
            return self.await_reboot(id);
        }
        if self.runner.signals.is_stopping() {
            return self.finish(id, Finished::new(Outcome::Cancelled, "the run was stopped"));
        }
        if let Some(why) = self.runner.held.get(&step.host) {
            return self.finish(id, Finished::new(Outcome::Blocked, why));
        }
        if self.local_files.must_wait(self.plan, step) {
            return self.park(id, TICK);
        }
        // A source may have been rebuilt while the step waited for its host.
        let decided = self.active.get_mut(&id).and_then(|active| active.due.take());
        let verdict = match decided.filter(|_| !self.plan.has_builders(step)) {
            Some(due) => Verdict::Due(due),
            None if self.runner.options.mode == Mode::Adopt => match self.decider.stamp(step) {
                Ok(Some(stamp)) => return self.adopt(id, stamp),
                Ok(None) => Verdict::Skipped,
                Err(failure) => Verdict::Failed(failure),
            },
            None => self.decider.decide(step),
        };
        let finished = match verdict {
            Verdict::Ask(question) => return self.ask(id, question),
            Verdict::Due(due) if self.runner.options.mode == Mode::Apply => return self.start(id, due),
            Verdict::Due(due) => return self.preview(id, due),
            Verdict::Skipped => {
                self.register(step, Registered::Missing);
                Finished::new(Outcome::Skipped, "`if` is false")
            }
            Verdict::Guarded(stamp) => {
                self.note(step, Status::Skipped, stamp);
                Finished::new(Outcome::Skipped, "`creates` or `unless` finds nothing to do")
            }
            Verdict::UpToDate(stamp) => {
                if let Some(stamp) = stamp {
                    self.note(step, Status::Done, stamp);
                }
                Finished::new(Outcome::Unchanged, "up to date")
            }
            Verdict::KnownAfterApply => self.leave_open(step),
            Verdict::DueAfterApply(DueAfterApply { reason, stamp, effect }) => {
                self.preview_as_run(step, &stamp, effect);
                Finished::new(Outcome::WillRun, format!("{reason}; known after apply"))
            }
            Verdict::Blocked(why) => {
                Finished::new(if self.plan.is_destroy { Outcome::Failed } else { Outcome::Blocked }, why)
            }
            Verdict::Failed(failure) => Finished::new(Outcome::Failed, failure),
        };
        self.finish(id, finished);
    }

    pub(super) fn with_store(&mut self, write: impl FnOnce(&mut Store) -> Result<()>) {
        if let Some(Err(failure)) = self.runner.store.as_deref_mut().map(write) {
            self.abort(failure);
        }
    }

    /// Changes a record here and in state, and returns the old one.
    pub(super) fn record(&mut self, step: Step, record: Option<Record>) -> Option<Record> {
        let task = self.plan.task(step);
        // A task that runs only to give a hook its result leaves no trace.
        if self.plan.is_destroy && task.when == When::Create {
            return None;
        }
        if let Some(row) = self.runner.rows.get(step.host).copied().flatten() {
            self.with_store(|store| store.save_record(row, &task.key, record.as_ref()));
        }
        self.decider.records.set(step, record)
    }

    /// Like `record`, but state takes it only once its result can no longer turn out to be secret.
    pub(super) fn record_with_result(&mut self, step: Step, record: Record) {
        let task = self.plan.task(step);
        if let Some(row) = self.runner.rows.get(step.host).copied().flatten() {
            self.with_store(|store| store.save_record_with_result(row, &task.key, record.clone()));
        }
        self.decider.records.set(step, Some(record));
    }

    pub(super) fn register(&mut self, step: Step, outcome: Registered) {
        self.decider.records.register(step, outcome);
    }
}
