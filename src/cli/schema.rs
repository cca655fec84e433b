//! `landfall schema`.

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

use crate::diagnostic::Result;
use crate::inventory::InventorySpec;
use crate::playbook::{ModuleSpec, PlaySpec};
use crate::report;
use crate::workflow::Exit;

/// Print a JSON Schema, for editors
#[derive(Args)]
#[command(after_help = "Example:\n  landfall schema playbook > playbook.schema.json")]
pub struct Schema {
    of: Document,
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Playbook,
    Module,
    Inventory,
}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        let generator = SchemaSettings::draft07()
            .with_transform(RecursiveTransform(tidy))
            .into_generator();
        let schema = match self.of {
            Document::Playbook => generator.into_root_schema_for::<Vec<PlaySpec>>(),
            Document::Module => generator.into_root_schema_for::<ModuleSpec>(),
            Document::Inventory => generator.into_root_schema_for::<InventorySpec>(),
        };
        report::print_json(schema.into());
        Ok(Exit::Done)
    }
}

fn tidy(schema: &mut schemars::Schema) {
    schema.remove("default");
    // A description is a doc comment, wrapped for the source and not for an editor's tooltip.
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
