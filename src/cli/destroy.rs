//! `landfall destroy`.

use clap::Args;

use super::flags::{ChangeFlags, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::workflow::Exit;
use crate::workflow::destroy::destroy;

/// Run the destroy hooks, and leave the machines to Terraform
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall destroy\n  landfall destroy --limit web-3 --auto-approve"
)]
pub struct Destroy {
    #[command(flatten)]
    flags: ChangeFlags,
}

impl Destroy {
    pub fn run(self) -> Result<Exit> {
        let flags = self.flags;
        destroy(
            load_project(&[&flags], Absent::IsExpected)?,
            flags.playbook.path(),
            flags.run.options(),
            flags.approval(),
        )
    }
}
