//! Opens a loop when its turn comes.

use super::prepare::Lack;
use super::{Decider, OrVerdict, Verdict};
use crate::diagnostic::{Error, Kind};
use crate::plan::{Stamp, Step};

impl Decider<'_> {
    /// Gives its first item, or else the verdict on the loop as a whole.
    pub fn enter_loop(&mut self, whole: Step) -> Result<Step, Verdict> {
        if self.plan.is_plainly_skipped(whole) {
            return Err(Verdict::Skipped);
        }
        self.take_turn(whole)?;
        self.gather_results(whole);
        let items = self.items(whole)?;
        if self.records.awaits_adoption(whole) {
            self.adopt_new_items(&items);
        }
        match items.first() {
            Some(first) => Ok(*first),
            None => {
                self.records.finish_loop(whole);
                Err(Verdict::NoItems)
            }
        }
    }

    /// The same under `--adopt`.
    pub fn enter_loop_to_adopt(&mut self, whole: Step) -> Result<Step, Verdict> {
        if self.plan.task(whole).duty.is_some() {
            return Err(self.adopt(whole));
        }
        match self.enter_loop(whole) {
            Err(Verdict::KnownAfterApply) => Err(Verdict::Adopt(Stamp::unrendered())),
            entered => entered,
        }
    }

    /// The results that the loop reads must be final.
    pub(super) fn items(&self, whole: Step) -> OrVerdict<Vec<Step>> {
        if let Some(items) = self.plan.items_before_turn(whole).map_err(verdict_on)? {
            return Ok(items);
        }
        let results = self.results(whole);
        if let Some(Lack::UntilApply) = results.lack {
            return Err(Verdict::KnownAfterApply);
        }
        match (self.plan.items_from(whole, &results.value), results.lack) {
            (Ok(items), _) => Ok(items),
            (Err(_), Some(_)) if self.records.awaits_adoption(whole) => {
                Err(Verdict::UpToDate(None))
            }
            (Err(_), Some(Lack::Result(why))) => Err(Verdict::Blocked(why)),
            (Err(failure), _) => Err(verdict_on(failure)),
        }
    }

    fn adopt_new_items(&mut self, items: &[Step]) {
        for &item in items {
            if self.records.get(item).is_none()
                && let Verdict::Adopt(stamp) = self.adopt(item)
            {
                self.records.adopt(item, &stamp);
            }
        }
    }
}

/// For a loop whose items do not render.
fn verdict_on(failure: Error) -> Verdict {
    match failure.kind {
        Kind::Unknown => Verdict::KnownAfterApply,
        _ => Verdict::Failed(failure),
    }
}
