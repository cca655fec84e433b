//! The verdict on an unclaimed thing.

use std::sync::Arc;

use super::prepare::Prepared;
use super::{Decider, Due, OrVerdict, Purpose, Verdict};
use crate::action::{Difference, Mend, Owed, Spared, ThingKind, Work};
use crate::plan::rerun::{Effect, Reason};
use crate::plan::{Intent, PruneItem, PruneOutcome, Rendered, Stamp, Step};
use crate::state::ThingStatus;

impl Decider<'_> {
    pub(super) fn verdict_on_prune_item(
        &mut self,
        step: Step,
        item: &PruneItem,
    ) -> OrVerdict<Verdict> {
        if let Intent::Keep(why) = &item.intent {
            return Ok(stays(item, why));
        }
        let Prepared::Ready(rendered, _) = self.prepare_ahead(step).map_err(Verdict::Failed)?
        else {
            unreachable!("a removal has no templates")
        };
        let mut mend = self.compare_prune_item(step, &rendered)?;
        let is_for_real = self.purpose == Purpose::Apply && item.is_to_go();
        let (outcome, verdict) = match mend.spared.take() {
            Some(Spared::SameAs(thing)) => {
                let why = format!("still claimed, as the {thing}");
                (PruneOutcome::SameAs(thing), Verdict::NothingToPrune(why))
            }
            Some(Spared::NeededFor(thing)) => {
                let why = format!("still claimed, with the {thing}");
                (PruneOutcome::Stays, Verdict::NothingToPrune(why))
            }
            Some(Spared::Stays(_)) if !is_for_real && self.may_be_freed(step, item) => (
                PruneOutcome::Removable,
                self.listed(step, item, ", if those above are all that holds it"),
            ),
            Some(Spared::Stays(why)) => (PruneOutcome::Stays, stays(item, why)),
            None if !mend.is_needed() && may_be_edited_line(item) => (
                PruneOutcome::HasGone,
                Verdict::Unclaimed {
                    reason: format!(
                        "{}; it has gone or been edited, and is forgotten",
                        item.why_unclaimed()
                    ),
                    is_work: false,
                },
            ),
            None if !mend.is_needed() => (
                PruneOutcome::HasGone,
                Verdict::NothingToPrune("gone already".into()),
            ),
            None if !is_for_real => (PruneOutcome::Removable, self.listed(step, item, "")),
            None => {
                return Ok(Verdict::Due(Box::new(Due {
                    rendered,
                    reason: Reason::Unclaimed,
                    stamp: Stamp::unrendered(),
                    difference: Difference::Mend(Box::new(mend)),
                    effect: Effect::Change,
                    deeds: Vec::new(),
                })));
            }
        };
        self.prune_outcomes.insert(step, outcome);
        Ok(verdict)
    }

    fn compare_prune_item(&mut self, step: Step, rendered: &Arc<Rendered>) -> OrVerdict<Mend> {
        let Work::BuiltIn(work) = &rendered.work else {
            unreachable!("a removal is a built-in's work")
        };
        let survey = self.answered(step, rendered, work.survey())?;
        let host = self.host(step, rendered, &survey, Owed::Nothing);
        work.compare(&host).map_err(Verdict::Failed)
    }

    fn may_be_freed(&self, step: Step, item: &PruneItem) -> bool {
        let mut earlier = self.prune_outcomes.range(step.whole()..step);
        earlier.any(|(earlier, outcome)| {
            let frees_it = |it| item.may_be_freed_by(it);
            matches!(outcome, PruneOutcome::Removable)
                && self.plan.prune_item(*earlier).is_some_and(frees_it)
        })
    }

    fn listed(&mut self, step: Step, item: &PruneItem, condition: &str) -> Verdict {
        let is_work = item.is_to_go();
        if is_work {
            self.hosts_with_work.insert(step.host);
        }
        let prospect = item.intent.prospect();
        let reason = format!("{}; {prospect}{condition}", item.why_unclaimed());
        Verdict::Unclaimed { reason, is_work }
    }
}

fn stays(item: &PruneItem, why: &str) -> Verdict {
    Verdict::Unclaimed {
        reason: format!("{}; it stays, since {why}", item.why_unclaimed()),
        is_work: false,
    }
}

/// For one that is not found. A line is known by nothing but its text.
fn may_be_edited_line(item: &PruneItem) -> bool {
    item.key().kind == ThingKind::Line && item.saved.status != ThingStatus::Going
}
