//! Ansible inventories: INI, YAML, and the `ansible_*` resources of a Terraform state.

mod arguments;
mod connection;
mod files;
mod folder;
mod ini;
mod literal;
mod ranges;
mod scope;
mod state;
mod vault;
mod winrm;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::draft::{Draft, Drafts, Naming};
use super::{Host, Skipped};
use crate::diagnostic::{Place, Result, error};
use crate::secret_sources::Fetcher;
use crate::template::{self, Layer, Layers};
pub use files::read_yaml;
pub use folder::inventories_in;
pub use ini::read_ini;
pub use state::from_state;

type Vars = Map<String, Value>;

/// It ranks its group, and is no variable of the hosts.
const PRIORITY: &str = "ansible_group_priority";

#[derive(Default)]
pub struct Model {
    folder: PathBuf,
    hosts: IndexMap<String, HostEntry>,
    groups: IndexMap<String, Group>,
    skipped: Vec<Skipped>,
    is_from_terraform: bool,
    /// The `!vault` values. As in Ansible, they hold no Jinja, whatever they look like.
    opened: HashSet<String>,
}

#[derive(Default)]
struct HostEntry {
    groups: IndexSet<String>,
    vars: Vars,
    source: String,
}

#[derive(Default)]
struct Group {
    parents: IndexSet<String>,
    vars: Vars,
    /// From `group_vars`, which outranks every group's variables in the inventory itself.
    file_vars: Vars,
}

impl Model {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            groups: IndexMap::from(
                ["all", "ungrouped"].map(|name| (name.into(), Group::default())),
            ),
            ..Self::default()
        }
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    fn add_entry(&mut self, name: &str, group: &str, vars: &Vars, source: &str) {
        self.group(group);
        let new = || HostEntry {
            source: source.to_owned(),
            ..HostEntry::default()
        };
        let entry = self.hosts.entry(name.to_owned()).or_insert_with(new);
        entry.groups.insert(group.to_owned());
        entry.vars.extend(vars.clone());
    }

    /// Adds the hosts of a pattern such as `web[01:20]:2222`.
    fn add_entries(
        &mut self,
        pattern: &str,
        group: &str,
        vars: Vars,
        source: &Path,
        place: &Place,
    ) -> Result<()> {
        let (names, port) =
            ranges::expand(pattern, self.hosts.len()).map_err(|failure| failure.at(place))?;
        let port = Vars::from_iter(port.map(|port| ("ansible_port".into(), port.into())));
        let source = source.display().to_string();
        for name in names {
            // Ansible takes the port only from a host's first mention.
            if !self.hosts.contains_key(&name) {
                self.add_entry(&name, group, &port, &source);
            }
            self.add_entry(&name, group, &vars, &source);
        }
        Ok(())
    }

    fn add_child(&mut self, parent: &str, child: &str) {
        self.group(child).parents.insert(parent.to_owned());
    }

    pub fn group_names(&self) -> impl Iterator<Item = String> {
        self.groups
            .keys()
            .filter(|name| !is_implicit(name))
            .cloned()
    }

    /// How far each group is from the top. Deeper groups' variables win.
    fn depths(&self) -> Result<IndexMap<&str, usize>> {
        let mut graph = petgraph::graphmap::DiGraphMap::<&str, ()>::new();
        for (name, group) in &self.groups {
            graph.add_node(name);
            for parent in &group.parents {
                graph.add_edge(parent, name, ());
            }
        }
        let order = petgraph::algo::toposort(&graph, None)
            .map_err(|cycle| error!("the group `{}` is among its own children", cycle.node_id()))?;
        let mut depths = IndexMap::<&str, usize>::new();
        for name in order {
            let above = self.groups[name]
                .parents
                .iter()
                .map(|parent| depths[parent.as_str()])
                .max();
            depths.insert(
                name,
                if name == "all" {
                    0
                } else {
                    above.unwrap_or(0) + 1
                },
            );
        }
        Ok(depths)
    }

    pub fn add_hosts(
        &self,
        overrides: &Layer,
        drafts: &mut Drafts,
        skipped: &mut Vec<Skipped>,
    ) -> Result<()> {
        let depths = self.depths()?;
        // Made once, and shared by the hosts.
        let mut inventory_vars = IndexMap::<&str, Layer>::new();
        let mut file_vars = IndexMap::<&str, Layer>::new();
        for (name, group) in &self.groups {
            let vars = group.vars.iter().filter(|(name, _)| *name != PRIORITY);
            inventory_vars.insert(name, template::layer(vars));
            file_vars.insert(name, template::layer(&group.file_vars));
        }
        skipped.extend_from_slice(&self.skipped);
        let mut listed = Vec::new();
        for (name, entry) in &self.hosts {
            let groups = self.groups_of(entry);
            let ranked = self.weakest_first(&groups, &depths);
            let mut vars = Layers::default();
            for layers in [&inventory_vars, &file_vars] {
                for group in &ranked {
                    vars.push(&layers[group]);
                }
            }
            vars.push(&template::layer(&entry.vars));
            listed.push(Host {
                name: name.clone(),
                groups: groups.into_iter().map(str::to_owned).collect(),
                vars,
                sources: vec![entry.source.clone()],
                is_from_terraform: self.is_from_terraform,
                ..Host::default()
            });
        }
        let scopes = scope::Scopes::new(&listed, overrides);
        for mut host in listed.iter().cloned() {
            connection::read(&mut host, &scopes, self, skipped).map_err(|failure| {
                failure.context(format!("{}: host {}", host.sources[0], host.name))
            })?;
            drafts.add(Draft {
                host,
                naming: Naming::Written,
                ..Draft::default()
            });
        }
        Ok(())
    }

    /// For one that is written in files. What comes from Terraform is data, and stays text.
    pub fn complete(&mut self, fetcher: &Fetcher) -> Result<()> {
        self.read_var_files(fetcher)?;
        for (name, value) in self.all_vars().flatten() {
            template::note_variable(name, value);
        }
        self.open_vault_values(fetcher)
    }

    fn all_vars(&self) -> impl Iterator<Item = &Vars> {
        let of_groups = self
            .groups
            .values()
            .flat_map(|it| [&it.vars, &it.file_vars]);
        of_groups.chain(self.hosts.values().map(|host| &host.vars))
    }

    /// Its own groups, and all those above them.
    fn groups_of<'a>(&'a self, entry: &'a HostEntry) -> IndexSet<&'a str> {
        let mut groups: IndexSet<&str> = entry.groups.iter().map(String::as_str).collect();
        groups.retain(|group| !is_implicit(group));
        let mut visited = 0;
        while let Some(group) = groups.get_index(visited).copied() {
            groups.extend(self.groups[group].parents.iter().map(String::as_str));
            visited += 1;
        }
        if groups.is_empty() {
            groups.insert("ungrouped");
        }
        groups
    }

    /// With `all`, in the order in which Ansible lays their variables over one another.
    fn weakest_first<'a>(
        &self,
        groups: &IndexSet<&'a str>,
        depths: &IndexMap<&str, usize>,
    ) -> Vec<&'a str> {
        let mut ranked: Vec<_> = groups.iter().copied().chain(["all"]).collect();
        ranked.sort_by_key(|group| (depths[group], self.groups[*group].priority(), *group));
        ranked
    }
}

impl Group {
    fn priority(&self) -> i64 {
        match self.vars.get(PRIORITY) {
            Some(Value::String(text)) => text.trim().parse().unwrap_or(1),
            Some(value) => value.as_i64().unwrap_or(1),
            None => 1,
        }
    }
}

/// Ansible has these without their being written.
fn is_implicit(group: &str) -> bool {
    matches!(group, "all" | "ungrouped")
}

/// A password is text, whatever it looks like.
fn is_password(variable: &str) -> bool {
    variable.starts_with("ansible_") && variable.contains("pass")
}
