//! `state forget`: takes hosts out of state, with their records, pinned keys and hooks.

use super::project::Project;
use super::selection::Selection;
use crate::diagnostic::Result;
use crate::inventory::Host;
use crate::state::{Pin, Store};

/// Returns the names of those that were forgotten.
pub fn forget(project: &Project, store: &mut Store, selection: &Selection) -> Result<Vec<String>> {
    let mut forgetting = Forgetting {
        project,
        selection,
        known: Vec::new(),
        forgotten: Vec::new(),
    };
    let pins = store.pins()?;
    let absent_names = forgetting.hosts(store)?;
    for pin in pins.iter().filter(|pin| !absent_names.contains(&pin.name)) {
        forgetting.pin(store, pin)?;
    }
    for (row, removal) in store.removals()? {
        if forgetting.takes(Host {
            name: removal.name,
            address: removal.address,
            ..Host::default()
        }) {
            store.drop_removal(row)?;
        }
    }
    let Forgetting {
        known, forgotten, ..
    } = forgetting;
    selection.check(&known, project)?;
    if forgotten.is_empty() {
        return Err(selection.unknown_among(&known));
    }
    store.drop_unused_hooks()?;
    Ok(forgotten)
}

struct Forgetting<'a> {
    project: &'a Project,
    selection: &'a Selection<'a>,
    known: Vec<Host>,
    forgotten: Vec<String>,
}

impl Forgetting<'_> {
    /// Notes a host that state knows, and says whether it is to be forgotten.
    fn takes(&mut self, host: Host) -> bool {
        let is_selected = self.selection.matches(&host);
        if is_selected {
            self.forgotten.push(host.name.clone());
        }
        self.known.push(host);
        is_selected
    }

    /// Returns the names of the hosts that the inventory lacks. Such a name never means a
    /// successor.
    fn hosts(&mut self, store: &mut Store) -> Result<Vec<String>> {
        let mut absent_names = Vec::new();
        for scope in self.project.chosen_scopes(store, self.selection.playbook)? {
            let fleet = self.project.fleet(store.hosts(&scope)?);
            let departed = fleet
                .departed()
                .filter_map(|host| fleet[host].saved.as_ref());
            let absent: Vec<_> = departed.chain(&fleet.unaccounted).collect();
            absent_names.extend(absent.iter().map(|saved| saved.description.name.clone()));
            let present = fleet
                .present()
                .filter_map(|host| fleet[host].saved.as_ref());
            for saved in present
                .filter(|saved| !absent_names.contains(&saved.description.name))
                .chain(absent)
            {
                if self.takes(saved.description.for_patterns()) {
                    store.forget_host(saved)?;
                }
            }
        }
        Ok(absent_names)
    }

    fn pin(&mut self, store: &mut Store, pin: &Pin) -> Result<()> {
        let listed = self
            .project
            .inventory
            .all_hosts()
            .find(|host| host.identity().is_same(&pin.identity()));
        let host = match listed {
            Some(host) => host.clone(),
            None => Host {
                name: pin.name.clone(),
                address: pin.address.clone(),
                ..Host::default()
            },
        };
        // A bastion's name, such as `jump:22`, does not read as a pattern.
        let is_named = pin.name == self.selection.written && self.selection.is_in_limit(&host);
        if is_named || self.selection.matches(&host) {
            store.forget_pin(pin.identity(), None)?;
            self.forgotten.push(host.name.clone());
        }
        self.known.push(host);
        Ok(())
    }
}
