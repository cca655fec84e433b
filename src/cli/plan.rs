//! `landfall plan`.

use clap::Args;

use super::Exit;
use super::flags::PlaybookFlags;
use crate::diagnostic::Result;
use crate::run::Mode;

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
    target: PlaybookFlags,
}

impl Preview {
    pub fn run(self) -> Result<Exit> {
        let (exit, has_work) = super::apply::configure(&self.target, Mode::Preview { diff: self.diff })?;
        Ok(if exit == Exit::Done && has_work && self.check { Exit::HasWork } else { exit })
    }
}
