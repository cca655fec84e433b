//! The steps that are parked, by when they are to go on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use crate::schedule::NodeId;

/// The longest that the dispatcher sleeps, and how often a step looks again at what is in its way.
pub const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Timers(BinaryHeap<Reverse<(Instant, NodeId)>>);

impl Timers {
    pub fn set(&mut self, step: NodeId, delay: Duration) {
        self.0.push(Reverse((Instant::now() + delay, step)));
    }

    pub fn pop_expired(&mut self) -> Option<NodeId> {
        let Reverse((at, _)) = self.0.peek()?;
        if *at > Instant::now() {
            return None;
        }
        self.0.pop().map(|Reverse((_, step))| step)
    }

    /// Whether or not their time has come.
    pub fn take(&mut self, is_wanted: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut steps = Vec::from_iter(self.0.iter().map(|Reverse((_, step))| *step));
        steps.retain(|step| is_wanted(*step));
        self.0.retain(|Reverse((_, step))| !is_wanted(*step));
        steps
    }

    pub fn time_to_sleep(&self) -> Duration {
        match self.0.peek() {
            Some(Reverse((at, _))) => at.saturating_duration_since(Instant::now()).min(TICK),
            None => TICK,
        }
    }
}
