//! `landfall graph`.

use clap::{Args, ValueEnum};

use super::Exit;
use super::flags::PlaybookFlags;
use crate::diagnostic::Result;
use crate::plan::{Ledger, Plan};
use crate::report;

/// Draw which tasks wait for which
#[derive(Args)]
#[command(after_help = "Example:\n  landfall graph | dot -Tsvg > tasks.svg\n  landfall graph --format mermaid")]
pub struct Graph {
    #[arg(long, default_value = "dot")]
    format: Format,
    /// Draw the destroy hooks instead
    #[arg(long)]
    destroy: bool,
    #[command(flatten)]
    target: PlaybookFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

impl Graph {
    pub fn run(self) -> Result<Exit> {
        super::validate::offline(&self.target, |_, context, in_limit| {
            let build = if self.destroy { Plan::destroy } else { Plan::create };
            report::print(&report::graph::draw(
                &build(context, in_limit, &Ledger::empty(context.fleet))?,
                self.format == Format::Mermaid,
            ));
            Ok(())
        })
    }
}
