//! `landfall copy`.

use clap::Args;

use super::adhoc::AdhocFlags;
use crate::action::file::FileSpec;
use crate::diagnostic::Result;
use crate::playbook::TaskSpec;
use crate::report::View;
use crate::workflow::Exit;
use crate::workflow::adhoc::literal;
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
    flags: AdhocFlags,
}

impl Copy {
    pub fn run(self) -> Result<Exit> {
        let file = FileSpec {
            source: Some(literal(&self.source)),
            content: None,
            destination: Some(literal(&self.destination)),
            template: self.template.into(),
            mode: self.mode.as_deref().map(literal),
            owner: self.owner.as_deref().map(literal),
            group: self.group.as_deref().map(literal),
            ..FileSpec::default()
        };
        let task = TaskSpec {
            file: Some(Located::nowhere(file)),
            ..TaskSpec::default()
        };
        let (project, mut invocation) = self.flags.begin(View::Steps)?;
        let outcome = self
            .flags
            .command("copy", &self.pattern, task)
            .run(&project, &mut invocation);
        Ok(invocation.end(outcome.map(drop)))
    }
}
