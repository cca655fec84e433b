//! `landfall tf apply` and `landfall tf destroy`.

use clap::{Args, Subcommand};

use super::flags::ChangeFlags;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::terraform::Arguments;
use crate::workflow::{Exit, tf};

/// Run Terraform, with destroy hooks before it and create-time tasks after
#[derive(Subcommand)]
#[command(after_help = "Example:\n  landfall tf apply -- -var count=3")]
pub enum Tf {
    /// Plan, run the hooks of the hosts that go, apply that plan, then configure
    #[command(after_help = "Example:\n  landfall tf apply\n  \
                            landfall tf apply site.yml -- -replace=aws_instance.web")]
    Apply(TfFlags),
    /// Plan a destroy, run the hooks of the hosts that go, then apply that plan
    #[command(after_help = "Example:\n  landfall tf destroy\n  \
                            landfall tf destroy -- -target=module.workers")]
    Destroy(TfFlags),
}

#[derive(Args)]
pub struct TfFlags {
    #[command(flatten)]
    flags: ChangeFlags,
    /// Arguments for Terraform's plan
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Tf {
    pub fn run(self) -> Result<Exit> {
        let (verb, TfFlags { flags, arguments }) = match self {
            Self::Apply(flags) => ("apply", flags),
            Self::Destroy(flags) => ("destroy", flags),
        };
        let arguments = Arguments::sort(verb, &arguments)?;
        let project = flags.load_project(Absent::IsExpected)?;
        tf::run(
            project,
            &flags.playbook.path,
            verb,
            arguments,
            flags.run.options(),
            flags.approval(),
        )
    }
}
