//! Finds hosts that nobody has mapped: machines in state first, then addresses in outputs.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::draft::{Draft, Drafts, Naming, login};
use super::names::{self, Role};
use super::shapes::{Item, Walk, is_column};
use super::{Host, Skipped};
use crate::connection::Key;
use crate::template::{self, Layers};
use crate::terraform::{self, Machine, Snapshot};

/// Tags whose values name groups just as they are.
const GROUP_TAGS: &[&str] = &[
    "role",
    "roles",
    "group",
    "groups",
    "ansible_group",
    "ansible_groups",
    "tier",
    "service",
    "app",
    "env",
    "environment",
];

/// Outputs that are read together, as one value.
struct Family {
    outputs: Vec<String>,
    value: Value,
}

/// `bare_name` stands in for the name that `output -json NAME` does not print.
pub fn discover(snapshot: &Snapshot, bare_name: &str, folder: &Path, drafts: &mut Drafts, skipped: &mut Vec<Skipped>) {
    let mut aliases = HashMap::<String, Vec<usize>>::new();
    let machines = terraform::machines(&snapshot.resources);
    for machine in &machines {
        match from_machine(machine) {
            Some(draft) => {
                let index = drafts.add(draft);
                machine
                    .aliases
                    .iter()
                    .chain(&machine.id)
                    .for_each(|alias| aliases.entry(alias.clone()).or_default().push(index));
            }
            None => skipped.push(Skipped::new(&machine.resource.address, "a machine with no usable address")),
        }
    }
    let holders = holders(snapshot);
    let mut found = Vec::new();
    for Family { mut outputs, value } in families(snapshot) {
        let source = outputs.iter().map(|name| format!("outputs.{name}")).collect::<Vec<_>>().join(" + ");
        if snapshot.is_bare {
            outputs = vec![bare_name.to_owned()];
        }
        let mut walk = Walk { fields: &[], has_own_address: false, items: Vec::new(), skipped };
        walk.visit(Item { value, source: source.clone(), ..Item::default() });
        let (items, mut refused) = (walk.items, Vec::new());
        for item in &items {
            let Some(address) = item.address() else {
                refused.push(Skipped::new(
                    &item.source,
                    if item.value.is_object() { "has no address" } else { "not an address" },
                ));
                continue;
            };
            let is_named = snapshot.is_bare || item.value.is_object() || names::promises_hosts(&outputs[0]);
            let machine = [Some(&address), item.id().as_ref()]
                .into_iter()
                .flatten()
                .find_map(|alias| aliases.get(alias).filter(|found| found.iter().all(|index| *index == found[0])));
            let doubt =
                || doubt(item, &address, is_named, &outputs[0], holders.get(address.as_str()), !machines.is_empty());
            if let Some(reason) = machine.is_none().then(doubt).flatten() {
                refused.push(Skipped::new(&item.source, reason));
                continue;
            }
            let mut draft = Draft::of(item, address, &outputs[0]);
            draft.host.groups.extend(
                outputs
                    .iter()
                    .flat_map(|name| [Some(name.as_str()), names::without_address_suffix(name)])
                    .flatten()
                    .map(str::to_owned),
            );
            draft.host.outputs.clone_from(&outputs);
            draft.host.connection = login(item.value.as_object().into_iter().flatten(), true, folder);
            draft.door = draft.host.connection.get(Key::Port).unwrap_or_default().to_owned();
            match machine {
                Some(machine) => drafts.all[machine[0]].absorb(draft),
                None => found.push(draft),
            }
        }
        if refused.len() == items.len()
            && refused.len() > 1
            && refused.iter().all(|one| one.reason == refused[0].reason)
        {
            refused = vec![Skipped::new(source, &refused[0].reason)];
        }
        skipped.extend(refused);
    }
    join_sightings(found, drafts);
    let mut unknown = IndexMap::<&str, usize>::new();
    for resource in
        snapshot.resources.iter().filter(|r| !terraform::is_known_type(&r.kind) && !r.kind.starts_with("ansible_"))
    {
        *unknown.entry(&resource.kind).or_default() += 1;
    }
    skipped.extend(unknown.iter().map(|(kind, count)| {
        Skipped::new(kind, format!("{}, not a known type of machine", crate::text::count(*count, "resource")))
    }));
}

/// Adds what outputs gave. One output may know a machine's port or private address and another
/// not, which must not make two hosts of it.
fn join_sightings(mut found: Vec<Draft>, drafts: &mut Drafts) {
    let (mut doors, mut public) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for Draft { host, door, .. } in &found {
        if !door.is_empty() {
            doors.entry(host.address.clone()).or_default().push(door.clone());
        }
        if let Some(private) = host.private_address.clone().filter(|private| *private != host.address) {
            public.entry(private).or_default().push(host.address.clone());
        }
    }
    let only = |known: Option<&Vec<String>>| {
        known.filter(|all| all.iter().all(|one| *one == all[0])).map(|all| all[0].clone())
    };
    for mut draft in found.drain(..) {
        if let Some(address) = only(public.get(&draft.host.address)) {
            if draft.naming == Naming::Address {
                draft.host.name.clone_from(&address);
            }
            draft.host.address = address;
        }
        draft.door = only(doors.get(&draft.host.address)).unwrap_or(draft.door);
        drafts.add(draft);
    }
}

/// Why an address that is no known machine's should be passed over.
fn doubt(
    item: &Item,
    address: &str,
    is_named: bool,
    output: &str,
    holders: Option<&Vec<&str>>,
    has_machines: bool,
) -> Option<String> {
    let key = item.key.as_str().filter(|key| names::subject_and_role(key).1.is_some());
    if let Some(reason) = names::why_no_address(address, is_named) {
        return Some(reason.into());
    }
    if let Some(what) = [Some(output), key].into_iter().flatten().find_map(terraform::names_no_host) {
        return Some(format!("its name suggests {what}; map it under `groups` if it is a machine"));
    }
    let kinds = holders.map_or(&[][..], Vec::as_slice);
    if kinds.iter().any(|kind| terraform::could_be_machine(kind)) {
        return None;
    }
    match kinds.iter().find(|kind| has_machines || terraform::names_no_host(kind).is_some()) {
        Some(kind) => Some(format!("belongs to a {kind}, and to no machine in state")),
        None => has_machines.then(|| "no machine in state has this address".into()),
    }
}

/// The types of the resources that mention each address.
fn holders(snapshot: &Snapshot) -> HashMap<&str, Vec<&str>> {
    let mut holders = HashMap::<_, Vec<_>>::new();
    for resource in &snapshot.resources {
        let mut values = vec![&resource.attributes];
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) if text.len() < 256 && text.contains(['.', ':']) => {
                    holders.entry(text.as_str()).or_default().push(resource.kind.as_str())
                }
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values()),
                _ => {}
            }
        }
    }
    holders
}

/// Pairs twins such as `web_public_ips`, `web_private_ips` and `web_names`.
fn families(snapshot: &Snapshot) -> Vec<Family> {
    let mut twins = IndexMap::<(String, bool), Vec<(Role, &String)>>::new();
    let mut families = Vec::new();
    for (name, value) in &snapshot.outputs {
        let (subject, role) = names::subject_and_role(name);
        let role = role.or_else(|| {
            first_text(value).is_some_and(|text| text.parse::<std::net::IpAddr>().is_ok()).then_some(Role::Plain)
        });
        let twins = twins.entry((subject, value.is_string())).or_default();
        match role.filter(|role| is_column(value) && twins.iter().all(|(taken, _)| taken != role)) {
            Some(role) => twins.push((role, name)),
            None => families.push(Family { outputs: vec![name.clone()], value: value.clone() }),
        }
    }
    for mut members in twins.into_values() {
        members.sort();
        let column = |(role, name): &(Role, &String)| match &snapshot.outputs[*name] {
            Value::String(text) if text.contains(',') => (*role, text.split(',').map(str::trim).collect()),
            value => (*role, value.clone()),
        };
        if members.len() < 2 || !members[0].0.is_address() {
            families.extend(
                members
                    .iter()
                    .map(|(_, name)| Family { outputs: vec![(*name).clone()], value: snapshot.outputs[*name].clone() }),
            );
            continue;
        }
        // Sets are sorted apart from each other, so their positions do not correspond.
        let is_ordered = !members.iter().any(|(_, name)| snapshot.sets.contains(name));
        let columns = members.iter().map(column).take(if is_ordered { usize::MAX } else { 1 });
        let value: Map<_, _> = columns.map(|(role, value)| (field_name(role).to_owned(), value)).collect();
        let outputs = members.iter().filter(|(role, _)| role.is_address()).map(|(_, name)| (*name).clone()).collect();
        families.push(Family { outputs, value: value.into() });
    }
    families.sort_by_key(|family| snapshot.outputs.get_index_of(&family.outputs[0]));
    families
}

fn first_text(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| value[0].as_str()).or_else(|| value.as_object()?.values().next()?.as_str())
}

fn field_name(role: Role) -> &'static str {
    match role {
        Role::Login => "ssh_host",
        Role::Floating => "floating_ip",
        Role::Public => "public_ip",
        Role::Plain => "ip",
        Role::Dns => "dns",
        Role::Ipv6 => "ipv6",
        Role::Private => "private_ip",
        Role::PrivateDns => "private_dns",
        Role::Hostname => "hostname",
        Role::Name => "name",
        Role::Id => "id",
    }
}

/// Only the tags become variables: other attributes can hold passwords.
fn from_machine(machine: &Machine) -> Option<Draft> {
    let Machine { resource, tags, .. } = machine;
    let address = machine.public.clone().or_else(|| machine.private.clone())?;
    let name = machine.name.clone().or_else(|| resource.key.clone());
    let parts: Vec<_> = resource.address.split('.').collect();
    let modules = parts.windows(2).filter(|pair| pair[0] == "module").filter_map(|pair| pair[1].split('[').next());
    let mut groups: Vec<String> = std::iter::once(resource.name.as_str()).chain(modules).map(str::to_owned).collect();
    let word = |text: &str| text.trim().replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
    for (tag, value) in tags.iter().filter(|(tag, _)| *tag != "Name") {
        match value.as_str() {
            None => groups.push(word(tag)),
            Some(value) if GROUP_TAGS.contains(&tag.to_lowercase().as_str()) => {
                groups.extend(value.split(',').map(word))
            }
            Some(value) => groups.push(word(&format!("tag_{tag}_{value}"))),
        }
    }
    let vars = Map::from_iter([
        ("tags".to_owned(), tags.clone().into()),
        ("resource".to_owned(), resource.address.as_str().into()),
    ]);
    let host = Host {
        name: name.clone().unwrap_or_else(|| address.clone()),
        address,
        private_address: machine.private.clone(),
        id: machine.id.clone(),
        groups,
        vars: Layers::default().with(&template::layer(&vars)),
        sources: vec![resource.address.clone()],
        is_from_terraform: true,
        ..Host::default()
    };
    let naming = if machine.name.is_some() {
        Naming::Machine
    } else if name.is_some() {
        Naming::Field
    } else {
        Naming::Address
    };
    Some(Draft { host, naming, ..Draft::default() })
}
