//! The secrets that this process has seen, and masking them by value.
//!
//! The registry is process-wide so that no path to the screen or the disk can lack it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::AhoCorasick;
use serde_json::Value;

pub const MASK: &str = "(sensitive)";
/// Masking shorter values would shred all output and give them away by their context.
pub const SHORTEST: usize = 4;

struct Registry {
    values: BTreeSet<String>,
    public: BTreeSet<String>,
    matcher: Option<Arc<AhoCorasick>>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { values: BTreeSet::new(), public: BTreeSet::new(), matcher: None });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn matcher() -> Option<Arc<AhoCorasick>> {
    let mut registry = registry();
    if registry.matcher.is_none() && !registry.values.is_empty() {
        let built = AhoCorasick::new(registry.values.difference(&registry.public));
        registry.matcher = Some(Arc::new(built.expect("input limits keep secrets within the matcher's size")));
    }
    registry.matcher.clone()
}

/// Output is masked a line at a time, so each line of a value is a secret of its own. Programs
/// often echo what they got as JSON or in a shell's quotes, so those forms are masked too.
pub fn add(value: &str) {
    let mut registry = registry();
    for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST) {
        let json = Value::from(line).to_string();
        for form in [line, &json[1..json.len() - 1], &line.replace('\'', r"'\''")] {
            if registry.values.insert(form.to_owned()) {
                registry.matcher = None;
            }
        }
    }
}

pub fn add_all(value: &Value) {
    match value {
        Value::String(text) => add(text),
        Value::Number(number) => add(&number.to_string()),
        Value::Array(items) => items.iter().for_each(add_all),
        Value::Object(fields) => fields.values().for_each(add_all),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Exempts a value that identifies a host. Terraform marks a whole output sensitive when one
/// field is, and a host can be neither reported nor remembered without its name and address.
pub fn make_public(value: &str) {
    let mut registry = registry();
    if registry.public.insert(value.to_owned()) && registry.values.contains(value) {
        registry.matcher = None;
    }
}

/// It only ever grows.
pub fn count() -> usize {
    registry().values.len()
}

pub fn is_any_known() -> bool {
    count() > 0
}

pub fn is_in(text: impl AsRef<[u8]>) -> bool {
    matcher().is_some_and(|matcher| matcher.is_match(text.as_ref()))
}

/// The longest tail of a text that could be the start of a secret.
pub fn longest() -> usize {
    matcher().map_or(0, |matcher| matcher.max_pattern_len())
}

/// The stretches of `text` that secrets cover, in order, with overlapping ones joined.
pub fn spans(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let mut found: Vec<_> =
        matcher().map_or_else(Vec::new, |m| m.find_overlapping_iter(text).map(|m| m.range()).collect());
    found.sort_by_key(|span| span.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

pub fn mask(text: &str) -> Cow<'_, str> {
    let spans = spans(text.as_bytes());
    if spans.is_empty() {
        return text.into();
    }
    let (mut masked, mut from) = (String::new(), 0);
    for span in spans {
        masked.extend([&text[from..span.start], MASK]);
        from = span.end;
    }
    (masked + &text[from..]).into()
}

/// Replaces every value that holds a secret, whole, by the mask.
pub fn mask_all(value: &mut Value) {
    match value {
        Value::String(text) if is_in(&*text) => *value = MASK.into(),
        Value::Number(number) if is_in(number.to_string()) => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(mask_all),
        Value::Object(fields) => fields.values_mut().for_each(mask_all),
        _ => {}
    }
}

/// A value fit to be stored: fields that hold a secret are dropped, and list items made null.
pub fn without(value: Value) -> Option<Value> {
    match value {
        Value::Array(items) => Some(items.into_iter().map(|item| without(item).unwrap_or_default()).collect()),
        Value::Object(fields) => Some(
            fields
                .into_iter()
                .filter_map(|(name, value)| Some((name, without(value)?)))
                .filter(|(name, _)| !is_in(name))
                .collect(),
        ),
        Value::String(ref text) if is_in(text) => None,
        Value::Number(ref number) if is_in(number.to_string()) => None,
        value => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::{add, mask};

    #[test]
    fn overlapping_and_multi_line_secrets_are_masked_whole() {
        add("zq-first-half");
        add("half-zq-second");
        add("zq line one\n  zq line two\n");
        assert_eq!(mask("<zq-first-half-zq-second>"), "<(sensitive)>");
        assert_eq!(mask("got zq line two"), "got (sensitive)");
    }
}
