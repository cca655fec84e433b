//! Each resource that has provisioners is a group, and an output in every module on the way to it.

use std::collections::HashSet;

use super::block::Declaration;
use super::module::{Call, Module};
use super::names::{as_word, first_free};

pub struct Group<'a> {
    pub module: &'a Module,
    pub resource: &'a Declaration,
    /// The name that it has in its own module.
    pub own_name: String,
    /// From the innermost to the root's.
    pub callers: Vec<Caller<'a>>,
}

/// A module that passes a group's output on.
pub struct Caller<'a> {
    pub module: &'a Module,
    pub call: &'a Call,
    /// The group's name in that module.
    pub name: String,
}

impl<'a> Group<'a> {
    /// Those of a module and of all below it. Their names rest on nothing that calls it.
    pub fn all_in(module: &'a Module) -> Vec<Self> {
        let mut names = Names::default();
        let mut groups = Vec::new();
        let resources = module.declarations.iter().filter(|it| it.is_provisioned());
        for resource in resources.clone() {
            let short = as_word(resource.label(1));
            let namesakes = resources.clone().filter(|it| as_word(it.label(1)) == short);
            let mut wanted = vec![as_word(&resource.address())];
            if namesakes.count() == 1 {
                wanted.insert(0, short);
            }
            groups.push(Self {
                module,
                resource,
                own_name: names.take(&wanted),
                callers: Vec::new(),
            });
        }
        for call in &module.calls {
            for mut group in Self::all_in(&call.module) {
                let wanted = as_word(&format!("{}_{}", call.name(), group.name()));
                let name = names.take(&[wanted]);
                group.callers.push(Caller { module, call, name });
                groups.push(group);
            }
        }
        groups
    }

    /// In the outermost module so far, which in the end is the root.
    pub fn name(&self) -> &str {
        self.callers.last().map_or(&self.own_name, |it| &it.name)
    }

    pub fn address(&self) -> String {
        self.module.address_of(self.resource)
    }
}

pub fn output_for(group: &str) -> String {
    format!("landfall_{group}")
}

pub fn secret_output_for(group: &str) -> String {
    format!("landfall_{group}_secrets")
}

/// The outputs that one module's groups have taken.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn take(&mut self, wanted: &[String]) -> String {
        let outputs = |name: &str| [output_for(name), secret_output_for(name)];
        let name = first_free(wanted, |name| {
            !["all", "local"].contains(&name) && !outputs(name).iter().any(|it| self.0.contains(it))
        });
        self.0.extend(outputs(&name));
        name
    }
}
