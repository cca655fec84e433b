//! Takes what pruning has found and done into state, and runs what that sets off.

use std::collections::{BTreeMap, BTreeSet};

use super::neighbours::Neighbours;
use super::stocktaking::host_of;
use crate::action::ThingKey;
use crate::diagnostic::Result;
use crate::lifecycle::{HostId, HostSet, Rows};
use crate::plan::{Context, Decider, Plan, PruneCause, PruneItem, PruneOutcome, Step};
use crate::playbook::Choice;
use crate::state::{self, Claimer, SavedThing, Store, ThingStatus};
use crate::workflow::invocation::{HostAccess, Invocation};

pub struct Aftermath<'a, 'p> {
    /// That of the create-time steps.
    pub plan: &'a Plan<'a>,
    pub decider: Decider<'p>,
    pub neighbours: &'a Neighbours<'a>,
    pub finished: &'a HostSet,
}

impl Aftermath<'_, '_> {
    /// A thing is forgotten in the same commit in which what it sets off becomes owed.
    pub fn follow(
        mut self,
        prune_plan: &Plan,
        prune_outcomes: &BTreeMap<Step, PruneOutcome>,
        access: &mut HostAccess,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut causes = BTreeSet::new();
        for (step, outcome) in prune_outcomes {
            let item = prune_plan
                .prune_item(*step)
                .expect("only an item has an outcome");
            if is_change(item, outcome) {
                causes.extend(self.cause_of(step.host, &item.saved.claimer, &access.rows));
            }
            if !invocation.is_preview() {
                self.save_outcome(
                    step.host,
                    access.rows[&step.host],
                    item,
                    outcome,
                    &mut invocation.store,
                )?;
            }
        }
        let records = &mut self.decider.records;
        // Only what pruning changes is still to be saved.
        records.take_changes();
        for cause in &causes {
            records.note_pruned(*cause);
        }
        if !invocation.is_preview() {
            for change in records.take_changes() {
                if let Some(row) = access.rows.get(&change.host) {
                    let key = self.plan.key(change.step);
                    invocation
                        .store
                        .save_record(*row, key, change.record.as_ref())?;
                }
            }
            invocation.store.flush()?;
        }
        if invocation.signals.is_stopping() {
            return Ok(());
        }
        let mut causes = BTreeSet::from_iter(causes.iter().map(|cause| cause.step()));
        causes.retain(|cause| self.finished.contains(&cause.host));
        self.run_consequences(&causes, access, invocation)
    }

    /// For a thing on `target`. If the host that delegated it has left the task, another that
    /// delegates there stands in.
    fn cause_of(&self, target: HostId, claimer: &Claimer, rows: &Rows) -> Option<PruneCause> {
        let plan = self.plan;
        let own =
            host_of(claimer, target, rows).and_then(|host| plan.cause_of(host, &claimer.task));
        if own.is_some() || claimer.delegating_host.is_none() {
            return own;
        }
        let mut of_others = self
            .finished
            .iter()
            .filter_map(|host| plan.cause_of(*host, &claimer.task));
        of_others.find(|cause| plan.target(cause.step()).is_ok_and(|it| it == target))
    }

    fn save_outcome(
        &self,
        host: HostId,
        row: i64,
        item: &PruneItem,
        outcome: &PruneOutcome,
        store: &mut Store,
    ) -> Result<()> {
        if matches!(outcome, PruneOutcome::Removed | PruneOutcome::HasGone) {
            return self.neighbours.forget_thing(host, row, item.key(), store);
        }
        if let PruneOutcome::SameAs(new) = outcome
            && let Some(mut heir) = heir_of(row, item.key(), new, store)?
        {
            heir.inherit(&item.saved);
            // The host has just shown that the new path leads to it, whatever links are on that.
            heir.created_at = Some(state::now());
            store.save_thing(row, new, Some(&heir))?;
            return store.save_thing(row, item.key(), None);
        }
        let still_there = SavedThing {
            status: ThingStatus::Unclaimed,
            ..item.saved.clone()
        };
        if store.thing(row, item.key())?.as_ref() == Some(&still_there) {
            return Ok(());
        }
        store.save_thing(row, item.key(), Some(&still_there))
    }

    fn run_consequences(
        self,
        causes: &BTreeSet<Step>,
        access: &mut HostAccess,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut tasks = Vec::new();
        let mut seen = BTreeSet::new();
        for cause in causes.iter().filter(|it| seen.insert((it.play, it.task))) {
            let play = self.plan.play(*cause);
            let set_off = play.consequences_of(cause.task).into_iter();
            tasks.extend(set_off.map(|task| play.tasks[task].key.clone()));
        }
        let choice = Choice {
            within: Some(tasks),
            is_forced: false,
            ..self.plan.context.choice.clone()
        };
        let context = Context {
            choice: &choice,
            ..self.plan.context
        };
        let hosts = causes.iter().map(|cause| cause.host).collect();
        let ledger = self.decider.records.into_ledger();
        let plan = Plan::create(context, &hosts, &ledger)?;
        if !plan.is_empty() {
            invocation.run(&plan, ledger, access)?;
        }
        Ok(())
    }
}

fn is_change(item: &PruneItem, outcome: &PruneOutcome) -> bool {
    let is_meant = item.is_to_go();
    match outcome {
        PruneOutcome::Removed => true,
        // In a preview.
        PruneOutcome::Removable => is_meant,
        // A package may have gone along with another, and anything in a run that crashed.
        PruneOutcome::HasGone => is_meant || item.saved.status == ThingStatus::Going,
        PruneOutcome::Stays | PruneOutcome::SameAs(_) => false,
    }
}

/// If our own playbook claims it as `new`, it goes by that spelling from now on.
fn heir_of(row: i64, old: &ThingKey, new: &ThingKey, store: &Store) -> Result<Option<SavedThing>> {
    if (old.kind, &old.part, &old.route) != (new.kind, &new.part, &new.route) {
        return Ok(None);
    }
    store.thing(row, new)
}
