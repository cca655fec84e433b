//! Who is who: the inventory's hosts matched with those in state, and those that have left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::path::Path;
use std::sync::Arc;

use super::going::{Going, Reason};
use super::host::{FleetHost, HostId, HostSet, PerHost, Rows};
use super::saved;
use crate::connection::Connection;
use crate::inventory::{Host, Inventory, Origin, Pattern, pair};
use crate::state::{Description, SavedHooks, SavedHost};
use crate::template::Layers;
use crate::text::fold_names;

/// What is known apart from state.
#[derive(Clone, Copy)]
pub struct Today<'a> {
    pub inventory: &'a Inventory,
    /// The inventory's, which another checkout has elsewhere.
    pub folder: &'a Path,
    /// The connection settings of the command line.
    pub flags: &'a Connection,
}

/// A host of the inventory that state knows at another address.
#[derive(Debug, PartialEq)]
pub struct Move {
    pub host: HostId,
    pub row: i64,
}

#[derive(Clone)]
pub struct Fleet {
    /// The inventory's hosts in its order, then `local`, then those that have left.
    hosts: Vec<FleetHost>,
    pub local: HostId,
    /// Hosts in state that the inventory lacks, and that it cannot be taken to have lost.
    pub unaccounted: Vec<SavedHost>,
    /// Hosts of which it is not known whether they have moved or been replaced, and why.
    pub undecided: BTreeMap<HostId, String>,
}

impl Fleet {
    pub fn new(today: Today, saved: Vec<SavedHost>, moves: &[Move]) -> Self {
        let inventory = today.inventory;
        let local = Arc::new(Host::local(Layers::default().with(&inventory.vars)));
        let mut fleet = Self {
            hosts: inventory
                .hosts
                .iter()
                .cloned()
                .chain([local])
                .map(FleetHost::new)
                .collect(),
            local: HostId::from(inventory.hosts.len()),
            unaccounted: Vec::new(),
            undecided: BTreeMap::new(),
        };
        fleet.unaccounted = fleet.match_with(saved, moves);

        let staying = fleet.listed().filter_map(|host| fleet[host].saved.as_ref());
        let staying_origins = staying
            .map(|saved| saved.description.origin.clone())
            .collect();
        fleet.count_as_departed(today, |saved| {
            has_left(&saved.description, inventory, &staying_origins)
        });
        fleet
    }

    /// Gives hosts their rows, and returns the rows that are left over.
    fn match_with(&mut self, saved: Vec<SavedHost>, moves: &[Move]) -> Vec<SavedHost> {
        let now: Vec<_> = self.hosts.iter().map(|host| host.identity()).collect();
        let before: Vec<_> = saved
            .iter()
            .map(|saved| saved.description.identity())
            .collect();
        let mut positions = pair(&now, &before);
        for Move { host, row } in moves {
            positions[host.position()] = saved.iter().position(|saved| saved.row == *row);
        }
        let mut untaken: Vec<_> = saved.into_iter().map(Some).collect();
        for (host, position) in self.hosts.iter_mut().zip(positions) {
            host.saved = position.and_then(|position| untaken[position].take());
        }
        untaken.into_iter().flatten().collect()
    }

    /// Takes some of the unaccounted hosts to have left.
    pub fn count_as_departed(&mut self, today: Today, has_left: impl Fn(&SavedHost) -> bool) {
        let departed: Vec<_> = self
            .unaccounted
            .extract_if(.., |saved| has_left(saved))
            .collect();
        if departed.is_empty() {
            return;
        }
        let mut new_by_address = HashMap::new();
        for (id, host) in self.iter().filter(|(_, host)| host.saved.is_none()) {
            new_by_address.insert((host.address.clone(), host.identity().port), id);
        }
        for saved in departed {
            let old = &saved.description;
            let id = HostId::from(self.hosts.len());
            if let Some(namesake) = today.inventory.position(&old.name).map(HostId::from)
                && self[namesake].saved.is_none()
            {
                self[namesake].replaces = Some(id);
            }
            if let Some(&successor) = new_by_address.get(&(old.address.clone(), old.port)) {
                self[successor].replaces = Some(id);
            }
            let host = FleetHost::new(saved::departed_host(old, today));
            self.hosts.push(FleetHost {
                saved: Some(saved),
                has_left: true,
                ..host
            });
        }
    }

    /// A copy whose hosts have their saved hooks and values. `hooks` go by digest.
    pub fn ready_for_hooks(
        &self,
        today: Today,
        going: &Going,
        hooks: &HashMap<&str, Arc<SavedHooks>>,
    ) -> Self {
        let mut fleet = self.clone();
        for (id, host) in self.ids().zip(&mut fleet.hosts) {
            host.was_deleted_elsewhere = going.get(&id).is_some_and(Reason::is_deletion_elsewhere);
            host.hooks = host
                .hooks_digest()
                .and_then(|digest| hooks.get(digest))
                .cloned();
            if let Some(SavedHost { description, .. }) = &host.saved
                && !host.has_left
            {
                host.as_saved = Some(saved::with_saved_values(&host.current, description, today));
                host.current = saved::with_saved_settings(&host.current, description, today);
            }
        }
        fleet
    }

    pub fn ids(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.hosts.len()).map(HostId::from)
    }

    /// Those of the inventory.
    pub fn listed(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.local.position()).map(HostId::from)
    }

    /// Those of the inventory, and `local`.
    pub fn present(&self) -> impl Iterator<Item = HostId> + use<> {
        self.listed().chain([self.local])
    }

    pub fn departed(&self) -> impl Iterator<Item = HostId> + use<> {
        (self.local.position() + 1..self.hosts.len()).map(HostId::from)
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostId, &FleetHost)> {
        self.ids().zip(&self.hosts)
    }

    /// For checking a pattern.
    pub fn all_hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.hosts.iter().map(|host| &*host.current)
    }

    /// In order.
    pub fn select(&self, is_wanted: impl Fn(&FleetHost) -> bool) -> Vec<HostId> {
        self.ids().filter(|id| is_wanted(&self[*id])).collect()
    }

    /// The hosts that `--limit` lets run. A host that has left goes with its successor.
    pub fn within(&self, limit: &Pattern) -> HostSet {
        let mut within = HostSet::new();
        for id in self.select(|host| limit.matches(host)) {
            within.insert(id);
            within.extend(self[id].replaces);
        }
        within
    }

    pub fn per_host<T>(&self, make: impl FnMut() -> T) -> PerHost<T> {
        PerHost(
            std::iter::repeat_with(make)
                .take(self.hosts.len())
                .collect(),
        )
    }

    pub fn rows(&self) -> Rows {
        self.iter()
            .filter_map(|(id, host)| Some((id, host.row()?)))
            .collect()
    }

    /// As in `web-[1-3]`.
    pub fn folded_names(&self, hosts: impl IntoIterator<Item = HostId>) -> String {
        let names: Vec<_> = hosts.into_iter().map(|host| &self[host].name).collect();
        fold_names(&names)
    }
}

/// Whether a host's absence from the inventory proves that it has left. `staying_origins` are those
/// of the hosts that both state and the inventory have.
fn has_left(host: &Description, inventory: &Inventory, staying_origins: &HashSet<Origin>) -> bool {
    let has_our_origin = inventory.origins.has(&host.origin);
    let is_ours = has_our_origin || staying_origins.contains(&host.origin);
    let proves_nothing = inventory.hosts.is_empty()
        || inventory.is_partial
        || (host.is_from_terraform && inventory.origins.may_be_of_empty_root(&host.origin));
    let is_out_of_sight = inventory.lacks_resources && !has_our_origin;
    is_ours && !proves_nothing && !is_out_of_sight
}

impl Index<HostId> for Fleet {
    type Output = FleetHost;

    fn index(&self, host: HostId) -> &FleetHost {
        &self.hosts[host.position()]
    }
}

impl IndexMut<HostId> for Fleet {
    fn index_mut(&mut self, host: HostId) -> &mut FleetHost {
        &mut self.hosts[host.position()]
    }
}
