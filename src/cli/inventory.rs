//! `landfall inventory`.

use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::Exit;
use super::flags::Flags;
use super::project::Project;
use crate::connection::Connection;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::playbook::Playbook;
use crate::report::ssh_config::{SshConfig, alias};
use crate::report::{self, inventory};
use crate::run::Patience;

/// List the hosts, where each came from, and what was passed over
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall inventory -i ../infra\n  landfall inventory --format ssh-config > ssh_config"
)]
pub struct Inventory {
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Ansible,
    SshConfig,
}

impl Inventory {
    pub fn run(self) -> Result<Exit> {
        let project = Project::load(&self.flags, Absent::IsAnError)?;
        let (fleet, nothing) = (
            project.fleet(Vec::new(), &[]),
            Arc::new(Playbook::compile(Vec::new(), crate::playbook::Folder::new(project.source.folder.clone()))?),
        );
        let is_shown = project.in_limit(&project.context(&fleet, &nothing, &[]))?;
        match if self.flags.json { Format::Json } else { self.format } {
            Format::Table => report::print(&inventory::table(&project.inventory, &is_shown)),
            Format::Json => report::print_json(inventory::json(&project.inventory, &is_shown)),
            Format::Ansible => report::print(&inventory::ansible(&project.inventory, &is_shown)),
            Format::SshConfig => {
                let (doors, mut config) = (project.logins(Patience::Short), SshConfig::new(None));
                for (host, _) in fleet
                    .hosts
                    .iter()
                    .zip(is_shown)
                    .filter(|(host, is_shown)| *is_shown && host.connection.check_type().is_ok())
                {
                    doors
                        .endpoint(host, &Connection::default())?
                        .route
                        .iter()
                        .try_for_each(|route| config.add(&alias(&host.name), route))?;
                }
                report::print(&config.text);
            }
        }
        Ok(Exit::Done)
    }
}
