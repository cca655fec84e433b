//! Where a run's time went: the slowest steps, and the chain of waits that set its length.

use std::time::{Duration, Instant};

use petgraph::Direction::Incoming;
use serde::Serialize;

use crate::plan::{Plan, Role};
use crate::schedule::StepId;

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

pub(super) struct Clock {
    origin: Instant,
    /// Each node's start and end in seconds, or NaN.
    spans: Vec<(f32, f32)>,
}

impl Clock {
    pub fn new(plan: &Plan) -> Self {
        Self { origin: Instant::now(), spans: vec![(f32::NAN, f32::NAN); plan.graph.node_count()] }
    }

    pub fn start(&mut self, step: StepId) {
        let (start, _) = &mut self.spans[step.index()];
        if start.is_nan() {
            *start = self.origin.elapsed().as_secs_f32();
        }
    }

    /// Returns how long it took, which is nothing if it never started.
    pub fn end(&mut self, step: StepId) -> Duration {
        let (start, end) = &mut self.spans[step.index()];
        if !start.is_nan() {
            *end = self.origin.elapsed().as_secs_f32();
        }
        Duration::try_from_secs_f32(*end - *start).unwrap_or_default()
    }

    pub fn timings(&self, plan: &Plan) -> Timings {
        const LISTED: usize = 10;
        let has_run = |id: &StepId| !self.spans[id.index()].1.is_nan();
        let by_end = |a: &StepId, b: &StepId| self.spans[a.index()].1.total_cmp(&self.spans[b.index()].1);
        let seconds = |id: &StepId| self.spans[id.index()].1 - self.spans[id.index()].0;
        let timing = |id: StepId| {
            let step = plan.graph[id].step.filter(|_| plan.graph[id].role == Role::Run)?;
            let (host, play, task) =
                (plan.host(step).name.clone(), plan.plays[step.play].play().name.clone(), plan.task(step).name.clone());
            Some(Timing { host, play, task, start: self.spans[id.index()].0, seconds: seconds(&id) })
        };
        let mut ended: Vec<_> = plan.graph.node_indices().filter(has_run).collect();
        let last = ended.iter().copied().max_by(by_end);
        let path = std::iter::successors(last, |id| {
            plan.graph.neighbors_directed(*id, Incoming).filter(has_run).max_by(by_end)
        });
        let mut critical_path: Vec<_> = path.filter_map(timing).collect();
        critical_path.reverse();
        ended.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
        Timings { slowest: ended.into_iter().filter_map(timing).take(LISTED).collect(), critical_path }
    }
}
