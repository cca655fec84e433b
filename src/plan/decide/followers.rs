//! The step of a host for which another runs a `scope: play` task.

use super::prepare::Prepared;
use super::{Decider, OrVerdict, Verdict};
use crate::plan::{Stamp, Step};

impl Decider<'_> {
    /// Gives a follower its verdict, and readies a runner for its own.
    pub(super) fn follow_or_lead(&mut self, step: Step) -> OrVerdict<()> {
        let plan = self.plan;
        if !plan.task(step).counts_for_play || plan.is_destroy {
            return Ok(());
        }
        let Some(leader) = plan.leader_of(step) else {
            if plan.runs_for_play(step) {
                self.records.meet_record_of_play(step);
            }
            return Ok(());
        };
        if plan.is_plainly_skipped(step) {
            return Err(Verdict::Skipped);
        }
        if self.uncertain.contains(leader) {
            self.uncertain.add(step);
        }
        if !self.skipped_runners.contains(&leader) {
            self.record_as_done(step);
        }
        let runner = &plan.host(leader).name;
        Err(Verdict::PassedOver(format!(
            "{runner} has it for the whole play"
        )))
    }

    fn record_as_done(&mut self, step: Step) {
        let stamp = if self.plan.is_whole_loop(step) {
            self.gather_results(step);
            for item in self.items(step).unwrap_or_default() {
                self.record_as_done(item);
            }
            Stamp::of_loop()
        } else {
            match self.prepare_in_turn(step) {
                Ok(Prepared::Ready(rendered, fingerprint)) => fingerprint.stamp(Some(&rendered)),
                Ok(Prepared::Outlined(fingerprint, _)) => fingerprint.stamp(None),
                // It need not render on a host that does not run it.
                Ok(Prepared::Skipped) | Err(_) => Stamp::unrendered(),
            }
        };
        self.records.follow(step, &stamp);
    }

    /// For a step whose `if` is false.
    pub fn note_skipped(&mut self, step: Step) {
        if self.plan.runs_for_play(step) {
            self.skipped_runners.insert(step);
        }
        self.records.note_skipped(step);
    }
}
