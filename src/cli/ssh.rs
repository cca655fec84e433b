//! `landfall ssh`.

use std::process::Command;

use clap::Args;

use super::flags::Flags;
use super::project::Project;
use super::{Exit, adhoc};
use crate::connection::{Connection, Key};
use crate::diagnostic::{Error, Result, error};
use crate::inventory::Pattern;
use crate::report::View;
use crate::report::ssh_config::{SshConfig, alias};
use crate::run::Patience;
use crate::text::fold_names;

/// Open the system's ssh to one host, with its address, key, bastion and pinned host key
#[derive(Args)]
#[command(after_help = "Example:\n  landfall ssh web-1\n  landfall ssh db -- -L 5432:localhost:5432")]
pub struct Ssh {
    /// A host, or a pattern that matches one
    host: String,
    /// ssh's own options, and a command
    #[arg(last = true)]
    arguments: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Ssh {
    pub fn run(self) -> Result<Exit> {
        let (project, mut job) = adhoc::open(&self.flags, View::Steps)?;
        let (fleet, index) = (project.fleet(Vec::new(), &[]), self.choose(&project)?);
        let mut doors = project.doors(&fleet, Some(&job.store), Patience::Short)?;
        let endpoint = doors.logins.endpoint(&fleet.hosts[index], &Connection::default())?;
        let private = super::private_folder()?;
        let mut command = Command::new(if endpoint.route.is_some() { "ssh" } else { "sh" });
        if let Some(route) = &endpoint.route {
            // Our own login checks each key on the way as an apply would, and pins it for ssh.
            if let Some(why) = adhoc::touch(&project, &mut job, &fleet, &mut doors, &[index])? {
                job.has_begun = true;
                return job.end(Err(Error::new(why)));
            }
            doors.pins.save_learned(&mut job.store, &fleet, &Default::default())?;
            let (mut config, name, file) = (
                SshConfig::new(Some((private.path(), doors.logins.network.pins()))),
                alias(&endpoint.name),
                private.path().join("config"),
            );
            config.add(&name, route)?;
            std::fs::write(&file, config.text).map_err(|e| Error::io("write", &file, e))?;
            command.arg("-F").arg(file).arg(name).args(&self.arguments);
        } else {
            let home = endpoint.connection.path(Key::Home).or_else(std::env::home_dir).unwrap_or_default();
            command.current_dir(&home).env("HOME", home).args(
                (!self.arguments.is_empty()).then(|| ["-c".to_owned(), self.arguments.join(" ")]).into_iter().flatten(),
            );
        }
        job.store.close()?;
        let status =
            command.status().map_err(|cause| error!("cannot run {}: {cause}", command.get_program().display()))?;
        Ok(status.code().map_or(Exit::Interrupted, |code| Exit::Passed(code as u8)))
    }

    fn choose(&self, project: &Project) -> Result<usize> {
        let (inventory, pattern) = (&project.inventory, Pattern::parse(&self.host)?);
        pattern.check(inventory.hosts.iter().map(|host| &**host), inventory.groups.keys())?;
        let mut matching: Vec<_> = match inventory.position(&self.host) {
            Some(named) => vec![named],
            None => (0..inventory.hosts.len()).filter(|index| pattern.matches(&inventory.hosts[*index])).collect(),
        };
        if let Some(limit) = project.limit()? {
            matching.retain(|index| limit.matches(&inventory.hosts[*index]));
            if matching.is_empty() {
                return Err(error!("`{}` is outside --limit", self.host));
            }
        }
        match matching[..] {
            [only] => Ok(only),
            [] => Err(error!("`{}` matches no host", self.host)),
            _ => Err(error!(
                "`{}` matches several hosts: {}",
                self.host,
                fold_names(&matching.iter().map(|index| &inventory.hosts[*index].name).collect::<Vec<_>>())
            )),
        }
    }
}
