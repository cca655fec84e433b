//! Builds the inventory: the groups and hosts that inventory.yml declares, with their settings.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use super::draft::{Draft, Drafts, Naming, login};
use super::shapes::{Item, Walk};
use super::spec::{GroupSpec, HostSpec};
use super::{Absent, Host, Inventory, Skipped, Source, ansible, discover};
use crate::connection::{Connection, ConnectionSpec, ConnectionTemplate, Key, check_address};
use crate::diagnostic::{Result, error};
use crate::template::{self, Data, Layer, Layers, Template, Value};
use crate::terraform::{self, Snapshot};
use crate::yaml::{Located, Text, Vars};

/// The `connection` and `vars` of the whole inventory, of a group or of a host.
struct Level {
    connection: ConnectionTemplate,
    vars: Vec<(String, Data)>,
    /// What does not differ between hosts is rendered once and shared.
    shared_connection: Option<OnceLock<Connection>>,
    shared_vars: Option<OnceLock<Layer>>,
}

impl Level {
    fn compile(connection: &ConnectionSpec, vars: &Vars, folder: &Path) -> Result<Self> {
        let connection = ConnectionTemplate::compile(connection, folder)?;
        let vars: Vec<_> =
            vars.iter().map(|(name, value)| Ok((name.clone(), Data::compile(value)?))).collect::<Result<_>>()?;
        let is_shared = |template: &Template| !["host", "item", "key", "vars"].iter().any(|root| template.reads(root));
        let shared_connection = connection.templates().all(is_shared).then(OnceLock::new);
        let shared_vars = vars.iter().flat_map(|(_, data)| data.templates()).all(is_shared).then(OnceLock::new);
        Ok(Self { connection, vars, shared_connection, shared_vars })
    }

    fn connection(&self, scope: impl FnOnce() -> Value, absent: Absent) -> Result<Connection> {
        cached(&self.shared_connection, || match self.connection.render_what_can(&scope()) {
            (_, Some(failure)) if absent == Absent::IsAnError => Err(failure),
            (connection, _) => Ok(connection),
        })
    }

    /// Each variable sees those above it.
    fn vars(&self, scope: impl Fn(&Layer) -> Value, absent: Absent) -> Result<Layer> {
        cached(&self.shared_vars, || {
            let mut layer = Layer::default();
            for (name, data) in &self.vars {
                let rendered = data.render(&if data.templates().is_empty() { Value::UNDEFINED } else { scope(&layer) });
                match rendered {
                    Ok(value) => drop(Arc::make_mut(&mut layer).insert(name.clone(), value)),
                    Err(failure) if absent == Absent::IsAnError => return Err(failure),
                    Err(_) => {}
                }
            }
            Ok(layer)
        })
    }
}

fn cached<T: Clone>(cache: &Option<OnceLock<T>>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(value) = cache.as_ref().and_then(OnceLock::get) {
        return Ok(value.clone());
    }
    make().inspect(|value| cache.iter().for_each(|cache| drop(cache.set(value.clone()))))
}

pub struct Settings {
    /// What outputs such as `ssh_user` say, which anything written overrides.
    guessed: Connection,
    top: Level,
    groups: IndexMap<String, Level>,
    hosts: HashMap<String, Level>,
    overrides: Layer,
    flags: Connection,
}

impl Settings {
    fn levels<'a>(&'a self, draft: &'a Draft) -> impl Iterator<Item = (&'a Level, Option<&'a (String, Value, Value)>)> {
        let groups = self.groups.iter().filter(|(name, _)| draft.host.groups.contains(name));
        let groups = groups.map(|(name, level)| (level, draft.items.iter().find(|(group, ..)| group == name)));
        let entries = draft.entries.iter().map(|name| (&self.hosts[name], draft.items.first()));
        std::iter::once((&self.top, draft.items.first())).chain(groups).chain(entries)
    }

    fn scope(&self, outputs: &Value, host: &Host, item: Option<&(String, Value, Value)>) -> Value {
        let vars = host.vars.clone().with(&self.overrides).into_value();
        let item = item.into_iter().flat_map(|(_, item, key)| [("item", item.clone()), ("key", key.clone())]);
        template::scope(
            [("outputs", outputs.clone()), ("vars", vars), ("host", Arc::new(host.clone()).value())]
                .into_iter()
                .chain(item),
        )
    }

    fn connection(&self, draft: &Draft, host: &Host, outputs: &Value, absent: Absent) -> Result<Connection> {
        let mut connection = self.guessed.merged(&draft.host.connection);
        for (level, item) in self.levels(draft) {
            connection = connection.merged(&level.connection(|| self.scope(outputs, host, item), absent)?);
        }
        Ok(connection.merged(&self.flags))
    }

    fn finish(&self, draft: &Draft, top_vars: &Layer, outputs: &Value, absent: Absent) -> Result<Host> {
        let mut host = draft.host.clone();
        host.vars = Layers::default().with(top_vars).then(&draft.host.vars);
        for (level, item) in self.levels(draft).skip(1) {
            let scope = |above: &Layer| {
                self.scope(outputs, &Host { vars: host.vars.clone().with(above), ..host.clone() }, item)
            };
            let layer = level.vars(scope, absent)?;
            host.vars.push(&layer);
        }
        host.connection = self.connection(draft, &host, outputs, absent)?;
        Ok(host)
    }

    pub fn for_departed(&self, host: &Host, outputs: &Value) -> Connection {
        let draft = Draft { host: Host { groups: host.groups.clone(), ..Host::default() }, ..Draft::default() };
        self.connection(&draft, host, outputs, Absent::IsExpected).unwrap_or_default()
    }
}

struct Builder<'a> {
    source: &'a Source,
    settings: &'a Settings,
    outputs: &'a Value,
    vars: &'a Layer,
    absent: Absent,
    is_partial: bool,
    drafts: Drafts,
    skipped: Vec<Skipped>,
}

pub fn build(source: &Source, overrides: &Layer, flags: &Connection, absent: Absent) -> Result<Inventory> {
    let (spec, folder, nothing) = (&source.spec, &source.folder, Snapshot::default());
    let snapshot = source.snapshot().unwrap_or(&nothing);
    let bare_fields =
        snapshot.outputs.values().filter(|_| snapshot.is_bare).filter_map(|value| value.as_object()).flatten();
    let outputs = Layers::default().with(&template::layer(bare_fields.chain(&snapshot.outputs))).into_value();
    let discovers = spec.groups.values().all(|group| group.from.is_none());
    let settings = Settings {
        guessed: login(snapshot.outputs.iter().filter(|_| discovers), false, folder),
        top: Level::compile(&spec.connection, &spec.vars, folder)?,
        groups: spec
            .groups
            .iter()
            .map(|(name, g)| Ok((name.clone(), Level::compile(&g.connection, &g.vars, folder)?)))
            .collect::<Result<_>>()?,
        hosts: spec
            .hosts
            .iter()
            .map(|(name, h)| Ok((name.clone(), Level::compile(&h.connection, &h.vars, folder)?)))
            .collect::<Result<_>>()?,
        overrides: overrides.clone(),
        flags: flags.clone(),
    };
    let top_scope = |above: &Layer| {
        template::scope([
            ("outputs", outputs.clone()),
            ("vars", Layers::default().with(above).with(overrides).into_value()),
        ])
    };
    let vars = settings.top.vars(top_scope, absent)?;
    let mut builder = Builder {
        source,
        settings: &settings,
        outputs: &outputs,
        vars: &vars,
        absent,
        is_partial: false,
        drafts: Drafts::default(),
        skipped: Vec::new(),
    };

    let mut group_names: IndexSet<String> = spec.groups.keys().cloned().collect();
    if discovers {
        let stem = source.terraform_path.file_stem().and_then(|stem| stem.to_str()).filter(|stem| *stem != "-");
        discover::discover(snapshot, stem.unwrap_or("hosts"), folder, &mut builder.drafts, &mut builder.skipped);
    }
    let in_state = discovers.then(|| ansible::from_state(&snapshot.resources, folder));
    for model in source.ansible.iter().chain(&in_state) {
        model.add_hosts(&mut builder.drafts, &mut builder.skipped)?;
        group_names.extend(model.group_names());
    }
    for (name, group) in &spec.groups {
        builder.add_group(name, group, &top_scope(&vars), snapshot)?;
    }
    let names: HashMap<_, _> =
        builder.drafts.all.iter().enumerate().map(|(index, draft)| (draft.host.name.clone(), index)).collect();
    for (name, host) in &spec.hosts {
        builder.add_host(name, host, &top_scope(&vars), names.get(name).copied())?;
    }
    let Builder { mut drafts, skipped, is_partial, .. } = builder;
    drafts.make_names_unique()?;

    let mut groups: IndexMap<String, Vec<usize>> = group_names.into_iter().map(|name| (name, Vec::new())).collect();
    let mut hosts = Vec::new();
    for mut draft in drafts.all {
        let names = std::mem::take(&mut draft.host.groups).into_iter().filter(|name| name != "all" && !name.is_empty());
        draft.host.groups = names.collect::<IndexSet<_>>().into_iter().collect();
        draft.host.groups.iter().for_each(|name| groups.entry(name.clone()).or_default().push(hosts.len()));
        let host = settings.finish(&draft, &vars, &outputs, absent)?;
        [Some(&host.name), Some(&host.address), host.private_address.as_ref(), host.id.as_ref()]
            .into_iter()
            .flatten()
            .for_each(|value| crate::secret::make_public(value));
        hosts.push(Arc::new(host));
    }
    Ok(Inventory {
        by_name: hosts.iter().enumerate().map(|(index, host)| (host.name.clone(), index)).collect(),
        hosts,
        groups,
        skipped,
        outputs,
        vars,
        origin: source.origin(),
        terraform_is_empty: source.snapshot().is_some_and(Snapshot::is_empty),
        is_partial,
        lacks_resources: discovers && source.program.is_some() && snapshot.lineage.is_none(),
        is_ansible: source.ansible.is_some(),
        settings,
    })
}

impl Builder<'_> {
    fn add(&mut self, mut draft: Draft) {
        let host = Host { vars: Layers::default().with(self.vars).then(&draft.host.vars), ..draft.host.clone() };
        let connection = self.settings.connection(&draft, &host, self.outputs, Absent::IsExpected).unwrap_or_default();
        let door = connection.get(if connection.is_local() { Key::Home } else { Key::Port });
        draft.door = door.filter(|door| *door != "22").unwrap_or_default().to_owned();
        self.drafts.add(draft);
    }

    fn add_group(&mut self, name: &str, spec: &GroupSpec, scope: &Value, snapshot: &Snapshot) -> Result<()> {
        let Some(from) = &spec.from else { return Ok(()) };
        let expression = Template::expression(from)?;
        let value = match expression.value(scope) {
            Err(_) if self.absent == Absent::IsExpected => {
                self.is_partial = true;
                return Ok(());
            }
            Err(failure) if self.source.snapshot().is_none() => {
                return Err(failure.hint("say where the outputs are, with `terraform: FOLDER`"));
            }
            Err(failure) if snapshot.outputs.is_empty() => {
                return Err(failure.hint(format!(
                    "Terraform has no outputs in workspace {}: apply it first, and check the folder",
                    self.source.workspace
                )));
            }
            value => template::to_json(&value?),
        };
        let compile = |written: &Option<Text>| written.as_ref().map(Template::text).transpose();
        let templates =
            [compile(&spec.address)?, compile(&spec.name)?, compile(&spec.private_address)?, compile(&spec.id)?];
        let references = templates.iter().flatten().flat_map(Template::references);
        let fields: Vec<_> = references
            .filter(|reference| reference.root() == "item")
            .filter_map(|reference| reference.part(1))
            .collect();
        let mut walk = Walk {
            fields: &fields,
            has_own_address: spec.address.is_some(),
            items: Vec::new(),
            skipped: &mut self.skipped,
        };
        walk.visit(Item { value, source: from.trim_matches(['{', '}', ' ']).to_owned(), ..Item::default() });

        let machines = terraform::machines(&snapshot.resources);
        let mut by_alias = HashMap::<_, Vec<_>>::new();
        machines.iter().for_each(|machine| {
            machine
                .aliases
                .iter()
                .collect::<IndexSet<_>>()
                .into_iter()
                .for_each(|alias| by_alias.entry(alias).or_default().push(machine))
        });
        for item in walk.items {
            let (value, key) = (Value::from_serialize(&item.value), Value::from_serialize(&item.key));
            let inherited = ["outputs", "vars"].map(|name| (name, scope.get_attr(name).unwrap_or_default()));
            let scope = template::scope(inherited.into_iter().chain([("item", value.clone()), ("key", key.clone())]));
            let field = |index: usize| templates[index].as_ref().map(|template| template.optional(&scope)).transpose();
            let Some(address) = field(0)?.unwrap_or_else(|| item.address()) else {
                if !item.value.is_object() && spec.address.is_none() {
                    return Err(error!("{} is not an address", item.source)
                        .at(&from.place)
                        .hint("say how to make one, with `address:`"));
                }
                self.skipped.push(Skipped::new(&item.source, "has no address"));
                continue;
            };
            let address = without_prefix_length(address.trim());
            check_address(&address)
                .map_err(|e| e.context(&item.source).at(&spec.address.as_ref().unwrap_or(from).place))?;
            let mut draft = Draft::of(&item, address, name);
            if let Some(written) = field(1)?.flatten() {
                (draft.host.name, draft.naming) = (written, Naming::Machine);
            }
            let machine = by_alias.get(&draft.host.address).filter(|found| found.len() == 1).map(|found| found[0]);
            let host = &mut draft.host;
            host.outputs = outputs_named_in(&expression);
            host.private_address =
                field(2)?.unwrap_or(host.private_address.take()).or_else(|| machine?.private.clone());
            host.id = field(3)?.unwrap_or(host.id.take()).or_else(|| machine?.id.clone());
            host.connection = login(item.value.as_object().into_iter().flatten(), false, &self.source.folder);
            draft.items.push((name.to_owned(), value, key));
            self.add(draft);
        }
        Ok(())
    }

    /// An entry with no address of its own adds to the host that Terraform gave that name.
    fn add_host(&mut self, name: &str, spec: &Located<HostSpec>, scope: &Value, namesake: Option<usize>) -> Result<()> {
        let field =
            |written: &Option<Text>| written.as_ref().map(|text| Template::text(text)?.optional(scope)).transpose();
        let (address, id, private_address) = match (field(&spec.address), field(&spec.id), field(&spec.private_address))
        {
            (Err(_), ..) | (_, Err(_), _) if self.absent == Absent::IsExpected => {
                self.is_partial = true;
                return Ok(());
            }
            (address, id, private_address) => (address?, id?.flatten(), private_address?.flatten()),
        };
        let Some(address) = address.unwrap_or_else(|| Some(name.to_owned())) else {
            self.skipped.push(Skipped::new(format!("hosts.{name}"), "has no address"));
            return Ok(());
        };
        let written_address = spec.address.as_ref().map(Template::text).transpose()?;
        let host = Host {
            name: name.to_owned(),
            address: without_prefix_length(address.trim()),
            private_address,
            id,
            groups: spec.groups.iter().map(|group| group.value.clone()).collect(),
            sources: vec![format!("hosts.{name}")],
            outputs: written_address.iter().flat_map(outputs_named_in).collect(),
            is_from_terraform: written_address.is_some_and(|address| address.reads("outputs")),
            ..Host::default()
        };
        let draft = Draft { host, naming: Naming::Written, entries: vec![name.to_owned()], ..Draft::default() };
        match namesake.map(|index| &mut self.drafts.all[index]) {
            Some(seen) => {
                if spec.address.is_some() {
                    seen.host.address.clone_from(&draft.host.address);
                }
                seen.host.id = draft.host.id.clone().or(seen.host.id.take());
                seen.absorb(draft);
            }
            None => {
                check_address(&draft.host.address)
                    .map_err(|e| e.at(spec.address.as_ref().map_or(&spec.place, |address| &address.place)))?;
                self.add(draft);
            }
        }
        Ok(())
    }
}

fn outputs_named_in(template: &Template) -> Vec<String> {
    let references = template.references().iter().filter(|reference| reference.root() == "outputs");
    references.filter_map(|reference| reference.part(1)).map(str::to_owned).collect()
}

/// `192.0.2.10/24` and `[2001:db8::1]` as plain addresses.
fn without_prefix_length(address: &str) -> String {
    let ip = address.split('/').next().unwrap_or(address).trim_matches(['[', ']']);
    if ip.parse::<std::net::IpAddr>().is_ok() { ip } else { address }.to_owned()
}
