//! Resolves the names by which tasks point at each other: `depends_on`, `triggered_by`, `results`.

use super::spec::When;
use super::{Play, Policy, Task};
use crate::diagnostic::{Place, Result, error};
use crate::yaml::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskRef {
    pub play: usize,
    pub task: usize,
}

/// A result that a task reads.
#[derive(Clone)]
pub struct Need {
    pub name: String,
    pub producer: TaskRef,
    pub by_host: bool,
    pub place: Place,
}

fn tasks(plays: &[Play]) -> impl Iterator<Item = (TaskRef, &Task)> + Clone {
    plays
        .iter()
        .enumerate()
        .flat_map(|(play, p)| p.tasks.iter().enumerate().map(move |(task, t)| (TaskRef { play, task }, t)))
}

pub fn resolve(plays: &mut [Play]) -> Result<()> {
    let all: Vec<_> = tasks(plays).map(|(at, _)| at).collect();
    for at in &all {
        let (needs, depends_on, set_off_by) =
            (needs(plays, *at)?, depends_on(plays, *at)?, set_off_by(&plays[at.play], at.task)?);
        let task = &mut plays[at.play].tasks[at.task];
        (task.needs, task.depends_on, task.set_off_by) = (needs, depends_on, set_off_by);
    }
    link_named_sources(plays, &all);
    for (play, Play { spec, .. }) in plays.iter().enumerate() {
        spec.depends_on.iter().try_for_each(|name| find(plays, play, name).map(drop))?;
    }
    all.into_iter().try_for_each(|at| check_foresight(plays, at))
}

fn link_named_sources(plays: &mut [Play], all: &[TaskRef]) {
    let commands: Vec<_> = tasks(plays).filter(|(_, task)| task.action.is_local()).map(|(at, _)| at).collect();
    for reader in all {
        for builder in commands.iter().take_while(|builder| *builder < reader) {
            let sources = plays[reader.play].tasks[reader.task].action.sources();
            if sources.iter().any(|path| plays[builder.play].tasks[builder.task].action.seems_to_build(path)) {
                plays[reader.play].tasks[reader.task].presumed_builders.push(*builder);
                plays[builder.play].tasks[builder.task].presumed_readers.push(*reader);
            }
        }
    }
}

fn needs(plays: &[Play], at: TaskRef) -> Result<Vec<Need>> {
    let (play, mut needs) = (&plays[at.play], Vec::<Need>::new());
    let task = &play.tasks[at.task];
    if let Some(written) = play.spec.tasks[at.task]
        .register
        .as_ref()
        .filter(|name| tasks(plays).any(|(other, t)| other < at && t.register.as_ref() == Some(name)))
    {
        return Err(error!("another task registers `{}`", written.value).at(&written.place));
    }
    if let Some(target) = task.delegate_to.as_ref().filter(|target| target.reads("results")) {
        return Err(
            error!("`delegate_to` must be known before anything runs, so it cannot read a result").at(target.place())
        );
    }
    for template in task.templates(&play.vars) {
        for reference in template.references().iter().filter(|reference| reference.root() == "results") {
            let place = template.place_of(reference.offset);
            let name = reference.part(1).ok_or_else(|| {
                error!("name the result outright, as in `results.token`, so that the task can wait for it").at(&place)
            })?;
            let (producer, producing) =
                tasks(plays).find(|(_, task)| task.register.as_deref() == Some(name)).ok_or_else(|| {
                    error!("no task registers `{name}`")
                        .at(&place)
                        .suggest(name, tasks(plays).filter_map(|(_, task)| task.register.as_ref()))
                })?;
            const FIELDS: [&str; 4] = ["stdout", "stderr", "status", "by_host"];
            if let Some(field) = reference.part(2).filter(|field| !FIELDS.contains(field)) {
                return Err(error!("a result has no `{field}`").at(&place).suggest(field, FIELDS));
            }
            let comes_later = match (task.when, producing.when) {
                (When::Create, When::Destroy) => true,
                (When::Destroy, When::Create) => false,
                (When::Destroy, When::Destroy) if producer.play != at.play => producer.play < at.play,
                _ => producer.play == at.play && producer.task >= at.task,
            };
            if comes_later {
                return Err(
                    error!("`{}` reads `results.{name}` before `{}` has made it", task.name, producing.name).at(&place)
                );
            }
            let by_host = reference.part(2) == Some("by_host");
            if !needs.iter().any(|need| need.name == name && need.by_host == by_host) {
                needs.push(Need { name: name.to_owned(), producer, by_host, place });
            }
        }
    }
    Ok(needs)
}

/// A task of the same play, else a play, else the one task of that name, else `play/task`.
fn find(plays: &[Play], from: usize, name: &Text) -> Result<Vec<TaskRef>> {
    let named: Vec<_> = tasks(plays).filter(|(_, task)| task.name == name.value).map(|(at, _)| at).collect();
    let qualified = |(at, task): &(TaskRef, &Task)| format!("{}/{}", plays[at.play].name, task.name);
    if let Some(play) =
        plays.iter().position(|play| play.name == name.value).filter(|play| *play != from || named.is_empty())
    {
        let last =
            |when| tasks(plays).filter(|(at, task)| at.play == play && task.when == when).last().map(|(at, _)| at);
        return Ok([When::Create, When::Destroy].into_iter().filter_map(last).collect());
    }
    match (named.iter().find(|at| at.play == from), &named[..]) {
        (Some(at), _) | (None, [at]) => Ok(vec![*at]),
        (None, []) => {
            tasks(plays).find(|found| qualified(found) == name.value).map(|(at, _)| vec![at]).ok_or_else(|| {
                let names = plays.iter().map(|play| &play.name).chain(tasks(plays).map(|(_, task)| &task.name));
                error!("`{}` names no task or play", name.value).at(&name.place).suggest(name, names)
            })
        }
        (None, [first, ..]) => Err(error!("several plays have a task named `{}`", name.value)
            .at(&name.place)
            .hint(format!("name its play too, as in `{}/{}`", plays[first.play].name, name.value))),
    }
}

fn depends_on(plays: &[Play], at: TaskRef) -> Result<Vec<TaskRef>> {
    let (play, task) = (&plays[at.play], &plays[at.play].tasks[at.task]);
    let is_first = play.tasks.iter().position(|task| task.when == When::Create) == Some(at.task);
    let mut found = Vec::new();
    for name in play.spec.depends_on.iter().filter(|_| is_first).chain(&play.spec.tasks[at.task].depends_on) {
        let named = find(plays, at.play, name)?;
        let alike: Vec<_> =
            named.iter().filter(|other| plays[other.play].tasks[other.task].when == task.when).collect();
        if alike.is_empty() && task.when == When::Create && !plays.iter().any(|play| play.name == name.value) {
            return Err(
                error!("`{}` is a destroy hook, which a create task cannot wait for", name.value).at(&name.place)
            );
        }
        found.extend(alike);
    }
    Ok(found)
}

fn set_off_by(play: &Play, index: usize) -> Result<Vec<usize>> {
    let is_create = |other: &usize| play.tasks[*other].when == When::Create;
    let task = &play.tasks[index];
    let Some(names) = &play.spec.tasks[index].triggered_by else {
        return Ok((0..index)
            .filter(|other| is_create(other) && is_create(&index) && !task.action.is_file())
            .collect());
    };
    if task.action.is_file() || task.when == When::Destroy {
        return Err(error!("only a create-time command can have `triggered_by`").at(&task.place.find("triggered_by")));
    }
    let find = |name: &Text| {
        let found = (0..play.tasks.len()).filter(is_create).find(|other| play.tasks[*other].name == name.value);
        let found = found.ok_or_else(|| {
            error!("this play has no create task named `{}`", name.value)
                .suggest(name, play.tasks.iter().map(|task| &task.name))
        })?;
        if found >= index && !play.tasks[found].action.is_file() {
            return Err(error!(
                "`{}` does not come earlier, and of later tasks only a `file` can set a task off",
                name.value
            ));
        }
        Ok(found)
    };
    names.iter().map(|name| find(name).map_err(|e| e.at(&name.place))).collect()
}

/// A task that fires before a file changes has to render that file in advance.
fn check_foresight(plays: &[Play], at: TaskRef) -> Result<()> {
    let play = &plays[at.play];
    let task = &play.tasks[at.task];
    for file in task.set_off_by.iter().filter(|other| **other > at.task).map(|other| &play.tasks[*other]) {
        if let Some(need) =
            file.needs.iter().find(|need| need.producer.play == at.play && need.producer.task >= at.task)
        {
            return Err(error!(
                "`{}` cannot foresee whether `{}` will change, since that reads a result made later",
                task.name, file.name
            )
            .at(&need.place)
            .hint(format!("move the task that registers `{}` above `{}`", need.name, task.name)));
        }
    }
    Ok(())
}

impl Play {
    /// The commands that need the `run: on_change` file at `index` to have been sent.
    pub fn consumers(&self, index: usize) -> impl Iterator<Item = usize> {
        let is_staged = self.tasks[index].action.is_file() && self.tasks[index].policy == Policy::OnChange;
        let consumes = move |task: &Task| {
            task.set_off_by.contains(&index) && (task.policy != Policy::Always || task.names_its_triggers)
        };
        (index + 1..if is_staged { self.tasks.len() } else { 0 }).filter(move |later| consumes(&self.tasks[*later]))
    }

    /// The later tasks that deciding on the task at `index` looks ahead to.
    pub fn foreseen(&self, index: usize) -> impl Iterator<Item = usize> {
        self.consumers(index).chain(self.tasks[index].set_off_by.iter().copied().filter(move |other| *other > index))
    }
}

pub(super) fn waits_only_backwards(plays: &[Play]) -> bool {
    for (index, play) in plays.iter().enumerate() {
        for task in &play.tasks {
            let mut awaited = task.depends_on.iter().chain(task.needs.iter().map(|need| &need.producer));
            let waits_forwards = task.when == When::Create && awaited.any(|other| other.play > index);
            // Who reads a product is known only once paths are rendered, and may be an earlier play.
            let may_be_awaited = index > 0 && !task.action.produces().is_empty();
            if waits_forwards || may_be_awaited {
                return false;
            }
        }
    }
    true
}
