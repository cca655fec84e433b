//! The records and results of a run, in memory. The runner copies each change to state.

use std::collections::HashMap;

use super::{Plan, Roster, Step};
use crate::diagnostic::Result;
use crate::state::{Record, Scope, Store};
use crate::template::Value;

#[derive(Default)]
pub struct Ledger {
    /// Play and task names, numbered.
    names: HashMap<String, HashMap<String, u32>>,
    hosts: Vec<HostLedger>,
    results: HashMap<Step, Outcome>,
    numbered: u32,
}

#[derive(Default)]
struct HostLedger {
    records: HashMap<u32, Record>,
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
    pub fn empty(roster: &Roster) -> Self {
        Self { hosts: roster.members.iter().map(|_| HostLedger::default()).collect(), ..Self::default() }
    }

    pub fn load(roster: &Roster, store: &Store, scope: &Scope) -> Result<Self> {
        let mut ledger = Self::empty(roster);
        let members: HashMap<_, _> =
            roster.members.iter().enumerate().filter_map(|(index, member)| Some((member.row()?, index))).collect();
        store.records(scope, |row, play, task, record| {
            if let Some(member) = members.get(&row) {
                ledger.put(*member, play, task, Some(record));
            }
        })?;
        Ok(ledger)
    }

    fn put(&mut self, member: usize, play: &str, task: &str, record: Option<Record>) -> Option<Record> {
        let number = self.number(play, task).unwrap_or_else(|| {
            self.numbered += 1;
            self.names.entry(play.to_owned()).or_default().insert(task.to_owned(), self.numbered);
            self.numbered
        });
        let host = &mut self.hosts[member];
        let Some(record) = record else { return host.records.remove(&number) };
        host.clock = host.clock.max(record.ran).max(record.changed);
        host.records.insert(number, record)
    }

    fn number(&self, play: &str, task: &str) -> Option<u32> {
        self.names.get(play)?.get(task).copied()
    }

    pub fn named(&self, member: usize, play: &str, task: &str) -> Option<&Record> {
        self.hosts[member].records.get(&self.number(play, task)?)
    }

    pub fn get(&self, plan: &Plan, step: Step) -> Option<&Record> {
        self.named(step.member, &plan.plays[step.play].play().name, &plan.task(step).name)
    }

    /// Returns the record that it replaces.
    pub fn set(&mut self, plan: &Plan, step: Step, record: Option<Record>) -> Option<Record> {
        self.put(step.member, &plan.plays[step.play].play().name, &plan.task(step).name, record)
    }

    /// A moment later than any in the host's records.
    pub fn now(&self, member: usize) -> u32 {
        self.hosts[member].clock.saturating_add(1)
    }

    pub fn clear(&mut self, member: usize) {
        self.hosts[member].records.clear();
    }

    pub fn register(&mut self, step: Step, outcome: Outcome) {
        self.results.insert(step, outcome);
    }

    /// From this run, else as saved.
    pub(super) fn result(&self, plan: &Plan, step: Step) -> Outcome {
        let saved = || Some(Outcome::Known(Value::from_serialize(self.get(plan, step)?.result.as_ref()?)));
        self.results.get(&step).cloned().or_else(saved).unwrap_or(Outcome::Missing)
    }
}
