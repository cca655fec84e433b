//! Lets a `rescue` through after a failure, and then has the failure stop its host after all.

use std::collections::HashMap;

use super::event::Outcome;
use crate::lifecycle::HostId;
use crate::plan::{Node, Plan};
use crate::schedule::{NodeId, Scheduler};

/// The step that has failed, for each host that is in a rescue and will not go on.
#[derive(Default)]
pub struct Rescues(HashMap<HostId, NodeId>);

impl Rescues {
    /// Tells the scheduler how a step has ended.
    pub fn end(
        &mut self,
        plan: &Plan,
        scheduler: &mut Scheduler<Node>,
        id: NodeId,
        outcome: Outcome,
    ) {
        let host = plan.step(id).host;
        if outcome.has_failed() && !outcome.passes() {
            self.0.insert(host, id);
        } else if !outcome.passes() {
            return scheduler.fail(id);
        }
        let Some(&failed) = self.0.get(&host) else {
            return scheduler.pass(id);
        };
        let rescuers = plan.rescuers(plan.step(failed));
        let is_rescue = |node: &NodeId| {
            let task = plan.step(*node).task;
            rescuers.iter().any(|group| group.rescue.contains(&task))
        };
        let mut later = std::iter::successors(plan.next_in_play(id), |it| plan.next_in_play(*it));
        let next_rescue = later.find(is_rescue);
        scheduler.fail_up_to(id, failed, next_rescue);
    }
}
