//! module.yml, and the inputs that a `use` gives it.

use std::path::PathBuf;

use indexmap::IndexMap;
use minijinja::value::ValueKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::TaskSpec;
use crate::diagnostic::{Result, error};
use crate::template::Value;
use crate::text::parse_bool;
use crate::yaml::{Located, Text};

#[derive(Clone)]
pub struct Module {
    /// From the playbook's.
    pub folder: PathBuf,
    pub spec: ModuleSpec,
}

/// Tasks that a playbook can `use`, with inputs.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Module", extend("required" = ["tasks"]))]
pub struct ModuleSpec {
    /// What it reads as `inputs.NAME`.
    #[schemars(with = "IndexMap<String, Option<InputSpec>>")]
    pub inputs: IndexMap<String, Located<InputSpec>>,
    pub tasks: Vec<Located<TaskSpec>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Input")]
pub struct InputSpec {
    pub r#type: InputType,
    /// Without one, the input must be given.
    pub default: Option<Located<Json>>,
    pub description: Option<Text>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InputType {
    String,
    Number,
    Bool,
    List,
    Map,
    #[default]
    Any,
}

impl InputSpec {
    /// Gives the value as its type has it: `"80"` is a number, and `80` is text.
    pub fn convert(&self, name: &str, value: Value) -> Result<Value> {
        let may_be_null = self.default.as_ref().is_some_and(|it| it.is_null());
        let converted = match (self.r#type, value.kind(), value.as_str()) {
            (_, ValueKind::None, _) if may_be_null => Some(value.clone()),
            (InputType::Any, _, _)
            | (InputType::String, ValueKind::String, _)
            | (InputType::Number, ValueKind::Number, _)
            | (InputType::Bool, ValueKind::Bool, _)
            | (InputType::List, ValueKind::Seq | ValueKind::Iterable, _)
            | (InputType::Map, ValueKind::Map, _) => Some(value.clone()),
            (InputType::String, ValueKind::Number, _) => Some(value.to_string().into()),
            (InputType::Number, _, Some(text)) => {
                let number = text.trim().parse::<serde_json::Number>().ok();
                number.map(Value::from_serialize)
            }
            (InputType::Bool, _, Some(text)) => parse_bool(text.trim()).map(Value::from),
            _ => None,
        };
        if let Some(converted) = converted {
            return Ok(converted);
        }
        let wanted = self.r#type.noun();
        let found = crate::template::noun(&value);
        let problem = error!("the input `{name}` takes {wanted}, and this is {found}");
        Err(match (self.r#type, value.kind()) {
            (InputType::String, ValueKind::Bool) => problem.hint("put it between quotes"),
            _ => problem,
        })
    }
}

impl InputType {
    fn noun(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "a bool",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Any => "anything",
        }
    }
}
