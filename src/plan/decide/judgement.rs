//! What `failed_if` and `changed_if` make of a command's result.

use serde_json::Value as Json;

use super::Decider;
use crate::diagnostic::Result;
use crate::plan::Step;
use crate::template::{self, Template, Value};

pub struct Judgement {
    pub has_failed: bool,
    /// `None` leaves that to the usual rule.
    pub has_changed: Option<bool>,
}

impl Decider<'_> {
    pub fn judge(&self, step: Step, result: &Json) -> Result<Judgement> {
        let task = self.plan.task(step);
        let results = self.results(step).value;
        self.plan.with_scope(step, &results, |scope| {
            let scope = template::with(scope, &[("result", Value::from_serialize(result))]);
            let evaluate = |condition: &Option<Template>| {
                let holds = condition.as_ref().map(|it| it.is_true(&scope));
                holds.transpose()
            };
            let has_failed = evaluate(&task.failed_if)?.unwrap_or(result["status"] != 0);
            let has_changed = match evaluate(&task.changed_if) {
                // It was written for the output of a success.
                Err(_) if has_failed => None,
                has_changed => has_changed?,
            };
            Ok(Judgement {
                has_failed,
                has_changed,
            })
        })
    }
}
