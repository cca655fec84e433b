//! `landfall fetch`.

use std::path::PathBuf;

use clap::Args;

use super::adhoc::AdhocFlags;
use crate::diagnostic::Result;
use crate::report::View;
use crate::workflow::{Exit, fetch};

/// Bring a file or folder from many hosts, into one folder for each
#[derive(Args)]
#[command(after_help = "Example:\n  landfall fetch web /var/log/app logs --become")]
pub struct Fetch {
    /// The hosts, such as all, web or 'web:!web-3'
    pattern: String,
    /// A file or folder on the hosts
    source: String,
    /// A local folder: each host's copy goes to DIR/HOST/
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    flags: AdhocFlags,
}

impl Fetch {
    pub fn run(self) -> Result<Exit> {
        let (project, mut invocation) = self.flags.begin(View::Folded)?;
        let command = self
            .flags
            .command("fetch", &self.pattern, fetch::task(&self.source));
        let outcome = fetch::run(command, &self.folder, &project, &mut invocation);
        Ok(invocation.end(outcome))
    }
}
