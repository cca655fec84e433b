//! Lets hosts into a `serial` play a few at a time. One host's way through such a play is its
//! *visit*.

use std::collections::VecDeque;

use petgraph::graph::NodeIndex;

use crate::plan::{SerialLimits, VisitId};

pub struct SerialPlays {
    plays: Vec<SerialPlay>,
    visits: Vec<Visit>,
}

#[derive(Default)]
struct SerialPlay {
    /// How many more hosts may be in it.
    room: usize,
    /// No other visit begins while one that resumes has yet to.
    yet_to_resume: usize,
    resuming_line: VecDeque<NodeIndex>,
    line: VecDeque<NodeIndex>,
    is_halted: bool,
}

struct Visit {
    play: usize,
    /// An earlier run stopped partway through it.
    resumes: bool,
    has_begun: bool,
    steps: Vec<NodeIndex>,
    unended: usize,
}

impl SerialPlays {
    pub fn new(limits: &SerialLimits) -> Self {
        let mut plays = Vec::new();
        for width in &limits.widths {
            plays.push(SerialPlay {
                room: *width,
                ..SerialPlay::default()
            });
        }
        let mut visits = Vec::new();
        for visit in &limits.visits {
            visits.push(Visit {
                play: visit.play,
                resumes: visit.resumes,
                has_begun: false,
                steps: Vec::new(),
                unended: 0,
            });
            if visit.resumes {
                plays[visit.play].yet_to_resume += 1;
            }
        }
        Self { plays, visits }
    }

    pub fn add_step(&mut self, visit: VisitId, step: NodeIndex) {
        let visit = &mut self.visits[visit.index()];
        visit.steps.push(step);
        visit.unended += 1;
    }

    pub fn has_begun(&self, visit: VisitId) -> bool {
        self.visits[visit.index()].has_begun
    }

    /// Returns whether the visit has now begun. If not, `step` is in line.
    pub fn begin_or_queue(&mut self, visit: VisitId, step: NodeIndex) -> bool {
        let visit = &mut self.visits[visit.index()];
        let play = &mut self.plays[visit.play];
        if play.room == 0 || (play.yet_to_resume > 0 && !visit.resumes) {
            let line = if visit.resumes {
                &mut play.resuming_line
            } else {
                &mut play.line
            };
            line.push_back(step);
            return false;
        }
        play.room -= 1;
        if visit.resumes {
            play.yet_to_resume -= 1;
        }
        visit.has_begun = true;
        true
    }

    /// For the play of `visit`, if that has room.
    pub fn next_in_line(&mut self, visit: VisitId) -> Option<NodeIndex> {
        let play = &mut self.plays[self.visits[visit.index()].play];
        if play.room == 0 {
            None
        } else if play.yet_to_resume > 0 {
            play.resuming_line.pop_front()
        } else {
            play.line.pop_front()
        }
    }

    /// Returns whether that has made room in the play.
    pub fn end_step(&mut self, visit: VisitId) -> bool {
        let visit = &mut self.visits[visit.index()];
        visit.unended -= 1;
        let has_made_room = visit.unended == 0 && visit.has_begun;
        if has_made_room {
            self.plays[visit.play].room += 1;
        }
        has_made_room
    }

    /// A step of this visit has failed or is blocked. Returns the steps that may now never start.
    pub fn halt(&mut self, visit: VisitId) -> Vec<NodeIndex> {
        let visit = &self.visits[visit.index()];
        let play = &mut self.plays[visit.play];
        // A host that was lost before its visit leaves the others free to go on.
        let was_never_involved = visit.unended == 0 && !visit.has_begun && !visit.resumes;
        if was_never_involved || play.is_halted {
            return Vec::new();
        }
        play.is_halted = true;
        let not_begun = self
            .visits
            .iter()
            .filter(|other| other.play == visit.play && !other.has_begun);
        not_begun
            .flat_map(|other| other.steps.iter().copied())
            .collect()
    }
}
