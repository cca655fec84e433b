//! A host does one step at a time, whether its own or one that is delegated to it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use petgraph::graph::NodeIndex;

use crate::lifecycle::HostId;

/// Each with the steps that are in line for it.
#[derive(Default)]
pub struct BusyHosts(HashMap<HostId, VecDeque<NodeIndex>>);

impl BusyHosts {
    /// Returns whether the step now has the host.
    pub fn take_or_queue(&mut self, host: HostId, step: NodeIndex) -> bool {
        match self.0.entry(host) {
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                true
            }
            Entry::Occupied(mut busy) => {
                busy.get_mut().push_back(step);
                false
            }
        }
    }

    /// The host goes straight to the first in line, so that none can starve.
    pub fn pass_on(&mut self, host: HostId) -> Option<NodeIndex> {
        let next = self.0.get_mut(&host)?.pop_front();
        if next.is_none() {
            self.0.remove(&host);
        }
        next
    }

    pub fn retain_in_queues(&mut self, is_kept: impl Fn(NodeIndex) -> bool) {
        for queue in self.0.values_mut() {
            queue.retain(|step| is_kept(*step));
        }
    }
}
