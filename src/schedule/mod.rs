//! Which step may start now. No I/O, no threads and no clock: the runner says what has happened.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::plan::{Limits, Rules};

pub type StepId = NodeIndex;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Waiting,
    /// It has a worker and its lane.
    Running,
    /// It has its lane and has given up its worker.
    Parked,
    Ended,
}

/// Why a step ended without being started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dropped {
    /// By the failure of this step.
    Blocked(StepId),
    Cancelled,
}

pub struct Scheduler<'a, N> {
    graph: &'a DiGraph<N, ()>,
    states: Vec<State>,
    unmet: Vec<u32>,
    ready: VecDeque<StepId>,
    woken: VecDeque<StepId>,
    free_workers: usize,
    unended: usize,
    /// For each busy lane, the steps that queue on it.
    lanes: Vec<Option<VecDeque<StepId>>>,
    seats: Vec<Seat>,
    gates: Vec<Gate>,
    dropped: Vec<(StepId, Dropped)>,
}

/// One host's passage through a `serial` play.
struct Seat {
    gate: usize,
    is_urgent: bool,
    is_admitted: bool,
    steps: Vec<StepId>,
    unended: usize,
}

#[derive(Default)]
struct Gate {
    free: usize,
    urgent_outside: usize,
    /// Urgent steps, then the rest.
    queues: [VecDeque<StepId>; 2],
    is_halted: bool,
}

impl<'a, N: AsRef<Rules>> Scheduler<'a, N> {
    pub fn new(graph: &'a DiGraph<N, ()>, limits: &Limits, workers: usize) -> Self {
        let mut gates: Vec<_> = limits.widths.iter().map(|width| Gate { free: *width, ..Gate::default() }).collect();
        let seat = |(gate, is_urgent): &(usize, bool)| Seat {
            gate: *gate,
            is_urgent: *is_urgent,
            is_admitted: false,
            steps: Vec::new(),
            unended: 0,
        };
        let mut seats: Vec<_> = limits.seats.iter().map(seat).collect();
        for step in graph.node_indices() {
            if let Some(seat) = graph[step].as_ref().seat.map(|seat| &mut seats[seat as usize]) {
                gates[seat.gate].urgent_outside += usize::from(seat.is_urgent && seat.steps.is_empty());
                seat.steps.push(step);
                seat.unended += 1;
            }
        }
        let unmet: Vec<_> =
            graph.node_indices().map(|step| graph.neighbors_directed(step, Incoming).count() as u32).collect();
        Self {
            graph,
            states: vec![State::Waiting; graph.node_count()],
            ready: graph.node_indices().filter(|step| unmet[step.index()] == 0).collect(),
            unmet,
            woken: VecDeque::new(),
            free_workers: workers,
            unended: graph.node_count(),
            lanes: vec![None; limits.lanes],
            seats,
            gates,
            dropped: Vec::new(),
        }
    }

    fn rules(&self, step: StepId) -> Rules {
        *self.graph[step].as_ref()
    }

    pub fn is_done(&self) -> bool {
        self.unended == 0
    }

    /// A step to start or resume, if a worker is free.
    pub fn next(&mut self) -> Option<StepId> {
        if self.free_workers == 0 {
            return None;
        }
        let step = self.woken.pop_front().or_else(|| {
            loop {
                let step = self.ready.pop_front()?;
                if self.states[step.index()] == State::Waiting && self.admit(step) && self.take_lane(step) {
                    return Some(step);
                }
            }
        })?;
        self.free_workers -= 1;
        self.states[step.index()] = State::Running;
        Some(step)
    }

    fn admit(&mut self, step: StepId) -> bool {
        let Some(seat) =
            self.rules(step).seat.map(|seat| &mut self.seats[seat as usize]).filter(|seat| !seat.is_admitted)
        else {
            return true;
        };
        let gate = &mut self.gates[seat.gate];
        if gate.free == 0 || (gate.urgent_outside > 0 && !seat.is_urgent) {
            gate.queues[usize::from(!seat.is_urgent)].push_back(step);
            return false;
        }
        gate.free -= 1;
        gate.urgent_outside -= usize::from(seat.is_urgent);
        seat.is_admitted = true;
        let gate = seat.gate;
        self.open_gate(gate);
        true
    }

    /// Lets the first in line try again. If it gets in, it does the same for the next.
    fn open_gate(&mut self, gate: usize) {
        let Gate { free, urgent_outside, queues, .. } = &mut self.gates[gate];
        let queue = &mut queues[usize::from(*urgent_outside == 0)];
        if *free > 0 {
            let next =
                std::iter::from_fn(|| queue.pop_front()).find(|step| self.states[step.index()] == State::Waiting);
            next.into_iter().for_each(|step| self.ready.push_front(step));
        }
    }

    fn take_lane(&mut self, step: StepId) -> bool {
        match self.rules(step).lane.map(|lane| &mut self.lanes[lane as usize]) {
            None => return true,
            Some(Some(queue)) => queue.push_back(step),
            Some(free) => return free.replace(VecDeque::new()).is_none(),
        }
        false
    }

    /// Whether `next`, which waits for a step that has not ended, waits for nothing else.
    pub fn waits_for_one(&self, next: StepId) -> bool {
        self.states[next.index()] == State::Waiting && self.unmet[next.index()] == 1
    }

    /// Ends a step well, and gives its worker and lane to the step that was sent along with it.
    pub fn hand_over(&mut self, step: StepId, next: StepId) {
        self.states[next.index()] = State::Running;
        self.end(step);
        self.release_successors(step);
    }

    pub fn park(&mut self, step: StepId) {
        self.states[step.index()] = State::Parked;
        self.free_workers += 1;
    }

    pub fn wake(&mut self, step: StepId) {
        self.woken.push_back(step);
    }

    pub fn finish(&mut self, step: StepId, has_passed: bool) {
        self.free_workers += 1;
        if let Some(lane) = self.rules(step).lane.map(|lane| &mut self.lanes[lane as usize]) {
            // The lane goes straight to the first in line, so that none can starve.
            match lane.as_mut().and_then(VecDeque::pop_front) {
                Some(next) => {
                    self.states[next.index()] = State::Parked;
                    self.woken.push_back(next);
                }
                None => *lane = None,
            }
        }
        if has_passed {
            self.end(step);
            self.release_successors(step);
        } else {
            self.block_from(step);
        }
    }

    /// Every step ends here, once.
    fn end(&mut self, step: StepId) {
        self.states[step.index()] = State::Ended;
        self.unended -= 1;
        if let Some(seat) = self.rules(step).seat.map(|seat| &mut self.seats[seat as usize]) {
            seat.unended -= 1;
            if seat.unended == 0 && seat.is_admitted {
                let gate = seat.gate;
                self.gates[gate].free += 1;
                self.open_gate(gate);
            }
        }
    }

    /// A host's next step goes first, so that hosts finish and are disconnected one after another.
    fn release_successors(&mut self, step: StepId) {
        for next in self.graph.neighbors_directed(step, Outgoing) {
            self.unmet[next.index()] -= 1;
            if self.unmet[next.index()] == 0 && self.states[next.index()] == State::Waiting {
                self.ready.push_front(next);
            }
        }
    }

    fn block_from(&mut self, failed: StepId) {
        let (mut reached, mut seats) = (vec![failed], Vec::new());
        while !reached.is_empty() {
            while let Some(step) = reached.pop() {
                if step == failed && self.states[step.index()] != State::Ended
                    || self.states[step.index()] == State::Waiting
                {
                    self.end(step);
                    self.dropped.extend((step != failed).then_some((step, Dropped::Blocked(failed))));
                    seats.extend(self.rules(step).seat);
                    reached.extend(self.graph.neighbors_directed(step, Outgoing));
                }
            }
            for seat in seats.drain(..).map(|seat| &self.seats[seat as usize]) {
                // A host that was lost before its turn leaves the others free to go on.
                let was_never_involved = seat.unended == 0 && !seat.is_admitted && !seat.is_urgent;
                if !was_never_involved && !std::mem::replace(&mut self.gates[seat.gate].is_halted, true) {
                    let outside = self.seats.iter().filter(|other| other.gate == seat.gate && !other.is_admitted);
                    reached.extend(outside.flat_map(|other| &other.steps));
                }
            }
        }
    }

    /// Drops every step that has not started, except those already `sent`.
    pub fn cancel(&mut self, sent: impl Fn(StepId) -> bool) {
        self.lanes.iter_mut().flatten().for_each(VecDeque::clear);
        for step in self.graph.node_indices() {
            if self.states[step.index()] == State::Waiting && !sent(step) {
                self.end(step);
                self.dropped.push((step, Dropped::Cancelled));
            }
        }
    }

    pub fn take_dropped(&mut self) -> Vec<(StepId, Dropped)> {
        let mut dropped = std::mem::take(&mut self.dropped);
        dropped.sort_by_key(|(step, _)| *step);
        dropped
    }
}
