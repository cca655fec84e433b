//! The records and results of a run, in memory. The runner copies each change to state.

use std::collections::HashMap;

use super::{Fleet, Plan, Stamp, Step};
use crate::diagnostic::Result;
use crate::plan::HostId;
use crate::playbook::Run;
use crate::state::{HoldsSecret, Record, Scope, Store};
use crate::template::Value;

#[derive(Default)]
pub struct Ledger {
    /// Play and task names, numbered.
    names: HashMap<String, HashMap<String, usize>>,
    /// The same numbers by position in a plan, since deciding looks up every task above each step.
    bound: Vec<Vec<usize>>,
    hosts: Vec<HostLedger>,
    results: HashMap<Step, Outcome>,
    numbered: usize,
}

#[derive(Default)]
struct HostLedger {
    /// By number.
    records: Vec<Option<Box<Record>>>,
    clock: u32,
}

/// What a registering task has given in this run.
#[derive(Clone)]
pub enum Outcome {
    Known(Value),
    /// It would run, in a plan.
    Later,
    /// It was skipped.
    Missing,
}

impl Ledger {
    pub fn empty(fleet: &Fleet) -> Self {
        Self { hosts: fleet.hosts.iter().map(|_| HostLedger::default()).collect(), ..Self::default() }
    }

    pub fn load(fleet: &Fleet, store: &Store, scope: &Scope) -> Result<Self> {
        let mut ledger = Self::empty(fleet);
        let hosts: HashMap<_, _> =
            fleet.hosts.iter().enumerate().filter_map(|(index, host)| Some((host.row()?, index))).collect();
        store.records(scope, |row, play, task, record| {
            if let Some(host) = hosts.get(&row) {
                let number = ledger.number(play, task);
                ledger.put(*host, number, Some(record));
            }
        })?;
        Ok(ledger)
    }

    fn put(&mut self, host: HostId, number: usize, record: Option<Record>) -> Option<Record> {
        let host = &mut self.hosts[host];
        host.clock = record.iter().fold(host.clock, |clock, record| clock.max(record.ran).max(record.changed));
        if host.records.len() <= number {
            host.records.resize(number + 1, None);
        }
        std::mem::replace(&mut host.records[number], record.map(Box::new)).map(|old| *old)
    }

    fn known_number(&self, play: &str, task: &str) -> Option<usize> {
        self.names.get(play)?.get(task).copied()
    }

    fn number(&mut self, play: &str, task: &str) -> usize {
        self.known_number(play, task).unwrap_or_else(|| {
            self.names.entry(play.to_owned()).or_default().insert(task.to_owned(), self.numbered);
            self.numbered += 1;
            self.numbered - 1
        })
    }

    /// From now on it serves this plan only.
    pub(super) fn bind(&mut self, plan: &Plan) {
        let plays = plan.plays.iter().map(super::PlannedPlay::play);
        self.bound =
            plays.map(|play| play.tasks.iter().map(|task| self.number(&play.name, &task.name)).collect()).collect();
    }

    pub fn get(&self, plan: &Plan, step: Step) -> Option<&Record> {
        let by_name = || self.known_number(&plan.plays[step.play].play().name, &plan.task(step).name);
        let number = self.bound.get(step.play).map(|tasks| tasks[step.task]).or_else(by_name)?;
        self.hosts[step.host].records.get(number)?.as_deref()
    }

    /// Each play and task under which some host has had a record.
    pub(super) fn slots(&self) -> Vec<(String, String)> {
        self.names.iter().flat_map(|(play, tasks)| tasks.keys().map(|task| (play.clone(), task.clone()))).collect()
    }

    pub(super) fn named(&self, host: HostId, (play, task): &(String, String)) -> Option<&Record> {
        self.hosts[host].records.get(self.known_number(play, task)?)?.as_deref()
    }

    pub(super) fn set_named(&mut self, host: HostId, play: &str, task: &str, record: Option<Record>) {
        let number = self.number(play, task);
        self.put(host, number, record);
    }

    /// Returns the record that it replaces.
    pub fn set(&mut self, step: Step, record: Option<Record>) -> Option<Record> {
        self.put(step.host, self.bound[step.play][step.task], record)
    }

    /// The commands that a change by this step sets off, and whose records do not yet say so.
    pub fn not_yet_owed(&self, plan: &Plan, step: Step) -> Vec<Step> {
        let later = (step.task + 1..plan.plays[step.play].play().tasks.len()).map(|task| Step { task, ..step });
        let is_unmarked = |other: &Step| self.get(plan, *other).is_some_and(|record| record.owed_to.is_none());
        let is_set_off = |other: &Step| {
            let task = plan.task(*other);
            task.run != Some(Run::Once) && task.set_off_by.contains(&step.task)
        };
        later.filter(is_unmarked).filter(is_set_off).collect()
    }

    /// The task whose change has made this step's command owed.
    pub(super) fn set_off_by<'a>(&self, plan: &'a Plan, step: Step, record: &'a Record) -> Option<&'a str> {
        let above = plan.task(step).set_off_by.iter().filter(|task| **task < step.task);
        let mut above = above.map(|task| Step { task: *task, ..step });
        let changed = above.find(|other| self.get(plan, *other).is_some_and(|other| other.changed > record.ran));
        changed.map(|other| plan.task(other).name.as_str()).or(record.owed_to.as_deref())
    }

    /// Whether the file that a step would replace may hold a secret, which we no longer know by value.
    pub fn may_replace_secret(&self, plan: &Plan, step: Step, stamp: &Stamp) -> bool {
        if let Some(own) = self.get(plan, step) {
            return match own.holds_secret {
                HoldsSecret::Unknown => *own.fingerprint != stamp.fingerprint,
                known => known == HoldsSecret::Yes,
            };
        }
        // The task may be an old one under a new name.
        let has_task = |number: usize| self.bound.iter().any(|tasks| tasks.contains(&number));
        let held_secret = |record: &Record| record.holds_secret == HoldsSecret::Yes;
        let mut records = self.hosts[step.host].records.iter().enumerate();
        records.any(|(number, record)| record.as_deref().is_some_and(held_secret) && !has_task(number))
    }

    /// A moment later than any in the host's records.
    pub fn now(&self, host: HostId) -> u32 {
        self.hosts[host].clock.saturating_add(1)
    }

    pub fn clear(&mut self, host: HostId) {
        self.hosts[host].records.clear();
    }

    pub fn register(&mut self, step: Step, outcome: Outcome) {
        self.results.insert(step, outcome);
    }

    /// From this run, else as saved.
    pub(super) fn result(&self, plan: &Plan, step: Step) -> Outcome {
        let is_named =
            |record: &&Record| record.result.as_ref().map(|result| &result.name) == plan.task(step).register.as_ref();
        let records = self.hosts[step.host].records.iter().flatten().map(|record| &**record);
        let renamed = || records.filter(|_| plan.is_destroy).filter(is_named).max_by_key(|record| record.ran);
        let saved = || {
            Some(Outcome::Known(Value::from_serialize(&self.get(plan, step).or_else(renamed)?.result.as_ref()?.value)))
        };
        self.results.get(&step).cloned().or_else(saved).unwrap_or(Outcome::Missing)
    }
}
