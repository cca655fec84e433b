//! The expression of an `if`.

use super::{Template, Value, is_template};
use crate::diagnostic::{Error, Result, error};
use crate::text::parse_bool;
use crate::yaml::{Located, Text};

impl Template {
    /// Space around a lone `{{ }}`, as a YAML block leaves it, does not make text of it.
    pub fn condition(written: &Text) -> Result<Self> {
        let source = written.trim().replace("{{-", "{{").replace("-}}", "}}");
        Self::expression(&Located { value: source, place: written.place.clone() })
    }

    pub fn is_true(&self, scope: &Value) -> Result<bool> {
        self.refuse_comparison_in_text()?;
        let value = self.value(scope)?;
        let Some(text) = value.as_str().map(str::trim) else { return Ok(value.is_true()) };
        match (parse_bool(text), text) {
            (Some(truth), _) => Ok(truth),
            (None, _) if self.expression.is_some() => Ok(value.is_true()),
            (None, "" | "0") => Ok(false),
            (None, "1") => Ok(true),
            (None, _) => Err(self.not_a_condition()),
        }
    }

    /// `{{ a }} == b` renders as some text on every host, and so would always hold.
    pub fn refuse_comparison_in_text(&self) -> Result<()> {
        let is_text = self.expression.is_none() && is_template(self.source) && !self.source.contains("{%");
        let mut outside_tags = self.source.split("{{").map(|part| part.rsplit("}}").next().unwrap_or(part));
        if is_text && outside_tags.any(|text| !text.trim().is_empty()) { Err(self.not_a_condition()) } else { Ok(()) }
    }

    fn not_a_condition(&self) -> Error {
        let example = respell(self.source).unwrap_or_else(|| "host.name == 'web-1'".into());
        error!("`if` takes one expression, and this is text that would always count as true")
            .at(&self.place)
            .hint(format!("drop the braces and quote the text, as in `if: {example}`"))
    }
}

/// `{{ a }} == b` as `a == 'b'`.
fn respell(source: &str) -> Option<String> {
    let unquoted = |text: &str| text.trim().trim_matches(['\'', '"']).to_owned();
    let operand = |text: &str| match unquoted(text).strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")) {
        Some(expression) => expression.trim().to_owned(),
        None if text.trim().parse::<f64>().is_ok() || parse_bool(text.trim()).is_some() => text.trim().to_owned(),
        None => format!("'{}'", unquoted(text)),
    };
    let operator = ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|operator| source.contains(operator))?;
    let (left, right) = source.split_once(operator)?;
    Some(format!("{} {operator} {}", operand(left), operand(right))).filter(|respelled| !is_template(respelled))
}
