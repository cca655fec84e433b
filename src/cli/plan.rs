//! `landfall plan`.

use clap::Args;

use super::flags::{
    ChoiceFlags, ConnectFlags, PlaybookArgument, PruneFlag, RunFlags, load_project,
};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::run::Diffs;
use crate::workflow::Exit;
use crate::workflow::apply::preview;

/// Show what apply would do and why, and change nothing
#[derive(Args)]
#[command(after_help = "Example:\n  landfall plan --diff\n  landfall plan --check")]
pub struct Preview {
    /// Show how files would change
    #[arg(long)]
    diff: bool,
    /// Exit with status 3 if there is work to do
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    prune: PruneFlag,
    #[command(flatten)]
    playbook: PlaybookArgument,
    #[command(flatten)]
    connect: ConnectFlags,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Preview {
    pub fn run(self) -> Result<Exit> {
        let project = load_project(&[&self.connect, &self.choice], Absent::IsAnError)?;
        let diffs = if self.diff {
            Diffs::Shown
        } else {
            Diffs::Hidden
        };
        match preview(
            project,
            &self.playbook.path,
            self.run.options(),
            diffs,
            self.prune.pruning(),
        )? {
            Exit::HasWork if !self.check => Ok(Exit::Done),
            exit => Ok(exit),
        }
    }
}
