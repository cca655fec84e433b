//! Who is who: the inventory's hosts matched with those in state, and those that have left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::connection::{Connection, ConnectionSpec, ConnectionTemplate};
use crate::inventory::{Host, Inventory, pair};
use crate::playbook::TaskKey;
use crate::state::{Description, SavedHooks, SavedHost};
use crate::template::{self, Layers};
use crate::yaml::Located;

/// A position in the fleet.
pub type HostId = usize;

pub type HostSet = std::collections::BTreeSet<HostId>;

/// The row in state of each host that has one.
pub type Rows = HashMap<HostId, i64>;

/// A value for each host of a fleet.
pub struct PerHost<T>(Vec<T>);

impl<T> std::ops::Index<HostId> for PerHost<T> {
    type Output = T;

    fn index(&self, host: HostId) -> &T {
        &self.0[host]
    }
}

impl<T> std::ops::IndexMut<HostId> for PerHost<T> {
    fn index_mut(&mut self, host: HostId) -> &mut T {
        &mut self.0[host]
    }
}

pub struct FleetHost {
    /// As the inventory has it or, once it has left, as state does.
    pub current: Arc<Host>,
    pub saved: Option<SavedHost>,
    /// `host` as its hooks see it, with the values of the last apply.
    pub as_saved: Option<Arc<Host>>,
    pub hooks: Option<Arc<SavedHooks>>,
    pub has_left: bool,
    /// The departed host whose name or address it has taken.
    pub replaces: Option<usize>,
    /// Terraform has just made it anew.
    pub is_rebuilt: bool,
    /// The inventory still has it, but its machine was deleted outside Terraform.
    pub has_vanished: bool,
    /// By play and task, the hooks that another playbook has taken over.
    pub taken_over_hooks: HashSet<TaskKey>,
}

/// The inventory's hosts in its order, then `local`, then those that have left.
pub struct Fleet {
    pub hosts: Vec<FleetHost>,
    pub local: usize,
    /// Hosts in state that came from another source, and so cannot be said to have left this one.
    pub strangers: Vec<SavedHost>,
}

impl std::ops::Deref for FleetHost {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.current
    }
}

impl FleetHost {
    fn new(current: Arc<Host>) -> Self {
        Self {
            current,
            saved: None,
            as_saved: None,
            hooks: None,
            has_left: false,
            replaces: None,
            is_rebuilt: false,
            has_vanished: false,
            taken_over_hooks: HashSet::new(),
        }
    }

    /// Whether that play covered it at its last apply.
    pub fn was_in_play(&self, play: &str) -> bool {
        self.saved.as_ref().is_some_and(|saved| saved.description.plays.iter().any(|name| name == play))
    }

    /// Its address may be another machine's by now.
    pub fn is_gone(&self) -> bool {
        self.has_left || self.has_vanished
    }

    pub fn row(&self) -> Option<i64> {
        self.saved.as_ref().map(|saved| saved.row)
    }

    pub fn is_leaving(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| saved.is_leaving)
    }

    /// A setting that cannot be rendered now, as when its output has gone, is as it was at the last apply.
    fn recall_unknown_settings(&mut self, folder: &Path) {
        let Some(SavedHost { description: saved, .. }) = &self.saved else { return };
        let mut connection = self.current.connection.clone();
        for (key, _) in
            self.current.connection.unknown().filter(|(key, _)| !saved.connection_templates.contains_key(key))
        {
            // If it is no longer valid, it stays unknown.
            let _ = connection.insert(key, saved.connection.get(&key).map_or("", String::as_str), folder, None);
        }
        if connection != self.current.connection {
            self.current = Arc::new(Host { connection, ..(*self.current).clone() });
        }
    }

    /// What to remember of it. `folder` is the inventory's, which another checkout has elsewhere.
    pub fn describe(&self, inventory: &Inventory, plays: Vec<String>, folder: &Path) -> Description {
        let host = &self.current;
        let (mut connection, mut connection_templates) = (BTreeMap::new(), BTreeMap::new());
        for (key, setting) in host.connection.settings() {
            if key.is_secret() || crate::secret::is_in(&*setting.value) {
                connection_templates.extend(
                    setting
                        .template
                        .filter(|template| !crate::secret::is_in(template))
                        .map(|template| (key, template.to_owned())),
                );
            } else {
                let relative = Path::new(&*setting.value).strip_prefix(folder).ok().filter(|_| key.is_path());
                connection.insert(
                    key,
                    relative.map_or_else(
                        || setting.value.to_string(),
                        |path| Path::new(".").join(path).display().to_string(),
                    ),
                );
            }
        }
        let vars = crate::secret::without(template::to_json(&host.vars.without(&inventory.vars).into_value()));
        Description {
            name: host.name.clone(),
            id: host.id.clone(),
            address: host.address.clone(),
            port: host.identity().port,
            private_address: host.private_address.clone(),
            groups: host.groups.clone(),
            vars: vars.and_then(|vars| serde_json::from_value(vars).ok()).unwrap_or_default(),
            connection,
            connection_templates,
            plays,
            origin: inventory.origin.clone(),
            is_from_terraform: host.is_from_terraform,
        }
    }
}

impl Fleet {
    /// `moved` pairs a host of the inventory with the row of one that answers there with its key.
    pub fn new(
        inventory: &Inventory,
        saved: Vec<SavedHost>,
        moved: &[(usize, i64)],
        folder: &Path,
        flags: &Connection,
    ) -> Self {
        let local = Arc::new(Host::local(Layers::default().with(&inventory.vars)));
        let mut hosts: Vec<_> = inventory.hosts.iter().cloned().chain([local]).map(FleetHost::new).collect();
        let mut pairs = pair(
            &hosts.iter().map(|m| m.identity()).collect::<Vec<_>>(),
            &saved.iter().map(|s| s.description.identity()).collect::<Vec<_>>(),
        );
        moved.iter().for_each(|(host, row)| pairs[*host] = saved.iter().position(|saved| saved.row == *row));
        let mut saved: Vec<_> = saved.into_iter().map(Some).collect();
        for (host, paired) in hosts.iter_mut().zip(pairs) {
            host.saved = paired.and_then(|index| saved[index].take());
        }

        let staying = hosts.iter().filter(|host| !host.is_builtin()).filter_map(|host| host.saved.as_ref());
        let origins: HashSet<_> = staying.map(|saved| saved.description.origin.clone()).collect();
        let (left, strangers): (Vec<_>, Vec<_>) =
            saved.into_iter().flatten().partition(|SavedHost { description: host, .. }| {
                let is_ours =
                    origins.contains(&host.origin) || (host.origin.is_some() && host.origin == inventory.origin);
                let proves_nothing = inventory.hosts.is_empty()
                    || inventory.is_partial
                    || (host.is_from_terraform && inventory.terraform_is_empty);
                let is_out_of_sight = inventory.lacks_resources && host.origin != inventory.origin;
                is_ours && !proves_nothing && !is_out_of_sight
            });
        let mut fleet = Self { local: hosts.len() - 1, hosts, strangers };
        fleet.add_departed(left, inventory, folder, flags);
        fleet
    }

    /// Counts strangers as having left, where a destroy or Terraform's plan says so.
    pub fn adopt_strangers(
        &mut self,
        is_ours: impl Fn(&SavedHost) -> bool,
        inventory: &Inventory,
        folder: &Path,
        flags: &Connection,
    ) {
        let adopted = self.strangers.extract_if(.., |saved| is_ours(saved)).collect();
        self.add_departed(adopted, inventory, folder, flags);
    }

    fn add_departed(&mut self, departed: Vec<SavedHost>, inventory: &Inventory, folder: &Path, flags: &Connection) {
        let mut by_door = HashMap::new();
        for (index, host) in
            self.hosts.iter().enumerate().filter(|(_, host)| host.saved.is_none() && !departed.is_empty())
        {
            by_door.insert((host.address.clone(), host.identity().port), index);
        }
        for saved in departed {
            let Description { name, address, port, .. } = &saved.description;
            let namesake = inventory.position(name).filter(|index| self.hosts[*index].saved.is_none());
            let at = self.hosts.len();
            namesake
                .into_iter()
                .chain(by_door.get(&(address.clone(), *port)).copied())
                .for_each(|index| self.hosts[index].replaces = Some(at));
            let host = restore(&saved.description, inventory);
            let connection = reconnect(&saved.description, &host, inventory, folder).merged(flags);
            let host = Arc::new(Host { connection, ..(*host).clone() });
            self.hosts.push(FleetHost { saved: Some(saved), has_left: true, ..FleetHost::new(host) });
        }
    }

    /// Gives present hosts their saved values, for hooks.
    pub fn recall(&mut self, inventory: &Inventory, folder: &Path) {
        for host in self.hosts.iter_mut().filter(|host| !host.has_left) {
            host.recall_unknown_settings(folder);
            host.as_saved = host.saved.as_ref().map(|saved| {
                let then = restore(&saved.description, inventory);
                // Secrets and newer variables are not in state.
                Arc::new(Host { vars: host.vars.clone().then(&then.vars.without(&inventory.vars)), ..(*then).clone() })
            });
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = HostId> + use<> {
        0..self.hosts.len()
    }

    /// Those of the inventory.
    pub fn listed(&self) -> impl Iterator<Item = HostId> + use<> {
        0..self.local
    }

    pub fn rows(&self) -> Rows {
        self.iter().filter_map(|(id, host)| Some((id, host.row()?))).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostId, &FleetHost)> {
        self.ids().zip(&self.hosts)
    }

    pub fn per_host<T>(&self, make: impl FnMut() -> T) -> PerHost<T> {
        PerHost(std::iter::repeat_with(make).take(self.hosts.len()).collect())
    }

    pub fn departed(&self) -> std::ops::Range<usize> {
        self.local + 1..self.hosts.len()
    }

    /// A host by name: in the inventory, else `local`, else among those that have left.
    pub fn find(&self, inventory: &Inventory, name: &str) -> Option<usize> {
        inventory
            .position(name)
            .or_else(|| (self.local..self.hosts.len()).find(|index| self.hosts[*index].name == name))
    }
}

fn restore(saved: &Description, inventory: &Inventory) -> Arc<Host> {
    Arc::new(Host {
        name: saved.name.clone(),
        address: saved.address.clone(),
        private_address: saved.private_address.clone(),
        id: saved.id.clone(),
        groups: saved.groups.clone(),
        vars: Layers::default().with(&inventory.vars).with(&template::layer(&saved.vars)),
        is_from_terraform: saved.is_from_terraform,
        ..Host::default()
    })
}

/// The saved settings, with the secrets that today's inventory and outputs can still supply.
fn reconnect(saved: &Description, host: &Arc<Host>, inventory: &Inventory, folder: &Path) -> Connection {
    let mut connection = Connection::default();
    let today = inventory.connection_for(host);
    let secrets = today
        .settings()
        .filter(|(key, setting)| key.is_secret() || crate::secret::is_in(&*setting.value))
        .map(|(key, setting)| (key, &*setting.value));
    for (key, value) in secrets.chain(saved.connection.iter().map(|(key, value)| (*key, value.as_str()))) {
        // What is no longer valid shows when the connection is made.
        let _ = connection.insert(key, value, folder, None);
    }
    let spec = ConnectionSpec(
        saved.connection_templates.iter().map(|(key, text)| (*key, Some(Located::nowhere(text)))).collect(),
    );
    let scope = template::scope([
        ("outputs", inventory.outputs.clone()),
        ("host", host.value()),
        ("vars", host.vars.clone().into_value()),
    ]);
    let (mut rendered, _) = ConnectionTemplate::compile(&spec, folder).unwrap_or_default().render_what_can(&scope);
    for (key, setting) in connection.settings() {
        if rendered.get(key).is_none() {
            let _ = rendered.insert(key, &setting.value, folder, None);
        }
    }
    rendered
}

impl std::ops::Index<HostId> for Fleet {
    type Output = FleetHost;

    fn index(&self, host: HostId) -> &FleetHost {
        &self.hosts[host]
    }
}
