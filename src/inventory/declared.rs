//! The hosts that inventory.yml declares: by a group's `from`, or one by one under `hosts`.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::draft::{Draft, Drafts, GroupItem, Naming};
use super::login::{self, Spelling};
use super::offline::unknown_item;
use super::roots::Roots;
use super::settings::Settings;
use super::shapes::{Item, Walk};
use super::spec::{GroupSpec, HostSpec};
use super::{Absent, Host, Root, Skipped, Source};
use crate::connection::{Key, check_address};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::template::unknown;
use crate::template::{self, Layer, Layers, Template, Value};
use crate::terraform::{self, Machine};
use crate::yaml::{Located, Text};

pub struct Declared<'a> {
    pub source: &'a Source,
    pub settings: &'a Settings,
    /// Those of the whole inventory.
    pub vars: &'a Layer,
    pub absent: Absent,
    pub drafts: &'a mut Drafts,
    pub skipped: &'a mut Vec<Skipped>,
    /// Something was left out, for lack of an output.
    pub is_partial: bool,
}

/// A group with a `from`.
struct Group<'a> {
    name: &'a str,
    from: Template,
    address: Option<Template>,
    host_name: Option<Template>,
    private_address: Option<Template>,
    id: Option<Template>,
    merges: bool,
}

impl<'a> Group<'a> {
    fn compile(name: &'a str, from: Template, spec: &GroupSpec) -> Result<Self> {
        Ok(Self {
            name,
            from,
            address: Template::optional_text(&spec.address)?,
            host_name: Template::optional_text(&spec.name)?,
            private_address: Template::optional_text(&spec.private_address)?,
            id: Template::optional_text(&spec.id)?,
            merges: spec.merge.unwrap_or(true),
        })
    }

    /// The fields of `item` that its templates read.
    fn fields_read(&self) -> Vec<&str> {
        let templates = [
            &self.address,
            &self.host_name,
            &self.private_address,
            &self.id,
        ];
        templates
            .into_iter()
            .flatten()
            .flat_map(|template| names_read(template, "item", 1))
            .collect()
    }
}

impl<'a> Declared<'a> {
    pub fn add_all(&mut self) -> Result<()> {
        let spec = &self.source.spec;
        for (name, group) in &spec.groups {
            self.add_group(name, group)?;
        }
        let mut by_name = HashMap::new();
        for (position, draft) in self.drafts.all.iter().enumerate() {
            by_name.insert(draft.host.name.clone(), position);
        }
        for (name, host) in &spec.hosts {
            self.add_host(name, host, by_name.get(name).copied())?;
        }
        Ok(())
    }

    fn add(&mut self, mut draft: Draft) {
        let vars = Layers::default().with(self.vars).then(&draft.host.vars);
        let host = Host {
            vars,
            ..draft.host.clone()
        };
        // What is wrong with its settings is reported once the host is finished.
        let connection = self
            .settings
            .connection(&draft, &host, Absent::IsExpected)
            .unwrap_or_default();
        let key = if connection.is_local() {
            Key::Home
        } else {
            Key::Port
        };
        draft.port_or_home = connection
            .get(key)
            .filter(|value| *value != "22")
            .map(str::to_owned);
        self.drafts.add(draft);
    }

    fn add_group(&mut self, name: &str, spec: &GroupSpec) -> Result<()> {
        let Some(written) = &spec.from else {
            return Ok(());
        };
        let from = Template::expression(written)?;
        let value = match self.evaluate(&from, name) {
            Ok(value) => template::to_json(&value),
            Err(failure) if failure.kind == Kind::Unknown && self.source.offline.is_some() => {
                return self.add_stand_in(&Group::compile(name, from, spec)?);
            }
            Err(failure) if failure.kind == Kind::Unknown => return Ok(()),
            Err(_) if self.may_be_absent(&from) => {
                self.is_partial = true;
                return Ok(());
            }
            Err(failure) => return Err(self.hint_at_missing_outputs(failure, &from)),
        };
        let group = Group::compile(name, from, spec)?;
        let mut machines = Vec::new();
        for root in self.roots_behind(&group.from) {
            machines.extend(terraform::machines(&root.snapshot.resources));
        }
        let machines = by_alias(&machines);
        for item in self.items_in(value, &group) {
            if item.is_rest() {
                self.drafts.open_groups.insert(name.to_owned());
                self.drafts.open_groups.extend(item.roles);
                continue;
            }
            match self.draft_of(&item, &group, &machines)? {
                Some(draft) => self.add(draft),
                None => self
                    .skipped
                    .push(Skipped::new(&item.source, "has no address")),
            }
        }
        Ok(())
    }

    fn add_stand_in(&mut self, group: &Group) -> Result<()> {
        let item = unknown_item(group.name);
        if let Some(draft) = self.draft_of(&item, group, &MachinesByAlias::new())? {
            self.add(draft);
        }
        Ok(())
    }

    fn may_be_absent(&self, template: &Template) -> bool {
        let is_a_root = |name: &String| {
            let mut roots = self.source.roots.iter();
            roots.any(|root| root.name.as_ref() == Some(name))
        };
        if !self.roots_named_in(template).iter().all(is_a_root) {
            return false;
        }
        match self.absent {
            Absent::IsAnError => false,
            Absent::IsExpected => true,
            Absent::OnlyInEmptyRoots => {
                self.roots_behind(template).any(|it| it.snapshot.is_empty())
            }
        }
    }

    /// Those that it names, or else all.
    fn roots_behind(&self, from: &Template) -> impl Iterator<Item = &'a Root> + use<'a> {
        let named = self.roots_named_in(from);
        let is_read = move |root: &&Root| {
            named.is_empty() || root.name.as_ref().is_some_and(|it| named.contains(it))
        };
        self.source.roots.iter().filter(is_read)
    }

    fn roots_named_in(&self, template: &Template) -> Vec<String> {
        if !self.source.roots.are_named() {
            return Vec::new();
        }
        names_read(template, "outputs", 1)
            .map(str::to_owned)
            .collect()
    }

    /// By the names that they have in their roots.
    fn outputs_named_in(&self, template: &Template) -> Vec<String> {
        let depth = if self.source.roots.are_named() { 2 } else { 1 };
        names_read(template, "outputs", depth)
            .map(str::to_owned)
            .collect()
    }

    /// Where a plan does not know a group's `from`, what it guesses of the outputs will do.
    fn evaluate(&mut self, from: &Template, group: &str) -> Result<Value> {
        let scope = self.settings.top_scope(self.vars);
        match from.partly_known_value(&scope) {
            Err(failure) if failure.kind == Kind::Unknown => {
                self.drafts.open_groups.insert(group.to_owned());
                if self.source.offline.is_some() {
                    return Err(failure);
                }
                with_guesses(from, &scope, &self.source.roots).or(Err(failure))
            }
            Ok(_) if unknown::is_watching() => with_guesses(from, &scope, &self.source.roots),
            exact => exact,
        }
    }

    fn hint_at_missing_outputs(&self, failure: Error, from: &Template) -> Error {
        let roots = &self.source.roots;
        if roots.is_empty() {
            return failure.hint("say where the outputs are, with `terraform: FOLDER`");
        }
        let Some(empty) = self
            .roots_behind(from)
            .find(|root| root.snapshot.outputs.is_empty())
        else {
            return failure;
        };
        let workspace = empty.workspace.as_deref().unwrap_or(roots.workspace());
        let whose = match empty.name {
            Some(_) => empty.to_string(),
            None => "Terraform".into(),
        };
        failure.hint(format!(
            "{whose} has no outputs in workspace {workspace}: apply it first, and check the folder"
        ))
    }

    fn items_in(&mut self, value: Json, group: &Group) -> Vec<Item> {
        let mut walk = Walk {
            fields: &group.fields_read(),
            has_own_address: group.address.is_some(),
            items: Vec::new(),
            skipped: self.skipped,
        };
        let source = group.from.source().trim_matches(['{', '}', ' ']).to_owned();
        walk.visit(Item {
            value,
            source,
            ..Item::default()
        });
        walk.items
    }

    /// `None` for an item that has no address.
    fn draft_of(
        &self,
        item: &Item,
        group: &Group,
        machines: &MachinesByAlias,
    ) -> Result<Option<Draft>> {
        let group_item = GroupItem {
            group: group.name.to_owned(),
            item: unknown::value_of(&item.value),
            key: Value::from_serialize(&item.key),
        };
        let scope = self.settings.item_scope(self.vars, &group_item);
        let Some(address) = address_of(item, group, &scope)? else {
            return Ok(None);
        };
        let mut draft = Draft::of(item, address, group.name);
        let host = &mut draft.host;
        if let Some(name) = render(&group.host_name, &scope)? {
            host.name = name;
            draft.naming = Naming::Machine;
        }
        if group.private_address.is_some() {
            host.private_address = render(&group.private_address, &scope)?;
        }
        if group.id.is_some() {
            host.id = render(&group.id, &scope)?;
        }
        if let Some([machine]) = machines.get(host.address.as_str()).map(Vec::as_slice) {
            host.private_address = host.private_address.take().or(machine.private.clone());
            host.id = host.id.take().or(machine.id.clone());
        }
        host.outputs = self.outputs_named_in(&group.from);
        host.connection = login::guess(item.fields(), Spelling::Prefixed, &self.source.folder);
        draft.roots = self.roots_named_in(&group.from);
        draft.stands_alone = !group.merges;
        draft.items.push(group_item);
        Ok(Some(draft))
    }

    /// An entry adds to its `namesake`, the host that Terraform gave the same name.
    fn add_host(
        &mut self,
        name: &str,
        spec: &Located<HostSpec>,
        namesake: Option<usize>,
    ) -> Result<()> {
        let Some(host) = self.host_of(name, spec)? else {
            return Ok(());
        };
        let mut draft = Draft {
            host,
            naming: Naming::Written,
            entries: vec![name.to_owned()],
            ..Draft::default()
        };
        if let Some(address) = Template::optional_text(&spec.address)? {
            draft.host.outputs = self.outputs_named_in(&address);
            draft.host.is_from_terraform = address.reads("outputs");
            draft.roots = self.roots_named_in(&address);
        }
        let Some(namesake) = namesake else {
            let place = spec
                .address
                .as_ref()
                .map_or(&spec.place, |address| &address.place);
            check_address(&draft.host.address).map_err(|failure| failure.at(place))?;
            self.add(draft);
            return Ok(());
        };
        let seen = &mut self.drafts.all[namesake];
        if spec.address.is_some() {
            seen.host.address.clone_from(&draft.host.address);
        }
        if draft.host.id.is_some() {
            seen.host.id.clone_from(&draft.host.id);
        }
        seen.absorb(draft);
        Ok(())
    }

    /// `None` for an entry that is passed over.
    fn host_of(&mut self, name: &str, spec: &HostSpec) -> Result<Option<Host>> {
        let scope = self.settings.top_scope(self.vars);
        let field = |written: &Option<Text>| render(&Template::optional_text(written)?, &scope);
        let address = if spec.address.is_some() {
            field(&spec.address)
        } else {
            Ok(Some(name.to_owned()))
        };
        let id = field(&spec.id);
        for (written, rendered) in [(&spec.address, &address), (&spec.id, &id)] {
            if rendered.is_err()
                && let Some(template) = Template::optional_text(written)?
                && self.may_be_absent(&template)
            {
                self.is_partial = true;
                return Ok(None);
            }
        }
        let address = address?;
        let id = id?;
        let private_address = field(&spec.private_address)?;
        let Some(address) = address else {
            self.skipped
                .push(Skipped::new(format!("hosts.{name}"), "has no address"));
            return Ok(None);
        };
        Ok(Some(Host {
            name: name.to_owned(),
            address: without_prefix_length(address.trim()),
            private_address,
            id,
            groups: spec
                .groups
                .iter()
                .map(|group| group.value.clone())
                .collect(),
            sources: vec![format!("hosts.{name}")],
            ..Host::default()
        }))
    }
}

/// Unlike the `outputs` that templates see, these show the shape that is guessed for an unknown value.
fn with_guesses(from: &Template, scope: &Value, roots: &Roots) -> Result<Value> {
    let outputs = roots.outputs(|snapshot| Value::from_serialize(&snapshot.outputs));
    from.partly_known_value(&template::with(scope, &[("outputs", outputs)]))
}

fn address_of(item: &Item, group: &Group, scope: &Value) -> Result<Option<String>> {
    let address = match &group.address {
        Some(_) => render(&group.address, scope)?,
        None => item.address(),
    };
    let Some(address) = address else {
        if item.value.is_object() || group.address.is_some() {
            return Ok(None);
        }
        let problem = error!("{} is not an address", item.source).at(group.from.place());
        return Err(problem.hint("say how to make one, with `address:`"));
    };
    let address = without_prefix_length(address.trim());
    let place = group.address.as_ref().unwrap_or(&group.from).place();
    check_address(&address).map_err(|failure| failure.context(&item.source).at(place))?;
    Ok(Some(address))
}

/// `None` where it is not written, null or empty.
fn render(template: &Option<Template>, scope: &Value) -> Result<Option<String>> {
    match template {
        Some(template) => unknown::or_mark(template.optional(scope)),
        None => Ok(None),
    }
}

type MachinesByAlias<'a> = HashMap<&'a str, Vec<&'a Machine<'a>>>;

fn by_alias<'a>(machines: &'a [Machine]) -> MachinesByAlias<'a> {
    let mut by_alias = MachinesByAlias::new();
    for machine in machines {
        for alias in HashSet::<&String>::from_iter(&machine.aliases) {
            by_alias.entry(alias).or_default().push(machine);
        }
    }
    by_alias
}

/// Of each reference that starts with `first`, the name that is `depth` dots after it.
fn names_read<'a>(
    template: &'a Template,
    first: &'a str,
    depth: usize,
) -> impl Iterator<Item = &'a str> {
    let references = template
        .references()
        .iter()
        .filter(move |reference| reference.root() == first);
    references.filter_map(move |reference| reference.part(depth))
}

/// `192.0.2.10/24` and `[2001:db8::1]` as plain addresses.
fn without_prefix_length(address: &str) -> String {
    let ip = address
        .split('/')
        .next()
        .unwrap_or(address)
        .trim_matches(['[', ']']);
    let is_ip = ip.parse::<std::net::IpAddr>().is_ok();
    String::from(if is_ip { ip } else { address })
}
