//! What a step is called in what the user reads.

use std::collections::{HashMap, HashSet};

use super::{Plan, Step, TaskId};
use crate::text::task_title;

impl Plan<'_> {
    pub fn describe(&self, step: Step) -> String {
        let title = task_title(
            &self.play(step).name,
            self.name(step),
            self.has_namesake(step),
        );
        format!("`{title}` on {}", self.host(step).name)
    }

    /// Whether another play has a task of the same name.
    pub fn has_namesake(&self, step: Step) -> bool {
        let namesakes = self.namesakes.get_or_init(|| self.find_namesakes());
        namesakes.contains(&step.task_id())
    }

    fn find_namesakes(&self) -> HashSet<TaskId> {
        let mut plays_by_task = HashMap::<&str, HashSet<&str>>::new();
        for (_, task) in self.tasks() {
            let plays = plays_by_task.entry(&task.name).or_default();
            plays.insert(&task.key.play);
        }
        self.tasks()
            .filter(|(_, task)| plays_by_task[task.name.as_str()].len() > 1)
            .map(|(id, _)| id)
            .collect()
    }
}
