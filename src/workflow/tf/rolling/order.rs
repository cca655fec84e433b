//! Which machines are replaced next.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{Batch, Rolling};
use crate::diagnostic::Result;
use crate::lifecycle::{HostSet, MachineKey};
use crate::run::Patience;
use crate::state::Store;
use crate::terraform::{Action, Changes, without_indexes};
use crate::workflow::deployment::Deployment;
use crate::workflow::invocation::Invocation;
use crate::workflow::log_in::log_in;
use crate::workflow::project::Project;
use crate::workflow::tf::losses::LostMachine;

/// The new resources beside machines that are replaced, or in the place of one that has gone.
pub(super) fn additions(
    changes: &Changes,
    awaiting: &IndexMap<MachineKey, LostMachine>,
    store: &Store,
) -> Result<Vec<String>> {
    let mut blocks = HashSet::new();
    for machine in awaiting.values().filter(|it| it.has_successor()) {
        blocks.insert(without_indexes(&machine.removal.resource));
    }
    for (_, removal) in store.removals()? {
        blocks.insert(without_indexes(&removal.resource));
    }
    let of_hosts: HashSet<_> = awaiting.values().map(|it| &it.removal.resource).collect();
    let is_addition =
        |it: &&String| blocks.contains(&without_indexes(it)) && !of_hosts.contains(it);
    Ok(changes.created().filter(is_addition).cloned().collect())
}

impl Rolling<'_> {
    /// Those that are missing or out of service go first, so that no healthy one goes while they wait.
    pub(super) fn next_batch(
        &self,
        project: &Project,
        invocation: &mut Invocation,
    ) -> Result<Batch> {
        let in_service = self.machines_in_service(project, invocation)?;
        let to_replace = self.awaiting.iter().filter(|(_, it)| it.has_successor());
        let (last, first): (Vec<_>, Vec<_>) =
            to_replace.partition(|(key, _)| in_service.contains(key));
        let mut resources = IndexSet::<_>::from_iter(&self.additions);
        resources.extend(first.into_iter().map(|(_, it)| &it.removal.resource));
        if resources.is_empty() {
            resources.extend(last.into_iter().map(|(_, it)| &it.removal.resource));
        }
        Ok(resources.into_iter().take(self.size).cloned().collect())
    }

    /// Of those to be replaced: the ones that answer, and on which nothing is half done.
    fn machines_in_service(
        &self,
        project: &Project,
        invocation: &mut Invocation,
    ) -> Result<HashSet<MachineKey>> {
        let deployment = Deployment::open(project, &self.command.given, invocation)?;
        let fleet = &deployment.fleet;
        let mut unfinished_rows = HashSet::new();
        invocation
            .store
            .records(&deployment.scope, |row, _, record| {
                if record.status.is_unfinished() {
                    unfinished_rows.insert(row);
                }
            })?;
        let mut hosts = HostSet::new();
        for id in fleet.listed() {
            let host = &fleet[id];
            let machine = self.awaiting.get(&MachineKey::of(host));
            let is_replaced = machine.is_some_and(|it| it.action == Action::Replace);
            let is_unfinished = host.row().is_some_and(|row| unfinished_rows.contains(&row));
            if is_replaced && !is_unfinished && !host.hooks_have_started() {
                hosts.insert(id);
            }
        }
        let mut access = deployment.access(invocation)?;
        access.logins.patience = Patience::Short;
        let failures = log_in(project, invocation, fleet, &hosts, &mut access)?;
        let answering = hosts.difference(&failures.hosts);
        Ok(answering
            .map(|host| MachineKey::of(&fleet[*host]))
            .collect())
    }
}
