//! The results that a task reads, and the tasks that register them.

use super::task::reads_item;
use super::{Play, Task, TaskRef, When, all_tasks};
use crate::diagnostic::{Place, Result, error};
use crate::template::Reference;

const FIELDS: &[&str] = &["stdout", "stderr", "status", "by_host"];
const FIELDS_OF_LOOP: &[&str] = &["by_item", "by_host"];

/// A result that a task reads.
#[derive(Clone)]
pub struct Need {
    pub name: String,
    pub producer: TaskRef,
    pub by_host: bool,
    pub place: Place,
}

pub(super) fn of_task(plays: &[Play], at: TaskRef) -> Result<Vec<Need>> {
    refuse_second_register(plays, at)?;
    let task = at.get(plays);
    if let Some(target) = &task.delegate_to
        && target.reads("results")
    {
        let problem =
            error!("`delegate_to` must be known before anything runs, so it cannot read a result");
        return Err(problem.at(target.place()));
    }
    if let (Some(target), Some(_)) = (&task.delegate_to, &task.for_each)
        && reads_item(target)
    {
        let problem =
            error!("all items of a loop run on one host, so `delegate_to` cannot read `item`");
        return Err(problem
            .at(target.place())
            .hint("put the task in a play on those hosts"));
    }
    let mut needs: Vec<Need> = Vec::new();
    for template in task.templates(&plays[at.play].vars) {
        for reference in template
            .references()
            .iter()
            .filter(|reference| reference.root() == "results")
        {
            let place = template.place_of(reference.offset);
            let need =
                resolve(plays, at, reference, &place).map_err(|failure| failure.at(&place))?;
            if !needs
                .iter()
                .any(|known| known.name == need.name && known.by_host == need.by_host)
            {
                needs.push(need);
            }
        }
    }
    Ok(needs)
}

fn refuse_second_register(plays: &[Play], at: TaskRef) -> Result<()> {
    let Some(name) = &plays[at.play].spec.tasks[at.task].register else {
        return Ok(());
    };
    if producer_of(plays, name).is_some_and(|(first, _)| first < at) {
        return Err(error!("another task registers `{}`", name.value).at(&name.place));
    }
    Ok(())
}

fn producer_of<'a>(plays: &'a [Play], name: &str) -> Option<(TaskRef, &'a Task)> {
    all_tasks(plays).find(|(_, task)| task.register.as_deref() == Some(name))
}

fn resolve(plays: &[Play], reader: TaskRef, reference: &Reference, place: &Place) -> Result<Need> {
    let Some(name) = reference.part(1) else {
        return Err(error!(
            "name the result outright, as in `results.token`, so that the task can wait for it"
        ));
    };
    let Some((producer, producing)) = producer_of(plays, name) else {
        let registered = all_tasks(plays).filter_map(|(_, task)| task.register.as_ref());
        return Err(error!("no task registers `{name}`").suggest(name, registered));
    };
    let field = reference.part(2);
    let (what, fields) = match producing.for_each {
        Some(_) => ("a loop's result", FIELDS_OF_LOOP),
        None => ("a result", FIELDS),
    };
    if let Some(field) = field
        && !fields.contains(&field)
    {
        return Err(error!("{what} has no `{field}`").suggest(field, fields));
    }
    if is_made_too_late(plays, producer, reader) {
        let reading = reader.get(plays);
        return Err(error!(
            "`{}` reads `results.{name}` before `{}` has made it",
            reading.name, producing.name
        ));
    }
    Ok(Need {
        name: name.to_owned(),
        producer,
        by_host: field == Some("by_host"),
        place: place.clone(),
    })
}

fn is_made_too_late(plays: &[Play], producer: TaskRef, reader: TaskRef) -> bool {
    let is_in_same_play = producer.play == reader.play;
    match (producer.get(plays).when, reader.get(plays).when) {
        (When::Create, When::Destroy) => false,
        (When::Destroy, When::Create) => true,
        // At destroy time the plays run from the last to the first.
        (When::Destroy, When::Destroy) if !is_in_same_play => producer.play < reader.play,
        _ => is_in_same_play && producer.task >= reader.task,
    }
}
