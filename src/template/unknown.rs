//! Values that are known only once Terraform has applied its plan.
//!
//! In a planned inventory each is a *mark*: a text that can pass for an address, so that the
//! inventory is built as any other is. A template that reads one fails with `Kind::Unknown`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::Value as Json;

use super::trace::fail_render;
use crate::diagnostic::{Error, Kind, error};

const PREFIX: &str = "known-after-apply-";
/// In a map whose keys are only a guess, this one holds a mark for all that it may turn out to have.
pub const OTHER_KEYS: &str = "(other keys)";

/// Each is unique, or two new machines would seem to share an address.
static MARKS: AtomicUsize = AtomicUsize::new(0);

/// What a mark stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Anything,
    /// An IP address was in its place.
    Address,
    /// The further items of a list or a map whose own are only a guess.
    Rest,
}

impl Mark {
    fn ending(self) -> &'static str {
        match self {
            Self::Anything => ".anything.invalid",
            Self::Address => ".address.invalid",
            Self::Rest => ".rest.invalid",
        }
    }

    pub fn text(self) -> String {
        let number = MARKS.fetch_add(1, Ordering::Relaxed);
        format!("{PREFIX}{number}{}", self.ending())
    }

    pub fn is(self, text: &str) -> bool {
        is_unknown(text) && text.ends_with(self.ending())
    }
}

/// If not, nothing need be watched.
pub fn is_any_marked() -> bool {
    MARKS.load(Ordering::Relaxed) > 0
}

/// For when no planned value is left.
pub fn stop_watching() {
    MARKS.store(0, Ordering::Relaxed);
}

pub fn is_unknown(text: &str) -> bool {
    is_any_marked() && text.contains(PREFIX)
}

pub(super) fn failure() -> Error {
    error!("this rests on a value that is known after apply").of_kind(Kind::Unknown)
}

/// For a value on its way to a template.
pub fn watch(value: Value) -> Value {
    if value.as_str().is_some_and(is_unknown) {
        fail_render(failure());
    }
    value
}

/// Whether any part of it is unknown.
pub(super) fn is_in(value: &Value) -> bool {
    if !is_any_marked() {
        return false;
    }
    let mut items = value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Map => items.any(|key| is_in(&value.get_item(&key).unwrap_or_default())),
        ValueKind::Seq | ValueKind::Iterable => items.any(|item| is_in(&item)),
        _ => value.as_str().is_some_and(is_unknown),
    }
}

/// As templates see it: a guess is as unknown as a mark.
pub fn value_of(json: &Json) -> Value {
    let is_rest = |item: &Json| item.as_str().is_some_and(|text| Mark::Rest.is(text));
    match json {
        _ if !is_any_marked() => Value::from_serialize(json),
        Json::Array(items) if items.iter().any(is_rest) => Mark::Anything.text().into(),
        Json::Object(fields) if fields.values().any(is_rest) => Mark::Anything.text().into(),
        Json::Array(items) => watched(items.iter().map(value_of).collect()),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, it)| (key.as_str(), value_of(it)));
            watched(fields.collect())
        }
        _ => Value::from_serialize(json),
    }
}

/// For a list or a map that may hold marks.
pub fn watched(collection: Value) -> Value {
    if is_any_marked() {
        Value::from_object(Watched(collection))
    } else {
        collection
    }
}

#[derive(Debug)]
struct Watched(Value);

impl Object for Watched {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.0.as_object().map_or(ObjectRepr::Plain, |it| it.repr())
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.as_object()?.get_value(key).map(watch)
    }

    /// So that each item is had through `get_value`.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.repr() {
            ObjectRepr::Map => {
                Enumerator::Values(self.0.try_iter().into_iter().flatten().collect())
            }
            _ => Enumerator::Seq(self.0.len().unwrap_or(0)),
        }
    }
}
