//! Playbooks: from the file as written to checked plays with compiled templates.

mod key;
mod links;
mod spec;
mod task;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::Folder;
use crate::diagnostic::{Result, error};
use crate::template::{Data, Template};
use crate::yaml::{self, Located, Text};
pub use key::{Name, TaskKey, numbered, without_number};
pub use links::{Need, TaskRef};
pub use spec::{OnFailure, PlaySpec, Run, TaskSpec, When};
pub use task::{Policy, Task};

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

impl Playbook {
    pub fn load(path: &Path) -> Result<Self> {
        let document = crate::text::read(path).map_err(|e| {
            if path.exists() { e } else { e.hint("name a playbook, or write one with `landfall init`") }
        })?;
        let specs: Vec<Located<PlaySpec>> = yaml::load(&document)?;
        if specs.is_empty() && document.text.lines().all(|line| !line.trim_start().starts_with("[]")) {
            return Err(
                error!("{} has no plays", path.display()).hint("write `[]` for a playbook that is meant to be empty")
            );
        }
        Self::compile(specs, Folder::new(crate::text::folder_of(path)))
    }

    pub fn compile(specs: Vec<Located<PlaySpec>>, folder: Folder) -> Result<Self> {
        let mut plays: Vec<Play> = Vec::new();
        for spec in specs {
            let mut play = Play::compile(spec, &folder)?;
            play.name = unique(&play.name, play.spec.name.as_ref(), "play", |name| {
                plays.iter().any(|other| other.name == name)
            })?;
            for task in &mut play.tasks {
                task.key = TaskKey::new(&play.name, &task.name);
            }
            plays.push(play);
        }
        links::resolve(&mut plays)?;
        let waits_only_backwards = links::waits_only_backwards(&plays);
        Ok(Self { plays, folder, waits_only_backwards })
    }

    /// With no plays.
    pub fn empty(folder: PathBuf) -> Self {
        Self { plays: Vec::new(), folder: Folder::new(folder), waits_only_backwards: true }
    }

    pub fn task(&self, at: TaskRef) -> &Task {
        &self.plays[at.play].tasks[at.task]
    }
}

impl Play {
    fn compile(spec: Located<PlaySpec>, folder: &Folder) -> Result<Self> {
        let first = spec.hosts.first().ok_or_else(|| {
            error!("this play names no `hosts`").at(&spec.place).hint("write `hosts: all` for every host")
        })?;
        let pattern = spec.hosts.iter().map(|part| part.as_str()).collect::<Vec<_>>().join(",");
        let vars = spec
            .vars
            .iter()
            .map(|(name, value)| Ok((name.clone(), Data::compile(value)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut tasks: Vec<Task> = Vec::new();
        for written in &spec.tasks {
            let mut task = Task::compile(written, &spec, &vars, folder)?;
            task.name = unique(&task.name, written.name.as_ref(), "task in this play", |name| {
                tasks.iter().any(|other| other.name == name)
            })?;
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
            hosts: Template::text(&Located { value: pattern, place: first.place.clone() })?,
            vars: Arc::new(vars),
            serial: spec.serial.as_ref().map(Template::text).transpose()?,
            tasks,
            spec,
        })
    }

    /// Whether a template reads a result, itself or through the play's variables.
    pub fn reads_results(&self, template: &Template) -> bool {
        let mut through = Vec::new();
        let reads = |template: &Template, through: &[&str]| {
            template.references().iter().any(|reference| match (reference.root(), reference.part(1)) {
                ("results", _) => true,
                ("vars", Some(name)) => through.contains(&name),
                ("vars", None) => !through.is_empty(),
                _ => false,
            })
        };
        for (name, data) in self.vars.iter() {
            if data.templates().into_iter().any(|template| reads(template, &through)) {
                through.push(name);
            }
        }
        reads(template, &through)
    }

    pub fn hooks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.tasks.iter().enumerate().filter(|(_, task)| task.is_hook())
    }

    pub fn create_tasks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.tasks.iter().enumerate().filter(|(_, task)| !task.is_hook())
    }
}

/// Names are identities in state: a written one may not repeat, and a made-up one is numbered.
fn unique(name: &str, written: Option<&Text>, what: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
    match written {
        Some(written) if name.trim().is_empty() => Err(error!("a name cannot be empty").at(&written.place)),
        Some(written) if is_taken(name) => {
            Err(error!("another {what} is named `{name}`").at(&written.place).hint("state tells them apart by name"))
        }
        _ => Ok(std::iter::once(name.to_owned())
            .chain((2..).map(|n| numbered(name, n)))
            .find(|name| !is_taken(name))
            .unwrap_or_default()),
    }
}
