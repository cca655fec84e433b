//! What hosts have answered, and how long their answers hold.

use std::collections::{HashMap, HashSet};

use crate::action::Work;
use crate::lifecycle::{Fleet, HostId, PerHost};
use crate::plan::{Rendered, Step, TaskId};
use crate::transport::{Found, Probe};

/// An answer for one step, from the host on which that step runs.
pub struct Fact {
    pub target: HostId,
    pub finding: Finding,
}

pub enum Finding {
    GuardHolds(bool),
    Files(Probe, Vec<Found>),
}

pub(super) struct Facts(PerHost<HostFacts>);

#[derive(Default)]
struct HostFacts {
    /// For this host's steps, wherever they run.
    known: HashMap<(TaskId, Topic), Known>,
    /// The files that were sent unasked, and turned out to exist.
    existing: HashSet<TaskId>,
    /// Counts the steps that may have changed anything on this host.
    epoch: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Guard,
    Files,
}

struct Known {
    fact: Fact,
    /// Its target's, when it was learned.
    epoch: u32,
}

impl Facts {
    pub fn new(fleet: &Fleet) -> Self {
        Self(fleet.per_host(HostFacts::default))
    }

    pub fn learn(&mut self, step: Step, fact: Fact) {
        let topic = match fact.finding {
            Finding::GuardHolds(_) => Topic::Guard,
            Finding::Files(..) => Topic::Files,
        };
        let epoch = self.0[fact.target].epoch;
        self.0[step.host]
            .known
            .insert((step.task_id(), topic), Known { fact, epoch });
    }

    fn current(&self, step: Step, topic: Topic) -> Option<&Finding> {
        let Known { fact, epoch } = self.0[step.host].known.get(&(step.task_id(), topic))?;
        (self.0[fact.target].epoch == *epoch).then_some(&fact.finding)
    }

    pub fn guard_holds(&self, step: Step) -> Option<bool> {
        match self.current(step, Topic::Guard)? {
            Finding::GuardHolds(holds) => Some(*holds),
            Finding::Files(..) => None,
        }
    }

    pub fn files(&self, step: Step) -> Option<(&Probe, &[Found])> {
        match self.current(step, Topic::Files)? {
            Finding::Files(probe, found) => Some((probe, found)),
            Finding::GuardHolds(_) => None,
        }
    }

    pub fn note_existing(&mut self, step: Step) {
        self.0[step.host].existing.insert(step.task_id());
    }

    pub fn is_existing(&self, step: Step) -> bool {
        self.0[step.host].existing.contains(&step.task_id())
    }

    /// Forgets what running this step could change: anything on its host, unless it only writes
    /// files.
    pub fn void(&mut self, step: Step, rendered: &Rendered) {
        match &rendered.work {
            Work::Delivery(delivery) if rendered.target == step.host => {
                self.0[step.host]
                    .known
                    .retain(|_, known| match &known.fact.finding {
                        Finding::Files(probe, _) => !delivery.overlaps(&probe.paths[0].path),
                        Finding::GuardHolds(_) => false,
                    });
            }
            _ => self.0[rendered.target].epoch += 1,
        }
    }

    pub fn forget(&mut self, step: Step) {
        let known = &mut self.0[step.host].known;
        known.remove(&(step.task_id(), Topic::Files));
        known.remove(&(step.task_id(), Topic::Guard));
        if known.is_empty() {
            known.shrink_to_fit();
        }
    }
}
