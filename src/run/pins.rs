//! Carries a fleet's host keys from state to the network, and newly seen ones back.

use std::collections::HashMap;
use std::sync::Arc;

use super::logins::pin_name;
use crate::connection::Key;
use crate::diagnostic::Result;
use crate::inventory::pair;
use crate::lifecycle::{Fleet, HostId, Rows};
use crate::state::{Pin, Store};
use crate::transport::{Network, PinName, host_and_port};

pub struct FleetPins {
    network: Arc<Network>,
    hosts: HashMap<PinName, HostId>,
    /// As state has them.
    stored: HashMap<HostId, Pin>,
}

impl FleetPins {
    /// These become the only pins that the network knows.
    pub fn load(network: &Arc<Network>, fleet: &Fleet, store: &Store) -> Result<Self> {
        let (bastions, pins): (Vec<_>, Vec<_>) =
            store.pins()?.into_iter().partition(Pin::is_of_bastion);
        let known = network.pins();
        known.clear();
        for pin in bastions.into_iter().rev() {
            known.insert(PinName::Bastion(pin.name), pin.key);
        }
        let stored = pins_by_host(fleet, &pins);
        let mut hosts = HashMap::new();
        for (id, host) in fleet.iter() {
            let saved_key = host
                .saved
                .as_ref()
                .and_then(|saved| saved.host_key.as_ref());
            if let Some(key) = saved_key.or(stored.get(&id).map(|pin| &pin.key)) {
                known.insert(pin_name(host), key.clone());
            }
            let is_direct = !host.connection.has_any(&Key::BASTION_AND_PROXIES);
            if is_direct && !host.has_left {
                let as_bastion =
                    PinName::Bastion(host_and_port(&host.address, host.identity().port));
                known.share(as_bastion, pin_name(host));
            }
            hosts.insert(pin_name(host), id);
        }
        Ok(Self {
            network: network.clone(),
            hosts,
            stored,
        })
    }

    /// Stores the keys seen since the last call.
    pub fn save_learned(&mut self, store: &mut Store, fleet: &Fleet, rows: &Rows) -> Result<()> {
        for (name, key) in self.network.pins().take_learned() {
            if let Some(&host) = self.hosts.get(&name) {
                self.save(store, fleet, host)?;
                if let Some(&row) = rows.get(&host) {
                    store.set_host_key(row, &key)?;
                }
            } else if let PinName::Bastion(name) = name {
                store.save_bastion_pin(&name, &key)?;
            }
        }
        Ok(())
    }

    /// Keeps a host's pin in step with its name, id and address.
    pub fn save(&mut self, store: &mut Store, fleet: &Fleet, id: HostId) -> Result<()> {
        let host = &fleet[id];
        let Some(key) = self.network.pins().get(&pin_name(host)) else {
            return Ok(());
        };
        let old = self.stored.get(&id);
        if host.has_left
            || old.is_some_and(|old| old.key == key && old.identity() == host.identity())
        {
            return Ok(());
        }
        let pin = store.save_pin(old.and_then(|old| old.row), host.identity(), &key)?;
        self.stored.insert(id, pin);
        Ok(())
    }
}

fn pins_by_host(fleet: &Fleet, pins: &[Pin]) -> HashMap<HostId, Pin> {
    let listed: Vec<_> = fleet.listed().map(|id| fleet[id].identity()).collect();
    let pinned: Vec<_> = pins.iter().map(Pin::identity).collect();
    let mut by_host = HashMap::new();
    for (id, position) in fleet.listed().zip(pair(&listed, &pinned)) {
        if let Some(position) = position {
            by_host.insert(id, pins[position].clone());
        }
    }
    by_host
}
