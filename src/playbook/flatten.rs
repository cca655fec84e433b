//! Turns a play's groups and modules into one list of tasks, each with its whole name.

use super::group::Group;
use super::inherited::Inherited;
use super::key::{TaskKey, unique};
use super::variables::Variable;
use super::{Task, TaskSpec, refusals};
use crate::action::Folder;
use crate::diagnostic::{Error, Result};
use crate::yaml::{Located, Vars};

pub(super) struct Flattener<'a> {
    pub play: &'a str,
    /// The playbook's.
    pub root: &'a Folder,
    pub tasks: Vec<Task>,
    pub groups: Vec<Group>,
}

impl Flattener<'_> {
    pub fn add_all(&mut self, specs: &[Located<TaskSpec>], inherited: &Inherited) -> Result<()> {
        for spec in specs {
            let added = if spec.is_group() {
                self.add_group(spec, inherited)
            } else {
                self.add_task(spec, inherited)
            };
            added.map_err(|failure| failure.at(&spec.place))?;
        }
        Ok(())
    }

    fn add_task(&mut self, spec: &Located<TaskSpec>, inherited: &Inherited) -> Result<()> {
        let mut task = Task::compile(spec, inherited)?;
        task.name = self.unique_name(&task.name, spec)?;
        task.key = TaskKey::new(self.play, &task.name);
        self.tasks.push(task);
        Ok(())
    }

    fn add_group(&mut self, spec: &Located<TaskSpec>, outer: &Inherited) -> Result<()> {
        refusals::check_group_keys(spec)?;
        let index = self.groups.len();
        let name = match name_of_group(spec) {
            Some(own) => {
                Some(self.unique_name(&format!("{}{own}", outer.namespace.prefix()), spec)?)
            }
            None => None,
        };
        let mut inherited = outer.clone();
        inherited.add(spec)?;
        inherited.groups.push(index);
        if spec.for_each.is_some() {
            inherited.looping_group = Some((index, inherited.conditions.len()));
        }
        if let Some(name) = &name {
            inherited.namespace.enter_group(name);
            inherited.is_named &= spec.name.is_some();
        }
        self.groups.push(Group {
            name,
            spec: spec.clone(),
            tasks: 0..0,
            namespace: outer.namespace.clone(),
        });

        let start = self.tasks.len();
        self.add_body(spec, inherited)?;
        self.groups[index].tasks = start..self.tasks.len();
        refusals::check_group_is_obeyed(spec, &self.tasks[start..])
    }

    fn add_body(&mut self, spec: &TaskSpec, mut inherited: Inherited) -> Result<()> {
        if let Some(tasks) = &spec.tasks {
            return self.add_all(tasks, &inherited);
        }
        let (Some(r#use), Some(module)) = (&spec.r#use, &spec.module) else {
            unreachable!("every `use` has been read");
        };
        inherited.namespace.enter_module();
        inherited.folder = self.root.moved_to(&module.folder).map_err(Error::new)?;
        let no_inputs = Vars::new();
        let with = spec.with.as_deref().unwrap_or(&no_inputs);
        let inputs = Variable::of_inputs(module, r#use, with, inherited.module_depth())?;
        inherited.variables.extend(inputs);
        self.add_all(&module.spec.tasks, &inherited)
    }

    fn unique_name(&self, name: &str, spec: &TaskSpec) -> Result<String> {
        let is_taken = |name: &str| {
            let mut groups = self.groups.iter();
            self.tasks.iter().any(|task| task.name == name)
                || groups.any(|group| group.name.as_deref() == Some(name))
        };
        unique(name, spec.name.as_ref(), "task in this play", is_taken)
    }
}

/// A `use` is named after its module's folder, unless it has a name.
fn name_of_group(spec: &TaskSpec) -> Option<String> {
    if let Some(written) = &spec.name {
        return Some(written.value.clone());
    }
    let folder = spec.module.as_ref()?.folder.file_name();
    Some(folder.map_or("module".into(), |name| name.to_string_lossy().into()))
}
