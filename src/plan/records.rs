//! The records and results of a plan's steps, as a run changes them.

use std::collections::HashMap;

use super::ledger::{KeyNumber, Ledger};
use super::{HostId, Plan, Stamp, Step};
use crate::playbook::Policy;
use crate::state::{HoldsSecret, Record, Status};
use crate::template::Value;

pub struct Records<'a> {
    plan: &'a Plan<'a>,
    ledger: Ledger,
    /// By play and task. Deciding looks up every task above each step.
    numbers: Vec<Vec<KeyNumber>>,
    results: HashMap<Step, Registered>,
}

/// What a registering task has given.
#[derive(Clone)]
pub enum Registered {
    Known(Value),
    /// It would run, in a preview.
    AfterApply,
    Missing,
}

impl<'a> Records<'a> {
    pub fn new(plan: &'a Plan<'a>, mut ledger: Ledger) -> Self {
        let mut numbers = Vec::new();
        for planned in &plan.plays {
            let tasks = planned.play().tasks.iter();
            numbers.push(tasks.map(|task| ledger.number(&task.key)).collect());
        }
        Self { plan, ledger, numbers, results: HashMap::new() }
    }

    pub fn get(&self, step: Step) -> Option<&Record> {
        self.ledger.get_numbered(step.host, self.numbers[step.play][step.task])
    }

    pub fn status(&self, step: Step) -> Option<Status> {
        self.get(step).map(|record| record.status)
    }

    /// Returns the record that it replaces.
    pub fn set(&mut self, step: Step, record: Option<Record>) -> Option<Record> {
        self.ledger.replace_numbered(step.host, self.numbers[step.play][step.task], record)
    }

    pub fn now(&self, host: HostId) -> u32 {
        self.ledger.now(host)
    }

    /// The commands that a change by this step sets off, and whose records do not yet say so.
    pub fn not_yet_owed(&self, cause: Step) -> Vec<Step> {
        let tasks = &self.plan.play(cause).tasks;
        let mut steps = Vec::new();
        for (index, task) in tasks.iter().enumerate().skip(cause.task + 1) {
            let step = cause.with_task(index);
            let is_unmarked = self.get(step).is_some_and(|record| record.owed_to.is_none());
            if is_unmarked && task.policy != Policy::Once && task.set_off_by.contains(&cause.task) {
                steps.push(step);
            }
        }
        steps
    }

    /// The task whose change has made this step's command owed.
    pub(super) fn set_off_by(&self, step: Step) -> Option<&str> {
        if self.plan.task(step).is_file() {
            return None;
        }
        set_off_by(self.plan, step, |step| self.get(step))
    }

    /// Whether the file that a step would replace may hold a secret, which we no longer know by value.
    pub fn may_replace_secret(&self, step: Step, stamp: &Stamp) -> bool {
        if let Some(own) = self.get(step) {
            return match own.holds_secret {
                HoldsSecret::Yes => true,
                HoldsSecret::No => false,
                HoldsSecret::Unknown => own.fingerprint != stamp.fingerprint,
            };
        }
        // The task may be an old one under a new name.
        let has_task = |number| self.numbers.iter().any(|tasks| tasks.contains(&number));
        let mut records = self.ledger.of_host(step.host);
        records.any(|(number, record)| record.holds_secret == HoldsSecret::Yes && !has_task(number))
    }

    pub fn register(&mut self, step: Step, result: Registered) {
        if self.plan.task(step).register.is_some() {
            self.results.insert(step, result);
        }
    }

    /// From this run, else as saved.
    pub(super) fn result(&self, step: Step) -> Registered {
        if let Some(result) = self.results.get(&step) {
            return result.clone();
        }
        let mut record = self.get(step);
        if record.is_none() && self.plan.is_destroy {
            record = self.renamed_record(step);
        }
        match record.and_then(|record| record.result.as_ref()) {
            Some(result) => Registered::Known(Value::from_serialize(&result.value)),
            None => Registered::Missing,
        }
    }

    /// The latest record that holds a result of the name that this step registers.
    fn renamed_record(&self, step: Step) -> Option<&Record> {
        let name = self.plan.task(step).register.as_ref();
        let records = self.ledger.of_host(step.host).map(|(_, record)| record);
        let named = records.filter(|record| record.result.as_ref().map(|result| &result.name) == name);
        named.max_by_key(|record| record.ran)
    }
}

/// A task above that has changed since the step ran, or else the one that its record says it is owed to.
pub(super) fn set_off_by<'r>(
    plan: &'r Plan,
    step: Step,
    record_of: impl Fn(Step) -> Option<&'r Record>,
) -> Option<&'r str> {
    let own = record_of(step)?;
    for task in &plan.task(step).set_off_by {
        let other = step.with_task(*task);
        if other.task < step.task && record_of(other).is_some_and(|other| other.changed > own.ran) {
            return Some(&plan.task(other).name);
        }
    }
    own.owed_to.as_deref()
}
