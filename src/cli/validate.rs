//! `landfall validate`.

use clap::Args;
use serde_json::json;

use super::flags::{
    ChoiceFlags, JsonFlag, LoginFlags, PlaybookArgument, SelectionFlags, project_options,
};
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::report::{self, Format};
use crate::text::count;
use crate::workflow::check::{Counts, validate};
use crate::workflow::{Exit, Project, offline};

/// Check the inventory and the playbook, without connecting to any host
#[derive(Args)]
#[command(after_help = "Example:\n  landfall validate site.yml -i inventory.yml")]
pub struct Validate {
    /// Do not ask Terraform, state or any source of secrets: their values count as unknown
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    playbook: PlaybookArgument,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    login: LoginFlags,
    #[command(flatten)]
    json: JsonFlag,
}

impl Validate {
    pub fn run(self) -> Result<Exit> {
        let options = project_options(&[&self.selection, &self.choice, &self.login])?;
        if self.offline {
            offline::validate(options, self.playbook.path())?;
            match self.json.format() {
                Format::Json => report::json_line("valid", json!({"offline": true})),
                Format::Text => report::print("Valid, as far as can be told offline.\n"),
            }
            return Ok(Exit::Done);
        }
        let project = Project::load(options, Absent::IsAnError)?;
        let Counts {
            hosts,
            steps,
            hooks,
        } = validate(&project, self.playbook.path())?;
        match self.json.format() {
            Format::Json => report::json_line(
                "valid",
                json!({"hosts": hosts, "steps": steps, "hooks": hooks}),
            ),
            Format::Text => {
                let counts = [
                    count(hosts, "host"),
                    count(steps, "step"),
                    count(hooks, "destroy step"),
                ];
                report::print(&format!("Valid: {}.\n", counts.join(", ")));
            }
        }
        Ok(Exit::Done)
    }
}
