//! What a command is asked to do, and how it ends.

use crate::report::{Format, Listing};
use crate::run::Diffs;

#[derive(Clone, Copy)]
pub struct RunOptions {
    pub forks: usize,
    pub fail_fast: bool,
    pub timings: bool,
    pub format: Format,
}

/// How much a preview shows.
#[derive(Clone, Copy)]
pub struct Detail {
    pub diffs: Diffs,
    pub listing: Listing,
}

/// Of destroy hooks, of pruning, and of Terraform's plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Approval {
    Ask,
    Given,
    /// By a saved plan. That leaves out any pruning which its review could not list.
    OfSavedPlan,
}

/// What becomes of unclaimed things.
#[derive(Clone, Copy, PartialEq)]
pub enum Pruning {
    List,
    Remove,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done,
    Failed,
    /// Nothing has run. So it is with any error that reaches `main`.
    BadInput,
    HasWork,
    Interrupted,
    /// Of a program that we ran in our place.
    OfChild(u8),
}
