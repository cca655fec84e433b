//! Finds the records of tasks that have no written name, or whose play has none.
//!
//! Made-up names that repeat are numbered by position, and position is no identity: a task put in
//! above another would take its record. So records are matched by what their tasks say.
//! A record whose task has left the playbook is *retired*: it is kept, in case the task comes back.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::coverage::Coverage;
use super::fingerprint::Fingerprint;
use super::render::Renderer;
use super::stand_ins::StandIns;
use super::{Context, Ledger, Plan, Step, TaskId};
use crate::diagnostic::{Error, Result, error};
use crate::digest::Key;
use crate::lifecycle::HostId;
use crate::playbook::{Name, Policy, TaskKey, numbered, without_number, without_numbers};
use crate::state::{Record, Status};

/// A record to store under a key, or `None` to drop the one that is there.
pub struct Rewrite {
    pub host: HostId,
    pub key: TaskKey,
    pub record: Option<Record>,
}

#[derive(Default)]
pub struct Recognition {
    pub rewrites: Vec<Rewrite>,
    /// The keys that a record moves out of or into.
    pub renumbered: HashSet<TaskKey>,
    /// The hosts on which a `run: once` task may or may not be one that has run.
    pub ambiguities: Vec<(HostId, Error)>,
}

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

struct Recogniser<'a> {
    plan: &'a Plan<'a>,
    ledger: &'a Ledger,
    fingerprint_key: Key,
    stand_ins: StandIns,
    text_digests: HashMap<TaskId, Option<i64>>,
    keys_of_today: HashSet<&'a TaskKey>,
    found: Recognition,
}

impl Ledger {
    /// Moves each record to the task that it belongs to, here. The caller does the same in state.
    pub fn recognise(&mut self, context: Context, fingerprint_key: Key) -> Result<Recognition> {
        let plan = Plan::without_steps(context, Coverage::WithPast)?;
        let (families, strays) = families(&plan, self);
        let mut recogniser = Recogniser::new(&plan, self, &families, fingerprint_key);
        for host in context.fleet.ids() {
            for family in &families {
                if plan.plays[family.tasks[0].play].covers(host) {
                    recogniser.sort_out(family, host);
                }
            }
            recogniser.retire(&strays, host);
        }
        let found = recogniser.found;
        for rewrite in &found.rewrites {
            self.set(rewrite.host, &rewrite.key, rewrite.record.clone());
        }
        Ok(found)
    }
}

/// Also returns the strays: the keys that none of today's tasks could have.
fn families(plan: &Plan, ledger: &Ledger) -> (Vec<Family>, Vec<TaskKey>) {
    let mut families = IndexMap::<(Name, Name), Family>::new();
    for (id, task) in plan.tasks() {
        let stems = (plan.plays[id.play].play().stem.clone(), task.stem.clone());
        families.entry(stems).or_default().tasks.push(id);
    }
    let mut strays = Vec::new();
    for key in ledger.keys() {
        match possible_stems(key).find(|stems| families.contains_key(stems)) {
            Some(stems) => families[&stems].keys.push(key.clone()),
            None => strays.push(key.clone()),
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
    (families.into_values().collect(), strays)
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

/// A record, and where it is kept now.
#[derive(Clone, Copy)]
struct Stored<'a> {
    key: &'a TaskKey,
    record: &'a Record,
}

/// One family on one host, while its records are being handed out.
struct Matching<'a> {
    steps: Vec<Step>,
    records: Vec<Stored<'a>>,
    pairs: Vec<(Step, Stored<'a>)>,
}

impl Matching<'_> {
    fn pair_where(&mut self, belongs: impl Fn(Step, Stored) -> bool) {
        for step in std::mem::take(&mut self.steps) {
            match self
                .records
                .iter()
                .position(|stored| belongs(step, *stored))
            {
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

struct Move<'a> {
    from: &'a TaskKey,
    to: TaskKey,
    record: Record,
}

impl<'a> Recogniser<'a> {
    fn new(
        plan: &'a Plan<'a>,
        ledger: &'a Ledger,
        families: &[Family],
        fingerprint_key: Key,
    ) -> Self {
        let mut text_digests = HashMap::new();
        for id in families.iter().flat_map(|family| &family.tasks) {
            text_digests.insert(*id, plan.task_by_id(*id).text_digest(&fingerprint_key));
        }
        Self {
            plan,
            ledger,
            fingerprint_key,
            stand_ins: StandIns::default(),
            text_digests,
            keys_of_today: plan.tasks().map(|(_, task)| &task.key).collect(),
            found: Recognition::default(),
        }
    }

    fn has_its_key(&self, step: Step, stored: Stored) -> bool {
        self.plan.task(step).key == *stored.key
    }

    fn text_digest(&self, step: Step) -> Option<i64> {
        self.text_digests[&step.task_id()]
    }

    /// The step has the very record that it left.
    fn is_in_place(&self, step: Step, stored: Stored) -> bool {
        self.has_its_key(step, stored)
            && stored.record.text_digest == self.text_digest(step)
            && !stored.record.is_retired
    }

    fn rewrite(&mut self, host: HostId, key: &TaskKey, record: Option<Record>) {
        self.found.rewrites.push(Rewrite {
            host,
            key: key.clone(),
            record,
        });
    }

    fn retire(&mut self, strays: &[TaskKey], host: HostId) {
        for key in strays {
            if let Some(record) = self.ledger.get(host, key)
                && record.text_digest.is_some()
                && !record.is_retired
            {
                self.rewrite(host, key, Some(retired(record)));
            }
        }
    }

    fn sort_out(&mut self, family: &'a Family, host: HostId) {
        let ledger = self.ledger;
        let steps: Vec<_> = family.tasks.iter().map(|task| task.on(host)).collect();
        let mut records = Vec::new();
        for key in &family.keys {
            if let Some(record) = ledger.get(host, key) {
                records.push(Stored { key, record });
            }
        }
        // The usual case, which needs no rendering.
        if steps.len() == records.len()
            && steps
                .iter()
                .zip(&records)
                .all(|(step, own)| self.is_in_place(*step, *own))
        {
            return;
        }
        let mut matching = Matching {
            steps,
            records,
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
        let is_written_alike = |step, stored: Stored| {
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
        let renderer = Renderer {
            plan: self.plan,
            key: Some(self.fingerprint_key.clone()),
        };
        let mut fingerprints = HashMap::new();
        for step in &matching.steps {
            if let Some(fingerprint) =
                Fingerprint::before_turn(&renderer, &mut self.stand_ins, *step)
            {
                fingerprints.insert(*step, fingerprint);
            }
        }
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
        let is_its_own = |step, stored: Stored| {
            renders_alike(step, stored.record) && !contested.contains(&stored.record.fingerprint)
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

    fn add_rewrites(&mut self, family: &Family, host: HostId, matching: Matching<'a>) {
        let mut moves = Vec::new();
        for (step, stored) in matching.pairs {
            if !self.is_in_place(step, stored) {
                let record = Record {
                    text_digest: self.text_digest(step),
                    is_retired: false,
                    ..stored.record.clone()
                };
                moves.push(Move {
                    from: stored.key,
                    to: self.plan.task(step).key.clone(),
                    record,
                });
            }
        }
        // A task that has left may come back, as when a branch is switched, and then finds its
        // record.
        for Stored { key, record } in matching.records {
            let free = self.free_key(family, host, key, &moves);
            if free != *key || !record.is_retired {
                moves.push(Move {
                    from: key,
                    to: free,
                    record: retired(record),
                });
            }
        }
        let items: Vec<_> = moves
            .iter()
            .flat_map(|it| self.item_moves(host, it))
            .collect();
        moves.extend(items);
        // All leave before any arrives, since two may swap.
        for Move { from, to, .. } in &moves {
            if *from != to {
                self.found.renumbered.extend([(*from).clone(), to.clone()]);
            }
            self.rewrite(host, from, None);
        }
        for Move { to, record, .. } in moves {
            self.rewrite(host, &to, Some(record));
        }
    }

    /// The records of a loop's items go along with the loop's own.
    fn item_moves(&self, host: HostId, of_loop: &Move) -> Vec<Move<'a>> {
        let mut moves = Vec::new();
        if *of_loop.from == of_loop.to {
            return moves;
        }
        for from in self.ledger.keys() {
            if let Some(id) = from.item_of(of_loop.from)
                && !self.keys_of_today.contains(from)
                && let Some(record) = self.ledger.get(host, from)
            {
                moves.push(Move {
                    from,
                    to: of_loop.to.of_item(id),
                    record: record.clone(),
                });
            }
        }
        moves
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

fn retired(record: &Record) -> Record {
    Record {
        is_retired: true,
        ..record.clone()
    }
}
