//! Renders a step with the results that it reads, as far as they are known.

use std::sync::Arc;

use super::{Decider, Deciding, Fingerprint, Verdict};
use crate::diagnostic::Kind;
use crate::plan::Registered;
use crate::plan::{Rendered, Step, TaskId};
use crate::template::Value;

pub(super) enum Prepared {
    Skipped,
    Ready(Arc<Rendered>, Fingerprint),
    /// Its results are not known; with the first that is missing altogether.
    Outlined(Fingerprint, Option<String>),
}

impl Decider<'_> {
    /// All that the step waits for has ended, so the results of whole plays are final, and are kept.
    pub(super) fn prepare_in_turn(&mut self, step: Step) -> Deciding<Prepared> {
        let plan = self.plan;
        let mut whole_plays = plan.task(step).needs.iter().filter(|need| need.by_host).peekable();
        if whole_plays.peek().is_some() && !plan.is_plainly_skipped(step) {
            for at in whole_plays.map(|need| plan.locate(step, need.producer)) {
                if !self.by_host.contains_key(&at) {
                    self.by_host.insert(at, self.gather(at));
                }
            }
        }
        self.prepare_ahead(step)
    }

    pub(super) fn prepare_ahead(&mut self, step: Step) -> Deciding<Prepared> {
        let plan = self.plan;
        let mut fingerprint = Fingerprint { real: None, outline: Vec::new() };
        let (mut results, mut is_later, mut missing) = (Value::UNDEFINED, false, None);
        if !plan.task(step).needs.is_empty() {
            if plan.is_plainly_skipped(step) {
                return Ok(Prepared::Skipped);
            }
            let outlined = Fingerprint::without_results(&self.renderer, &mut self.stand_ins, step);
            fingerprint.outline =
                outlined.map_or_else(|| vec![("the task".into(), "-".into())], |fingerprint| fingerprint.outline);
            (results, is_later, missing) = self.results(step);
        }
        if is_later {
            return Ok(Prepared::Outlined(fingerprint, None));
        }
        match plan.with_scope(step, &results, |scope| self.renderer.render(step, scope)) {
            Ok(None) => Ok(Prepared::Skipped),
            Ok(Some(mut rendered)) => {
                fingerprint.real = Some(std::mem::take(&mut rendered.parts));
                Ok(Prepared::Ready(Arc::new(rendered), fingerprint))
            }
            Err(_) if missing.is_some() => Ok(Prepared::Outlined(fingerprint, missing)),
            // In a plan, the command that builds the source has not run.
            Err(failure) if failure.kind == Kind::Io && self.rebuild_of(step).is_some() => {
                Ok(Prepared::Outlined(fingerprint, None))
            }
            Err(failure) if failure.kind == Kind::Io && plan.has_builders(step) => {
                let hint = if plan.is_destroy {
                    "nothing is built for hooks: make it first, with `landfall apply --limit` on the host that builds it"
                } else {
                    "the task that builds it did not run or did not make it; `landfall state taint` runs a task again"
                };
                Err(Verdict::Failed(failure.hint(hint)))
            }
            Err(failure) => Err(Verdict::Failed(failure)),
        }
    }

    /// `results` for a step; whether any is known only after apply; and the first that is missing.
    fn results(&self, step: Step) -> (Value, bool, Option<String>) {
        let (plan, mut is_later, mut missing) = (self.plan, false, None);
        let mut results = indexmap::IndexMap::<&str, Vec<(Value, Value)>>::new();
        for need in &plan.task(step).needs {
            let fields = results.entry(&need.name).or_default();
            if need.by_host {
                let at = plan.locate(step, need.producer);
                let gathered = self.by_host.get(&at).cloned().unwrap_or_else(|| self.gather(at));
                fields.push(("by_host".into(), gathered.0));
                is_later |= gathered.1;
                continue;
            }
            match plan.producer(step, need).map(|producer| (self.records.result(producer), producer)) {
                Ok((Registered::Known(result), _)) => {
                    fields.extend(result.as_object().and_then(|result| result.try_iter_pairs()).into_iter().flatten())
                }
                Ok((Registered::AfterApply, _)) => is_later = true,
                Ok((Registered::Missing, producer)) => {
                    missing = Some(format!("`results.{}` is missing: {} gave none", need.name, plan.describe(producer)))
                }
                Err(failure) => missing = Some(failure.message),
            }
        }
        let known = results.into_iter().filter(|(_, fields)| !fields.is_empty());
        (known.map(|(name, fields)| (name, Value::from_iter(fields))).collect(), is_later, missing)
    }

    fn gather(&self, at: TaskId) -> (Value, bool) {
        let (plan, mut is_later) = (self.plan, false);
        let known = plan.steps_at(at).filter_map(|step| match self.records.result(step) {
            Registered::Known(result) => Some((plan.host(step).name.as_str(), result)),
            outcome => {
                is_later |= matches!(outcome, Registered::AfterApply);
                None
            }
        });
        (known.collect(), is_later)
    }
}
