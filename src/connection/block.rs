//! A `connection` block: as written, and compiled.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Connection, Key};
use crate::diagnostic::{Error, Place, Result};
use crate::secret;
use crate::shell::Shell;
use crate::template::{Template, Value, is_template, quote_for};
use crate::yaml::Text;

/// A `connection` block as written.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct ConnectionSpec(pub IndexMap<Key, Option<Text>>);

impl ConnectionSpec {
    /// Null unsets a key, and so is given as the empty value that does the same.
    pub fn entries(&self) -> impl Iterator<Item = (Key, Text)> {
        let or_empty = |text: &Option<Text>| text.clone().unwrap_or_else(|| Text::nowhere(""));
        self.0.iter().map(move |(key, text)| (*key, or_empty(text)))
    }
}

impl JsonSchema for ConnectionSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Connection".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let value = generator.subschema_for::<Option<Text>>();
        let keys = Key::json_schema(generator).to_value();
        let mut properties = IndexMap::new();
        for name in keys["enum"].as_array().into_iter().flatten() {
            properties.insert(name.as_str().unwrap_or_default(), &value);
        }
        schemars::json_schema!({
            "type": "object",
            "properties": properties,
            "additionalProperties": false,
        })
    }
}

/// A setting that is written, and gave no valid value.
#[derive(Clone)]
pub struct Unrendered {
    pub key: Key,
    pub place: Place,
    pub cause: Error,
}

/// A `connection` block, compiled.
#[derive(Default)]
pub struct ConnectionTemplate {
    entries: Vec<(Key, Template)>,
    folder: PathBuf,
}

impl ConnectionTemplate {
    pub fn compile(spec: &ConnectionSpec, folder: &Path) -> Result<Self> {
        // Before anything can fail, since an error quotes the line that they stand on.
        for (key, text) in spec.entries() {
            if key.is_secret() && !is_template(&text) {
                secret::add(&text);
            }
        }
        let mut entries = Vec::new();
        for (key, text) in spec.entries() {
            let template = if key.is_command() {
                Template::command(&text)?
            } else {
                Template::text(&text)?
            };
            entries.push((key, template));
        }
        Ok(Self {
            entries,
            folder: folder.to_owned(),
        })
    }

    /// Checks the values that hold no template.
    pub fn check_literals(&self) -> Result<()> {
        self.render_only(&Value::UNDEFINED, &Template::is_literal)?;
        Ok(())
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.entries.iter().map(|(_, template)| template)
    }

    /// Those that give these settings.
    pub fn templates_of(&self, keys: &[Key]) -> impl Iterator<Item = &Template> {
        let entries = self.entries.iter().filter(|(key, _)| keys.contains(key));
        entries.map(|(_, template)| template)
    }

    pub fn render_only(
        &self,
        scope: &Value,
        is_wanted: &dyn Fn(&Template) -> bool,
    ) -> Result<Connection> {
        let (connection, failures) = self.render_each(scope, is_wanted);
        match failures.into_iter().next() {
            None => Ok(connection),
            Some(first) => Err(first.cause),
        }
    }

    /// The settings that could be rendered, and the rest.
    pub fn render_what_can(&self, scope: &Value) -> (Connection, Vec<Unrendered>) {
        self.render_each(scope, &|_| true)
    }

    fn render_each(
        &self,
        scope: &Value,
        is_wanted: &dyn Fn(&Template) -> bool,
    ) -> (Connection, Vec<Unrendered>) {
        // A proxy command runs on this machine.
        let _quoting = quote_for(Shell::Sh);
        let mut connection = Connection::default();
        let mut failures = Vec::new();
        for (key, template) in self
            .entries
            .iter()
            .filter(|(_, template)| is_wanted(template))
        {
            let value = if key.is_command() {
                template.render(scope).map(String::from)
            } else {
                template.optional(scope).map(Option::unwrap_or_default)
            };
            let written = if template.is_literal() {
                None
            } else {
                Some(template.source())
            };
            let inserted =
                value.and_then(|value| connection.insert(*key, &value, &self.folder, written));
            if let Err(cause) = inserted {
                connection.mark_unknown(
                    *key,
                    &format!("`{}` cannot be rendered: {}", key.name(), cause.message),
                );
                failures.push(Unrendered {
                    key: *key,
                    place: template.place().clone(),
                    cause: cause.at(template.place()),
                });
            }
        }
        (connection, failures)
    }
}
