//! Settles what earlier plans were to delete, against what Terraform's state now holds.

use super::project::Project;
use crate::diagnostic::Result;
use crate::report;
use crate::state::{Departure, Store};
use crate::terraform::{Resource, Snapshot};

enum Standing {
    /// Terraform never got to it.
    StillThere,
    /// With its position in the inventory, if outputs still list it as they do after a targeted destroy.
    Gone { stale_host: Option<usize> },
    /// It is outside Terraform now, and a host like any other.
    Released,
}

impl Project<'_> {
    /// `None` where this source cannot tell.
    fn standing(&self, departure: &Departure) -> Option<Standing> {
        let Snapshot { resources, lineage, .. } = self.source.snapshot()?;
        if lineage.is_none() || *lineage != departure.lineage {
            return None;
        }
        let of_its_kind = || resources.iter().filter(|resource| resource.kind == departure.kind);
        let is_in_its_place = |resource: &Resource| resource.address == departure.resource;
        let is_still_there = match &departure.resource_id {
            Some(id) => of_its_kind().any(|resource| resource.has_id(id)),
            None => of_its_kind().any(is_in_its_place),
        };
        if is_still_there {
            return Some(Standing::StillThere);
        }
        let has_its_address =
            |resource: &Resource| resource.is_sibling_of(&departure.resource) && resource.mentions(&departure.address);
        let has_successor = of_its_kind().any(|resource| is_in_its_place(resource) || has_its_address(resource));
        let listed = self.inventory.hosts.iter().position(|host| host.identity().is_same(&departure.identity()));
        let stale_host = listed.filter(|_| !has_successor);
        Some(if departure.is_released && stale_host.is_some() {
            Standing::Released
        } else {
            Standing::Gone { stale_host }
        })
    }

    fn leave_out(&mut self, stale_host: usize, departure: &Departure) {
        let name = &self.inventory.hosts[stale_host].name;
        report::notice(&format!(
            "{name} is left out: the inventory still lists it, but {} was deleted. `landfall state forget` takes it back",
            departure.resource
        ));
        self.inventory.remove(stale_host);
    }

    /// Takes the hosts whose machines we saw deleted out of the inventory.
    pub fn leave_out_deleted_hosts(&mut self, store: &Store) -> Result<()> {
        for (_, departure) in store.departures()? {
            if let Some(Standing::Gone { stale_host: Some(position) }) = self.standing(&departure) {
                self.leave_out(position, &departure);
            }
        }
        Ok(())
    }

    /// Does that too, and forgets them in every playbook's records.
    pub fn settle_departures(&mut self, store: &mut Store) -> Result<()> {
        let mut gone = Vec::new();
        for (row, departure) in store.departures()? {
            match self.standing(&departure) {
                None => {}
                Some(Standing::StillThere | Standing::Released) => store.drop_departure(row)?,
                Some(Standing::Gone { stale_host }) => {
                    match stale_host {
                        Some(position) => self.leave_out(position, &departure),
                        None => store.drop_departure(row)?,
                    }
                    gone.push(departure);
                }
            }
        }
        forget_hosts(store, &gone)
    }
}

pub fn forget_hosts(store: &mut Store, gone: &[Departure]) -> Result<()> {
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
    for departure in gone {
        store.forget_pin(departure.identity(), None)?;
    }
    store.drop_unused_hooks()
}
