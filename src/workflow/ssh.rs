//! `ssh`: the system's ssh, set up to reach one host as landfall does.

use std::path::Path;
use std::process::Command;

use super::invocation::{Exit, RunOptions};
use super::log_in::log_in;
use super::project::Project;
use super::{adhoc, private_folder_in};
use crate::connection::{Connection, Key};
use crate::diagnostic::{Error, Result, error};
use crate::inventory::Pattern;
use crate::lifecycle::{Fleet, HostId, HostSet, Rows};
use crate::report::ssh_config::{SshConfig, alias};
use crate::report::{Format, View};
use crate::transport::{Carrier, Endpoint, Pins, Route};

pub fn run(
    mut project: Project,
    pattern: &str,
    arguments: &[String],
    format: Format,
) -> Result<Exit> {
    let options = RunOptions {
        forks: 1,
        fail_fast: false,
        timings: false,
        format,
    };
    let mut invocation = adhoc::begin(&mut project, options, View::Steps)?;
    let fleet = project.fleet(Vec::new());
    let host = choose(&project, &fleet, pattern)?;
    let mut access = adhoc::access(&project, &fleet, &invocation.store)?;
    let endpoint = access
        .logins
        .endpoint(&fleet[host], &Connection::default())?;
    let private = private_folder_in(&std::env::temp_dir())?;
    let mut command = match &endpoint.carrier {
        Carrier::Ssh(route) => {
            // Our own login checks each key on the way as an apply would, and pins it for ssh.
            let logged_in = log_in(
                &project,
                &invocation,
                &fleet,
                &HostSet::from([host]),
                &mut access,
            )?;
            if let Some(why) = logged_in.first_reason {
                invocation.has_begun = true;
                return Ok(invocation.end(Err(Error::new(why))));
            }
            access
                .pins
                .save_learned(&mut invocation.store, &fleet, &Rows::new())?;
            ssh(
                &endpoint.name,
                route,
                access.logins.network.pins(),
                private.path(),
                arguments,
            )?
        }
        Carrier::WinRm(_) | Carrier::Ssm(_) => {
            return Err(error!("{} is not reached over SSH", endpoint.name)
                .hint("`landfall exec` runs a command there"));
        }
        Carrier::Local => local_shell(&endpoint, arguments),
    };
    invocation.store.close()?;
    let status = command
        .status()
        .map_err(|cause| error!("cannot run {}: {cause}", command.get_program().display()))?;
    Ok(status
        .code()
        .map_or(Exit::Interrupted, |code| Exit::OfChild(code as u8)))
}

fn choose(project: &Project, fleet: &Fleet, written: &str) -> Result<HostId> {
    let inventory = &project.inventory;
    let pattern = Pattern::parse(written)?;
    pattern.check(inventory.all_hosts(), inventory.groups.keys())?;
    let mut matching: Vec<_> = match inventory.position(written) {
        Some(named) => vec![HostId::from(named)],
        None => fleet
            .listed()
            .filter(|host| pattern.matches(&fleet[*host]))
            .collect(),
    };
    if let Some(limit) = project.limit()? {
        matching.retain(|host| limit.matches(&fleet[*host]));
        if matching.is_empty() {
            return Err(error!("`{written}` is outside --limit"));
        }
    }
    match matching[..] {
        [only] => Ok(only),
        [] => Err(error!("`{written}` matches no host")),
        _ => Err(error!(
            "`{written}` matches several hosts: {}",
            fleet.folded_names(matching)
        )),
    }
}

fn ssh(
    name: &str,
    route: &Route,
    pins: &Pins,
    private: &Path,
    arguments: &[String],
) -> Result<Command> {
    let alias = alias(name);
    let mut config = SshConfig::with_private_folder(private, pins);
    config.add(&alias, route)?;
    let file = private.join("config");
    std::fs::write(&file, config.text).map_err(|cause| Error::io("write", &file, cause))?;
    let mut command = Command::new("ssh");
    command.arg("-F").arg(file).arg(alias).args(arguments);
    Ok(command)
}

fn local_shell(endpoint: &Endpoint, arguments: &[String]) -> Command {
    let home = endpoint
        .connection
        .path(Key::Home)
        .or_else(std::env::home_dir)
        .unwrap_or_default();
    let mut command = Command::new("sh");
    command.current_dir(&home).env("HOME", home);
    if !arguments.is_empty() {
        command.arg("-c").arg(arguments.join(" "));
    }
    command
}
