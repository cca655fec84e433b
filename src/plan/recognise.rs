//! Finds the records of tasks that have no written name, or whose play has none.
//!
//! Made-up names that repeat are numbered by position, and position is no identity: a task put in
//! above another would take its record. So records are matched by what their tasks say.
//! A record whose task has left the playbook is *retired*: it is kept, in case the task comes back.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::decide::Fingerprint;
use super::rehearse::StandIns;
use super::render::Renderer;
use super::{Context, Ledger, Plan, PlannedPlay, Step, TaskId};
use crate::diagnostic::{Error, Result, error};
use crate::digest::Key;
use crate::plan::HostId;
use crate::playbook::{Name, Run};
use crate::state::{Record, Status};

/// A record to store under a play and a task, or `None` to drop the one that is there.
pub struct Rewrite {
    pub host: HostId,
    pub play: String,
    pub task: String,
    pub record: Option<Record>,
}

#[derive(Default)]
pub struct Recognition {
    pub rewrites: Vec<Rewrite>,
    /// The slots that a record moves out of or into.
    pub renumbered: HashSet<Slot>,
    /// The hosts on which a `run: once` task may or may not be one that has run.
    pub doubts: Vec<(usize, Error)>,
}

/// A play's and a task's name, under which a record is stored.
type Slot = (String, String);

/// The tasks that only their numbers tell apart, and the slots that hold their kind's records.
#[derive(Default)]
struct Family {
    tasks: Vec<TaskId>,
    slots: Vec<Slot>,
    /// Otherwise it is their plays that have no names.
    has_unnamed_tasks: bool,
}

impl Family {
    fn renumbered(&self, (play, task): &Slot, number: u32) -> Slot {
        let renumber = |name| format!("{} ({number})", without_number(name).0);
        if self.has_unnamed_tasks { (play.clone(), renumber(task)) } else { (renumber(play), task.clone()) }
    }
}

struct Recogniser<'a> {
    plan: &'a Plan<'a>,
    key: Key,
    stand_ins: StandIns,
    text_digests: HashMap<TaskId, Option<i64>>,
    /// Those of today's tasks.
    slots: HashSet<Slot>,
    found: Recognition,
}

impl Ledger {
    /// Moves each record to the task that it belongs to, here. The caller does the same in state.
    pub fn recognise(&mut self, context: &Context, key: Key) -> Result<Recognition> {
        let plan = Plan::with_past_hosts(context)?;
        let (families, strays) = families(&plan, self);
        let tasks = families.iter().flat_map(|family| &family.tasks);
        let text_digest = |TaskId { play, task }| plan.plays[play].play().tasks[task].text_digest(&key);
        let text_digests = tasks.map(|at| (*at, text_digest(*at))).collect();
        let plays = plan.plays.iter().map(PlannedPlay::play);
        let slots =
            plays.flat_map(|play| play.tasks.iter().map(|task| (play.name.clone(), task.name.clone()))).collect();
        let (stand_ins, found) = Default::default();
        let mut recogniser = Recogniser { plan: &plan, key, stand_ins, text_digests, slots, found };
        for host in 0..context.fleet.hosts.len() {
            for family in families.iter().filter(|family| plan.plays[family.tasks[0].play].covers(host)) {
                recogniser.sort_out(family, host, self);
            }
            for slot in &strays {
                let record = self.named(host, slot).filter(|record| record.text_digest.is_some() && !record.is_retired);
                if let Some(record) = record {
                    recogniser.rewrite(host, slot, Some(Record { is_retired: true, ..record.clone() }));
                }
            }
        }
        for Rewrite { host, play, task, record } in &recogniser.found.rewrites {
            self.set_named(*host, play, task, record.clone());
        }
        Ok(recogniser.found)
    }
}

/// `set -e (2)` gives `set -e` and 2.
pub(super) fn without_number(name: &str) -> (&str, u32) {
    let numbered = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    numbered.and_then(|(stem, number)| Some((stem, number.parse().ok()?))).unwrap_or((name, 1))
}

/// Also returns the strays: the slots that none of today's tasks could have.
fn families(plan: &Plan, ledger: &Ledger) -> (Vec<Family>, Vec<Slot>) {
    let mut families = IndexMap::<(Name, Name), Family>::new();
    for (play, cast) in plan.plays.iter().enumerate() {
        for (index, task) in cast.play().tasks.iter().enumerate() {
            families
                .entry((cast.play().stem.clone(), task.stem.clone()))
                .or_default()
                .tasks
                .push(TaskId { play, task: index });
        }
    }
    let readings = |name: &str| {
        [Name::Written(name.into()), Name::MadeUp(name.into()), Name::MadeUp(without_number(name).0.into())]
    };
    let mut strays = Vec::new();
    for slot in ledger.slots() {
        let mut stems =
            readings(&slot.0).into_iter().flat_map(|play| readings(&slot.1).map(|task| (play.clone(), task)));
        match stems.find(|stem| families.contains_key(stem)) {
            Some(stem) => families[&stem].slots.push(slot),
            None => strays.push(slot),
        }
    }
    families.retain(|stem, family| !matches!(stem, (Name::Written(_), Name::Written(_))) && !family.slots.is_empty());
    for ((_, task), family) in &mut families {
        family.has_unnamed_tasks = matches!(task, Name::MadeUp(_));
        family.slots.sort_by_key(|(play, task)| (without_number(play).1, without_number(task).1));
    }
    (families.into_values().collect(), strays)
}

/// One family on one host, while its records are being handed out.
struct Matching<'a> {
    steps: Vec<Step>,
    records: Vec<(&'a Slot, &'a Record)>,
    pairs: Vec<(Step, &'a Slot, &'a Record)>,
}

impl Matching<'_> {
    fn pair_where(&mut self, mut belongs: impl FnMut(Step, &Slot, &Record) -> bool) {
        for step in std::mem::take(&mut self.steps) {
            match self.records.iter().position(|(slot, record)| belongs(step, slot, record)) {
                Some(at) => {
                    let (slot, record) = self.records.remove(at);
                    self.pairs.push((step, slot, record));
                }
                None => self.steps.push(step),
            }
        }
    }

    /// The records of which a task that is left could be an edit.
    fn live_records(&self) -> Vec<&Record> {
        self.records.iter().map(|(_, record)| *record).filter(|record| !record.is_retired).collect()
    }
}

impl Recogniser<'_> {
    fn is_own_slot(&self, step: Step, (play, task): &Slot) -> bool {
        self.plan.plays[step.play].play().name == *play && self.plan.task(step).name == *task
    }

    fn text_digest(&self, step: Step) -> Option<i64> {
        self.text_digests[&step.task_id()]
    }

    fn rewrite(&mut self, host: HostId, (play, task): &Slot, record: Option<Record>) {
        self.found.rewrites.push(Rewrite { host, play: play.clone(), task: task.clone(), record });
    }

    fn sort_out(&mut self, family: &Family, host: HostId, ledger: &Ledger) {
        let mut matching = Matching {
            steps: family.tasks.iter().map(|at| at.on(host)).collect(),
            records: family.slots.iter().filter_map(|slot| Some((slot, ledger.named(host, slot)?))).collect(),
            pairs: Vec::new(),
        };
        if self.is_in_place(&matching) {
            return;
        }
        self.pair_by_content(&mut matching);
        if let Err(doubt) = self.pair_edits(&mut matching) {
            self.found.doubts.push((host, doubt));
            return;
        }
        self.plan_rewrites(family, host, matching, ledger);
    }

    /// The usual case, which needs no rendering: each task has the record that it left.
    fn is_in_place(&self, matching: &Matching) -> bool {
        let is_own = |(step, (slot, record)): (&Step, &(&Slot, &Record))| {
            self.is_own_slot(*step, slot) && record.text_digest == self.text_digest(*step) && !record.is_retired
        };
        matching.steps.len() == matching.records.len() && matching.steps.iter().zip(&matching.records).all(is_own)
    }

    /// First by how a task is written, and then by how it renders, which is all that older records hold.
    fn pair_by_content(&mut self, matching: &mut Matching) {
        let is_written_alike =
            |step, record: &Record| record.text_digest.is_some() && record.text_digest == self.text_digest(step);
        matching.pair_where(|step, slot, record| self.is_own_slot(step, slot) && is_written_alike(step, record));
        matching.pair_where(|step, _, record| is_written_alike(step, record));
        if matching.records.is_empty() {
            return;
        }
        let renderer = Renderer { plan: self.plan, key: Some(self.key.clone()) };
        let fingerprints: HashMap<_, _> = matching
            .steps
            .iter()
            .map(|step| (*step, Fingerprint::without_results(&renderer, &mut self.stand_ins, *step)))
            .collect();
        let renders_alike = |step: Step, record: &Record| {
            fingerprints[&step].as_ref().is_some_and(|own| own.difference(&record.fingerprint).is_none())
        };
        // A fingerprint leaves out the user and the connection, so tasks that differ may share one.
        let mut contested = HashSet::new();
        for (_, record) in &matching.records {
            let claims: Vec<_> = matching.steps.iter().filter(|step| renders_alike(**step, record)).collect();
            let twins = matching.records.iter().filter(|(_, other)| other.fingerprint == record.fingerprint);
            let claims_differ = claims.iter().any(|step| self.text_digest(**step) != self.text_digest(*claims[0]));
            if claims_differ && claims.len() > twins.count() {
                contested.insert(record.fingerprint.clone());
            }
        }
        let is_its_own =
            |step, record: &Record| renders_alike(step, record) && !contested.contains(&record.fingerprint);
        matching.pair_where(|step, slot, record| self.is_own_slot(step, slot) && is_its_own(step, record));
        matching.pair_where(|step, _, record| is_its_own(step, record));
    }

    /// What is left has been edited, added or removed. That matters only to a task that runs once.
    fn pair_edits(&self, matching: &mut Matching) -> Result<()> {
        let live = matching.live_records();
        let has_run = live.iter().any(|record| matches!(record.status, Status::Done | Status::Unknown));
        let statuses_differ = live.iter().any(|record| record.status != live[0].status);
        let live_count = live.len();
        if matching.steps.len() > live_count && live_count > 0 {
            matching.steps.retain(|step| !self.plan.is_plainly_skipped(*step));
        }
        let one_was_added = matching.steps.len() > live_count;
        let one_was_removed = matching.steps.len() < live_count;
        let is_in_doubt = has_run && (one_was_added || (one_was_removed && statuses_differ));
        let runs_once = matching.steps.iter().find(|step| self.plan.task(**step).run == Some(Run::Once));
        if is_in_doubt && let Some(step) = runs_once {
            return Err(error!(
                "cannot tell whether {} has run, or a task like it that has no name",
                self.plan.describe(*step)
            )
            .at(&self.plan.task(*step).place)
            .hint("give a `name` to the task or play that is new, or apply the edit and the addition one at a time"));
        }
        if one_was_added || one_was_removed {
            matching.pair_where(|step, slot, record| !record.is_retired && self.is_own_slot(step, slot));
        }
        matching.pair_where(|_, _, record| !record.is_retired);
        Ok(())
    }

    fn plan_rewrites(&mut self, family: &Family, host: HostId, matching: Matching, ledger: &Ledger) {
        let mut moves = Vec::new();
        for (step, slot, record) in matching.pairs {
            let text_digest = self.text_digest(step);
            if !self.is_own_slot(step, slot) || record.text_digest != text_digest || record.is_retired {
                let record = Record { text_digest, is_retired: false, ..record.clone() };
                moves.push(Move { from: slot, to: self.plan.names(step), record });
            }
        }
        // A task that has left may come back, as when a branch is switched, and then finds its record.
        for (slot, record) in matching.records {
            let is_free = |free: &Slot| {
                let is_empty = free == slot || ledger.named(host, free).is_none();
                is_empty && !self.slots.contains(free) && moves.iter().all(|other| other.to != *free)
            };
            let numbered = (2..).map(|number| family.renumbered(slot, number));
            let free = std::iter::once(slot.clone()).chain(numbered).find(is_free).expect("numbers do not end");
            if free != *slot || !record.is_retired {
                moves.push(Move { from: slot, to: free, record: Record { is_retired: true, ..record.clone() } });
            }
        }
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
}

struct Move<'a> {
    from: &'a Slot,
    to: Slot,
    record: Record,
}
