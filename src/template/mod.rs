//! Templates and expressions: compiled once, rendered for each host, with errors that point.

mod condition;
mod data;
mod decoy;
mod engine;
mod layers;
mod references;
mod script;
mod secrecy;
mod trace;

use std::borrow::Cow;

use minijinja::{Environment, ErrorKind};

use crate::diagnostic::{Error, Kind, Place, Result, error};
use crate::yaml::Text;
pub use data::Data;
pub use layers::{Layer, Layers, layer, scope};
pub use minijinja::Value;
pub use minijinja::value::{Enumerator, Object};
pub use references::Reference;
pub use script::ShellScript;
use trace::Trace;

pub struct Template {
    /// Leaked: minijinja borrows its source, and templates last as long as the process.
    source: &'static str,
    place: Place,
    compiled: Option<Box<minijinja::Template<'static, 'static>>>,
    /// Set where the template is a single expression, whose value can keep its type.
    expression: Option<Box<minijinja::Expression<'static, 'static>>>,
    references: Vec<Reference>,
    is_command: bool,
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// A template that renders as exactly `text`, whatever follows it.
pub fn escape(text: &str) -> String {
    let followers = text.chars().skip(1).chain(['{']);
    text.chars()
        .zip(followers)
        .map(|pair| if matches!(pair, ('{', '{' | '%')) { "{{ '{' | safe }}".into() } else { pair.0.to_string() })
        .collect()
}

pub fn to_json(value: &Value) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The fields of a map, as far as they may be stored or shown.
pub fn fields_without_secrets(map: &Value) -> serde_json::Map<String, serde_json::Value> {
    match crate::secret::without(to_json(map)) {
        Some(serde_json::Value::Object(fields)) => fields,
        _ => serde_json::Map::new(),
    }
}

impl Template {
    pub fn text(written: &Text) -> Result<Self> {
        Self::compile(written, &engine::TEXT)
    }

    /// A template for a shell, in which every inserted value must stay text.
    pub fn command(written: &Text) -> Result<Self> {
        let template = Self { is_command: true, ..Self::compile(written, &engine::COMMAND)? };
        match references::scan(template.source, false).quoted_twice {
            None => Ok(template),
            Some(offset) => Err(error!("`| quote` between quotes would let the shell read the value as code")
                .at(&template.place_of(offset))
                .hint("drop the surrounding quotes, or pass the value in `environment`")),
        }
    }

    /// Text that is never rendered.
    pub fn literal(written: &Text) -> Self {
        let source = written.value.clone().leak();
        Self {
            source,
            place: written.place.clone(),
            compiled: None,
            expression: None,
            references: Vec::new(),
            is_command: false,
        }
    }

    /// An expression, written bare or between `{{ }}`.
    pub fn expression(written: &Text) -> Result<Self> {
        if is_template(written) {
            return Self::text(written);
        }
        let mut template = Self::literal(written);
        template.references = references::scan(template.source, true).references;
        let compiled = engine::TEXT.compile_expression(template.source).map_err(|e| template.explain(&e, None))?;
        template.expression = Some(Box::new(compiled));
        Ok(template)
    }

    fn compile(written: &Text, environment: &'static Environment<'static>) -> Result<Self> {
        let mut template = Self::literal(written);
        if is_template(written) {
            let compiled = environment.template_from_str(template.source).map_err(|e| {
                template.explain(&e, None).hint("to keep {{ or {% as text, put it between {% raw %} and {% endraw %}")
            })?;
            let scan = references::scan(template.source, false);
            if scan.is_one_expression {
                let inner = template.source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                let inner = inner.filter(|inner| !inner.starts_with(['-', '+']));
                template.expression = inner.and_then(|inner| environment.compile_expression(inner).ok()).map(Box::new);
            }
            (template.compiled, template.references) = (Some(Box::new(compiled)), scan.references);
        }
        Ok(template)
    }

    pub fn source(&self) -> &'static str {
        self.source
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    pub fn is_literal(&self) -> bool {
        self.compiled.is_none() && self.expression.is_none()
    }

    /// Whether it is one of these very templates, and not just written alike.
    pub fn is_among<'t>(&self, templates: impl IntoIterator<Item = &'t Self>) -> bool {
        templates.into_iter().any(|other| std::ptr::eq(self, other))
    }

    pub fn reads(&self, root: &str) -> bool {
        self.references.iter().any(|reference| reference.root() == root)
    }

    pub fn render(&self, scope: &Value) -> Result<Cow<'static, str>> {
        let Some(compiled) = &self.compiled else { return Ok(self.source.into()) };
        if !self.is_command && !crate::secret::is_any_known() {
            return compiled.render(scope).map(Cow::from).map_err(|cause| self.explain(&cause, Some(scope)));
        }
        if !self.is_command {
            return Ok(self.trace(scope)?.output.into());
        }
        let mut script = ShellScript::default();
        let text = script.add(self, scope)?;
        script.check()?;
        Ok(text.into())
    }

    fn trace(&self, scope: &Value) -> Result<Trace> {
        let Some(compiled) = &self.compiled else { return Ok(Trace::of_literal(self.source)) };
        let (trace, outcome) = Trace::of(compiled, scope);
        outcome.map_err(|cause| self.explain(&cause, Some(scope)))?;
        self.follow_secrets_into_text(scope, &trace);
        Ok(trace)
    }

    /// Renders and parses, blaming this template for a bad value.
    pub fn parse<T>(&self, scope: &Value, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.render(scope)?).map_err(|e| e.at(&self.place))
    }

    /// Like `render`, but a lone expression keeps its type.
    pub fn value(&self, scope: &Value) -> Result<Value> {
        let Some(expression) = &self.expression else { return Ok(self.render(scope)?.into()) };
        let value = expression.eval(scope).map_err(|cause| self.explain(&cause, Some(scope)))?;
        if value.is_undefined() {
            return Err(self.explain(&ErrorKind::UndefinedError.into(), Some(scope)));
        }
        self.follow_secrets_into_value(scope, &value)?;
        // Safety is judged where a value meets a shell, not carried there in a variable.
        Ok(if value.is_safe() { value.to_string().into() } else { value })
    }

    /// The text, or `None` where it is null or empty, as an unset Terraform value is.
    pub fn optional(&self, scope: &Value) -> Result<Option<String>> {
        let value = self.value(scope)?;
        if value.is_none() {
            return Ok(None);
        }
        let text = engine::show(&value).map_err(|e| self.explain(&e, Some(scope)))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    /// Renders with stand-ins for `results`, and reports only what no real result could mend.
    pub fn check_with_stand_ins(&self, scope: &Value) -> Result<()> {
        let outcome = match (&self.compiled, &self.expression) {
            (Some(compiled), _) => compiled.render(scope).map(drop),
            (None, Some(_)) => {
                return self.missing(scope, 0..usize::MAX).filter(|_| self.value(scope).is_err()).map_or(Ok(()), Err);
            }
            (None, None) => Ok(()),
        };
        let Err(cause) = outcome else { return Ok(()) };
        match cause.kind() {
            ErrorKind::UndefinedError => self.missing(scope, self.tag_around(&cause)).map_or(Ok(()), Err),
            ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownFunction => {
                Err(self.explain(&cause, Some(scope)))
            }
            _ if cause.detail() == Some(engine::UNQUOTED) => Err(self.explain(&cause, Some(scope))),
            _ => Ok(()),
        }
    }

    pub fn place_of(&self, offset: usize) -> Place {
        let rest = &self.source[self.source.floor_char_boundary(offset)..];
        let needle = rest.split(['\n', '"', '\'', '\\', '}']).next().unwrap_or("");
        self.place.within(self.source, offset).unwrap_or_else(|| self.place.find(needle))
    }

    /// The tag in which an error arose.
    fn tag_around(&self, cause: &minijinja::Error) -> std::ops::Range<usize> {
        let Some(range) = cause.range().filter(|_| self.expression.is_none()) else { return 0..usize::MAX };
        let start = self.source.floor_char_boundary(range.start + 2);
        let opening = ["{{", "{%"].iter().filter_map(|tag| self.source[..start].rfind(tag)).max();
        let closing = ["}}", "%}"].iter().filter_map(|tag| self.source[start..].find(tag)).min();
        opening.unwrap_or(0)..closing.map_or(usize::MAX, |length| start + length)
    }

    /// The first name in `range` that the scope lacks, with the nearest one that it has.
    fn missing(&self, scope: &Value, range: std::ops::Range<usize>) -> Option<Error> {
        let defines = |name: &str| match (&self.compiled, &self.expression) {
            (Some(compiled), _) => !compiled.undeclared_variables(false).contains(name),
            (None, expression) => expression.as_ref().is_none_or(|e| !e.undeclared_variables(false).contains(name)),
        };
        let mut candidates = self.references.iter().filter(|reference| range.contains(&reference.offset));
        candidates.find_map(|reference| {
            let mut value = scope.clone();
            for (depth, part) in reference.path.iter().enumerate() {
                let next = references::child(&value, part);
                if next.is_undefined() {
                    if depth == 0 && (defines(part) || engine::TEXT.globals().any(|(name, _)| name == part)) {
                        return None;
                    }
                    let is_map =
                        value.kind() == minijinja::value::ValueKind::Map && !(depth == 1 && reference.root() == "env");
                    let known = value.try_iter().into_iter().flatten().filter(|_| is_map).map(|key| key.to_string());
                    let name = reference.path[..=depth].join(".");
                    return Some(
                        error!("`{name}` is not defined")
                            .of_kind(Kind::Undefined)
                            .at(&self.place_of(reference.offset))
                            .suggest(part, known),
                    );
                }
                value = next;
            }
            None
        })
    }

    fn explain(&self, cause: &minijinja::Error, scope: Option<&Value>) -> Error {
        let tag = self.tag_around(cause);
        if let Some(missing) =
            scope.filter(|_| cause.kind() == ErrorKind::UndefinedError).and_then(|s| self.missing(s, tag.clone()))
        {
            return missing;
        }
        let place = self.place_of(tag.start);
        let written = self.source.get(tag.start..tag.end.saturating_add(2).min(self.source.len())).unwrap_or("");
        match (cause.kind(), cause.detail()) {
            (_, Some(engine::UNQUOTED)) => error!("{written}: {}", engine::UNQUOTED)
                .of_kind(Kind::Unquoted)
                .at(&place)
                .hint("add `| quote`, or pass it in `environment`; `| safe` inserts it as shell code"),
            (ErrorKind::UndefinedError, _) => {
                error!("{written} uses a value that is not defined").of_kind(Kind::Undefined).at(&place)
            }
            (ErrorKind::InvalidOperation, Some(detail)) => error!("{written}: {detail}").at(&place),
            (kind, detail) => {
                error!("template {kind}{}", detail.map(|d| format!(": {d}")).unwrap_or_default()).at(&place)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Template, Value};
    use crate::yaml::Located;

    fn command(source: &str) -> Result<String, String> {
        let scope = Value::from_serialize(
            json!({"vars": {"plain": "a.b", "odd": "it's $(x)", "again": "{{ 1 }}", "null": null}}),
        );
        Template::command(&Located::nowhere(source))
            .and_then(|t| t.render(&scope))
            .map(String::from)
            .map_err(|e| e.to_string())
    }

    #[test]
    fn values_in_commands_stay_text() {
        assert_eq!(command("x {{ vars.plain }} ${#list}").unwrap(), "x a.b ${#list}");
        assert_eq!(command("x {{ vars.odd | quote }}").unwrap(), r"x 'it'\''s $(x)'");
        assert_eq!(command("x \"$(y {{ vars.again | quote }})\"").unwrap(), "x \"$(y '{{ 1 }}')\"");
        for refused in
            ["{{ vars.odd }}", "{{ vars.odd | tojson }}", "{{ vars.odd | e }}", "{{ vars.odd | quote ~ vars.odd }}"]
        {
            assert!(command(refused).unwrap_err().contains("| quote"), "{refused}");
        }
        assert!(command("echo \"{{ vars.odd | quote }}\"").unwrap_err().contains("between quotes"));
    }

    #[test]
    fn missing_and_null_values_are_named() {
        assert_eq!(
            command("a {{ vars.plian }}").unwrap_err(),
            "`vars.plian` is not defined\n  help: did you mean `plain`?"
        );
        assert!(command("{{ vars.nope | quote }}").unwrap_err().contains("`vars.nope` is not defined"));
        assert!(command("a {{ vars.null }}").unwrap_err().contains("null"));
    }
}
