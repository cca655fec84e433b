//! The hosts that a group's `from` gives.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::connection::check_address;
use crate::diagnostic::{Error, Kind, Result, error};
use crate::inventory::Skipped;
use crate::inventory::draft::{Draft, GroupItem, Naming};
use crate::inventory::login::{self, Spelling};
use crate::inventory::offline::unknown_item;
use crate::inventory::roots::Roots;
use crate::inventory::shapes::{Item, Walk};
use crate::inventory::spec::GroupSpec;
use crate::template::unknown;
use crate::template::{self, Template, Value};
use crate::terraform::{self, Machine};

use super::{Declared, names_read, render, without_prefix_length};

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

impl Declared<'_> {
    pub(super) fn add_group(&mut self, name: &str, spec: &GroupSpec) -> Result<()> {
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
