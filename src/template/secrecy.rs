//! Makes secret whatever a template has made out of a secret, by any filter, slice or loop.
//!
//! The template runs a second time, with decoys in place of the secrets. What comes out the same
//! did not depend on them, and all the rest is secret. So no filter has to be known here, and a
//! second run that fails can only mask more.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value as Json;

use super::decoy::{DecoyScope, replace_secrets};
use super::trace::Trace;
use super::{Template, Value, to_json};
use crate::diagnostic::{Result, error};
use crate::secret::{self, SHORTEST};
use crate::text::shared_prefix_len;

impl Template {
    pub(super) fn follow_secrets_into_text(&self, scope: &Value, real: &Trace) {
        let Some(compiled) = &self.compiled else {
            return;
        };
        if !secret::is_any_known() {
            return;
        }
        let decoys = DecoyScope::of(scope);
        let (decoyed, _) = Trace::of(compiled, &decoys.value);
        if !decoys.has_given_decoy() {
            return;
        }
        let short_pieces = self.add_derived(&real.values(), &decoyed.values(), &decoys);
        if short_pieces.concat().len() < SHORTEST {
            return;
        }
        // A loop has spelled a secret out in pieces too short to mask, so their lines are masked.
        let decoyed_lines: HashSet<_> = decoyed.output.lines().collect();
        for line in real.output.lines() {
            let is_public = decoyed_lines.contains(line) || self.source.contains(line);
            if !is_public && short_pieces.iter().any(|piece| line.contains(piece)) {
                secret::add(line);
            }
        }
    }

    pub(super) fn follow_secrets_into_value(&self, scope: &Value, real: &Value) -> Result<()> {
        let Some(expression) = &self.expression else {
            return Ok(());
        };
        if !secret::is_any_known() {
            return Ok(());
        }
        let decoys = DecoyScope::of(scope);
        let decoyed = expression.eval(&decoys.value).unwrap_or_default();
        if !decoys.has_given_decoy() {
            return Ok(());
        }
        let real = to_json(real);
        let texts = leaves(&real);
        let short_pieces = self.add_derived(&texts, &leaves(&to_json(&decoyed)), &decoys);
        let are_all_short = texts.iter().all(|text| text.trim().len() < SHORTEST);
        if real.is_array() && are_all_short && short_pieces.concat().len() >= SHORTEST {
            return Err(
                error!("this cuts a secret into pieces that are too short to be masked")
                    .at(&self.place)
                    .hint("cut it in the template that uses the pieces"),
            );
        }
        Ok(())
    }

    /// Adds what in `real` came from a secret, and returns the pieces that are too short for that.
    fn add_derived(&self, real: &[String], decoyed: &[String], decoys: &DecoyScope) -> Vec<String> {
        let decoyed_lines: HashSet<&str> = decoyed.iter().flat_map(|text| text.lines()).collect();
        let named_values = LazyCell::new(|| self.named_values(decoys));
        let mut short_pieces = Vec::new();
        for (index, text) in real.iter().enumerate() {
            let mut counterparts = decoyed.get(index).into_iter().flat_map(|text| text.lines());
            for line in text.lines() {
                let counterpart = counterparts.next().unwrap_or("");
                let without_known = replace_secrets(line);
                if decoyed_lines.contains(without_known.as_str()) {
                    continue;
                }
                // A secret that only chooses between public values makes none of them secret.
                if matches!(line, "true" | "false")
                    || self.spells_out(line)
                    || named_values.contains(line)
                {
                    continue;
                }
                if line.trim().len() < SHORTEST {
                    short_pieces.push(line.trim().to_owned());
                } else {
                    secret::add(differing_part(line, counterpart));
                }
            }
        }
        short_pieces
    }

    /// A letter or two are in any template, so they count only as a whole string.
    fn spells_out(&self, text: &str) -> bool {
        if text.len() >= SHORTEST {
            return self.source.contains(text);
        }
        self.source.contains(&format!("'{text}'")) || self.source.contains(&format!("\"{text}\""))
    }

    /// Every line of the values that the template names, with decoys for their secrets.
    fn named_values(&self, decoys: &DecoyScope) -> HashSet<String> {
        let mut lines = HashSet::new();
        for reference in &self.written_references {
            for leaf in leaves(&to_json(&reference.resolve(&decoys.value))) {
                lines.extend(leaf.lines().map(str::to_owned));
            }
        }
        lines
    }
}

/// The keys, texts and numbers in a value.
fn leaves(value: &Json) -> Vec<String> {
    match value {
        Json::String(text) => vec![text.clone()],
        Json::Number(number) => vec![number.to_string()],
        Json::Array(items) => items.iter().flat_map(leaves).collect(),
        Json::Object(fields) => fields
            .keys()
            .cloned()
            .chain(fields.values().flat_map(leaves))
            .collect(),
        Json::Null | Json::Bool(_) => Vec::new(),
    }
}

/// `line` without the start and end that it shares with `other`, such as the JSON around a
/// password.
fn differing_part<'a>(line: &'a str, other: &str) -> &'a str {
    let shared_start = shared_prefix_len(line.bytes(), other.bytes());
    let rest = &line[line.floor_char_boundary(shared_start)..];
    let shared_end = shared_prefix_len(rest.bytes().rev(), other.bytes().rev());
    let part = &rest[..rest.ceil_char_boundary(rest.len() - shared_end)];
    if part.trim().len() < SHORTEST {
        line
    } else {
        part
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::secret;
    use crate::template::{Template, Value};
    use crate::yaml::Located;

    /// Secrets are process-wide, so each case has one of its own.
    fn masked(source: &str, password: &str) -> String {
        secret::add(password);
        let db = json!({"user": "db-owner", "pw": password});
        let scope = Value::from_serialize(json!({"pw": password, "db": db, "zone": "example.org"}));
        let rendered = Template::text(&Located::nowhere(source))
            .unwrap()
            .render(&scope)
            .unwrap();
        secret::mask(&rendered).into_owned()
    }

    #[test]
    fn secret_follows_a_value_through_any_reshaping() {
        let cases = [
            ("{{ pw | to_json }}", "ab&c<d'e", r#""(sensitive)""#),
            (
                "{{ pw | upper }} {{ zone | upper }}",
                "lower-case-one",
                "(sensitive) EXAMPLE.ORG",
            ),
            ("{{ pw[2:9] }}", "sliced-apart", "(sensitive)"),
            ("{{ pw | reverse }}", "!@#$%^&*(", "(sensitive)"),
            ("{{ pw | urlencode }}", "a b/c?d&e", "(sensitive)"),
            (
                "{{ ('u:' ~ pw) | b64encode }}",
                "basic-auth-pw",
                "dTp(sensitive)",
            ),
            (
                "{{ pw | split(':') | last }} {{ zone }}",
                "first:second-half",
                "(sensitive) example.org",
            ),
            ("{{ pw | list | join('.') }}", "spelled", "(sensitive)"),
            (
                "a\n{% for c in pw %}{{ c }} {% endfor %}\nb",
                "looped",
                "a\n(sensitive) \nb",
            ),
            (
                "{% set x = pw | replace('o', '0') %}{{ x }}",
                "two-foxes",
                "(sensitive)",
            ),
            (
                "{% filter upper %}{{ pw }}{% endfilter %}",
                "in-a-block",
                "(sensitive)",
            ),
            (
                "{% macro m(x) %}{{ x[1:] }}{% endmacro %}{{ m(pw) }}",
                "in-a-macro",
                "(sensitive)",
            ),
            ("{{ pw | int + 1111 }}", "88124590", "(sensitive)"),
            (
                "{{ (pw | from_json).key }} {{ zone | title }}",
                r#"{"key": "parsed-out"}"#,
                "(sensitive) Example.Org",
            ),
            (
                "{{ db | to_json }}",
                "x<y>z&w",
                r#"{"user":"db-owner","pw":"(sensitive)"}"#,
            ),
            (
                "{{ db | to_yaml }}",
                "it's: #odd",
                "user: db-owner\npw: (sensitive)\n",
            ),
        ];
        for (source, password, expected) in cases {
            assert_eq!(masked(source, password), expected, "{source}");
        }
    }

    #[test]
    fn variable_cannot_hold_a_secret_letter_by_letter() {
        let password = "Zq7&letter by9";
        secret::add(password);
        let template = Template::text(&Located::nowhere("{{ pw | list }}")).unwrap();
        let failure = template
            .value(&Value::from_serialize(json!({"pw": password})))
            .unwrap_err();
        assert!(
            failure.message.contains("too short to be masked"),
            "{failure}"
        );
    }

    #[test]
    fn what_a_secret_only_chooses_stays_public() {
        let source = "{{ 'primary' if pw == 'chooser' else 'replica' }} {{ pw == 'chooser' }} \
                      {% if pw == 'chooser' %}{{ zone }}{% endif %} {{ [db] | map(attribute='user') | join }}";
        assert_eq!(
            masked(source, "chooser"),
            "primary true example.org db-owner"
        );
    }
}
