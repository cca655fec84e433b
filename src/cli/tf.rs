//! `landfall tf apply` and `landfall tf destroy`.

use clap::{Args, Subcommand};

use super::flags::{ChangeFlags, PruneFlag, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::terraform::Arguments;
use crate::workflow::{Exit, Pruning, tf};

/// Run Terraform, with destroy hooks before it and create-time tasks after
#[derive(Subcommand)]
#[command(after_help = "Example:\n  landfall tf apply -- -var count=3")]
pub enum Tf {
    /// Plan, run the hooks of the hosts that go, apply that plan, then configure
    #[command(after_help = "Example:\n  landfall tf apply\n  \
                            landfall tf apply site.yml -- -replace=aws_instance.web")]
    Apply {
        #[command(flatten)]
        flags: TfFlags,
        #[command(flatten)]
        prune: PruneFlag,
    },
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
        let (verb, TfFlags { flags, arguments }, pruning) = match self {
            Self::Apply { flags, prune } => ("apply", flags, prune.pruning()),
            Self::Destroy(flags) => ("destroy", flags, Pruning::List),
        };
        let arguments = Arguments::sort(verb, &arguments)?;
        let project = load_project(&[&flags], Absent::IsExpected)?;
        tf::run(
            project,
            &flags.playbook.path,
            verb,
            arguments,
            flags.run.options(),
            flags.approval(),
            pruning,
        )
    }
}
