//! Whether a step is due, and why. `plan` and `apply` both ask here, so they cannot disagree.
//!
//! Nothing here touches a host. Where an answer depends on one, the verdict is a question, and
//! the runner comes back with the fact.

mod builds;
mod facts;
mod fingerprint;
mod forecast;
mod overwrites;
mod prepare;

use std::collections::HashMap;
use std::sync::Arc;

use super::rehearse::StandIns;
use super::render::Renderer;
use super::{Change, Ledger, Plan, Records, Rendered, Step, TaskId, Work};
use crate::diagnostic::{Error, error};
use crate::digest::Key;
use crate::playbook::{Run, When};
use crate::state::{Record, Status};
use crate::template::Value;
use crate::text::quote;
use builds::Builds;
pub use builds::Rebuild;
use facts::{About, Knowledge};
pub use facts::{Fact, Question};
pub(super) use fingerprint::Fingerprint;
pub use fingerprint::Stamp;
use fingerprint::was_never_rendered;
use forecast::Forecast;
use prepare::Prepared;

pub enum Verdict {
    /// Its `if` is false.
    Skipped,
    /// It is due, but `creates` or `unless` finds nothing to do.
    Satisfied(Stamp),
    /// With a stamp where the record has to be brought up to date.
    UpToDate(Option<Stamp>),
    Due(Box<Due>),
    /// It depends on a result that a plan cannot have. `reason` is set if it is due regardless.
    Later {
        reason: Option<String>,
        stamp: Stamp,
        effect: Effect,
    },
    Ask(Question),
    Blocked(String),
    Failed(Error),
}

pub struct Due {
    pub rendered: Arc<Rendered>,
    pub reason: String,
    pub stamp: Stamp,
    /// For a file: what differs on the host, or `None` if the host was not asked.
    pub changes: Option<Vec<Change>>,
    pub effect: Effect,
}

/// What running a step means for the tasks below it.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Change,
    /// It failed before and is only tried again. If it fails again, that sets off nothing.
    Retry,
    /// It is `run: always`, and runs only for that.
    Routine,
}

impl Effect {
    pub fn is_change(self) -> bool {
        self != Self::Routine
    }
}

pub struct Decider<'a> {
    plan: &'a Plan<'a>,
    pub records: Records<'a>,
    renderer: Renderer<'a>,
    stand_ins: StandIns,
    by_host: HashMap<TaskId, (Value, bool)>,
    knowledge: Vec<Knowledge>,
    builds: Builds,
    /// Counts the commands that have run on each host.
    epochs: Vec<u32>,
    /// Steps really run, so commands void facts.
    is_applying: bool,
}

/// An early verdict ends the deciding.
type Deciding<T> = Result<T, Verdict>;

impl<'a> Decider<'a> {
    pub fn new(plan: &'a Plan<'a>, ledger: Ledger, key: Key, is_applying: bool) -> Self {
        let hosts = &plan.context.fleet.hosts;
        Self {
            plan,
            records: Records::new(plan, ledger),
            renderer: Renderer { plan, key: Some(key) },
            stand_ins: StandIns::default(),
            by_host: HashMap::new(),
            builds: Builds::default(),
            knowledge: hosts.iter().map(|_| Knowledge::default()).collect(),
            epochs: vec![0; hosts.len()],
            is_applying,
        }
    }

    pub fn decide(&mut self, step: Step) -> Verdict {
        self.verdict(step).unwrap_or_else(|early| early)
    }

    /// For `--adopt`: what to record, unless the step is skipped.
    pub fn stamp(&mut self, step: Step) -> Result<Option<Stamp>, Verdict> {
        Ok(match self.prepare_in_turn(step)? {
            Prepared::Skipped => None,
            Prepared::Ready(rendered, fingerprint) => Some(fingerprint.stamp(Some(&rendered))),
            Prepared::Outlined(fingerprint, _) => Some(fingerprint.stamp(None)),
        })
    }

    /// Whether a step outside `--limit` counts as done.
    pub fn is_assumed_done(&self, step: Step) -> bool {
        let record = self.records.get(step);
        let passes = |status| {
            matches!(status, Status::Done | Status::Skipped)
                || (status == Status::Failed && self.plan.task(step).may_fail)
        };
        record.is_some_and(|record| passes(record.status)) || self.plan.is_plainly_skipped(step)
    }

    fn verdict(&mut self, step: Step) -> Deciding<Verdict> {
        let task = self.plan.task(step);
        let record = self.records.get(step).cloned();
        let record = record.as_ref();
        if let Some(verdict) = self.verdict_on_rerunning_once(step, record) {
            return Ok(verdict);
        }
        let (rendered, fingerprint) = match self.prepare_in_turn(step)? {
            Prepared::Skipped => return Ok(Verdict::Skipped),
            Prepared::Ready(rendered, fingerprint) => (rendered, fingerprint),
            Prepared::Outlined(fingerprint, missing) => {
                return Ok(self.verdict_without_results(step, &fingerprint, record, missing));
            }
        };
        let stamp = fingerprint.stamp(Some(&rendered));
        let own_reason = self.own_reason(step, &fingerprint, record);
        // A staged file whose source changed sets off its commands even if the host has it.
        let must_set_off_anyway = own_reason.is_some() && task.run == Some(Run::OnChange) && record.is_some();
        let reason = if own_reason.is_some() { own_reason } else { self.other_reason(step)? };
        let Some(reason) = reason else {
            let may_become_due = self.follows_uncertain(step) || self.rebuild_of(step).is_some();
            return Ok(if may_become_due { left_open(stamp) } else { up_to_date(stamp, record) });
        };
        if self.is_satisfied(step, &rendered)? {
            return Ok(Verdict::Satisfied(stamp));
        }
        if task.run == Some(Run::Always) && self.follows_uncertain(step) {
            self.note_uncertain(step);
        }
        let changes = self.file_changes(step, &rendered, record)?;
        if let Some(changes) = &changes {
            if self.hangs_on_rebuild(step, changes) || self.may_be_overwritten_once_built(step, changes) {
                return Ok(left_open(stamp));
            }
            if changes.is_empty() && !must_set_off_anyway {
                return Ok(up_to_date(stamp, record));
            }
        }
        let effect = self.effect(step, &fingerprint, record);
        Ok(Verdict::Due(Box::new(Due { rendered, reason, stamp, changes, effect })))
    }

    /// `Some` for a `run: once` step that has run, or may have.
    fn verdict_on_rerunning_once(&mut self, step: Step, record: Option<&Record>) -> Option<Verdict> {
        if self.plan.task(step).run != Some(Run::Once) {
            return None;
        }
        let failure = match record?.status {
            Status::Done => {
                let Some(missing) = self.missing_product(step) else { return Some(Verdict::UpToDate(None)) };
                error!("{missing}, and this `run: once` step has already run")
                    .hint(format!("restore it, or make it anew with `{}`", self.taint(step)))
            }
            Status::Unknown if !self.plan.is_plainly_skipped(step) => {
                let taint = self.taint(step);
                error!("this `run: once` step was started, and its end is unknown").hint(format!(
                    "look at the host; then run it again with `{taint}`, or add --done to that if it did finish"
                ))
            }
            _ => return None,
        };
        Some(Verdict::Failed(failure))
    }

    /// `missing` names a result that this run will not make either.
    fn verdict_without_results(
        &mut self,
        step: Step,
        fingerprint: &Fingerprint,
        record: Option<&Record>,
        missing: Option<String>,
    ) -> Verdict {
        let reason = if self.may_match_once_built(step) { None } else { self.own_reason(step, fingerprint, record) };
        let effect = if self.repeats_failure(step, fingerprint, record) { Effect::Retry } else { Effect::Change };
        match missing {
            None => Verdict::Later { reason, stamp: fingerprint.stamp(None), effect },
            Some(_) if reason.is_none() && record.is_some_and(was_never_rendered) => Verdict::UpToDate(None),
            Some(missing) => Verdict::Blocked(missing),
        }
    }

    /// Why it may be due although nothing about it has changed.
    fn other_reason(&mut self, step: Step) -> Deciding<Option<String>> {
        let by_policy = match self.plan.task(step).run {
            Some(Run::Always) => Some("runs always"),
            None => Some("drifted on the host"),
            Some(Run::OnChange | Run::Once) => None,
        };
        Ok(self.foreseen_reason(step)?.or(by_policy.map(String::from)))
    }

    /// `None` for a command, and for a new small file, which is sent unasked on condition that it is absent.
    fn file_changes(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        record: Option<&Record>,
    ) -> Deciding<Option<Vec<Change>>> {
        let Work::Delivery(delivery) = &rendered.work else { return Ok(None) };
        let may_be_absent = record.is_none()
            && !self.knowledge[step.host].existing.contains(&step.task_id())
            && self.fact(step, About::Files).is_none();
        if self.is_applying && may_be_absent && delivery.if_absent().is_some() {
            return Ok(None);
        }
        self.changes(step, rendered, &Forecast::at(step)).map(Some)
    }

    fn effect(&self, step: Step, fingerprint: &Fingerprint, record: Option<&Record>) -> Effect {
        let task = self.plan.task(step);
        if task.run == Some(Run::Always) && task.when == When::Create {
            // Among hooks it runs only for the sake of its result.
            if self.plan.is_destroy || record.is_some_and(|record| self.is_as_before(step, fingerprint, record)) {
                return Effect::Routine;
            }
        }
        if self.repeats_failure(step, fingerprint, record) { Effect::Retry } else { Effect::Change }
    }

    fn taint(&self, step: Step) -> String {
        let [host, task] = [&self.plan.host(step).name, &self.plan.task(step).name].map(|name| quote(name));
        format!("landfall state taint {host} {task}")
    }

    /// Why it is due, going by state and this machine alone.
    fn own_reason(&mut self, step: Step, fingerprint: &Fingerprint, record: Option<&Record>) -> Option<String> {
        let host = self.plan.host(step);
        let missing_product = self.missing_product(step);
        let Some(record) = record else {
            return Some(
                match () {
                    () if self.plan.is_destroy && host.is_gone() => "the host has left",
                    () if self.plan.is_destroy => "the host is going",
                    () if host.replaces.is_some() || host.is_rebuilt => "host replaced",
                    () if host.is_leaving() => "its destroy hooks have run",
                    () => "new",
                }
                .into(),
            );
        };
        match record.status {
            Status::Unknown => Some("started last time, and its end is unknown".into()),
            Status::Failed => Some("failed last time".into()),
            Status::Tainted => Some("tainted".into()),
            Status::Skipped => Some("`creates` or `unless` no longer holds".into()),
            Status::Done if self.plan.task(step).run == Some(Run::Once) => None,
            Status::Done => {
                fingerprint.changed_part(&record.fingerprint).or_else(|| self.set_off(step, record)).or(missing_product)
            }
        }
    }

    fn repeats_failure(&self, step: Step, fingerprint: &Fingerprint, record: Option<&Record>) -> bool {
        record.is_some_and(|record| record.status == Status::Failed && self.is_as_before(step, fingerprint, record))
    }

    fn is_as_before(&self, step: Step, fingerprint: &Fingerprint, record: &Record) -> bool {
        fingerprint.changed_part(&record.fingerprint).is_none() && self.set_off(step, record).is_none()
    }

    fn set_off(&self, step: Step, _: &Record) -> Option<String> {
        let cause = self.records.set_off_by(step).filter(|_| !self.plan.task(step).is_file())?;
        Some(format!("{cause} changed above it"))
    }

    /// In a plan, whether a task that would set it off, or that it runs for, may or may not run.
    fn follows_uncertain(&self, step: Step) -> bool {
        let uncertain = &self.knowledge[step.host].uncertain;
        if uncertain.is_empty() {
            return false;
        }
        let play = self.plan.plays[step.play].play();
        let is_uncertain = |task: usize| uncertain.contains(&TaskId { play: step.play, task });
        let is_set_off = |task: usize| play.tasks[task].set_off_by.iter().copied().any(is_uncertain);
        is_set_off(step.task) || play.consumers(step.task).any(|task| is_uncertain(task) || is_set_off(task))
    }
}

fn up_to_date(stamp: Stamp, record: Option<&Record>) -> Verdict {
    let is_recorded = record.is_some_and(|record| record.status == Status::Done && stamp.is_in(record));
    Verdict::UpToDate((!is_recorded).then_some(stamp))
}

fn left_open(stamp: Stamp) -> Verdict {
    Verdict::Later { reason: None, stamp, effect: Effect::Change }
}
