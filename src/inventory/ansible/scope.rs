//! What the Jinja in a connection variable sees.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::inventory::Host;
use crate::template::{self, Layer, Layers, OVERRIDES, Value};
use crate::text;

pub struct Scopes<'a> {
    hosts: &'a [Host],
    /// The variables of the command line.
    overrides: &'a Layer,
    /// Made only if some variable holds Jinja.
    groups: OnceCell<Value>,
}

impl<'a> Scopes<'a> {
    pub fn new(hosts: &'a [Host], overrides: &'a Layer) -> Self {
        Self {
            hosts,
            overrides,
            groups: OnceCell::new(),
        }
    }

    pub fn of(&self, host: &Host) -> Value {
        template::scope([
            ("host", described(host)),
            ("vars", vars(host).with(self.overrides).into_value()),
            (
                OVERRIDES,
                Layers::default().with(self.overrides).into_value(),
            ),
            ("groups", self.groups.get_or_init(|| self.groups()).clone()),
        ])
    }

    fn groups(&self) -> Value {
        let mut groups = IndexMap::from([("ungrouped", Vec::new())]);
        for host in self.hosts {
            let described = described(host);
            let own = host.groups.iter().map(String::as_str);
            for group in own.filter(|group| *group != "all").chain(["all"]) {
                groups.entry(group).or_default().push(described.clone());
            }
        }
        Value::from_iter(groups)
    }
}

/// Where `ansible_host` is not set, the address is the name.
fn described(host: &Host) -> Value {
    let groups = host.groups.iter().map(String::as_str);
    Value::from_iter([
        ("name", Value::from(&host.name)),
        ("address", Value::from(&host.name)),
        ("groups", Value::from_iter(groups)),
        ("vars", vars(host).into_value()),
    ])
}

fn vars(host: &Host) -> Layers {
    let file = Path::new(&host.sources[0]);
    let folder = text::without_dots(&text::folder_of(file));
    let own = [("inventory_dir".into(), folder.to_string_lossy().into())];
    host.vars.clone().with(&Arc::new(own.into()))
}
