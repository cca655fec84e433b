//! What has become of a machine that a plan was to remove, going by Terraform's state.

use crate::inventory::{Host, Inventory};
use crate::state::{Removal, SavedHost};
use crate::terraform::{Action, Evidence, Resource, Snapshot};

#[derive(Debug, PartialEq)]
pub enum MachineState {
    /// This Terraform state is not the one that held it.
    Unknown,
    /// Terraform never got to it.
    StillThere,
    Gone,
    /// Outputs still list it, at this position of the inventory, as they do after a targeted
    /// destroy.
    GoneButListed(usize),
    /// It is outside Terraform now, and a host like any other.
    Forgotten,
}

/// What to note before Terraform runs. `snapshot` is the state that the plan was made from.
pub fn removal(host: &Host, evidence: &Evidence, snapshot: Option<&Snapshot>) -> Removal {
    Removal {
        name: host.name.clone(),
        id: host.id.clone(),
        address: host.address.clone(),
        port: host.identity().port,
        lineage: snapshot.and_then(|snapshot| snapshot.lineage.clone()),
        resource: evidence.resource.clone(),
        kind: evidence.kind.clone(),
        resource_id: evidence.resource_id.clone(),
        is_forgotten: evidence.action == Action::Forget,
    }
}

pub fn machine_state(
    removal: &Removal,
    snapshot: Option<&Snapshot>,
    inventory: &Inventory,
) -> MachineState {
    let Some(Snapshot {
        resources, lineage, ..
    }) = snapshot
    else {
        return MachineState::Unknown;
    };
    if lineage.is_none() || *lineage != removal.lineage {
        return MachineState::Unknown;
    }
    let of_its_kind = || {
        resources
            .iter()
            .filter(|resource| resource.kind == removal.kind)
    };
    let is_in_its_place = |resource: &Resource| resource.address == removal.resource;
    let is_still_there = match &removal.resource_id {
        Some(id) => of_its_kind().any(|resource| resource.has_id(id)),
        None => of_its_kind().any(is_in_its_place),
    };
    if is_still_there {
        return MachineState::StillThere;
    }
    let has_its_address = |resource: &Resource| {
        resource.is_sibling_of(&removal.resource) && resource.mentions(&removal.address)
    };
    let mut hosts = inventory.hosts.iter();
    let listed = hosts.position(|host| {
        let is_of_other_root = host.origin.is_some() && host.origin != removal.lineage;
        !is_of_other_root && host.identity().is_same(&removal.identity())
    });
    // An apply that fails leaves the outputs as they were, with an id that nothing has any more.
    let is_listed_by_its_id = listed.is_some_and(|position| {
        removal.resource_id.is_some() && inventory.hosts[position].id == removal.resource_id
    });
    let has_successor =
        of_its_kind().any(|resource| is_in_its_place(resource) || has_its_address(resource));
    if has_successor && !is_listed_by_its_id {
        // A host of that identity is its successor.
        return MachineState::Gone;
    }
    match listed {
        None => MachineState::Gone,
        Some(_) if removal.is_forgotten => MachineState::Forgotten,
        Some(position) => MachineState::GoneButListed(position),
    }
}

/// Whether that machine was this host's.
pub fn was_of(removal: &Removal, saved: &SavedHost) -> bool {
    let host = &saved.description;
    removal.lineage == host.origin && removal.identity().is_same(&host.identity())
}
