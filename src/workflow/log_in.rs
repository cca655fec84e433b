//! Logs in to some hosts and does nothing there, which makes their host keys known.

use super::adhoc::{Adhoc, literal, remote_task};
use super::invocation::{Failures, HostAccess, Invocation};
use super::project::Project;
use crate::action::remote_exec::RemoteExecSpec;
use crate::diagnostic::Result;
use crate::lifecycle::{Fleet, HostSet};
use crate::plan::{Ledger, Plan};

/// A host that cannot be reached is no error: it just stays without a key.
pub(super) fn log_in(
    project: &Project,
    invocation: &Invocation,
    fleet: &Fleet,
    hosts: &HostSet,
    access: &mut HostAccess,
) -> Result<Failures> {
    if hosts.is_empty() {
        return Ok(Failures::default());
    }
    let playbook = Adhoc {
        pattern: "all",
        serial: None,
        task: remote_task(RemoteExecSpec {
            inline: Some(vec![literal("exit 0")]),
            ..RemoteExecSpec::default()
        }),
    }
    .playbook()?;
    let plan = Plan::create(
        project.context(fleet, &playbook),
        hosts,
        &Ledger::empty(fleet),
    )?;
    Ok(invocation.run_unseen(&plan, access))
}
