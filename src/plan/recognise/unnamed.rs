//! Finds the records of tasks that have no written name, or whose play has none.
//!
//! Made-up names that repeat are numbered by position, and position is no identity: a task put in
//! above another would take its record. So records are matched by what their tasks say.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Move, Recogniser, Stored};
use crate::diagnostic::{Result, error};
use crate::lifecycle::HostId;
use crate::plan::{Ledger, Plan, Step, TaskId};
use crate::playbook::{Name, Policy, TaskKey, numbered, without_number, without_numbers};
use crate::state::{Record, Status};

/// The tasks that only their numbers tell apart, and the keys that hold their kind's records.
#[derive(Default)]
struct Family {
    tasks: Vec<TaskId>,
    keys: Vec<TaskKey>,
    /// Otherwise it is their plays that have no names.
    has_unnamed_tasks: bool,
}

impl Family {
    fn renumbered(&self, key: &TaskKey, number: u32) -> TaskKey {
        let mut key = key.clone();
        let name = if self.has_unnamed_tasks {
            &mut key.task
        } else {
            &mut key.play
        };
        *name = numbered(without_number(name).0, number);
        key
    }
}

fn families(plan: &Plan, ledger: &Ledger) -> Vec<Family> {
    let mut families = IndexMap::<(Name, Name), Family>::new();
    for (id, task) in plan.tasks() {
        let stems = (plan.plays[id.play].play().stem.clone(), task.stem.clone());
        families.entry(stems).or_default().tasks.push(id);
    }
    for key in ledger.keys() {
        if let Some(stems) = possible_stems(key).find(|stems| families.contains_key(stems)) {
            families[&stems].keys.push(key.clone());
        }
    }
    families.retain(|stems, family| {
        !matches!(stems, (Name::Written(_), Name::Written(_))) && !family.keys.is_empty()
    });
    for ((_, task), family) in &mut families {
        family.has_unnamed_tasks = matches!(task, Name::MadeUp(_));
        family
            .keys
            .sort_by_key(|key| (without_number(&key.play).1, without_numbers(&key.task).1));
    }
    families.into_values().collect()
}

/// State does not say whether a name was written or made up.
fn possible_stems(key: &TaskKey) -> impl Iterator<Item = (Name, Name)> {
    fn readings(name: &str) -> [Name; 4] {
        let (stem, _) = without_number(name);
        [
            Name::Written(name.into()),
            Name::MadeUp(name.into()),
            Name::MadeUp(stem.into()),
            Name::MadeUp(without_numbers(name).0),
        ]
    }
    readings(&key.play)
        .into_iter()
        .flat_map(|play| readings(&key.task).map(|task| (play.clone(), task)))
}

/// One family on one host, while its records are being handed out.
struct Matching {
    steps: Vec<Step>,
    records: Vec<Stored>,
    pairs: Vec<(Step, Stored)>,
}

impl Matching {
    fn pair_where(&mut self, belongs: impl Fn(Step, &Stored) -> bool) {
        for step in std::mem::take(&mut self.steps) {
            match self.records.iter().position(|stored| belongs(step, stored)) {
                Some(at) => self.pairs.push((step, self.records.remove(at))),
                None => self.steps.push(step),
            }
        }
    }

    /// Of the records of which a task that is left could be an edit.
    fn live_statuses(&self) -> Vec<Status> {
        let live = self
            .records
            .iter()
            .filter(|stored| !stored.record.is_retired);
        live.map(|stored| stored.record.status).collect()
    }
}

impl Recogniser<'_> {
    pub(super) fn sort_out_unnamed(&mut self) {
        let families = families(self.plan, self.ledger);
        for host in self.plan.context.fleet.ids() {
            for family in &families {
                self.sort_out(family, host);
            }
        }
    }

    fn has_its_key(&self, step: Step, stored: &Stored) -> bool {
        self.plan.task(step).key == stored.key
    }

    /// The step has the very record that it left.
    fn is_in_place(&self, step: Step, key: &TaskKey, record: &Record) -> bool {
        self.plan.task(step).key == *key
            && record.text_digest == self.text_digest(step)
            && !record.is_retired
    }

    fn sort_out(&mut self, family: &Family, host: HostId) {
        let mut steps: Vec<_> = family.tasks.iter().map(|task| task.on(host)).collect();
        steps.retain(|step| self.keeps_record(*step));
        let keys = family.keys.iter();
        let records =
            Vec::from_iter(keys.filter_map(|key| Some((key, self.ledger.get(host, key)?))));
        // The usual case, which needs no rendering.
        let are_in_place = steps.len() == records.len()
            && steps
                .iter()
                .zip(&records)
                .all(|(step, (key, record))| self.is_in_place(*step, key, record));
        if are_in_place || steps.is_empty() {
            return;
        }
        let mut matching = Matching {
            steps,
            records: self.stored(host, &family.keys),
            pairs: Vec::new(),
        };
        self.pair_by_text(&mut matching);
        self.pair_by_rendering(&mut matching);
        match self.pair_edits(&mut matching) {
            Ok(()) => self.add_rewrites(family, host, matching),
            Err(ambiguity) => self.found.ambiguities.push((host, ambiguity)),
        }
    }

    fn pair_by_text(&self, matching: &mut Matching) {
        let is_written_alike = |step, stored: &Stored| {
            stored.record.text_digest.is_some()
                && stored.record.text_digest == self.text_digest(step)
        };
        matching.pair_where(|step, stored| {
            self.has_its_key(step, stored) && is_written_alike(step, stored)
        });
        matching.pair_where(is_written_alike);
    }

    /// A fingerprint is all that older records hold.
    fn pair_by_rendering(&mut self, matching: &mut Matching) {
        if matching.records.is_empty() {
            return;
        }
        let fingerprints = self.fingerprints(&matching.steps);
        let renders_alike = |step: Step, record: &Record| {
            fingerprints
                .get(&step)
                .is_some_and(|own| own.changed_part(&record.fingerprint).is_none())
        };
        // A fingerprint leaves out the user and the connection, so tasks that differ may share one.
        let mut contested = HashSet::new();
        for Stored { record, .. } in &matching.records {
            let claims: Vec<_> = matching
                .steps
                .iter()
                .filter(|step| renders_alike(**step, record))
                .collect();
            let claims_differ = claims
                .iter()
                .any(|step| self.text_digest(**step) != self.text_digest(*claims[0]));
            let twins = matching
                .records
                .iter()
                .filter(|other| other.record.fingerprint == record.fingerprint);
            if claims_differ && claims.len() > twins.count() {
                contested.insert(record.fingerprint.clone());
            }
        }
        let is_its_own = |step, stored: &Stored| {
            renders_alike(step, &stored.record) && !contested.contains(&stored.record.fingerprint)
        };
        matching
            .pair_where(|step, stored| self.has_its_key(step, stored) && is_its_own(step, stored));
        matching.pair_where(is_its_own);
    }

    /// What is left has been edited, added or removed. That matters only to a task that runs once.
    fn pair_edits(&self, matching: &mut Matching) -> Result<()> {
        let statuses = matching.live_statuses();
        if !statuses.is_empty() && matching.steps.len() > statuses.len() {
            matching
                .steps
                .retain(|step| !self.plan.is_plainly_skipped(*step));
        }
        let one_was_added = matching.steps.len() > statuses.len();
        let one_was_removed = matching.steps.len() < statuses.len();
        let has_run = statuses
            .iter()
            .any(|status| matches!(status, Status::Done | Status::Unknown));
        let statuses_differ = statuses.iter().any(|status| *status != statuses[0]);
        let is_ambiguous = has_run && (one_was_added || (one_was_removed && statuses_differ));
        let runs_once = matching
            .steps
            .iter()
            .find(|step| self.plan.task(**step).policy == Policy::Once);
        if is_ambiguous && let Some(step) = runs_once {
            let described = self.plan.describe(*step);
            return Err(error!(
                "cannot tell whether {described} has run, \
                 or a task like it that has no name"
            )
            .at(&self.plan.task(*step).place)
            .hint(
                "give a `name` to the task or play that is new, \
                 or apply the edit and the addition one at a time",
            ));
        }
        if one_was_added || one_was_removed {
            matching.pair_where(|step, stored| {
                !stored.record.is_retired && self.has_its_key(step, stored)
            });
        }
        matching.pair_where(|_, stored| !stored.record.is_retired);
        Ok(())
    }

    fn add_rewrites(&mut self, family: &Family, host: HostId, matching: Matching) {
        let mut moves = Vec::new();
        for (step, stored) in matching.pairs {
            if !self.is_in_place(step, &stored.key, &stored.record) {
                moves.push(self.move_to(step, stored));
            }
        }
        // Its task may have been given a name, or may come back, as when a branch is switched.
        for Stored { key, record } in matching.records {
            let to = self.free_key(family, host, &key, &moves);
            if to != key {
                let from = key;
                moves.push(Move { from, to, record });
            }
        }
        let moves = self.with_items(host, moves);
        for Move { from, to, .. } in moves.iter().filter(|it| it.from != it.to) {
            self.found.renumbered.extend([from.clone(), to.clone()]);
        }
        self.carry_out(host, moves);
    }

    /// Where the record at `own` can be kept out of the way: there, or under a higher number.
    fn free_key(&self, family: &Family, host: HostId, own: &TaskKey, moves: &[Move]) -> TaskKey {
        let is_free = |key: &TaskKey| {
            let is_empty = key == own || self.ledger.get(host, key).is_none();
            is_empty
                && !self.keys_of_today.contains(key)
                && moves.iter().all(|other| other.to != *key)
        };
        let mut key = own.clone();
        let mut number = 1;
        while !is_free(&key) {
            number += 1;
            key = family.renumbered(own, number);
        }
        key
    }
}
