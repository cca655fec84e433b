//! Reads a resource's attributes by path.

use serde_json::Value;

use crate::template::unknown::is_unknown;

/// A path steps into every element of a list that it meets.
pub fn texts(attributes: &Value, paths: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for path in paths {
        collect_texts(attributes, path, &mut found);
    }
    found
}

fn collect_texts(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_texts(item, path, found);
            }
        }
        Value::Object(_) if !path.is_empty() => {
            let (first, rest) = path.split_once('.').unwrap_or((path, ""));
            collect_texts(&value[first], rest, found);
        }
        Value::String(text) if is_unknown(text) => found.push(text.clone()),
        Value::String(text) if path.is_empty() && !text.is_empty() => found.push(text.clone()),
        Value::Number(number) if path.is_empty() => found.push(number.to_string()),
        _ => {}
    }
}
