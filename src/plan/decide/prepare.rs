//! Renders a step with the results that it reads, as far as they are known.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Decider;
use crate::diagnostic::{Error, Kind, Result};
use crate::plan::facts::Unread;
use crate::plan::fingerprint::Fingerprint;
use crate::plan::{Registered, Rendered, Step, TaskId};
use crate::playbook::Need;
use crate::secret_sources::Fetcher;
use crate::template::Value;

pub(super) enum Prepared {
    Skipped,
    Ready(Arc<Rendered>, Fingerprint),
    /// It could be rendered only with stand-ins.
    Outlined(Fingerprint, Lack),
}

pub(super) enum Lack {
    /// A result or a source that a real run will have made by then, or a value that Terraform will.
    UntilApply,
    /// Why a result is missing that this run will not make either.
    Result(String),
}

/// One task's results on all its hosts.
#[derive(Clone)]
pub(super) struct Gathered {
    by_host: Value,
    is_complete: bool,
}

/// What a step's templates see as `results`.
pub(super) struct Results {
    pub value: Value,
    pub lack: Option<Lack>,
}

impl Decider<'_> {
    pub(super) fn prepare_in_turn(&mut self, step: Step) -> Result<Prepared> {
        self.gather_results(step);
        self.prepare_ahead(step)
    }

    /// All that the step waits for has ended, so the results of whole plays are final, and are
    /// kept.
    pub(super) fn gather_results(&mut self, step: Step) {
        let plan = self.plan;
        for need in plan.task(step).needs.iter().filter(|need| need.by_host) {
            let producer = plan.locate(step, need.producer);
            if !self.gathered.contains_key(&producer) && !plan.is_plainly_skipped(step) {
                self.gathered.insert(producer, self.gather(producer));
            }
        }
    }

    pub(super) fn prepare_ahead(&mut self, step: Step) -> Result<Prepared> {
        let plan = self.plan;
        let _held_off = plan.is_left_out(step).then(Fetcher::hold_off);
        let mut fingerprint = Fingerprint::default();
        let mut results = Results {
            value: Value::UNDEFINED,
            lack: None,
        };
        if plan.is_late(step) {
            if plan.is_plainly_skipped(step) {
                return Ok(Prepared::Skipped);
            }
            results = self.results(step);
        }
        if !plan.task(step).needs.is_empty() {
            let outlined = Fingerprint::before_turn(&self.renderer, &mut self.stand_ins, step);
            fingerprint = outlined.unwrap_or_else(Fingerprint::unrenderable);
        }
        if let Some(Lack::UntilApply) = results.lack {
            return Ok(Prepared::Outlined(fingerprint, Lack::UntilApply));
        }
        let rendered = self.renderer.render(step, &results.value);
        match (rendered, results.lack) {
            (Ok(None), _) => Ok(Prepared::Skipped),
            (Ok(Some(mut rendered)), _) => {
                fingerprint.rendered = Some(std::mem::take(&mut rendered.parts));
                Ok(Prepared::Ready(Arc::new(rendered), fingerprint))
            }
            (Err(failure), _) if failure.kind == Kind::Unknown => {
                Ok(Prepared::Outlined(Fingerprint::default(), Lack::UntilApply))
            }
            (Err(_), Some(lack)) => Ok(Prepared::Outlined(fingerprint, lack)),
            // In a preview, the command that builds the source has not run.
            (Err(failure), None) if failure.kind == Kind::Io && self.rebuild_of(step).is_some() => {
                Ok(Prepared::Outlined(fingerprint, Lack::UntilApply))
            }
            (Err(failure), None) => Err(self.with_builder_hint(step, failure)),
        }
    }

    fn with_builder_hint(&self, step: Step, failure: Error) -> Error {
        if failure.kind != Kind::Io || !self.plan.has_builders(step) {
            failure
        } else if self.plan.is_destroy {
            failure.hint(
                "nothing is built for hooks: make it first, \
                 with `landfall apply --limit` on the host that builds it",
            )
        } else {
            failure.hint(
                "the task that builds it did not run or did not make it; \
                 `landfall state taint` runs a task again",
            )
        }
    }

    fn must_wait_for_facts(&self, step: Step) -> bool {
        self.plan.lacks_facts(step) && self.plan.facts.views.unread() == Unread::Undefined
    }

    pub(super) fn results(&self, step: Step) -> Results {
        if self.must_wait_for_facts(step) {
            return Results {
                value: Value::UNDEFINED,
                lack: Some(Lack::UntilApply),
            };
        }
        let mut fields_by_name = IndexMap::<&str, Vec<(Value, Value)>>::new();
        let mut lack = None;
        for need in &self.plan.task(step).needs {
            if need.is_per_item && step.item.is_none() {
                continue;
            }
            match self.fields_of(step, need) {
                Ok(fields) => fields_by_name
                    .entry(&need.result)
                    .or_default()
                    .extend(fields),
                Err(Lack::UntilApply) => {
                    return Results {
                        value: Value::UNDEFINED,
                        lack: Some(Lack::UntilApply),
                    };
                }
                Err(missing) => lack = Some(missing),
            }
        }
        let results = fields_by_name
            .into_iter()
            .map(|(name, fields)| (name, Value::from_iter(fields)));
        Results {
            value: results.collect(),
            lack,
        }
    }

    /// What `need` adds to `results.NAME`.
    fn fields_of(&self, step: Step, need: &Need) -> Result<Vec<(Value, Value)>, Lack> {
        let plan = self.plan;
        if need.by_host {
            let producer = plan.locate(step, need.producer);
            let gathered = self
                .gathered
                .get(&producer)
                .cloned()
                .unwrap_or_else(|| self.gather(producer));
            if !gathered.is_complete {
                return Err(Lack::UntilApply);
            }
            return Ok(vec![("by_host".into(), gathered.by_host)]);
        }
        let producer = plan
            .producer(step, need)
            .map_err(|failure| Lack::Result(failure.message))?;
        match self.records.result(producer) {
            Registered::Known(result) => {
                let fields = result
                    .as_object()
                    .and_then(|result| result.try_iter_pairs());
                Ok(fields.into_iter().flatten().collect())
            }
            Registered::AfterApply => Err(Lack::UntilApply),
            Registered::Missing => {
                let producer = plan.describe(producer);
                Err(Lack::Result(format!(
                    "`results.{}` is missing: {producer} gave none",
                    need.name
                )))
            }
        }
    }

    fn gather(&self, task: TaskId) -> Gathered {
        let mut by_host = Vec::new();
        let mut is_complete = true;
        for step in self.plan.steps_at(task) {
            match self.records.result(step) {
                Registered::Known(result) => {
                    by_host.push((self.plan.host(step).name.as_str(), result))
                }
                Registered::AfterApply => is_complete = false,
                Registered::Missing => {}
            }
        }
        Gathered {
            by_host: Value::from_iter(by_host),
            is_complete,
        }
    }
}
