//! What the runner tells the decider: the hosts' answers, and the start and end of each step.

use std::sync::Arc;

use super::knowledge::StaleAfter;
use super::{Decider, Deeds, Due, Finding, Learned, Purpose};
use crate::action::{Deed, Work};
use crate::plan::rerun::Effect;
use crate::plan::{PruneOutcome, Rendered, Step, Undo};
use crate::state::Status;

impl Decider<'_> {
    pub fn learn(&mut self, step: Step, learned: Learned) {
        if let Finding::Facts(findings) = &learned.finding {
            return self.learn_facts(learned.target, findings);
        }
        let stale_after = match learned.finding {
            Finding::Surveyed(..) if self.plan.task(step).is_file() => StaleAfter::WriteToItsPaths,
            _ => StaleAfter::AnyStep,
        };
        self.knowledge.learn(step, learned, stale_after);
    }

    /// The file that was sent unasked turned out to exist.
    pub fn note_existing(&mut self, step: Step) {
        self.knowledge.note_existing(step);
    }

    pub fn start(&mut self, step: Step, due: &Due) -> Undo {
        self.knowledge.void(step, &due.rendered);
        self.note_start_of_before(step);
        let task = self.plan.task(step);
        // Until `changed_if` has said no, it may be a change, which a crash must not lose.
        let may_prove_a_change = task.changed_if.is_some() && task.may_change();
        let effect = match due.effect {
            Effect::Routine if may_prove_a_change => Effect::Change,
            effect => effect,
        };
        self.records.start(step, &due.stamp, effect)
    }

    /// `undo` is from its start. `has_changed` is known where `changed_if` or `validate` has said.
    pub fn end(
        &mut self,
        step: Step,
        due: &Due,
        undo: Undo,
        status: Status,
        result: Option<serde_json::Value>,
        has_changed: Option<bool>,
    ) {
        let context = self.plan.context;
        // A step on this machine may have written any source, up to its last moment.
        if due.rendered.is_local || due.rendered.target == context.fleet.local {
            context.sources.invalidate();
        }
        // With the records from before its start, it sets off nothing.
        let has_failed_as_before =
            status == Status::Failed && due.effect == Effect::RepeatOfFailure;
        match has_changed {
            Some(false) => {
                self.records.undo(undo);
                self.records.start(step, &due.stamp, Effect::Routine);
            }
            None if has_failed_as_before => self.records.undo(undo),
            Some(true) | None => {}
        }
        self.records.end(step, &due.stamp, status, result);
        // After a failure, whoever makes the thing may not be us.
        if status == Status::Done && self.plan.prunes() {
            self.prune_outcomes.insert(step, PruneOutcome::Removed);
        } else if status == Status::Done {
            self.note_deeds(step, &due.rendered, due.deeds.clone());
        }
    }

    pub(super) fn note_deeds(
        &mut self,
        step: Step,
        rendered: &Arc<Rendered>,
        mut deeds: Vec<Deed>,
    ) {
        // No task will claim what a hook leaves, and it is meant to stay.
        if self.plan.task(step).is_hook() {
            deeds.retain(|deed| matches!(deed, Deed::Removed(_)));
        }
        if deeds.is_empty() || self.purpose == Purpose::Preview {
            return;
        }
        if let Work::Delivery(delivery) = &rendered.work {
            for deed in &mut deeds {
                deed.complete(|thing| delivery.content_of(thing));
            }
        }
        let rendered = rendered.clone();
        self.unsaved_deeds.push(Deeds {
            step,
            rendered,
            deeds,
        });
    }

    pub fn take_unsaved_deeds(&mut self) -> Vec<Deeds> {
        std::mem::take(&mut self.unsaved_deeds)
    }

    /// Forgets what was known only for the sake of a step that has ended.
    pub fn forget(&mut self, step: Step) {
        self.knowledge.forget(step);
    }
}
