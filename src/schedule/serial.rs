//! Lets hosts into a `serial` play a few at a time, in a fixed order. One host's way through such a
//! play is its *visit*.

use std::collections::VecDeque;

use petgraph::graph::NodeIndex;

use crate::lifecycle::{HostId, HostSet};
use crate::plan::{Guard, Rank, SerialLimits, VisitId};

pub struct SerialPlays<'a> {
    limits: &'a SerialLimits,
    /// These two go by the same positions as in `limits`.
    plays: Vec<PlayProgress>,
    visits: Vec<VisitProgress>,
    unavailable: HostSet,
}

#[derive(Default)]
struct PlayProgress {
    /// The visits that have yet to begin.
    line: VecDeque<usize>,
    inside: HostSet,
    unended_canaries: usize,
    unended_roll_calls: usize,
    is_halted: bool,
}

#[derive(Default)]
struct VisitProgress {
    has_begun: bool,
    /// Its first step, once that waits for nothing but its turn.
    at_the_door: Option<NodeIndex>,
    steps: Vec<NodeIndex>,
    unended: usize,
}

impl<'a> SerialPlays<'a> {
    pub fn new(limits: &'a SerialLimits) -> Self {
        let mut plays = Vec::from_iter(limits.plays.iter().map(|_| PlayProgress::default()));
        for (index, visit) in limits.visits.iter().enumerate() {
            plays[visit.play].line.push_back(index);
            if visit.standing.is_canary {
                plays[visit.play].unended_canaries += 1;
            }
        }
        Self {
            limits,
            plays,
            visits: Vec::from_iter(limits.visits.iter().map(|_| VisitProgress::default())),
            unavailable: HostSet::new(),
        }
    }

    pub fn add_step(&mut self, visit: VisitId, step: NodeIndex) {
        let visit = &mut self.visits[visit.index()];
        visit.steps.push(step);
        visit.unended += 1;
    }

    pub fn add_roll_call(&mut self, play: usize) {
        self.plays[play].unended_roll_calls += 1;
    }

    pub fn end_roll_call(&mut self, play: usize) {
        self.plays[play].unended_roll_calls -= 1;
    }

    pub fn set_available(&mut self, host: HostId, is_available: bool) {
        if is_available {
            self.unavailable.remove(&host);
        } else {
            self.unavailable.insert(host);
        }
    }

    pub fn has_begun(&self, visit: VisitId) -> bool {
        self.visits[visit.index()].has_begun
    }

    pub fn wait_for_turn(&mut self, visit: VisitId, first_step: NodeIndex) {
        self.visits[visit.index()].at_the_door = Some(first_step);
    }

    /// Begins a visit whose turn has come, and returns its first step.
    pub fn admit(&mut self) -> Option<NodeIndex> {
        let (visit, step) = self.find_next(|serial, visit| serial.guard_allows(visit))?;
        let planned = &self.limits.visits[visit];
        let play = &mut self.plays[planned.play];
        play.line.pop_front();
        play.inside.insert(planned.host);
        self.visits[visit].has_begun = true;
        Some(step)
    }

    /// The first step of a visit that only `max_unavailable` keeps out.
    pub fn kept_out(&mut self) -> Option<NodeIndex> {
        let (_, step) = self.find_next(|serial, visit| !serial.guard_allows(visit))?;
        Some(step)
    }

    fn find_next(&mut self, is_wanted: fn(&Self, usize) -> bool) -> Option<(usize, NodeIndex)> {
        for play in 0..self.plays.len() {
            if let Some(visit) = self.next_in_line(play)
                && let Some(step) = self.visits[visit].at_the_door
                && is_wanted(self, visit)
            {
                return Some((visit, step));
            }
        }
        None
    }

    /// If the play is open to it.
    fn next_in_line(&mut self, position: usize) -> Option<usize> {
        let play = &mut self.plays[position];
        while self.visits[*play.line.front()?].unended == 0 {
            play.line.pop_front();
        }
        let visit = *play.line.front()?;
        let has_room = play.inside.len() < self.limits.plays[position].size;
        let waits_for_canaries =
            self.limits.visits[visit].standing.rank > Rank::Canary && play.unended_canaries > 0;
        (has_room && !waits_for_canaries && play.unended_roll_calls == 0).then_some(visit)
    }

    fn guard_allows(&self, visit: usize) -> bool {
        let visit = &self.limits.visits[visit];
        let Some(Guard { most, hosts }) = &self.limits.plays[visit.play].guard else {
            return true;
        };
        // It is out of service as it is, so it has nothing to lose.
        if visit.standing.is_newcomer || self.unavailable.contains(&visit.host) {
            return true;
        }
        let unavailable = &self.unavailable & hosts;
        unavailable.union(&self.plays[visit.play].inside).count() < *most
    }

    pub fn end_step(&mut self, id: VisitId) {
        let visit = &mut self.visits[id.index()];
        visit.unended -= 1;
        if visit.unended > 0 {
            return;
        }
        let planned = &self.limits.visits[id.index()];
        let play = &mut self.plays[planned.play];
        play.inside.remove(&planned.host);
        if planned.standing.is_canary {
            play.unended_canaries -= 1;
        }
    }

    /// A step of this visit has failed or is blocked. Returns the steps that may now never start.
    pub fn halt(&mut self, id: VisitId) -> Vec<NodeIndex> {
        let visit = &self.visits[id.index()];
        let planned = &self.limits.visits[id.index()];
        let play = &mut self.plays[planned.play];
        // A host that was lost before its visit leaves the others free to go on, as far as
        // `max_unavailable` allows. Without that, an unfinished host is the only sign of trouble.
        let is_sign_of_trouble =
            planned.standing.is_unfinished && self.limits.guard_of(id).is_none();
        let was_never_involved = visit.unended == 0
            && !visit.has_begun
            && !planned.standing.is_canary
            && !is_sign_of_trouble;
        if was_never_involved || play.is_halted {
            return Vec::new();
        }
        play.is_halted = true;
        let not_begun = play.line.iter().map(|other| &self.visits[*other]);
        not_begun
            .flat_map(|other| other.steps.iter().copied())
            .collect()
    }
}
