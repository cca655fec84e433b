//! A group or a `use`. Its tasks stand among its play's, one after another.

use std::ops::Range;

use super::TaskSpec;
use crate::yaml::Located;

pub struct Group {
    /// With those of the groups around it. `None` where `tasks` has no name, and so adds none.
    pub name: Option<String>,
    pub spec: Located<TaskSpec>,
    /// In the order in which they run. Its body is its `tasks`, or its module's.
    pub before: Range<usize>,
    pub body: Range<usize>,
    pub rescue: Range<usize>,
    pub after: Range<usize>,
    /// Its `on_failure` is `continue`, and that is for once its rescue has run.
    pub continues_after_rescue: bool,
    /// For the names in its own keys.
    pub(super) namespace: Namespace,
}

impl Group {
    pub fn tasks(&self) -> Range<usize> {
        self.before.start..self.after.end
    }

    pub fn rescues(&self, task: usize) -> bool {
        !self.rescue.is_empty() && self.body.contains(&task)
    }
}

/// A group that has a `for_each`, all of whose tasks share its items.
#[derive(Clone, Copy, PartialEq)]
pub struct LoopingGroup {
    pub group: usize,
    /// How many of a task's conditions are that group's, or come from further out.
    pub outer_conditions: usize,
}

/// Where a task stands that runs for the sake of a group's body, and not by its own record.
#[derive(Clone, Copy)]
pub struct Duty {
    pub group: usize,
    pub part: Part,
    /// How many of the task's conditions are its group's, or come from further out.
    pub outer_conditions: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Before,
    Rescue,
    After,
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

    /// A result's name in the whole playbook, from its name in a file inside `module_depth` modules.
    pub fn result_name(&self, play: &str, module_depth: usize, written: &str) -> String {
        match self.modules[..module_depth].last() {
            Some(module) => format!("{play}/{module}{written}"),
            None => written.to_owned(),
        }
    }
}
