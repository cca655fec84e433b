//! Ansible inventories: INI, YAML, and the `ansible_*` resources of a Terraform state.

mod arguments;
mod connection;
mod files;
mod ini;
mod ranges;
mod state;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::draft::{Draft, Drafts, Naming};
use super::{Host, Skipped};
use crate::diagnostic::{Place, Result, error};
use crate::template::{self, Layer, Layers};
pub use files::read_yaml;
pub use ini::read_ini;
pub use state::from_state;

type Vars = Map<String, Value>;

#[derive(Default)]
pub struct Model {
    folder: PathBuf,
    hosts: IndexMap<String, Member>,
    groups: IndexMap<String, Group>,
    skipped: Vec<Skipped>,
    is_from_terraform: bool,
}

#[derive(Default)]
struct Member {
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
    fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), groups: [("all".to_owned(), Group::default())].into(), ..Self::default() }
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    fn add_member(&mut self, name: &str, group: &str, vars: &Vars, source: &str) {
        self.group(group);
        let member = self
            .hosts
            .entry(name.to_owned())
            .or_insert_with(|| Member { source: source.to_owned(), ..Member::default() });
        member.groups.insert(group.to_owned());
        member.vars.extend(vars.clone());
    }

    /// Adds the hosts of a pattern such as `web[01:20]:2222`.
    fn add_members(&mut self, pattern: &str, group: &str, mut vars: Vars, source: &Path, place: &Place) -> Result<()> {
        let (names, port) = ranges::expand(pattern, self.hosts.len()).map_err(|e| e.at(place))?;
        if let Some(port) = port {
            vars.entry("ansible_port").or_insert(port.into());
        }
        names.iter().for_each(|name| self.add_member(name, group, &vars, &source.display().to_string()));
        Ok(())
    }

    pub fn group_names(&self) -> impl Iterator<Item = String> {
        self.groups.keys().filter(|name| !matches!(name.as_str(), "all" | "ungrouped")).cloned()
    }

    /// How far each group is from the top. Deeper groups' variables win.
    fn depths(&self) -> Result<IndexMap<&str, usize>> {
        let mut graph = petgraph::graphmap::DiGraphMap::<&str, ()>::new();
        for (name, group) in &self.groups {
            graph.add_node(name);
            group.parents.iter().for_each(|parent| _ = graph.add_edge(parent, name, ()));
        }
        let order = petgraph::algo::toposort(&graph, None)
            .map_err(|cycle| error!("the group `{}` is among its own children", cycle.node_id()))?;
        let mut depths = IndexMap::<&str, usize>::new();
        for name in order {
            let above = self.groups[name].parents.iter().map(|parent| depths[parent.as_str()]).max();
            depths.insert(name, if name == "all" { 0 } else { above.unwrap_or(0) + 1 });
        }
        Ok(depths)
    }

    pub fn add_hosts(&self, drafts: &mut Drafts, skipped: &mut Vec<Skipped>) -> Result<()> {
        let depths = self.depths()?;
        let layers: IndexMap<&str, [Layer; 2]> = self
            .groups
            .iter()
            .map(|(name, group)| (name.as_str(), [&group.vars, &group.file_vars].map(template::layer)))
            .collect();
        skipped.extend(self.skipped.iter().cloned());
        for (name, member) in &self.hosts {
            let mut groups: IndexSet<&str> =
                member.groups.iter().map(String::as_str).filter(|g| !matches!(*g, "all" | "ungrouped")).collect();
            let mut visited = 0;
            while let Some(group) = groups.get_index(visited).copied() {
                groups.extend(self.groups[group].parents.iter().map(String::as_str));
                visited += 1;
            }
            if groups.is_empty() {
                groups.insert("ungrouped");
            }
            let mut ranked: Vec<_> =
                groups.iter().copied().chain(["all"]).filter(|group| layers.contains_key(group)).collect();
            ranked.sort_by_key(|group| {
                (
                    depths[group],
                    self.groups[*group].vars.get("ansible_group_priority").and_then(Value::as_i64).unwrap_or(1),
                    *group,
                )
            });
            let mut vars = Layers::default();
            (0..2).for_each(|origin| ranked.iter().for_each(|group| vars.push(&layers[group][origin])));
            vars.push(&template::layer(&member.vars));
            let reached = connection::read(name, &vars, &self.folder, skipped)
                .map_err(|e| e.context(format!("{}: host {name}", member.source)))?;
            let host = Host {
                name: name.clone(),
                groups: groups.into_iter().map(str::to_owned).collect(),
                vars,
                sources: vec![member.source.clone()],
                is_from_terraform: self.is_from_terraform,
                ..reached
            };
            drafts.add(Draft { host, naming: Naming::Written, ..Draft::default() });
        }
        Ok(())
    }
}
