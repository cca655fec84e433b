//! Settles what earlier plans were to delete, against what Terraform's state now holds.

use super::project::Project;
use crate::diagnostic::Result;
use crate::lifecycle::{MachineState, machine_state, was_of};
use crate::report;
use crate::state::{Removal, Store};

impl Project {
    /// Takes the hosts whose machines we saw deleted out of the inventory.
    pub(super) fn leave_out_deleted_hosts(&mut self, store: &Store) -> Result<()> {
        for (_, removal) in store.removals()? {
            if let MachineState::GoneButListed(position) = self.state_of(&removal) {
                self.leave_out(position, &removal);
            }
        }
        Ok(())
    }

    /// Takes deleted hosts out of the inventory, and forgets them in every playbook's records.
    pub(super) fn settle_removals(&mut self, store: &mut Store) -> Result<()> {
        let mut gone = Vec::new();
        for (row, removal) in store.removals()? {
            match self.state_of(&removal) {
                MachineState::Unknown => {}
                MachineState::StillThere | MachineState::Forgotten => store.drop_removal(row)?,
                MachineState::Gone => {
                    store.drop_removal(row)?;
                    gone.push(removal);
                }
                MachineState::GoneButListed(position) => {
                    self.leave_out(position, &removal);
                    gone.push(removal);
                }
            }
        }
        forget_hosts_of(&gone, store)
    }

    /// Roots that were split off one state share its lineage, and the machine may be in either.
    fn state_of(&self, removal: &Removal) -> MachineState {
        let mut found = MachineState::Unknown;
        for root in self.source.roots.iter() {
            match machine_state(removal, Some(&root.snapshot), &self.inventory) {
                MachineState::StillThere => return MachineState::StillThere,
                MachineState::Unknown => {}
                state => found = state,
            }
        }
        found
    }

    fn leave_out(&mut self, position: usize, removal: &Removal) {
        let name = &self.inventory.hosts[position].name;
        report::notice(&format!(
            "{name} is left out: the inventory still lists it, \
             but {} was deleted. `landfall state forget` takes it back",
            removal.resource
        ));
        self.inventory.remove(position);
    }
}

pub fn forget_hosts_of(gone: &[Removal], store: &mut Store) -> Result<()> {
    if gone.is_empty() {
        return Ok(());
    }
    for scope in store.scopes()? {
        for saved in store.hosts(&scope)? {
            if gone.iter().any(|removal| was_of(removal, &saved)) {
                store.forget_host(&saved)?;
            }
        }
    }
    for removal in gone {
        store.forget_pin(removal.identity(), None)?;
    }
    store.drop_unused_hooks()
}
