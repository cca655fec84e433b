//! Values that take the place of those that only a run can give.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::ObjectRepr;

use super::{Plan, Step, TaskId};
use crate::action::PLACEHOLDER;
use crate::template::{self, Enumerator, Object, Value};

/// Stands in for results that do not exist yet.
#[derive(Default)]
pub(super) struct StandIns(HashMap<TaskId, Value>);

impl StandIns {
    pub fn for_step(&mut self, plan: &Plan, step: Step) -> Value {
        if plan.task(step).needs.is_empty() {
            return Value::UNDEFINED;
        }
        let results = self
            .0
            .entry(step.task_id())
            .or_insert_with(|| stand_in_results(plan, step));
        results.clone()
    }
}

fn stand_in_results(plan: &Plan, step: Step) -> Value {
    let mut results = Vec::new();
    for need in &plan.task(step).needs {
        let producer = plan.locate(step, need.producer);
        let mut fields = match plan.task_by_id(producer).for_each {
            Some(_) => vec![("by_item", Value::from_object(ByItem))],
            None => result_fields(),
        };
        let of_one_host = Value::from_iter(fields.clone());
        if producer.play == step.play
            && plan.task(step).shares_items_with(plan.task_by_id(producer))
        {
            fields = result_fields();
        }
        let mut by_host = Vec::new();
        for host in &plan.plays[producer.play].hosts {
            by_host.push((plan.context.fleet[*host].name.as_str(), of_one_host.clone()));
        }
        fields.push(("by_host", Value::from_iter(by_host)));
        results.push((need.result.clone(), Value::from_iter(fields)));
    }
    Value::from_iter(results)
}

fn result_fields() -> Vec<(&'static str, Value)> {
    vec![
        ("stdout", Value::from(PLACEHOLDER)),
        ("stderr", PLACEHOLDER.into()),
        ("status", 0.into()),
    ]
}

/// `scope` with the step's own `result` and, if its items are not known, an item.
pub(super) fn complete(plan: &Plan, step: Step, scope: &Value) -> Value {
    let mut names = vec![("result", Value::from_iter(result_fields()))];
    if plan.is_whole_loop(step) {
        names.push(("item", anything()));
        names.push(("key", PLACEHOLDER.into()));
    }
    template::with(scope, &names)
}

/// It has a result for any item.
#[derive(Debug)]
struct ByItem;

impl Object for ByItem {
    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_iter(result_fields()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&[PLACEHOLDER])
    }
}

/// It has any field, and prints as the placeholder.
pub(super) fn anything() -> Value {
    Value::from_object(Anything)
}

#[derive(Debug)]
struct Anything;

impl Object for Anything {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_object(Self))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(PLACEHOLDER)
    }
}
