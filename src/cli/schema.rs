//! `landfall schema`.

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;

use crate::diagnostic::Result;
use crate::inventory::InventorySpec;
use crate::playbook::PlaySpec;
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
    Inventory,
}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        let without_defaults = RecursiveTransform(|schema: &mut schemars::Schema| {
            schema.remove("default");
        });
        let generator = SchemaSettings::draft07()
            .with_transform(without_defaults)
            .into_generator();
        let schema = match self.of {
            Document::Playbook => generator.into_root_schema_for::<Vec<PlaySpec>>(),
            Document::Inventory => generator.into_root_schema_for::<InventorySpec>(),
        };
        report::print_json(schema.into());
        Ok(Exit::Done)
    }
}
