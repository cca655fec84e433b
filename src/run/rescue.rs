//! Lets a `rescue` through after a failure, and then has the failure stop its host after all.

use std::collections::HashMap;

use crate::lifecycle::HostId;
use crate::plan::{Node, Plan};
use crate::schedule::{NodeId, Scheduler};

/// The step that has failed, for each host that is in a rescue and will not go on.
#[derive(Default)]
pub struct Rescues(HashMap<HostId, NodeId>);

impl Rescues {
    pub fn begin(&mut self, plan: &Plan, scheduler: &mut Scheduler<Node>, failed: NodeId) {
        self.0.insert(plan.step(failed).host, failed);
        self.pass(plan, scheduler, failed);
    }

    /// On a host that is in a rescue, only the rescue's next step may go on.
    pub fn pass(&self, plan: &Plan, scheduler: &mut Scheduler<Node>, id: NodeId) {
        let host = plan.step(id).host;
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
