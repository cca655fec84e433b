//! The items of a `for_each`, which may differ from host to host.
//!
//! A loop is one node of the graph. Its items are steps of their own, each with its record, and
//! take their turns one after another within the node's.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use minijinja::value::ValueKind;

use super::{Plan, Step};
use crate::diagnostic::{Result, error};
use crate::playbook::{ForEach, Task, TaskKey};
use crate::secret;
use crate::template::{self, Value};

pub struct Item {
    /// Its identity among the loop's items.
    pub id: String,
    pub key: TaskKey,
    /// `item`, and for a map also `key`.
    names: Vec<(&'static str, Value)>,
}

impl Item {
    pub(super) fn add_to(&self, scope: &Value) -> Value {
        template::with(scope, self.names.iter().cloned())
    }
}

/// By the step of each loop as a whole. An entry is filled when its items are first needed.
#[derive(Default)]
pub(super) struct Loops(HashMap<Step, OnceCell<Rc<[Item]>>>);

impl Loops {
    pub fn add(&mut self, whole: Step) {
        self.0.insert(whole, OnceCell::new());
    }
}

impl Plan<'_> {
    pub fn is_whole_loop(&self, step: Step) -> bool {
        step.item.is_none() && self.task(step).for_each.is_some()
    }

    pub(super) fn item(&self, step: Step) -> Option<&Item> {
        let position = step.item? as usize;
        Some(&self.expanded(step.whole())?[position])
    }

    fn expanded(&self, whole: Step) -> Option<&[Item]> {
        self.loops.0.get(&whole)?.get().map(|items| &items[..])
    }

    /// Its task's, or its item's.
    pub fn key(&self, step: Step) -> &TaskKey {
        match self.item(step) {
            Some(item) => &item.key,
            None => &self.task(step).key,
        }
    }

    pub fn name(&self, step: Step) -> &str {
        &self.key(step).task
    }

    /// `None` after the last, and for a step that is no item.
    pub fn next_item(&self, step: Step) -> Option<Step> {
        let next = step.item? + 1;
        let count = self.expanded(step.whole())?.len();
        ((next as usize) < count).then_some(Step {
            item: Some(next),
            ..step
        })
    }

    /// The steps of a loop's items, or `None` while they rest on a result.
    pub(super) fn items_before_turn(&self, whole: Step) -> Result<Option<Vec<Step>>> {
        let Some(for_each) = &self.task(whole).for_each else {
            return Ok(None);
        };
        if self.expanded(whole).is_some() {
            return self.items(whole, &Value::UNDEFINED).map(Some);
        }
        let play = self.play(whole);
        let mut templates = for_each.items.templates().into_iter();
        if templates.any(|template| play.reads_results(template)) {
            return Ok(None);
        }
        self.items(whole, &Value::UNDEFINED).map(Some)
    }

    /// The step itself or, for a loop, those of its items that can be known before its turn.
    pub(super) fn with_items(&self, step: Step) -> Vec<Step> {
        if !self.is_whole_loop(step) {
            return vec![step];
        }
        let items = self.items_before_turn(step);
        items.unwrap_or_default().unwrap_or_default()
    }

    /// The first call settles them for the whole run, so `results` must be final.
    pub(super) fn items(&self, whole: Step, results: &Value) -> Result<Vec<Step>> {
        let count = match self.expanded(whole) {
            Some(items) => items.len(),
            None => {
                let items = self.render_items(whole, results)?;
                self.loops.0[&whole].get_or_init(|| items.into()).len()
            }
        };
        let step = |position| Step {
            item: Some(position as u32),
            ..whole
        };
        Ok((0..count).map(step).collect())
    }

    fn render_items(&self, whole: Step, results: &Value) -> Result<Vec<Item>> {
        let task = self.task(whole);
        let Some(for_each) = &task.for_each else {
            return Ok(Vec::new());
        };
        if self.is_plainly_skipped(whole) {
            return Ok(Vec::new());
        }
        let render = |scope: &Value| {
            // Its `if` may be there to keep it from a list that is missing.
            if let Some(condition) = task.condition_of_whole_loop()
                && matches!(condition.is_true(scope), Ok(false))
                && !results.is_undefined()
            {
                return Ok(Value::from(Vec::<Value>::new()));
            }
            for_each.items.render(scope)
        };
        let value = match self.with_scope(whole, results, render) {
            // The variables that only its other keys read may need results.
            Err(_) if !task.needs.is_empty() && results.is_undefined() => {
                render(&self.lenient_scope(whole, results)?)
            }
            value => value,
        };
        items_of(&value?, task, for_each).map_err(|failure| failure.at(&for_each.place))
    }
}

fn items_of(value: &Value, task: &Task, for_each: &ForEach) -> Result<Vec<Item>> {
    let is_map = match value.kind() {
        ValueKind::Map => true,
        ValueKind::Seq | ValueKind::Iterable => false,
        kind => {
            return Err(error!(
                "`for_each` takes a list or a map, and this is {}",
                noun(kind)
            ));
        }
    };
    let mut items = Vec::new();
    let mut ids = HashSet::new();
    for entry in value.try_iter().into_iter().flatten() {
        let (id, names) = if is_map {
            let item = value.get_item(&entry).unwrap_or_default();
            (entry.to_string(), vec![("item", item), ("key", entry)])
        } else if entry.is_none() {
            continue;
        } else {
            (id_in_list(&entry), vec![("item", entry)])
        };
        if !for_each.is_spelled_out() && secret::is_in(&id) {
            return Err(
                error!("an item is known by a secret, which state must not hold")
                    .hint("loop over a map, or give each item a `name`"),
            );
        }
        if !ids.insert(id.clone()) {
            return Err(error!("`for_each` has the item `{id}` twice").hint(
                "an item is known by its `name`, or else by its value; `| unique` drops repeats",
            ));
        }
        items.push(Item {
            key: task.key.of_item(&id),
            id,
            names,
        });
    }
    Ok(items)
}

fn id_in_list(item: &Value) -> String {
    let name = item.get_attr("name").unwrap_or_default();
    let identity = if name.is_undefined() || name.is_none() {
        item
    } else {
        &name
    };
    match identity.as_str() {
        Some(text) => text.to_owned(),
        None => template::canonical(identity),
    }
}

fn noun(kind: ValueKind) -> &'static str {
    match kind {
        ValueKind::String => "text",
        ValueKind::Number => "a number",
        ValueKind::Bool => "true or false",
        _ => "null",
    }
}
