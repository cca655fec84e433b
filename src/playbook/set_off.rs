//! Which tasks of a play set which off.

use super::{Play, Policy, Task, TaskRef};
use crate::diagnostic::{Result, error};

/// Those that its `triggered_by` names. For a command without one, every create task above it.
pub(super) fn may_be_set_off_by(play: &Play, index: usize) -> Result<Vec<usize>> {
    let task = &play.tasks[index];
    let is_create_command = !task.action.is_file() && !task.is_hook();
    let mut found = Vec::new();
    match &play.spec.tasks[index].triggered_by {
        None if is_create_command => {
            let create_tasks = play.create_tasks().map(|(other, _)| other);
            found.extend(create_tasks.take_while(|other| *other < index));
        }
        None => {}
        Some(names) if is_create_command => {
            for name in names {
                found.push(
                    find_trigger(play, index, name).map_err(|failure| failure.at(&name.place))?,
                );
            }
        }
        Some(_) => {
            let place = task.place.find("triggered_by");
            return Err(error!("only a create-time command can have `triggered_by`").at(&place));
        }
    }
    Ok(found)
}

fn find_trigger(play: &Play, index: usize, name: &str) -> Result<usize> {
    let Some((found, trigger)) = play.create_tasks().find(|(_, task)| task.name == name) else {
        let names = play.tasks.iter().map(|task| &task.name);
        return Err(error!("this play has no create task named `{name}`").suggest(name, names));
    };
    if found >= index && !trigger.action.is_file() {
        return Err(error!(
            "`{name}` does not come earlier, and of later tasks only a `file` can set a task off"
        ));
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
        if !file.action.is_file() || file.policy != Policy::OnChange {
            return Vec::new();
        }
        let consumes = |task: &Task| {
            let runs_regardless = task.policy == Policy::Always && !task.names_its_triggers;
            task.may_be_set_off_by.contains(&index) && !runs_regardless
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
