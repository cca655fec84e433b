//! Carries out a plan. One dispatcher thread decides, records and reports; a rayon pool of our
//! own, sized by `--forks`, does the waiting on hosts.

mod asking;
mod connecting;
mod diff;
mod dispatcher;
mod doors;
mod ending;
mod event;
mod job;
mod local_files;
mod output;
mod pool;
mod question;
mod sending;
mod signals;
mod timings;
mod turn;

use std::collections::HashMap;
use std::path::PathBuf;

use crate::diagnostic::Error;
use crate::plan::{Ledger, Plan, Step};
use crate::state::Store;
pub use doors::{Doors, Manner};
pub use event::{Event, Finished, Label, Outcome, Reporter, Silent};
pub use signals::Signals;
pub use timings::Timings;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Apply,
    /// Ask hosts, and change nothing.
    Preview {
        diff: bool,
    },
    /// Record every step as done.
    Adopt,
}

pub struct Options {
    pub mode: Mode,
    pub forks: usize,
    pub fail_fast: bool,
    pub timings: bool,
    /// Each step's stdout goes to a file here, named by its host's number.
    pub capture: Option<PathBuf>,
}

pub struct Runner<'a> {
    pub options: &'a Options,
    pub doors: &'a mut Doors,
    pub signals: &'a Signals,
    pub reporter: &'a mut (dyn Reporter + 'static),
    /// Host keys go here, and the records of the hosts that have a row.
    pub store: Option<&'a mut Store>,
    pub key: crate::digest::Key,
    pub rows: &'a [Option<i64>],
    /// Hosts that must not start, and why.
    pub held: &'a HashMap<usize, String>,
}

pub struct Tally {
    /// For each host, whether one of its steps did not pass.
    pub is_unfinished: Vec<bool>,
    /// Those that failed under `on_failure: continue`.
    pub ignored: Vec<Step>,
    /// A preview found something to do.
    pub has_work: bool,
    /// State could not be written, which stopped the run.
    pub failure: Option<Error>,
}

impl Tally {
    pub fn is_success(&self) -> bool {
        self.failure.is_none() && !self.is_unfinished.contains(&true)
    }
}

impl<'a> Runner<'a> {
    pub fn run(self, plan: &'a Plan<'a>, ledger: Ledger) -> Tally {
        dispatcher::Dispatcher::new(self, plan, ledger).run()
    }
}
