//! Resolves the names by which tasks point at each other.

use super::{Play, TaskRef, When, all_tasks, needs, set_off};
use crate::diagnostic::{Result, error};
use crate::yaml::Text;

pub fn resolve(plays: &mut [Play]) -> Result<()> {
    let all: Vec<_> = all_tasks(plays).map(|(at, _)| at).collect();
    for &at in &all {
        at.get_mut(plays).needs = needs::of_task(plays, at)?;
        at.get_mut(plays).depends_on = depends_on(plays, at)?;
        at.get_mut(plays).may_be_set_off_by = set_off::may_be_set_off_by(&plays[at.play], at.task)?;
        at.get_mut(plays).only_reloads_on = set_off::only_reloads_on(&plays[at.play], at.task)?;
    }
    link_presumed_builders(plays, &all);
    // A play with no create task has yet to have its names looked up.
    for (index, play) in plays.iter().enumerate() {
        for name in &play.spec.depends_on {
            find(plays, index, name)?;
        }
    }
    for at in all {
        set_off::check_foresight(&plays[at.play], at)?;
    }
    Ok(())
}

fn link_presumed_builders(plays: &mut [Play], all: &[TaskRef]) {
    let local: Vec<_> = all
        .iter()
        .copied()
        .filter(|at| at.get(plays).action.runs_locally())
        .collect();
    for &reader in all {
        for &builder in local.iter().take_while(|builder| **builder < reader) {
            let sources = reader.get(plays).action.sources();
            if sources
                .iter()
                .any(|path| builder.get(plays).action.seems_to_build(path))
            {
                reader.get_mut(plays).presumed_builders.push(builder);
                builder.get_mut(plays).presumed_readers.push(reader);
            }
        }
    }
}

/// A play's own `depends_on` goes to its first create task.
fn depends_on(plays: &[Play], at: TaskRef) -> Result<Vec<TaskRef>> {
    let play = &plays[at.play];
    let when = at.get(plays).when;
    let mut names = Vec::new();
    if play
        .create_tasks()
        .next()
        .is_some_and(|(first, _)| first == at.task)
    {
        names.extend(&play.spec.depends_on);
    }
    names.extend(&play.spec.tasks[at.task].depends_on);

    let mut awaited = Vec::new();
    for name in names {
        let mut named = find(plays, at.play, name)?;
        named.retain(|other| other.get(plays).when == when);
        let names_a_play = plays.iter().any(|play| play.name == name.value);
        if named.is_empty() && when == When::Create && !names_a_play {
            let problem = error!(
                "`{}` is a destroy hook, which a create task cannot wait for",
                name.value
            );
            return Err(problem.at(&name.place));
        }
        awaited.extend(named);
    }
    Ok(awaited)
}

/// A play, else a task of the play `from`, else the one task of that name, else `play/task`.
/// A play's own name yields to a task's.
fn find(plays: &[Play], from: usize, name: &Text) -> Result<Vec<TaskRef>> {
    let namesakes: Vec<_> = all_tasks(plays)
        .filter(|(_, task)| task.name == name.value)
        .map(|(at, _)| at)
        .collect();
    if let Some(play) = plays.iter().position(|play| play.name == name.value)
        && (play != from || namesakes.is_empty())
    {
        return Ok(last_tasks(plays, play));
    }
    if let Some(neighbour) = namesakes.iter().find(|at| at.play == from) {
        return Ok(vec![*neighbour]);
    }
    match namesakes[..] {
        [] => Ok(vec![find_in_named_play(plays, name)?]),
        [only] => Ok(vec![only]),
        [first, ..] => Err(error!("several plays have a task named `{}`", name.value)
            .at(&name.place)
            .hint(format!(
                "name its play too, as in `{}/{}`",
                plays[first.play].name, name.value
            ))),
    }
}

/// Its last create task and its last hook.
fn last_tasks(plays: &[Play], play: usize) -> Vec<TaskRef> {
    let last_create_task = plays[play].create_tasks().last();
    let last_hook = plays[play].hooks().last();
    last_create_task
        .into_iter()
        .chain(last_hook)
        .map(|(task, _)| TaskRef { play, task })
        .collect()
}

fn find_in_named_play(plays: &[Play], name: &Text) -> Result<TaskRef> {
    for (at, task) in all_tasks(plays) {
        if format!("{}/{}", plays[at.play].name, task.name) == name.value {
            return Ok(at);
        }
    }
    let play_names = plays.iter().map(|play| &play.name);
    let task_names = all_tasks(plays).map(|(_, task)| &task.name);
    Err(error!("`{}` names no task or play", name.value)
        .at(&name.place)
        .suggest(name, play_names.chain(task_names)))
}

pub(super) fn waits_only_backwards(plays: &[Play]) -> bool {
    for (at, task) in all_tasks(plays) {
        let mut awaited = task
            .depends_on
            .iter()
            .chain(task.needs.iter().map(|need| &need.producer));
        let waits_forwards = !task.is_hook() && awaited.any(|other| other.play > at.play);
        // Who reads a product is known only once paths are rendered, and may be an earlier play.
        let may_be_awaited = at.play > 0 && !task.action.produces().is_empty();
        if waits_forwards || may_be_awaited {
            return false;
        }
    }
    true
}
