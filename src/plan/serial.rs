//! What `serial` asks of the scheduler: how many hosts may be in a play, and which go first.

use std::collections::HashMap;

use super::records::causes;
use super::{Ledger, Plan, Step};
use crate::diagnostic::{Result, error};
use crate::lifecycle::HostId;
use crate::playbook::{Part, Policy};
use crate::state::Status;

#[derive(Default)]
pub struct SerialLimits {
    /// For each `serial` play, how many hosts may be in it.
    pub widths: Vec<usize>,
    pub visits: Vec<Visit>,
}

/// One host's way through a `serial` play.
pub struct Visit {
    /// A position in `widths`.
    pub play: usize,
    /// An earlier run stopped partway through it, so it goes before the others.
    pub resumes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VisitId(u32);

impl VisitId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl SerialLimits {
    pub fn add_play(&mut self, width: usize) -> usize {
        self.widths.push(width);
        self.widths.len() - 1
    }

    pub fn add_visit(&mut self, visit: Visit) -> VisitId {
        self.visits.push(visit);
        VisitId(self.visits.len() as u32 - 1)
    }
}

/// Gives steps their visits while a graph is being built.
#[derive(Default)]
pub(super) struct Visits {
    pub limits: SerialLimits,
    /// These two go by a play's position in the plan.
    plays: HashMap<usize, usize>,
    visits: HashMap<(usize, HostId), VisitId>,
}

impl Visits {
    /// `None` outside a `serial` play, and for a task that runs only to give a hook its result.
    pub fn of(&mut self, plan: &Plan, step: Step, ledger: &Ledger) -> Result<Option<VisitId>> {
        let Some(serial) = &plan.play(step).serial else {
            return Ok(None);
        };
        if plan.task(step).is_hook() != plan.is_destroy {
            return Ok(None);
        }
        if let Some(visit) = self.visits.get(&(step.play, step.host)) {
            return Ok(Some(*visit));
        }
        if !self.plays.contains_key(&step.play) {
            let hosts = plan.plays[step.play].hosts.len();
            let width = serial.parse(&plan.play_scope(plan.play(step)), |text| {
                parse_width(text, hosts)
            })?;
            self.plays.insert(step.play, self.limits.add_play(width));
        }
        let visit = self.limits.add_visit(Visit {
            play: self.plays[&step.play],
            resumes: is_unfinished(plan, step, ledger),
        });
        self.visits.insert((step.play, step.host), visit);
        Ok(Some(visit))
    }
}

/// Whether an earlier run stopped partway through this step's play on its host.
pub(super) fn is_unfinished(plan: &Plan, step: Step, ledger: &Ledger) -> bool {
    let record_of = |step: Step| ledger.get(step.host, &plan.task(step).key);
    let mut steps = (0..plan.play(step).tasks.len()).map(|task| step.with_task(task));
    let has_begun = steps.clone().any(|step| record_of(step).is_some());
    steps.any(|step| {
        let task = plan.task(step);
        if task.is_hook() != plan.is_destroy || task.may_fail {
            return false;
        }
        match record_of(step).map(|record| record.status) {
            // It is not due again for having failed.
            _ if task.is_in(Part::Rescue) || task.is_in(Part::Before) => false,
            Some(Status::Unknown | Status::Failed | Status::Owed) => true,
            _ if !task.conditions.is_empty() || task.duty.is_some() => false,
            None if task.counts_for_play => false,
            None => has_begun,
            Some(Status::Done) => {
                let may_be_owed = task.policy == Policy::OnChange || task.is_checked();
                may_be_owed && causes(plan, step, record_of).next().is_some()
            }
            Some(Status::Tainted) if task.is_checked() => {
                causes(plan, step, record_of).next().is_some()
            }
            Some(Status::Skipped | Status::Tainted) => false,
        }
    })
}

fn parse_width(text: &str, hosts: usize) -> Result<usize> {
    match text.trim().strip_suffix('%') {
        Some(number) => {
            if let Ok(percent @ 1..=100) = number.trim().parse::<usize>() {
                return Ok((hosts * percent / 100).max(1));
            }
        }
        None => {
            if let Ok(width @ 1..) = text.trim().parse() {
                return Ok(width);
            }
        }
    }
    Err(error!(
        "`serial` takes a number above 0, or a percentage such as 25%, not `{text}`"
    ))
}
