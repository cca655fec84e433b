//! Where a run's time went: the slowest steps, and the chain of waits that set its length.

use std::time::{Duration, Instant};

use petgraph::Direction::Incoming;
use serde::Serialize;

use crate::plan::Plan;
use crate::schedule::NodeId;

const MOST_SLOWEST: usize = 10;

#[derive(Serialize)]
pub struct Timings {
    pub slowest: Vec<Timing>,
    pub critical_path: Vec<Timing>,
}

#[derive(Serialize)]
pub struct Timing {
    pub host: String,
    pub play: String,
    pub task: String,
    /// Seconds from the start of the run.
    pub start: f32,
    pub seconds: f32,
}

pub struct Clock {
    origin: Instant,
    /// By node.
    spans: Vec<Span>,
}

/// In seconds from the origin.
#[derive(Clone, Copy)]
enum Span {
    NotStarted,
    Started(f32),
    Ended { start: f32, end: f32 },
}

/// A node that has started and ended.
#[derive(Clone, Copy)]
struct Timed {
    id: NodeId,
    start: f32,
    end: f32,
}

impl Clock {
    pub fn new(plan: &Plan) -> Self {
        Self {
            origin: Instant::now(),
            spans: vec![Span::NotStarted; plan.graph.node_count()],
        }
    }

    /// Only its first start counts.
    pub fn start(&mut self, id: NodeId) {
        if let Span::NotStarted = self.spans[id.index()] {
            self.spans[id.index()] = Span::Started(self.origin.elapsed().as_secs_f32());
        }
    }

    /// Returns how long it took, which is nothing if it never started.
    pub fn end(&mut self, id: NodeId) -> Duration {
        let Span::Started(start) = self.spans[id.index()] else {
            return Duration::ZERO;
        };
        let end = self.origin.elapsed().as_secs_f32();
        self.spans[id.index()] = Span::Ended { start, end };
        Duration::from_secs_f32(end - start)
    }

    pub fn timings(&self, plan: &Plan) -> Timings {
        let mut critical_path = Vec::new();
        let mut latest = self.last_to_end(plan.graph.node_indices());
        while let Some(timed) = latest {
            critical_path.extend(timed.timing(plan));
            latest = self.last_to_end(plan.graph.neighbors_directed(timed.id, Incoming));
        }
        critical_path.reverse();

        let mut all: Vec<_> = plan
            .graph
            .node_indices()
            .filter_map(|id| self.timed(id))
            .collect();
        all.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        let slowest = all
            .iter()
            .filter_map(|timed| timed.timing(plan))
            .take(MOST_SLOWEST)
            .collect();
        Timings {
            slowest,
            critical_path,
        }
    }

    fn timed(&self, id: NodeId) -> Option<Timed> {
        match self.spans[id.index()] {
            Span::Ended { start, end } => Some(Timed { id, start, end }),
            _ => None,
        }
    }

    fn last_to_end(&self, ids: impl Iterator<Item = NodeId>) -> Option<Timed> {
        ids.filter_map(|id| self.timed(id))
            .max_by(|a, b| a.end.total_cmp(&b.end))
    }
}

impl Timed {
    fn seconds(self) -> f32 {
        self.end - self.start
    }

    fn timing(self, plan: &Plan) -> Option<Timing> {
        let step = plan.graph[self.id].step_to_run()?;
        Some(Timing {
            host: plan.host(step).name.clone(),
            play: plan.play(step).name.clone(),
            task: plan.task(step).name.clone(),
            start: self.start,
            seconds: self.seconds(),
        })
    }
}
