//! What the decider tells the runner about a step.

use std::sync::Arc;
use std::time::Duration;

use super::Inquiry;
use crate::action::{Deed, Difference};
use crate::diagnostic::Error;
use crate::plan::fingerprint::Stamp;
use crate::plan::rerun::{Effect, Reason};
use crate::plan::{Rendered, Step};
use crate::transport::{Guard, Operation, Survey};

/// What the runner is to do with a step: the rule's `Decision`, with the step rendered, or else why
/// the rule cannot be asked yet.
pub enum Verdict {
    /// Its `if` is false.
    Skipped,
    /// Its group has no use for it now, for this reason.
    PassedOver(String),
    /// It is a loop over nothing.
    NoItems,
    /// It is due, but `creates` or `unless` finds nothing to do.
    Guarded(Stamp),
    /// With a stamp where the record has to be brought up to date.
    UpToDate(Option<Stamp>),
    Due(Box<Due>),
    /// It is to be recorded as done, without running.
    Adopt(Stamp),
    /// A preview can tell that it is due, but not what it will do.
    DueAfterApply(DueAfterApply),
    /// A preview cannot tell whether it is due.
    KnownAfterApply,
    /// Nor can it here, where a check fails for lack of something that an earlier step may make.
    LacksNow(Error),
    /// A built-in cannot tell how its host differs, or cannot mend that.
    CheckFailed(Error, Arc<Rendered>),
    /// It is a `print`.
    Said(Stamp, String),
    /// An unclaimed thing is listed, and not removed.
    Unclaimed {
        reason: String,
        is_work: bool,
    },
    /// It has gone, or is claimed after all.
    NothingToPrune(String),
    Ask(Question),
    Blocked(String),
    Failed(Error),
}

pub struct Due {
    pub rendered: Arc<Rendered>,
    pub reason: Reason,
    pub stamp: Stamp,
    pub difference: Difference,
    pub effect: Effect,
    /// Empty until it is sent.
    pub deeds: Vec<Deed>,
}

impl Due {
    /// A file can be due for what it sets off, although the host has it already.
    pub fn has_nothing_to_send(&self) -> bool {
        self.difference.is_nothing()
    }

    pub fn take_operation(&mut self) -> Operation {
        self.deeds = self.rendered.work.deeds(&self.difference);
        self.rendered.work.take_operation(&mut self.difference)
    }
}

/// What a step has done to things, for state.
pub struct Deeds {
    pub step: Step,
    pub rendered: Arc<Rendered>,
    pub deeds: Vec<Deed>,
}

pub struct DueAfterApply {
    pub reason: Reason,
    pub stamp: Stamp,
    pub effect: Effect,
}

/// Each is put to the host that `rendered` runs on, as its user.
pub enum Question {
    Guard {
        step: Step,
        guard: Box<Guard>,
        rendered: Arc<Rendered>,
    },
    Survey {
        inquiry: Inquiry,
        timeout: Option<Duration>,
        rendered: Arc<Rendered>,
    },
    /// Where the paths really are that an `exclusive` folder may have to spare.
    Locations {
        step: Step,
        survey: Survey,
        rendered: Arc<Rendered>,
    },
}

impl Question {
    pub fn rendered(&self) -> Arc<Rendered> {
        let (Self::Guard { rendered, .. }
        | Self::Survey { rendered, .. }
        | Self::Locations { rendered, .. }) = self;
        rendered.clone()
    }
}
