//! Logs in to some hosts and does nothing there, which makes their host keys known.

use super::adhoc::{Adhoc, literal, shell_task};
use super::invocation::{HostAccess, Invocation};
use super::project::Project;
use crate::diagnostic::Result;
use crate::lifecycle::{Fleet, HostSet};
use crate::plan::{Ledger, Plan};

/// A host that cannot be reached is no error: it just stays without a key.
#[derive(Default)]
pub(super) struct LoggedIn {
    pub unreached: HostSet,
    pub first_failure: Option<String>,
}

pub(super) fn log_in(
    project: &Project,
    invocation: &Invocation,
    fleet: &Fleet,
    hosts: &HostSet,
    access: &mut HostAccess,
) -> Result<LoggedIn> {
    if hosts.is_empty() {
        return Ok(LoggedIn::default());
    }
    let playbook = Adhoc {
        pattern: "all",
        serial: None,
        task: shell_task(literal(":")),
    }
    .playbook()?;
    let plan = Plan::create(
        project.context(fleet, &playbook),
        hosts,
        &Ledger::empty(fleet),
    )?;
    let (unreached, first_failure) = invocation.run_unseen(&plan, access);
    Ok(LoggedIn {
        unreached,
        first_failure,
    })
}
