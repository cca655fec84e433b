//! Each host's endpoint, and the host keys that pass between state and the network.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::connection::{Connection, Key};
use crate::diagnostic::{Result, error};
use crate::inventory::{Identity, pair};
use crate::plan::{Fleet, FleetHost};
use crate::state::{Pin, Store};
use crate::transport::{DefaultUser, Endpoint, Network, PinName, host_and_port};

/// How long to wait for a host.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// It may be booting for the first time.
    Patient,
    /// Somebody is waiting for an answer.
    Brisk,
}

const PATIENT: Duration = Duration::from_secs(300);
const BRISK: Duration = Duration::from_secs(10);

pub struct Doors {
    pub network: Arc<Network>,
    pub manner: Manner,
    /// From the command line, which wins over plays and tasks too.
    flags: Connection,
    as_local_user: bool,
    hosts: HashMap<PinName, usize>,
    pins: Vec<Option<Pin>>,
}

fn pin_name(host: &FleetHost) -> PinName {
    match &host.saved {
        Some(saved) if host.has_left => PinName::Departed { name: host.name.clone(), row: saved.row },
        _ => PinName::Host(host.name.clone()),
    }
}

impl Doors {
    pub fn new(
        network: Arc<Network>,
        fleet: &Fleet,
        pins: Vec<Pin>,
        flags: Connection,
        manner: Manner,
        as_local_user: bool,
    ) -> Self {
        let (bastions, pins): (Vec<_>, Vec<_>) = pins.into_iter().partition(|pin| pin.port == 0);
        let present: Vec<_> = fleet.hosts[..fleet.local].iter().map(|host| host.identity()).collect();
        let mut pairs = pair(&present, &pins.iter().map(Pin::identity).collect::<Vec<_>>());
        pairs.resize(fleet.hosts.len(), None);
        let pins: Vec<_> = pairs.into_iter().map(|index| index.map(|index| pins[index].clone())).collect();
        network.pins().clear();
        bastions.into_iter().rev().for_each(|pin| network.pins().insert(PinName::Bastion(pin.name), pin.key));
        for (host, pin) in fleet.hosts.iter().zip(&pins) {
            let key = host
                .saved
                .as_ref()
                .and_then(|saved| saved.host_key.clone())
                .or_else(|| pin.as_ref().map(|pin| pin.key.clone()));
            key.into_iter().for_each(|key| network.pins().insert(pin_name(host), key));
            let is_direct = [Key::BastionHost, Key::ProxyJump, Key::ProxyCommand]
                .iter()
                .all(|key| host.connection.get(*key).is_none());
            if !host.has_left && is_direct {
                network
                    .pins()
                    .share(PinName::Bastion(host_and_port(&host.address, host.identity().port)), pin_name(host));
            }
        }
        let hosts = fleet.hosts.iter().enumerate().map(|(index, host)| (pin_name(host), index)).collect();
        Self { network, manner, flags, as_local_user, hosts, pins }
    }

    pub fn host_key(&self, host: &FleetHost) -> Option<String> {
        self.network.pins().get(&pin_name(host))
    }

    /// `overlay` holds the settings of a play and a task.
    pub fn endpoint(&self, host: &FleetHost, overlay: &Connection) -> Result<Endpoint> {
        let connection = host.connection.merged(overlay).merged(&self.flags);
        let matters = |(key, _): &(Key, &str)| !connection.is_local() || *key == Key::Home;
        let unknown_setting = connection.unknown().find(matters).map(|(_, why)| why);
        let unknown_address = host.unknown_address.as_deref().filter(|_| !connection.is_local());
        if let Some(why) = unknown_address.or(unknown_setting) {
            return Err(error!("{}: {why}, and landfall does not connect without it", host.name)
                .hint("write the value out in the inventory"));
        }
        let route = (!connection.is_local()).then(|| {
            self.network.route(
                &host.address,
                &connection,
                pin_name(host),
                if self.as_local_user { DefaultUser::Local } else { DefaultUser::Root },
            )
        });
        let route = route.transpose().map_err(|failure| failure.context(&host.name))?;
        let is_patient = self.manner == Manner::Patient && !host.is_gone();
        let usual = connection.timeout().unwrap_or(PATIENT);
        Ok(Endpoint {
            name: host.name.clone(),
            route: route.map(|mut route| {
                if host.is_gone() {
                    route.hop.check = crate::transport::Check::PinnedOnly;
                }
                Arc::new(route)
            }),
            patience: self.flags.timeout().unwrap_or(if is_patient { usual } else { usual.min(BRISK) }),
            waits_for_cloud_init: is_patient && connection.flag(Key::WaitForCloudInit).unwrap_or(true),
            connection,
        })
    }

    /// Where a `local-exec` runs. A host's `become_password` is not for this machine.
    pub(super) fn this_machine(overlay: &Connection) -> Endpoint {
        let mut connection = Connection::of_type("local");
        let _ = overlay
            .get(Key::BecomePassword)
            .map(|password| connection.insert(Key::BecomePassword, password, "".as_ref(), None));
        Endpoint {
            name: "this machine".into(),
            connection,
            route: None,
            patience: Duration::ZERO,
            waits_for_cloud_init: false,
        }
    }

    /// Stores the keys seen since the last call.
    pub fn save_learned(&mut self, store: &mut Store, fleet: &Fleet, rows: &[Option<i64>]) -> Result<()> {
        for (name, key) in self.network.pins().take_learned() {
            match self.hosts.get(&name).copied() {
                Some(host) => {
                    self.save_pin(store, fleet, host)?;
                    rows.get(host).copied().flatten().map_or(Ok(()), |row| store.set_host_key(row, &key))?;
                }
                None => {
                    let PinName::Bastion(name) = name else { continue };
                    let bastion = Identity { name: &name, id: None, address: &name, port: 0 };
                    store.forget_pin(bastion, None)?;
                    store.save_pin(None, bastion, &key)?;
                }
            }
        }
        Ok(())
    }

    /// Keeps a host's pin in step with its name, id and address.
    pub fn save_pin(&mut self, store: &mut Store, fleet: &Fleet, index: usize) -> Result<()> {
        let host = &fleet.hosts[index];
        let (Some(key), false) = (self.host_key(host), host.has_left) else { return Ok(()) };
        let Identity { name, id, address, port } = host.identity();
        let mut pin = Pin {
            row: self.pins[index].as_ref().and_then(|pin| pin.row),
            name: name.into(),
            id: id.map(str::to_owned),
            address: address.into(),
            port,
            key,
        };
        if self.pins[index].as_ref() != Some(&pin) {
            pin.row = Some(store.save_pin(pin.row, pin.identity(), &pin.key)?);
            self.pins[index] = Some(pin);
        }
        Ok(())
    }
}
