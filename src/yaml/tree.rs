//! A YAML document as a tree that keeps each scalar's spelling and position.

use std::collections::HashSet;

use serde_json::{Number, Value};

use crate::diagnostic::{Place, Result, error};
use crate::text::parse_bool;

#[derive(Clone, Debug)]
pub struct Node {
    pub shape: Shape,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    Scalar { text: String, quoted: bool },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub(super) fn of_json(json: &Value, place: &Place) -> Self {
        let node = |json: &Value| Self::of_json(json, place);
        let shape = match json {
            Value::Null => Shape::Null,
            Value::Array(items) => Shape::List(items.iter().map(node).collect()),
            Value::Object(fields) => {
                let entry =
                    |(name, value): (&String, _)| (node(&name.as_str().into()), node(value));
                Shape::Map(fields.iter().map(entry).collect())
            }
            scalar => Shape::Scalar {
                text: scalar.as_str().map_or(scalar.to_string(), str::to_owned),
                quoted: scalar.is_string(),
            },
        };
        let place = place.clone();
        Self { shape, place }
    }

    /// The value of one of its keys, even if that is null.
    pub fn get(&self, name: &str) -> Option<&Node> {
        let mut entries = self.entries().iter();
        let (_, value) = entries.find(|(key, _)| key.text() == Some(name))?;
        Some(value)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.shape {
            Shape::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Expands each `<<`, and refuses a key that is written twice.
    pub(super) fn resolve_keys(&mut self) -> Result<()> {
        match &mut self.shape {
            Shape::List(items) => {
                for item in items {
                    item.resolve_keys()?;
                }
            }
            Shape::Map(entries) => {
                for (_, value) in entries.iter_mut() {
                    value.resolve_keys()?;
                }
                merge_into(entries)?;
            }
            Shape::Null | Shape::Scalar { .. } => {}
        }
        Ok(())
    }
}

/// A written key wins over a merged one, and an earlier merge over a later.
fn merge_into(entries: &mut Vec<(Node, Node)>) -> Result<()> {
    let merges: Vec<_> = entries
        .extract_if(.., |(key, _)| key.text() == Some("<<"))
        .collect();
    let mut names = names_of(entries)?;
    for (merge_key, value) in merges {
        let sources = match value.shape {
            Shape::List(sources) => sources,
            _ => vec![value],
        };
        for source in sources {
            let Shape::Map(merged) = source.shape else {
                return Err(error!("`<<` takes a map or a list of maps").at(&merge_key.place));
            };
            for (key, value) in merged {
                if names.insert(key.text().unwrap_or("").to_owned()) {
                    entries.push((key, value));
                }
            }
        }
    }
    Ok(())
}

fn names_of(entries: &[(Node, Node)]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for (key, _) in entries {
        let Some(name) = key.text() else {
            let problem = error!("a key must be a name").at(&key.place);
            return Err(problem.hint("a value that starts with {{ needs quotes around it"));
        };
        if !names.insert(name.to_owned()) {
            return Err(error!("the key `{name}` is written twice").at(&key.place));
        }
    }
    Ok(names)
}

/// What an unquoted scalar means. A number that would print differently stays text.
pub fn typed_scalar(text: &str) -> Value {
    if let Some(truth) = parse_bool(text) {
        return truth.into();
    }
    match text.parse::<Number>() {
        Ok(number) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}
