//! What runs again: the manual's rule, as the one function [`decide`].
//!
//! It looks at nothing but its [`Case`]. `Decider` gathers one for each step.

#[cfg(test)]
mod tests;

use std::fmt;

use crate::playbook::Policy;
use crate::state::Status;

/// All that bears on whether a step is due.
#[derive(Clone)]
pub struct Case {
    pub policy: Policy,
    pub is_hook: bool,
    pub only_waits: bool,
    /// It is a command that `--force` has chosen.
    pub is_forced: bool,
    pub host: HostIs,
    /// For a task in a `before`, `rescue` or `after`: why its group calls for it.
    pub called_for: Option<Reason>,
    /// How its last run on this host ended.
    pub record: Option<Status>,
    /// The first part of its fingerprint that differs from the record's.
    pub changed_part: Option<String>,
    /// Likewise, of the parts that count for a checked task.
    pub changed_trigger: Option<String>,
    /// A task above it that has changed something since it ran. `playbook::set_off` says which
    /// tasks count, and `plan::records` keeps track of their changes.
    pub set_off_by: Option<String>,
    /// A local file that it builds, and that is not there.
    pub missing_product: Option<String>,

    // These three may cost a round trip, so they are found out only when the rule needs them.
    pub upcoming: Upcoming,
    /// Whether `creates` or `unless` finds nothing to do.
    pub guard_holds: Answer,
    /// Whether the host already has what it would send, or its `check` passes.
    pub is_on_host: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostIs {
    Staying,
    /// A new machine, in the place of an old one.
    Replaced,
    /// Staying, although its hooks have run.
    BackAfterHooks,
    /// Its hooks are being run.
    Going,
    /// Its hooks are being run, and it has already left.
    Gone,
}

/// A task that has yet to have its turn, and for whose sake this one runs.
#[derive(Clone)]
pub enum Upcoming {
    NotLookedFor,
    Nothing,
    /// A file or a built-in.
    Change(String),
    Command(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    NotAsked,
    Yes,
    No,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    UpToDate,
    /// It is due, but `creates` or `unless` finds nothing to do.
    Guarded,
    Due(Reason, Effect),
    Refused(Refusal),
    /// Fill that in, and ask again.
    Needs(Input),
}

#[derive(Debug, PartialEq)]
pub enum Input {
    Upcoming,
    GuardHolds,
    IsOnHost,
}

/// Why a `run: once` step can neither run nor pass.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    EndIsUnknown,
    ProductIsMissing(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    NoRecord(HostIs),
    EndIsUnknown,
    Failed,
    Tainted,
    Forced,
    GuardNoLongerHolds,
    Changed(String),
    SetOffBy(String),
    ProductIsMissing(String),
    BeforeChange(String),
    BeforeCommand(String),
    /// This task of its group has failed.
    Rescue(String),
    Owed,
    Always,
    Drifted,
    CheckFails,
    /// What a built-in has found.
    Differs(String),
    /// It removes a thing that no task claims.
    Unclaimed,
}

/// What running a step means for the tasks below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Change,
    /// It failed before and is only tried again. If it fails again, that sets off nothing.
    RepeatOfFailure,
    /// It only waits, or it is `run: always` and runs only for that.
    Routine,
}

pub fn decide(case: &Case) -> Decision {
    if case.policy == Policy::Once {
        match (case.record, &case.missing_product) {
            (Some(Status::Done), None) => return Decision::UpToDate,
            (Some(Status::Done), Some(path)) => {
                return Decision::Refused(Refusal::ProductIsMissing(path.clone()));
            }
            (Some(Status::Unknown), _) => return Decision::Refused(Refusal::EndIsUnknown),
            _ => {}
        }
    }

    let own_reason = case.own_reason();
    // A file whose source has changed sets off its commands, even if the host has the new one
    // already.
    let is_due_even_if_on_host =
        case.policy == Policy::OnChange && case.record.is_some() && own_reason.is_some();
    let reason = match (own_reason, &case.upcoming, case.policy) {
        (Some(reason), _, _) => reason,
        (None, Upcoming::NotLookedFor, _) => return Decision::Needs(Input::Upcoming),
        (None, Upcoming::Change(task), _) => Reason::BeforeChange(task.clone()),
        (None, Upcoming::Command(task), _) => Reason::BeforeCommand(task.clone()),
        (None, Upcoming::Nothing, Policy::Always) => Reason::Always,
        // Unless the host has it, which is asked below.
        (None, Upcoming::Nothing, Policy::Compare) => Reason::Drifted,
        (None, Upcoming::Nothing, Policy::OwnCheck) => Reason::CheckFails,
        (None, Upcoming::Nothing, Policy::OnChange | Policy::Once) => return Decision::UpToDate,
    };
    let overrides_check = case.policy == Policy::OwnCheck && reason != Reason::CheckFails;

    match (case.guard_holds, case.is_on_host) {
        (Answer::NotAsked, _) => Decision::Needs(Input::GuardHolds),
        (Answer::Yes, _) => Decision::Guarded,
        (Answer::No, _) if overrides_check => Decision::Due(reason, case.effect()),
        (Answer::No, Answer::NotAsked) => Decision::Needs(Input::IsOnHost),
        (Answer::No, Answer::Yes) if !is_due_even_if_on_host => Decision::UpToDate,
        (Answer::No, _) => Decision::Due(reason, case.effect()),
    }
}

impl Case {
    /// Why it is due, going by state and this machine alone.
    pub fn own_reason(&self) -> Option<Reason> {
        if self.policy == Policy::OwnCheck {
            let missing = self.missing_product.clone().map(Reason::ProductIsMissing);
            return self.trigger().or(missing);
        }
        match self.record {
            _ if self.called_for.is_some() => self.called_for.clone(),
            None => Some(Reason::NoRecord(self.host)),
            Some(Status::Unknown) => Some(Reason::EndIsUnknown),
            Some(Status::Failed) => Some(Reason::Failed),
            Some(Status::Tainted) => Some(Reason::Tainted),
            Some(Status::Owed) => Some(Reason::Owed),
            Some(Status::Skipped) => Some(Reason::GuardNoLongerHolds),
            Some(Status::Done) if self.policy == Policy::Once => None,
            Some(Status::Done) => {
                let changed = self.changed_part.clone().map(Reason::Changed);
                let set_off = self.set_off_by.clone().map(Reason::SetOffBy);
                let missing = self.missing_product.clone().map(Reason::ProductIsMissing);
                let is_forced = self.is_forced && self.policy == Policy::OnChange;
                let forced = is_forced.then_some(Reason::Forced);
                changed.or(set_off).or(missing).or(forced)
            }
        }
    }

    /// Why a checked task is to be done anew, whatever its host says.
    pub fn trigger(&self) -> Option<Reason> {
        let changed = self.changed_trigger.clone().map(Reason::Changed);
        let set_off = self.set_off_by.clone().map(Reason::SetOffBy);
        let tainted = (self.record == Some(Status::Tainted)).then_some(Reason::Tainted);
        changed.or(set_off).or(tainted)
    }

    fn effect(&self) -> Effect {
        // Among hooks, a create-time task runs only for the sake of its result.
        let is_among_hooks = matches!(self.host, HostIs::Going | HostIs::Gone);
        let is_routine = self.policy == Policy::Always
            && !self.is_hook
            && self.called_for.is_none()
            && (is_among_hooks || self.is_as_before());
        if is_routine || self.only_waits {
            Effect::Routine
        } else {
            self.effect_of_doing_work()
        }
    }

    /// For a step that is not run as a mere routine.
    pub fn effect_of_doing_work(&self) -> Effect {
        if self.record == Some(Status::Failed) && self.is_as_before() {
            Effect::RepeatOfFailure
        } else {
            Effect::Change
        }
    }

    fn is_as_before(&self) -> bool {
        self.record.is_some() && self.changed_part.is_none() && self.set_off_by.is_none()
    }
}

impl Effect {
    pub fn is_change(self) -> bool {
        self != Self::Routine
    }
}

impl From<bool> for Answer {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoRecord(HostIs::Staying) => write!(f, "new"),
            Self::NoRecord(HostIs::Replaced) => write!(f, "host replaced"),
            Self::NoRecord(HostIs::BackAfterHooks) => write!(f, "its destroy hooks have run"),
            Self::NoRecord(HostIs::Going) => write!(f, "the host is going"),
            Self::NoRecord(HostIs::Gone) => write!(f, "the host has left"),
            Self::EndIsUnknown => write!(f, "started last time, and its end is unknown"),
            Self::Failed => write!(f, "failed last time"),
            Self::Tainted => write!(f, "tainted"),
            Self::Forced => write!(f, "forced"),
            Self::GuardNoLongerHolds => write!(f, "`creates` or `unless` no longer holds"),
            Self::Changed(part) => write!(f, "{part} changed"),
            Self::SetOffBy(task) => write!(f, "{task} changed above it"),
            Self::ProductIsMissing(path) => write!(f, "{path} is missing"),
            Self::BeforeChange(task) => write!(f, "{task} is about to change"),
            Self::BeforeCommand(task) => write!(f, "{task} is about to run"),
            Self::Rescue(task) => write!(f, "{task} has failed"),
            Self::Owed => write!(f, "its group has begun"),
            Self::Always => write!(f, "runs always"),
            Self::Drifted => write!(f, "drifted on the host"),
            Self::CheckFails => write!(f, "its check fails"),
            Self::Differs(how) => write!(f, "{how}"),
            Self::Unclaimed => write!(f, "pruned"),
        }
    }
}
