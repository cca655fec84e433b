//! `assert`: a host stops unless conditions hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Keys, Kind, Remark, Rendering, Work};
use crate::diagnostic::{Place, Result, error};
use crate::template::Template;
use crate::yaml::{Text, TextOrList};

/// Fail unless conditions hold. It needs no connection.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Assert")]
pub struct AssertSpec {
    /// An expression as for `if`, or a list of them.
    #[schemars(with = "TextOrList")]
    that: Vec<Text>,
    /// What to say if one does not hold.
    message: Option<Text>,
}

struct Assert {
    conditions: Vec<Template>,
    message: Option<Template>,
}

impl Keys for AssertSpec {
    fn compile(&self, place: &Place) -> Result<Box<dyn Action>> {
        if self.that.is_empty() {
            return Err(error!("`assert` needs a condition in `that`").at(place));
        }
        Ok(Box::new(Assert {
            conditions: self
                .that
                .iter()
                .map(Template::condition)
                .collect::<Result<_>>()?,
            message: Template::optional_text(&self.message)?,
        }))
    }
}

impl Action for Assert {
    fn kind(&self) -> Kind {
        Kind::Remark
    }

    fn templates(&self) -> Vec<&Template> {
        self.conditions.iter().chain(&self.message).collect()
    }

    fn title(&self) -> Option<&Template> {
        self.conditions.first()
    }

    /// It stops at the first that is false, which may be there to keep the rest from a missing value.
    fn render(&self, rendering: &mut Rendering) -> Result<Work> {
        for condition in &self.conditions {
            if !rendering.wants(condition) {
                break;
            }
            if !condition.is_true(rendering.scope)? {
                let message = rendering.optional(&self.message)?;
                let why = message.unwrap_or_else(|| format!("`{}` is false", condition.source()));
                return Ok(Work::Remark(Remark::Fails(rendering.unless_sensitive(why))));
            }
        }
        Ok(Work::Remark(Remark::Holds))
    }
}
