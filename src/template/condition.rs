//! The expression of an `if`, and of the keys like it.

use super::{Template, Value, is_template};
use crate::diagnostic::{Error, Result, error};
use crate::text::parse_bool;
use crate::yaml::{Located, Text};

impl Template {
    /// Space around a lone `{{ }}`, as a YAML block leaves it, does not make text of it.
    pub fn condition(written: &Text) -> Result<Self> {
        let source = written.trim().replace("{{-", "{{").replace("-}}", "}}");
        // An expression would take `yes` and `no` for names.
        let source = parse_bool(&source).map_or(source, |truth| truth.to_string());
        Self::expression(&Located {
            value: source,
            place: written.place.clone(),
        })
    }

    pub fn is_true(&self, scope: &Value) -> Result<bool> {
        self.refuse_comparison_in_text()?;
        let value = self.value(scope)?;
        let Some(text) = value.as_str().map(str::trim) else {
            return Ok(value.is_true());
        };
        if let Some(truth) = parse_bool(text) {
            return Ok(truth);
        }
        if self.expression.is_some() {
            return Ok(value.is_true());
        }
        match text {
            "" | "0" => Ok(false),
            "1" => Ok(true),
            _ => Err(self.not_a_condition()),
        }
    }

    /// It is false, and names no value.
    pub fn is_never_true(&self) -> bool {
        parse_bool(self.source) == Some(false)
    }

    /// `{{ a }} == b` renders as some text on every host, and so would always hold.
    pub fn refuse_comparison_in_text(&self) -> Result<()> {
        let is_text =
            self.expression.is_none() && is_template(self.source) && !self.source.contains("{%");
        let mut outside_tags = self
            .source
            .split("{{")
            .map(|part| part.rsplit("}}").next().unwrap_or(part));
        if is_text && outside_tags.any(|text| !text.trim().is_empty()) {
            return Err(self.not_a_condition());
        }
        Ok(())
    }

    fn not_a_condition(&self) -> Error {
        let example = respell(self.source).unwrap_or_else(|| "host.name == 'web-1'".into());
        error!("a condition is one expression, and this is text that would always count as true")
            .at(&self.place)
            .hint(format!(
                "drop the braces and quote the text, as in `if: {example}`"
            ))
    }
}

/// `{{ a }} == b` as `a == 'b'`.
fn respell(source: &str) -> Option<String> {
    let operator = ["==", "!=", "<=", ">=", "<", ">"]
        .into_iter()
        .find(|operator| source.contains(operator))?;
    let (left, right) = source.split_once(operator)?;
    let respelled = format!(
        "{} {operator} {}",
        respell_operand(left.trim()),
        respell_operand(right.trim())
    );
    if is_template(&respelled) {
        None
    } else {
        Some(respelled)
    }
}

fn respell_operand(text: &str) -> String {
    let unquoted = text.trim_matches(['\'', '"']);
    if let Some(rest) = unquoted.strip_prefix("{{")
        && let Some(expression) = rest.strip_suffix("}}")
    {
        expression.trim().to_owned()
    } else if text.parse::<f64>().is_ok() || parse_bool(text).is_some() {
        text.to_owned()
    } else {
        format!("'{unquoted}'")
    }
}
