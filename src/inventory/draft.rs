//! Hosts while they are being gathered: merging sightings of one machine, and naming it.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value as Json;

use super::Host;
use super::shapes::Item;
use crate::connection::{Connection, Key};
use crate::diagnostic::{Result, error};
use crate::template::{self, Layers, Value};

/// Where a name came from. The best one that a machine is given becomes its name.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    #[default]
    Address,
    /// A map key that is only the machine's id.
    Id,
    Field,
    Key,
    Machine,
    /// Written by the user. Two hosts with different written names are never merged.
    Written,
}

#[derive(Clone, Default)]
pub struct Draft {
    /// Its `connection` is what the source itself says of logging in, and yields to the user's.
    pub host: Host,
    pub naming: Naming,
    /// Tells apart machines that share an address: the port, or a local host's home.
    pub door: String,
    /// `item` and `key`, for each declared group that holds it.
    pub items: Vec<(String, Value, Value)>,
    /// Entries under `hosts` that speak of it.
    pub entries: Vec<String>,
}

impl Draft {
    pub fn of(item: &Item, address: String, group: &str) -> Self {
        let id = item.id();
        let is_opaque = |key: &str| id.as_deref() == Some(key) || (key.len() == 36 && key.matches('-').count() == 4);
        let (naming, name) = match (item.key.as_str(), item.name()) {
            (Some(key), _) if !is_opaque(key) => (Naming::Key, key.to_owned()),
            (_, Some(name)) => (Naming::Field, name),
            (Some(key), None) => (Naming::Id, key.to_owned()),
            (None, None) => (Naming::Address, address.clone()),
        };
        let host = Host {
            name,
            address,
            private_address: item.private_address(),
            id,
            groups: std::iter::once(group.to_owned()).chain(item.roles.iter().cloned()).collect(),
            vars: Layers::default().with(&template::layer(item.value.as_object().into_iter().flatten())),
            sources: vec![item.source.clone()],
            is_from_terraform: true,
            ..Host::default()
        };
        Self { host, naming, ..Self::default() }
    }

    pub fn absorb(&mut self, other: Draft) {
        let (host, theirs) = (&mut self.host, other.host);
        if other.naming > self.naming {
            (host.name, self.naming) = (theirs.name, other.naming);
        }
        host.id = host.id.take().or(theirs.id);
        host.private_address = host.private_address.take().or(theirs.private_address);
        host.groups.extend(theirs.groups);
        host.vars = std::mem::take(&mut host.vars).then(&theirs.vars);
        host.connection = host.connection.merged(&theirs.connection);
        host.sources.extend(theirs.sources);
        host.outputs.extend(theirs.outputs);
        host.is_from_terraform |= theirs.is_from_terraform;
        self.items.extend(other.items);
        self.entries.extend(other.entries);
    }
}

/// Login settings among `fields`, such as `ssh_user`. `bare` also takes `user` and `port`.
pub fn login<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Json)>, bare: bool, folder: &Path) -> Connection {
    let mut connection = Connection::default();
    for (name, value) in fields {
        let key = match name.strip_prefix("ssh_").unwrap_or(name) {
            "bastion" | "bastion_host" if bare => Key::BastionHost,
            _ if !bare && !name.starts_with("ssh_") => continue,
            "user" | "username" => Key::User,
            "port" => Key::Port,
            "private_key" | "private_key_pem" => Key::PrivateKey,
            "private_key_file" | "private_key_path" | "key_path" => Key::PrivateKeyFile,
            "password" if name.starts_with("ssh_") => Key::Password,
            _ => continue,
        };
        let text = value.as_str().map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()));
        // These are guesses, so a value that does not fit is somebody else's.
        let _ = text.map(|text| connection.insert(key, &text, folder, None));
    }
    connection
}

#[derive(Default)]
pub struct Drafts {
    pub all: Vec<Draft>,
    by_id: HashMap<String, usize>,
    by_door: HashMap<(String, String), Vec<usize>>,
}

impl Drafts {
    /// Adds a host, or merges it with the same machine seen before. Returns its position.
    pub fn add(&mut self, draft: Draft) -> usize {
        let door = (draft.host.address.clone(), draft.door.clone());
        let may_merge = |index: &usize| {
            let seen = &self.all[*index];
            seen.naming != Naming::Written || draft.naming != Naming::Written || seen.host.name == draft.host.name
        };
        let by_id = draft.host.id.as_ref().and_then(|id| self.by_id.get(id)).copied().filter(may_merge);
        let at_door = self.by_door.get(&door).into_iter().flatten().copied().filter(may_merge);
        let mut at_door = at_door.filter(|index| draft.host.id.is_none() || self.all[*index].host.id.is_none());
        let (index, id) = (by_id.or_else(|| at_door.next()).unwrap_or(self.all.len()), draft.host.id.clone());
        match self.all.get_mut(index) {
            Some(seen) => seen.absorb(draft),
            None => {
                self.by_door.entry(door).or_default().push(index);
                self.all.push(draft);
            }
        }
        self.by_id.extend(id.map(|id| (id, index)));
        index
    }

    /// Qualifies names that several machines share, by group if that is enough, else by address.
    pub fn make_names_unique(&mut self) -> Result<()> {
        let qualifiers: [fn(&Draft) -> String; 3] = [
            |draft| format!("{}-{}", draft.host.groups.first().map_or("host", String::as_str), draft.host.name),
            |draft| format!("{}-{}", draft.host.name, draft.host.address),
            |draft| format!("{}-{}", draft.host.name, draft.host.id.as_ref().unwrap_or(&draft.door)),
        ];
        let mut by_name = HashMap::<_, Vec<usize>>::new();
        self.all
            .iter()
            .enumerate()
            .for_each(|(index, draft)| by_name.entry(draft.host.name.clone()).or_default().push(index));
        for (name, sharers) in by_name.iter().filter(|(_, sharers)| sharers.len() > 1) {
            let rename = |qualify: &fn(&Draft) -> String| {
                let named = |draft: &Draft| if draft.entries.contains(name) { name.clone() } else { qualify(draft) };
                let names: indexmap::IndexSet<_> = sharers.iter().map(|index| named(&self.all[*index])).collect();
                (names.len() == sharers.len() && names.iter().all(|new| new == name || !by_name.contains_key(new)))
                    .then_some(names)
            };
            let names = qualifiers
                .iter()
                .find_map(rename)
                .ok_or_else(|| error!("several hosts are named `{name}`").hint("give their group a `name` template"))?;
            sharers.iter().zip(names).for_each(|(index, name)| self.all[*index].host.name = name);
        }
        Ok(())
    }
}
