//! A group or a `use`. Its tasks stand among its play's, one after another.

use std::ops::Range;

use super::TaskSpec;
use crate::yaml::Located;

pub struct Group {
    /// With those of the groups around it. `None` where `tasks` has no name, and so adds none.
    pub name: Option<String>,
    pub spec: Located<TaskSpec>,
    pub tasks: Range<usize>,
    /// For the names in its own keys.
    pub(super) namespace: Namespace,
}

/// Where the name of a task or of a result is looked up.
#[derive(Clone)]
pub(super) struct Namespace {
    /// What may go before a task's name, as in `shop/`, the nearest last. A module sees only its own.
    pub prefixes: Vec<String>,
    /// That of each module around it, the outermost first.
    pub modules: Vec<String>,
}

impl Namespace {
    pub fn of_play() -> Self {
        Self {
            prefixes: vec![String::new()],
            modules: Vec::new(),
        }
    }

    /// That of the names which are given here.
    pub fn prefix(&self) -> &str {
        self.prefixes.last().map_or("", String::as_str)
    }

    pub fn enter_group(&mut self, name: &str) {
        self.prefixes.push(format!("{name}/"));
    }

    /// After `enter_group`.
    pub fn enter_module(&mut self) {
        let prefix = self.prefix().to_owned();
        self.prefixes = vec![prefix.clone()];
        self.modules.push(prefix);
    }

    /// A result's name in the whole playbook, from its name in a file that lies in so many modules.
    pub fn result_name(&self, play: &str, module_depth: usize, written: &str) -> String {
        match self.modules[..module_depth].last() {
            Some(module) => format!("{play}/{module}{written}"),
            None => written.to_owned(),
        }
    }
}
