//! The verdict on an unclaimed thing.

use std::sync::Arc;

use super::prepare::Prepared;
use super::{Decider, Due, OrVerdict, Purpose, Verdict};
use crate::action::{Difference, Mend, Owed, Spared, Work};
use crate::plan::rerun::{Effect, Reason};
use crate::plan::{Fate, Removal, Rendered, Stamp, Step};

impl Decider<'_> {
    pub(super) fn verdict_on_removal(
        &mut self,
        step: Step,
        removal: &Removal,
    ) -> OrVerdict<Verdict> {
        let Prepared::Ready(rendered, _) = self.prepare_ahead(step).map_err(Verdict::Failed)?
        else {
            unreachable!("a removal has no templates")
        };
        let mut mend = self.compare_removal(step, &rendered)?;
        let is_for_real = self.purpose == Purpose::Apply && removal.only_listed.is_none();
        let (fate, verdict) = match mend.spared.take() {
            Some(Spared::SameAs(thing)) => {
                let why = format!("still claimed, as the {thing}");
                (Fate::SameAs(thing), Verdict::NothingToPrune(why))
            }
            Some(Spared::NeededFor(thing)) => {
                let why = format!("still claimed, with the {thing}");
                (Fate::Stays, Verdict::NothingToPrune(why))
            }
            Some(Spared::Stays(_)) if !is_for_real && self.may_be_freed(step, removal) => (
                Fate::Removable,
                self.listed(step, removal, ", if those above are all that holds it"),
            ),
            Some(Spared::Stays(why)) => {
                let reason = format!("{}; it stays, since {why}", removal.why_unclaimed());
                (
                    Fate::Stays,
                    Verdict::Unclaimed {
                        reason,
                        is_work: false,
                    },
                )
            }
            None if !mend.is_needed() => (
                Fate::HasGone,
                Verdict::NothingToPrune("gone already".into()),
            ),
            None if !is_for_real => (Fate::Removable, self.listed(step, removal, "")),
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
        self.fates.insert(step, fate);
        Ok(verdict)
    }

    fn compare_removal(&mut self, step: Step, rendered: &Arc<Rendered>) -> OrVerdict<Mend> {
        let Work::BuiltIn(work) = &rendered.work else {
            unreachable!("a removal is a built-in's work")
        };
        let survey = self.answered(step, rendered, work.survey())?;
        let host = self.host(step, rendered, &survey, Owed::Nothing);
        work.compare(&host).map_err(Verdict::Failed)
    }

    fn may_be_freed(&self, step: Step, removal: &Removal) -> bool {
        let mut earlier = self.fates.range(step.whole()..step);
        earlier.any(|(earlier, fate)| {
            let frees_it = |it| removal.may_be_freed_by(it);
            matches!(fate, Fate::Removable) && self.plan.removal(*earlier).is_some_and(frees_it)
        })
    }

    fn listed(&mut self, step: Step, removal: &Removal, condition: &str) -> Verdict {
        let is_work = removal.only_listed.is_none();
        if is_work {
            self.hosts_with_work.insert(step.host);
        }
        let prospect = removal.only_listed.unwrap_or("it will be removed");
        let reason = format!("{}; {prospect}{condition}", removal.why_unclaimed());
        Verdict::Unclaimed { reason, is_work }
    }
}
