//! A play's `serial`.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::diagnostic::{Result, error};
use crate::template::Template;
use crate::yaml::{Located, Text, TextOrList};

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Serial")]
pub enum SerialSpec {
    Size(#[schemars(with = "Text")] String),
    Keys(SerialKeys),
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SerialKeys {
    /// How many hosts are in the play at once: a number or a percentage.
    size: Option<Text>,
    /// A pattern for the hosts that must finish before any other enters.
    #[schemars(with = "Option<TextOrList>")]
    first: Option<Vec<Text>>,
    /// How many of the play's hosts may be in it or out of service: a number or a percentage.
    max_unavailable: Option<Text>,
}

#[derive(Default)]
pub struct Serial {
    pub size: Option<Template>,
    pub first: Option<Template>,
    pub max_unavailable: Option<Template>,
}

impl Serial {
    pub(super) fn compile(spec: &Located<SerialSpec>) -> Result<Self> {
        let here = |value: String| Located {
            value,
            place: spec.place.clone(),
        };
        let keys = match &spec.value {
            SerialSpec::Size(size) => &SerialKeys {
                size: Some(here(size.clone())),
                ..SerialKeys::default()
            },
            SerialSpec::Keys(keys) => keys,
        };
        let first = keys.first.as_deref().and_then(as_one_pattern);
        if keys.size.is_none() && first.is_none() && keys.max_unavailable.is_none() {
            return Err(
                error!("`serial` needs `size`, `first` or `max_unavailable`").at(&spec.place),
            );
        }
        Ok(Self {
            size: Template::optional_text(&keys.size)?,
            first: Template::optional_text(&first)?,
            max_unavailable: Template::optional_text(&keys.max_unavailable)?,
        })
    }

    /// How many hosts run their hooks at once. Those that go need no canary and no other guard.
    pub fn size_for_hooks(&self) -> Option<&Template> {
        self.size.as_ref().or(self.max_unavailable.as_ref())
    }
}

/// `None` for an empty list.
pub(super) fn as_one_pattern(parts: &[Text]) -> Option<Text> {
    let texts: Vec<_> = parts.iter().map(|part| part.as_str()).collect();
    Some(Located {
        value: texts.join(","),
        place: parts.first()?.place.clone(),
    })
}

/// serde's `untagged` would lose the places of the keys, and the cause of an error.
impl<'de> Deserialize<'de> for SerialSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SizeOrKeys)
    }
}

struct SizeOrKeys;

impl<'de> Visitor<'de> for SizeOrKeys {
    type Value = SerialSpec;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, a percentage, or `size`, `first` and `max_unavailable`")
    }

    fn visit_str<E>(self, size: &str) -> Result<SerialSpec, E> {
        Ok(SerialSpec::Size(size.into()))
    }

    fn visit_u64<E>(self, size: u64) -> Result<SerialSpec, E> {
        Ok(SerialSpec::Size(size.to_string()))
    }

    fn visit_map<M: MapAccess<'de>>(self, keys: M) -> Result<SerialSpec, M::Error> {
        SerialKeys::deserialize(MapAccessDeserializer::new(keys)).map(SerialSpec::Keys)
    }
}
