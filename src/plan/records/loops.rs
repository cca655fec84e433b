//! The record of a loop as a whole. To other tasks it is one task, which has changed if any of its
//! items has.

use serde_json::{Map, Value as Json, json};

use super::{Occasion, Records, Registered};
use crate::plan::{Stamp, Step};
use crate::state::{Record, SavedResult, Status};
use crate::template::{self, Value};

impl Records<'_> {
    /// For an item that starts a change at `moment`. Returns the record that this replaces.
    pub(super) fn note_change_in_loop(&mut self, whole: Step, moment: u32) -> Option<Record> {
        let mut record = match self.get(whole) {
            Some(record) => record.clone(),
            None => self.new_record(whole, Status::Unknown, &Stamp::of_loop()),
        };
        record.status = Status::Unknown;
        record.changed = moment;
        self.change(whole, Some(record), Occasion::Amendment)
    }

    /// The task that has set off the loop since this item last ran.
    pub(super) fn owed_through_loop(&self, item: Step) -> Option<&str> {
        let whole = self.get(item.whole())?;
        let has_run_since = self.get(item).is_some_and(|own| own.ran > whole.ran);
        if has_run_since {
            return None;
        }
        whole.owed_to.as_deref()
    }

    /// Whether it was adopted when its items could not be known.
    pub(in crate::plan) fn awaits_adoption(&self, whole: Step) -> bool {
        self.get(whole).is_some_and(|record| {
            record.status == Status::Done && record.fingerprint == Stamp::unrendered().fingerprint
        })
    }

    /// For a loop that has stopped at one of its items.
    pub fn abandon_loop(&mut self, whole: Step) {
        if let Some(record) = self.get(whole)
            && record.status == Status::Unknown
        {
            let record = Record {
                status: Status::Failed,
                ..record.clone()
            };
            self.change(whole, Some(record), Occasion::End);
        }
    }

    /// For an item that has failed under `on_failure: continue`.
    pub fn note_failed_item(&mut self, item: Step) {
        self.loops_with_failures.insert(item.whole());
    }

    /// For a loop whose items have all had their turns.
    pub fn finish_loop(&mut self, whole: Step) {
        let task = self.plan.task(whole);
        let mut record = self.new_record(whole, Status::Done, &Stamp::of_loop());
        if self.loops_with_failures.remove(&whole) {
            record.status = Status::Failed;
            // That item may have no record of its own to hold the debt.
            if let Some(old) = self.get(whole) {
                record.ran = old.ran;
                record.owed_to = old.owed_to.clone();
            }
        }
        let mut occasion = Occasion::End;
        if let Some(name) = task.result_name()
            && let Some(result) = self.register_loop(whole)
            && !task.sensitive
            && record.result.as_ref().is_none_or(|old| old.value != result)
        {
            record.result = Some(Box::new(SavedResult {
                name,
                value: result,
            }));
            occasion = Occasion::NewResult;
        }
        let is_same = self.get(whole).is_some_and(|old| {
            old.status == record.status && old.fingerprint == record.fingerprint
        });
        if !is_same || occasion == Occasion::NewResult || self.set_off_by(whole).is_some() {
            self.change(whole, Some(record), occasion);
        }
    }

    /// Returns the loop's result, if that is known.
    fn register_loop(&mut self, whole: Step) -> Option<Json> {
        let mut by_item = Map::new();
        for step in self.plan.known_steps(whole) {
            match self.result(step) {
                Registered::Known(result) => {
                    by_item.insert(self.plan.item(step)?.id.clone(), template::to_json(&result));
                }
                Registered::AfterApply => {
                    self.register(whole, Registered::AfterApply);
                    return None;
                }
                Registered::Missing => {}
            }
        }
        let result = json!({"by_item": by_item});
        self.register(whole, Registered::Known(Value::from_serialize(&result)));
        Some(result)
    }
}
