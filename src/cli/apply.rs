//! `landfall apply`.

use clap::Args;

use super::flags::{ChangeFlags, ForceFlag, PruneFlag, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::run::Mode;
use crate::workflow::Exit;
use crate::workflow::apply::apply;

/// Run the create-time tasks that are due, after the hooks of hosts that have left
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall apply\n  landfall apply site.yml -i ../infra --limit web"
)]
pub struct Apply {
    /// Record the tasks as done without running them, for machines that are already set up
    #[arg(long, conflicts_with_all = ["prune", "force", "skip_hooks"])]
    adopt: bool,
    #[command(flatten)]
    force: ForceFlag,
    #[command(flatten)]
    prune: PruneFlag,
    #[command(flatten)]
    flags: ChangeFlags,
}

impl Apply {
    pub fn run(self) -> Result<Exit> {
        let flags = self.flags;
        let mode = if self.adopt { Mode::Adopt } else { Mode::Apply };
        apply(
            load_project(&[&flags, &self.force], Absent::IsAnError)?,
            flags.playbook.path(),
            flags.run.options(),
            mode,
            flags.approval(),
            self.prune.pruning(),
        )
    }
}
