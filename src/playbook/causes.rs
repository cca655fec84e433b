//! The tasks whose change makes one task due.

use std::ops::Range;
use std::rc::Rc;

/// Positions in a play. By default they are all that can be a change above a command, so a list for
/// each command would grow with the square of the play.
#[derive(Default)]
pub struct Causes {
    /// Every task of the play that can set off another, in order.
    of_play: Rc<[usize]>,
    /// The part of the play in which those count.
    above: Range<usize>,
    pub(super) named: Vec<usize>,
}

impl Causes {
    pub(super) fn among(of_play: &Rc<[usize]>, above: Range<usize>) -> Self {
        Self {
            of_play: of_play.clone(),
            above,
            named: Vec::new(),
        }
    }

    pub(super) fn named(named: Vec<usize>) -> Self {
        Self {
            named,
            ..Self::default()
        }
    }

    pub fn contains(&self, task: usize) -> bool {
        let is_above = self.above.contains(&task) && self.of_play.binary_search(&task).is_ok();
        is_above || self.named.contains(&task)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let start = self
            .of_play
            .partition_point(|task| *task < self.above.start);
        let end = self.of_play.partition_point(|task| *task < self.above.end);
        self.of_play[start..end].iter().chain(&self.named).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}
