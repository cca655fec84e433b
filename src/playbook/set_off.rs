//! Which tasks of a play set which off.

use super::{Play, Policy, Task, TaskRef};
use crate::diagnostic::{Result, error};
use crate::yaml::Text;

/// For a service, those that it names. For a command, those that its `triggered_by` names or else,
/// unless it has a `check`, every create task above it.
pub(super) fn may_be_set_off_by(play: &Play, index: usize) -> Result<Vec<usize>> {
    let task = &play.tasks[index];
    let is_create_command = task.is_command() && !task.is_hook();
    match &play.spec.tasks[index].triggered_by {
        Some(names) if is_create_command => find_all(play, index, names),
        Some(_) => {
            let place = task.place.find("triggered_by");
            Err(error!("only a create-time command can have `triggered_by`").at(&place))
        }
        None if is_create_command && task.check.is_none() => {
            let mut above = Vec::new();
            for (other, candidate) in play.create_tasks() {
                if other < index && candidate.may_change() {
                    above.push(other);
                }
            }
            Ok(above)
        }
        None => {
            let names = task.action.service_triggers();
            find_all(play, index, &[names.restart_on, names.reload_on].concat())
        }
    }
}

pub(super) fn only_reloads_on(play: &Play, index: usize) -> Result<Vec<usize>> {
    let names = play.tasks[index].action.service_triggers();
    let restart_on = find_all(play, index, names.restart_on)?;
    let mut reload_on = find_all(play, index, names.reload_on)?;
    reload_on.retain(|task| !restart_on.contains(task));
    Ok(reload_on)
}

fn find_all(play: &Play, index: usize, names: &[Text]) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for name in names {
        found.push(find_trigger(play, index, name).map_err(|failure| failure.at(&name.place))?);
    }
    Ok(found)
}

fn find_trigger(play: &Play, index: usize, name: &str) -> Result<usize> {
    let task = &play.tasks[index];
    if task.is_hook() {
        return Err(error!("no task can set off a destroy hook")
            .hint("a hook runs whatever has changed; to restart a service, use a command"));
    }
    let Some((found, trigger)) = play.create_tasks().find(|(_, task)| task.name == name) else {
        let names = play.tasks.iter().map(|task| &task.name);
        return Err(error!("this play has no create task named `{name}`").suggest(name, names));
    };
    if found >= index && !task.is_command() {
        return Err(error!("`{name}` does not come earlier").hint("move the service below it"));
    }
    if found >= index && trigger.is_command() {
        return Err(error!(
            "`{name}` does not come earlier, \
             and of later tasks only a `file` or a built-in can set a task off"
        ));
    }
    if !trigger.may_change() {
        return Err(error!("`{name}` is never a change, so it sets off nothing"));
    }
    Ok(found)
}

/// A task that fires before a file changes has to render that file in advance.
pub(super) fn check_foresight(play: &Play, at: TaskRef) -> Result<()> {
    let task = &play.tasks[at.task];
    for later in play.later_triggers(at.task) {
        let file = &play.tasks[later];
        for need in &file.needs {
            if need.producer.play != at.play || need.producer.task < at.task {
                continue;
            }
            let problem = error!(
                "`{}` cannot foresee whether `{}` will change, \
                 since that reads a result made later",
                task.name, file.name
            );
            let hint = format!(
                "move the task that registers `{}` above `{}`",
                need.name, task.name
            );
            return Err(problem.at(&need.place).hint(hint));
        }
    }
    Ok(())
}

impl Play {
    /// The commands that need the `run: on_change` file at `index` to have been sent.
    pub fn consumers(&self, index: usize) -> Vec<usize> {
        let file = &self.tasks[index];
        if !file.is_file() || file.policy != Policy::OnChange {
            return Vec::new();
        }
        let consumes = |task: &Task| {
            let runs_regardless = task.policy == Policy::Always && !task.names_its_triggers;
            task.is_command() && task.may_be_set_off_by.contains(&index) && !runs_regardless
        };
        let later = index + 1..self.tasks.len();
        later
            .filter(|later| consumes(&self.tasks[*later]))
            .collect()
    }

    /// The later tasks that deciding on the task at `index` looks ahead to.
    pub fn foreseen(&self, index: usize) -> impl Iterator<Item = usize> {
        self.consumers(index)
            .into_iter()
            .chain(self.later_triggers(index))
    }

    fn later_triggers(&self, index: usize) -> impl Iterator<Item = usize> {
        self.tasks[index]
            .may_be_set_off_by
            .iter()
            .copied()
            .filter(move |other| *other > index)
    }
}
