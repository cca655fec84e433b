//! `landfall ssh`.

use clap::Args;

use super::flags::{ConnectFlags, JsonFlag, load_project};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::workflow::{Exit, ssh};

/// Open the system's ssh to one host, with its address, key, bastion and pinned host key
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall ssh web-1\n  landfall ssh db -- -L 5432:localhost:5432"
)]
pub struct Ssh {
    /// A host, or a pattern that matches one
    host: String,
    /// ssh's own options, and a command
    #[arg(last = true)]
    arguments: Vec<String>,
    #[command(flatten)]
    connect: ConnectFlags,
    #[command(flatten)]
    json: JsonFlag,
}

impl Ssh {
    pub fn run(self) -> Result<Exit> {
        let project = load_project(&[&self.connect], Absent::IsAnError)?;
        ssh::run(project, &self.host, &self.arguments, self.json.format())
    }
}
