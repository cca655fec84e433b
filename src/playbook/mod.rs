//! Playbooks: from the file as written to checked plays with compiled templates.

mod key;
mod links;
mod needs;
mod refusals;
mod set_off;
mod spec;
mod task;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::Folder;
use crate::diagnostic::{Result, error};
use crate::template::{Data, Template};
use crate::yaml::{self, Located, Text};
pub use key::{Name, TaskKey, is_or_is_item_of, numbered, without_number};
pub use needs::Need;
pub use spec::{OnFailure, PlaySpec, Run, TaskSpec, When};
pub use task::{ForEach, Policy, Task};

pub struct Playbook {
    pub plays: Vec<Play>,
    pub folder: Folder,
    /// No task can wait for a later play, so a wait for an earlier one never makes a cycle.
    pub waits_only_backwards: bool,
}

pub struct Play {
    pub name: String,
    pub stem: Name,
    pub hosts: Template,
    pub vars: Arc<Vec<(String, Data)>>,
    pub serial: Option<Template>,
    pub tasks: Vec<Task>,
    pub spec: Located<PlaySpec>,
}

/// A task, by its place in a playbook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskRef {
    pub play: usize,
    pub task: usize,
}

impl TaskRef {
    fn get(self, plays: &[Play]) -> &Task {
        &plays[self.play].tasks[self.task]
    }

    fn get_mut(self, plays: &mut [Play]) -> &mut Task {
        &mut plays[self.play].tasks[self.task]
    }
}

/// Every task of every play, in order.
fn all_tasks(plays: &[Play]) -> impl Iterator<Item = (TaskRef, &Task)> {
    plays
        .iter()
        .enumerate()
        .flat_map(|(play, Play { tasks, .. })| {
            tasks
                .iter()
                .enumerate()
                .map(move |(index, task)| (TaskRef { play, task: index }, task))
        })
}

impl Playbook {
    pub fn load(path: &Path) -> Result<Self> {
        let document = match crate::text::read(path) {
            Ok(document) => document,
            Err(failure) if path.exists() => return Err(failure),
            Err(failure) => {
                return Err(failure.hint("name a playbook, or write one with `landfall init`"));
            }
        };
        let specs: Vec<Located<PlaySpec>> = yaml::load(&document)?;
        let says_it_is_empty = document
            .text
            .lines()
            .any(|line| line.trim_start().starts_with("[]"));
        if specs.is_empty() && !says_it_is_empty {
            let problem = error!("{} has no plays", path.display());
            return Err(problem.hint("write `[]` for a playbook that is meant to be empty"));
        }
        Self::compile(specs, Folder::new(crate::text::folder_of(path)))
    }

    pub fn compile(specs: Vec<Located<PlaySpec>>, folder: Folder) -> Result<Self> {
        let mut plays: Vec<Play> = Vec::new();
        for spec in specs {
            let mut play = Play::compile(spec, &folder)?;
            let is_taken = |name: &str| plays.iter().any(|other| other.name == name);
            play.name = unique(&play.name, play.spec.name.as_ref(), "play", is_taken)?;
            for task in &mut play.tasks {
                task.key = TaskKey::new(&play.name, &task.name);
            }
            refusals::check_loop_names(&play.tasks)?;
            plays.push(play);
        }
        links::resolve(&mut plays)?;
        let waits_only_backwards = links::waits_only_backwards(&plays);
        Ok(Self {
            plays,
            folder,
            waits_only_backwards,
        })
    }

    /// With no plays.
    pub fn empty(folder: PathBuf) -> Self {
        Self {
            plays: Vec::new(),
            folder: Folder::new(folder),
            waits_only_backwards: true,
        }
    }

    pub fn task(&self, at: TaskRef) -> &Task {
        at.get(&self.plays)
    }
}

impl Play {
    fn compile(spec: Located<PlaySpec>, folder: &Folder) -> Result<Self> {
        let Some(first) = spec.hosts.first() else {
            return Err(error!("this play names no `hosts`")
                .at(&spec.place)
                .hint("write `hosts: all` for every host"));
        };
        let pattern = spec
            .hosts
            .iter()
            .map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join(",");
        let vars = Data::compile_vars(&spec.vars)?;
        let mut tasks: Vec<Task> = Vec::new();
        for written in &spec.tasks {
            let mut task = Task::compile(written, &spec, &vars, folder)?;
            let is_taken = |name: &str| tasks.iter().any(|other| other.name == name);
            task.name = unique(
                &task.name,
                written.name.as_ref(),
                "task in this play",
                is_taken,
            )?;
            tasks.push(task);
        }
        // Saying whether a name is a host's or a group's must not rename the play.
        let stem = match &spec.name {
            Some(written) => Name::Written(written.value.clone()),
            None => Name::MadeUp(pattern.replace("host=", "").replace("group=", "")),
        };
        Ok(Self {
            name: stem.text().to_owned(),
            stem,
            hosts: Template::text(&Located {
                value: pattern,
                place: first.place.clone(),
            })?,
            vars: Arc::new(vars),
            serial: spec.serial.as_ref().map(Template::text).transpose()?,
            tasks,
            spec,
        })
    }

    /// Whether a template reads a result, itself or through the play's variables.
    pub fn reads_results(&self, template: &Template) -> bool {
        let mut vars_with_results = Vec::new();
        for (name, data) in self.vars.iter() {
            if data
                .templates()
                .into_iter()
                .any(|template| reads_results_or(template, &vars_with_results))
            {
                vars_with_results.push(name);
            }
        }
        reads_results_or(template, &vars_with_results)
    }

    pub fn hooks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| task.is_hook())
    }

    pub fn create_tasks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| !task.is_hook())
    }
}

fn reads_results_or(template: &Template, vars: &[&str]) -> bool {
    template
        .references()
        .iter()
        .any(|reference| match (reference.root(), reference.part(1)) {
            ("results", _) => true,
            ("vars", Some(name)) => vars.contains(&name),
            ("vars", None) => !vars.is_empty(),
            _ => false,
        })
}

/// Names are identities in state: a written one may not repeat, and a made-up one is numbered.
fn unique(
    name: &str,
    written: Option<&Text>,
    what: &str,
    is_taken: impl Fn(&str) -> bool,
) -> Result<String> {
    if let Some(written) = written {
        if name.trim().is_empty() {
            return Err(error!("a name cannot be empty").at(&written.place));
        }
        if is_taken(name) {
            let problem = error!("another {what} is named `{name}`").at(&written.place);
            return Err(problem.hint("state tells them apart by name"));
        }
    }
    let mut unique = name.to_owned();
    let mut number = 1;
    while is_taken(&unique) {
        number += 1;
        unique = numbered(name, number);
    }
    Ok(unique)
}
