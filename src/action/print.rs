//! `print`: shows a message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Keys, Kind, Remark, Rendering, Work};
use crate::diagnostic::{Place, Result};
use crate::template::Template;
use crate::yaml::Text;

/// Show a message. It needs no connection.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Print")]
pub struct PrintSpec {
    message: Text,
}

struct Print {
    message: Template,
}

impl Keys for PrintSpec {
    fn compile(&self, _: &Place) -> Result<Box<dyn Action>> {
        Ok(Box::new(Print {
            message: Template::text(&self.message)?,
        }))
    }
}

impl Action for Print {
    fn kind(&self) -> Kind {
        Kind::Remark
    }

    fn templates(&self) -> Vec<&Template> {
        vec![&self.message]
    }

    fn title(&self) -> Option<&Template> {
        Some(&self.message)
    }

    fn render(&self, rendering: &mut Rendering) -> Result<Work> {
        let message = rendering.text(&self.message)?.trim_end().to_owned();
        Ok(Work::Remark(Remark::Message(
            rendering.unless_sensitive(message),
        )))
    }
}
