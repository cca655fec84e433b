//! Settles what earlier plans were to delete, against what Terraform's state now holds.

use super::project::Project;
use crate::diagnostic::Result;
use crate::report;
use crate::state::{Removal, Store};
use crate::terraform::{Resource, Snapshot};

enum MachineState {
    /// Terraform never got to it.
    StillThere,
    /// With its position in the inventory, if outputs still list it as they do after a targeted destroy.
    Gone { stale_host: Option<usize> },
    /// It is outside Terraform now, and a host like any other.
    Forgotten,
}

impl Project<'_> {
    /// `None` where this source cannot tell.
    fn machine_state(&self, removal: &Removal) -> Option<MachineState> {
        let Snapshot { resources, lineage, .. } = self.source.snapshot()?;
        if lineage.is_none() || *lineage != removal.lineage {
            return None;
        }
        let of_its_kind = || resources.iter().filter(|resource| resource.kind == removal.kind);
        let is_in_its_place = |resource: &Resource| resource.address == removal.resource;
        let is_still_there = match &removal.resource_id {
            Some(id) => of_its_kind().any(|resource| resource.has_id(id)),
            None => of_its_kind().any(is_in_its_place),
        };
        if is_still_there {
            return Some(MachineState::StillThere);
        }
        let has_its_address =
            |resource: &Resource| resource.is_sibling_of(&removal.resource) && resource.mentions(&removal.address);
        let has_successor = of_its_kind().any(|resource| is_in_its_place(resource) || has_its_address(resource));
        let listed = self.inventory.hosts.iter().position(|host| host.identity().is_same(&removal.identity()));
        let stale_host = listed.filter(|_| !has_successor);
        Some(if removal.is_forgotten && stale_host.is_some() {
            MachineState::Forgotten
        } else {
            MachineState::Gone { stale_host }
        })
    }

    fn leave_out(&mut self, stale_host: usize, removal: &Removal) {
        let name = &self.inventory.hosts[stale_host].name;
        report::notice(&format!(
            "{name} is left out: the inventory still lists it, but {} was deleted. `landfall state forget` takes it back",
            removal.resource
        ));
        self.inventory.remove(stale_host);
    }

    /// Takes the hosts whose machines we saw deleted out of the inventory.
    pub fn leave_out_deleted_hosts(&mut self, store: &Store) -> Result<()> {
        for (_, removal) in store.removals()? {
            if let Some(MachineState::Gone { stale_host: Some(position) }) = self.machine_state(&removal) {
                self.leave_out(position, &removal);
            }
        }
        Ok(())
    }

    /// Does that too, and forgets them in every playbook's records.
    pub fn settle_removals(&mut self, store: &mut Store) -> Result<()> {
        let mut gone = Vec::new();
        for (row, removal) in store.removals()? {
            match self.machine_state(&removal) {
                None => {}
                Some(MachineState::StillThere | MachineState::Forgotten) => store.drop_removal(row)?,
                Some(MachineState::Gone { stale_host }) => {
                    match stale_host {
                        Some(position) => self.leave_out(position, &removal),
                        None => store.drop_removal(row)?,
                    }
                    gone.push(removal);
                }
            }
        }
        forget_hosts(store, &gone)
    }
}

pub fn forget_hosts(store: &mut Store, gone: &[Removal]) -> Result<()> {
    if gone.is_empty() {
        return Ok(());
    }
    for scope in store.scopes()? {
        for saved in store.hosts(&scope)? {
            let host = &saved.description;
            if gone.iter().any(|one| one.lineage == host.origin && one.identity().is_same(&host.identity())) {
                store.forget_host(&saved)?;
            }
        }
    }
    for removal in gone {
        store.forget_pin(removal.identity(), None)?;
    }
    store.drop_unused_hooks()
}
