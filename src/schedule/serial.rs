//! Lets hosts into a `serial` play a few at a time. One host's way through such a play is its
//! *turn*.

use std::collections::VecDeque;

use petgraph::graph::NodeIndex;

use crate::plan::{SerialLimits, TurnId};

pub struct SerialPlays {
    plays: Vec<SerialPlay>,
    turns: Vec<Turn>,
}

#[derive(Default)]
struct SerialPlay {
    /// How many more hosts may be in it.
    room: usize,
    /// No other turn begins while one that resumes has yet to.
    yet_to_resume: usize,
    resuming_line: VecDeque<NodeIndex>,
    line: VecDeque<NodeIndex>,
    is_halted: bool,
}

struct Turn {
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
        let mut turns = Vec::new();
        for turn in &limits.turns {
            turns.push(Turn {
                play: turn.play,
                resumes: turn.resumes,
                has_begun: false,
                steps: Vec::new(),
                unended: 0,
            });
            if turn.resumes {
                plays[turn.play].yet_to_resume += 1;
            }
        }
        Self { plays, turns }
    }

    pub fn add_step(&mut self, turn: TurnId, step: NodeIndex) {
        let turn = &mut self.turns[turn.index()];
        turn.steps.push(step);
        turn.unended += 1;
    }

    pub fn has_begun(&self, turn: TurnId) -> bool {
        self.turns[turn.index()].has_begun
    }

    /// Returns whether the turn has now begun. If not, `step` is in line.
    pub fn begin_or_queue(&mut self, turn: TurnId, step: NodeIndex) -> bool {
        let turn = &mut self.turns[turn.index()];
        let play = &mut self.plays[turn.play];
        if play.room == 0 || (play.yet_to_resume > 0 && !turn.resumes) {
            let line = if turn.resumes {
                &mut play.resuming_line
            } else {
                &mut play.line
            };
            line.push_back(step);
            return false;
        }
        play.room -= 1;
        if turn.resumes {
            play.yet_to_resume -= 1;
        }
        turn.has_begun = true;
        true
    }

    /// For the play of `turn`, if that has room.
    pub fn next_in_line(&mut self, turn: TurnId) -> Option<NodeIndex> {
        let play = &mut self.plays[self.turns[turn.index()].play];
        if play.room == 0 {
            None
        } else if play.yet_to_resume > 0 {
            play.resuming_line.pop_front()
        } else {
            play.line.pop_front()
        }
    }

    /// Returns whether that has made room in the play.
    pub fn end_step(&mut self, turn: TurnId) -> bool {
        let turn = &mut self.turns[turn.index()];
        turn.unended -= 1;
        let has_made_room = turn.unended == 0 && turn.has_begun;
        if has_made_room {
            self.plays[turn.play].room += 1;
        }
        has_made_room
    }

    /// A step of this turn has failed or is blocked. Returns the steps that may now never start.
    pub fn halt(&mut self, turn: TurnId) -> Vec<NodeIndex> {
        let turn = &self.turns[turn.index()];
        let play = &mut self.plays[turn.play];
        // A host that was lost before its turn leaves the others free to go on.
        let was_never_involved = turn.unended == 0 && !turn.has_begun && !turn.resumes;
        if was_never_involved || play.is_halted {
            return Vec::new();
        }
        play.is_halted = true;
        let not_begun = self
            .turns
            .iter()
            .filter(|other| other.play == turn.play && !other.has_begun);
        not_begun
            .flat_map(|other| other.steps.iter().copied())
            .collect()
    }
}
