//! `landfall graph`.

use clap::Args;

use super::flags::{ChoiceFlags, PlaybookArgument, SelectionFlags, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::plan::{Ledger, Plan};
use crate::report;
use crate::report::graph::{Notation, draw};
use crate::workflow::Exit;
use crate::workflow::check::without_records;

/// Draw which tasks wait for which
#[derive(Args)]
#[command(after_help = "Example:\n  landfall graph | dot -Tsvg > tasks.svg\n  \
                        landfall graph --format mermaid")]
pub struct Graph {
    #[arg(long, default_value = "dot")]
    format: Notation,
    /// Draw the destroy hooks instead
    #[arg(long)]
    destroy: bool,
    #[command(flatten)]
    playbook: PlaybookArgument,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    choice: ChoiceFlags,
}

impl Graph {
    pub fn run(self) -> Result<Exit> {
        let project = load_project(&[&self.selection, &self.choice], Absent::IsAnError)?;
        let drawn = without_records(&project, self.playbook.path(), |context, in_limit| {
            let make_plan = if self.destroy {
                Plan::destroy
            } else {
                Plan::create
            };
            let plan = make_plan(context, in_limit, &Ledger::empty(context.fleet))?;
            Ok(draw(&plan, self.format))
        })?;
        report::print(&drawn);
        Ok(Exit::Done)
    }
}
