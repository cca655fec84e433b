//! The hosts that inventory.yml declares: by a group's `from`, or one by one under `hosts`.

mod groups;
mod hosts;

use std::collections::HashMap;

use super::draft::{Draft, Drafts};
use super::settings::Settings;
use super::{Absent, Host, Root, Skipped, Source};
use crate::connection::Key;
use crate::diagnostic::Result;
use crate::template::unknown;
use crate::template::{Layer, Layers, Template, Value};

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
}

/// `None` where it is not written, null or empty.
fn render(template: &Option<Template>, scope: &Value) -> Result<Option<String>> {
    match template {
        Some(template) => unknown::or_mark(template.optional(scope)),
        None => Ok(None),
    }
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
