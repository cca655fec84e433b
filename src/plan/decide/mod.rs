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
use super::{Change, Ledger, Plan, Rendered, Step, TaskAt, Work};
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
        repeats_failure: bool,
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
    /// `false` for a `run: always` task that runs only because it always does.
    pub is_change: bool,
    /// It is only tried again. If it fails again, that sets off nothing.
    pub repeats_failure: bool,
}

pub struct Decider<'a> {
    plan: &'a Plan<'a>,
    pub ledger: Ledger,
    renderer: Renderer<'a>,
    stand_ins: StandIns,
    by_host: HashMap<TaskAt, (Value, bool)>,
    knowledge: Vec<Knowledge>,
    builds: Builds,
    /// Counts the commands that have run on each member.
    epochs: Vec<u32>,
    /// Steps really run: so commands void facts, and a new small file may be sent unasked, on
    /// condition that it is absent.
    is_applying: bool,
}

/// An early verdict ends the deciding.
type Deciding<T> = Result<T, Verdict>;
impl<'a> Decider<'a> {
    pub fn new(plan: &'a Plan<'a>, mut ledger: Ledger, key: Key, is_applying: bool) -> Self {
        ledger.bind(plan);
        let members = &plan.context.roster.members;
        Self {
            plan,
            ledger,
            renderer: Renderer { plan, key: Some(key) },
            stand_ins: StandIns::default(),
            by_host: HashMap::new(),
            builds: Builds::default(),
            knowledge: members.iter().map(|_| Knowledge::default()).collect(),
            epochs: vec![0; members.len()],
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
        let record = self.ledger.get(self.plan, step);
        let passes = |status| {
            matches!(status, Status::Done | Status::Skipped)
                || (status == Status::Failed && self.plan.task(step).may_fail)
        };
        record.is_some_and(|record| passes(record.status)) || self.plan.is_plainly_skipped(step)
    }

    fn verdict(&mut self, step: Step) -> Deciding<Verdict> {
        let (plan, task) = (self.plan, self.plan.task(step));
        let record = self.ledger.get(plan, step).cloned();
        match record.as_ref().map(|record| record.status).filter(|_| task.run == Some(Run::Once)) {
            Some(Status::Done) => {
                let Some(missing) = self.missing_product(step) else { return Ok(Verdict::UpToDate(None)) };
                let failure = error!("{missing}, and this `run: once` step has already run");
                return Ok(Verdict::Failed(
                    failure.hint(format!("restore it, or make it anew with `{}`", self.taint(step))),
                ));
            }
            Some(Status::Unknown) if !plan.is_plainly_skipped(step) => {
                let taint = self.taint(step);
                return Ok(Verdict::Failed(error!("this `run: once` step was started, and its end is unknown").hint(
                    format!(
                        "look at the host; then run it again with `{taint}`, or add --done to that if it did finish"
                    ),
                )));
            }
            _ => {}
        }
        let (rendered, fingerprint) = match self.prepare_in_turn(step)? {
            Prepared::Skipped => return Ok(Verdict::Skipped),
            Prepared::Ready(rendered, fingerprint) => (rendered, fingerprint),
            Prepared::Outlined(fingerprint, missing) => {
                let reason =
                    self.own_reason(step, &fingerprint, record.as_ref()).filter(|_| !self.may_match_once_built(step));
                let repeats_failure = self.repeats_failure(step, &fingerprint, record.as_ref());
                let was_adopted = record.is_some_and(|record| record.fingerprint.starts_with('?'));
                return Ok(match missing {
                    None => Verdict::Later { reason, stamp: fingerprint.stamp(None), repeats_failure },
                    Some(_) if was_adopted && reason.is_none() => Verdict::UpToDate(None),
                    Some(missing) => Verdict::Blocked(missing),
                });
            }
        };
        let stamp = fingerprint.stamp(Some(&rendered));
        let up_to_date = |stamp: Stamp| {
            let is_recorded =
                record.as_ref().is_some_and(|record| record.status == Status::Done && stamp.is_in(record));
            Verdict::UpToDate((!is_recorded).then_some(stamp))
        };
        let own = self.own_reason(step, &fingerprint, record.as_ref());
        let (is_own, is_always) = (own.is_some(), task.run == Some(Run::Always));
        let reason = match own {
            Some(reason) => reason,
            None => match self.foreseen_reason(step)? {
                Some(reason) => reason,
                None if is_always => "runs always".into(),
                None if task.run.is_none() => "drifted on the host".into(),
                None if self.follows_uncertain(step) || self.rebuild_of(step).is_some() => {
                    return Ok(Verdict::Later { reason: None, stamp, repeats_failure: false });
                }
                None => return Ok(up_to_date(stamp)),
            },
        };
        if self.is_satisfied(step, &rendered)? {
            return Ok(Verdict::Satisfied(stamp));
        }
        if is_always && self.follows_uncertain(step) {
            self.note_uncertain(step);
        }
        let mut changes = None;
        if let Work::Delivery(delivery) = &rendered.work {
            let is_untried = record.is_none() && !self.knowledge[step.member].existing.contains(&step.task_at());
            if !(self.is_applying
                && is_untried
                && self.fact(step, About::Files).is_none()
                && delivery.if_absent().is_some())
            {
                changes = Some(self.changes(step, &rendered, &Forecast::at(step))?);
            }
            if changes.as_ref().is_some_and(|changes| self.hangs_on_rebuild(step, changes)) {
                return Ok(Verdict::Later { reason: None, stamp, repeats_failure: false });
            }
            // A staged file whose source changed sets off its commands even if the host has it.
            if changes.as_ref().is_some_and(Vec::is_empty)
                && !(is_own && task.run == Some(Run::OnChange) && record.is_some())
            {
                return Ok(up_to_date(stamp));
            }
        }
        let is_change = !is_always
            || (!plan.is_destroy
                && record.as_ref().is_none_or(|record| {
                    fingerprint.difference(&record.fingerprint).is_some() || self.set_off(step, record).is_some()
                }));
        Ok(Verdict::Due(Box::new(Due {
            rendered,
            reason,
            stamp,
            changes,
            is_change: is_change || task.when == When::Destroy,
            repeats_failure: self.repeats_failure(step, &fingerprint, record.as_ref()),
        })))
    }

    fn taint(&self, step: Step) -> String {
        let [host, task] = [&self.plan.member(step).host.name, &self.plan.task(step).name].map(|name| quote(name));
        format!("landfall state taint {host} {task}")
    }

    /// Why it is due, going by state and this machine alone.
    fn own_reason(&mut self, step: Step, fingerprint: &Fingerprint, record: Option<&Record>) -> Option<String> {
        let member = self.plan.member(step);
        let missing_product = self.missing_product(step);
        let Some(record) = record else {
            return Some(
                match () {
                    () if self.plan.is_destroy && member.is_gone() => "the host has left",
                    () if self.plan.is_destroy => "the host is going",
                    () if member.replaces.is_some() || member.is_rebuilt => "host replaced",
                    () if member.is_leaving() => "its destroy hooks have run",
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
                fingerprint.difference(&record.fingerprint).or_else(|| self.set_off(step, record)).or(missing_product)
            }
        }
    }

    fn repeats_failure(&self, step: Step, fingerprint: &Fingerprint, record: Option<&Record>) -> bool {
        record.is_some_and(|record| {
            let is_as_before =
                fingerprint.difference(&record.fingerprint).is_none() && self.set_off(step, record).is_none();
            record.status == Status::Failed && is_as_before
        })
    }

    fn set_off(&self, step: Step, record: &Record) -> Option<String> {
        let cause = self.ledger.set_off_by(self.plan, step, record).filter(|_| !self.plan.task(step).is_file())?;
        Some(format!("{cause} changed above it"))
    }

    /// In a plan, whether a task that would set it off, or that it runs for, may or may not run.
    fn follows_uncertain(&self, step: Step) -> bool {
        let uncertain = &self.knowledge[step.member].uncertain;
        if uncertain.is_empty() {
            return false;
        }
        let play = self.plan.plays[step.play].play();
        let is_uncertain = |task: usize| uncertain.contains(&TaskAt { play: step.play, task });
        let is_set_off = |task: usize| play.tasks[task].set_off_by.iter().copied().any(is_uncertain);
        is_set_off(step.task) || play.consumers(step.task).any(|task| is_uncertain(task) || is_set_off(task))
    }
}
