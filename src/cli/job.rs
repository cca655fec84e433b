//! One command's dealings with hosts: its state, its reporter, its signals and its exit status.

use std::collections::HashMap;

use super::Exit;
use super::flags::Flags;
use super::project::Doors;
use crate::diagnostic::{Error, Kind, Result};
use crate::plan::{Ledger, Plan};
use crate::report::{self, View};
use crate::run::{Event, Mode, Options, Patience, Reporter, Run, Signals, Silent, Tally};
use crate::state::Store;

pub struct Job {
    pub store: Store,
    pub signals: Signals,
    pub options: Options,
    pub is_json: bool,
    /// Something has been done, so an error is no longer mere bad input.
    pub has_begun: bool,
    pub has_failed: bool,
    pub has_work: bool,
    reporter: Box<dyn Reporter>,
}

impl Job {
    pub fn new(flags: &Flags, store: Store, signals: Signals, mode: Mode, view: View) -> Self {
        let options = Options {
            mode,
            forks: flags.forks as usize,
            fail_fast: flags.fail_fast,
            timings: flags.timings,
            capture: None,
        };
        Self {
            store,
            signals,
            options,
            is_json: flags.json,
            has_begun: false,
            has_failed: false,
            has_work: false,
            reporter: report::reporter(view, flags.json),
        }
    }

    pub fn is_preview(&self) -> bool {
        matches!(self.options.mode, Mode::Preview { .. })
    }

    pub fn patience(&self) -> Patience {
        if self.is_preview() { Patience::Short } else { Patience::Long }
    }

    pub fn notice(&mut self, text: &str) {
        self.reporter.event(&Event::Notice(text));
    }

    pub fn run(
        &mut self,
        plan: &Plan,
        ledger: Ledger,
        doors: &mut Doors,
        rows: &crate::plan::Rows,
        held: &HashMap<usize, String>,
    ) -> Result<Tally> {
        let (key, is_preview) = (self.store.key(), self.is_preview());
        let store = (!is_preview).then_some(&mut self.store);
        let mut tally = Run {
            plan,
            ledger,
            fingerprint_key: key,
            options: &self.options,
            logins: &doors.logins,
            pins: &mut doors.pins,
            signals: &self.signals,
            reporter: &mut *self.reporter,
            store,
            rows,
            held,
        }
        .carry_out();
        self.has_begun = true;
        self.has_failed |= !tally.is_success();
        self.has_work |= tally.has_work;
        tally.failure.take().map_or(Ok(tally), Err)
    }

    /// Runs a plan of our own making, of which the user hears nothing and state keeps nothing.
    /// Returns the reason of the first failure.
    pub fn run_unseen(&mut self, plan: &Plan, doors: &mut Doors) -> Option<String> {
        let mut silent = Silent::default();
        let options =
            Options { mode: Mode::Apply, forks: self.options.forks, fail_fast: false, timings: false, capture: None };
        Run {
            plan,
            ledger: Ledger::empty(plan.context.fleet),
            fingerprint_key: self.store.key(),
            options: &options,
            logins: &doors.logins,
            pins: &mut doors.pins,
            signals: &self.signals,
            reporter: &mut silent,
            store: None,
            rows: &HashMap::new(),
            held: &HashMap::new(),
        }
        .carry_out();
        silent.0
    }

    /// Saves state and sums up, whatever `outcome` is.
    pub fn end(mut self, outcome: Result<()>) -> Result<Exit> {
        let closed = self.store.close();
        self.reporter.conclude();
        // If saving failed midway and again now, the later message is the one that holds.
        let failures: Vec<Error> = match (outcome, closed) {
            (Err(first), Err(last)) if !(first.kind == Kind::Io && last.kind == Kind::Io) => vec![first, last],
            (outcome, closed) => closed.and(outcome).err().into_iter().collect(),
        };
        for failure in &failures {
            report::complain(failure);
            if self.is_json {
                report::json_line("error", serde_json::json!({"message": failure.to_string()}));
            }
        }
        Ok(match () {
            () if self.signals.has_come() => Exit::Interrupted,
            () if !failures.is_empty() && !self.has_begun => Exit::BadInput,
            () if !failures.is_empty() || self.has_failed => Exit::Failed,
            () => Exit::Done,
        })
    }
}
