//! `landfall copy`.

use clap::Args;

use super::Exit;
use super::adhoc::{Adhoc, literal};
use crate::diagnostic::Result;
use crate::playbook::{FileSpec, TaskSpec};
use crate::report::View;
use crate::yaml::Located;

/// Send a file or folder to many hosts
#[derive(Args)]
#[command(after_help = "Example:\n  landfall copy web app.conf /etc/app/ --become --mode 0640")]
pub struct Copy {
    /// The hosts, such as all, web or 'web:!web-3'
    pattern: String,
    /// A local file or folder; `dir/` sends only its contents
    source: String,
    /// A path on the hosts; one that ends in / is a folder
    destination: String,
    /// Octal, such as 0640
    #[arg(long)]
    mode: Option<String>,
    /// The user that is to own it
    #[arg(long)]
    owner: Option<String>,
    /// The group that is to own it
    #[arg(long)]
    group: Option<String>,
    /// Render the source as a template
    #[arg(long)]
    template: bool,
    #[command(flatten)]
    adhoc: Adhoc,
}

impl Copy {
    pub fn run(self) -> Result<Exit> {
        let [mode, owner, group] = [&self.mode, &self.owner, &self.group].map(|text| text.as_deref().map(literal));
        let file = FileSpec {
            source: Some(literal(&self.source)),
            content: None,
            destination: Some(literal(&self.destination)),
            template: self.template,
            mode,
            owner,
            group,
        };
        let (project, mut job) = self.adhoc.job(View::Steps)?;
        let outcome = self.adhoc.run(
            &project,
            &mut job,
            &self.pattern,
            "copy",
            TaskSpec { file: Some(Located::nowhere(file)), ..TaskSpec::default() },
        );
        job.end(outcome.map(drop))
    }
}
