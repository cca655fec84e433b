//! What tells a task from every other, from one run to the next.

use crate::diagnostic::{Result, error};
use crate::yaml::Text;

/// A task's identity in state and across playbooks: its play's name and its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TaskKey {
    pub play: String,
    pub task: String,
}

impl std::fmt::Display for TaskKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.play, self.task)
    }
}

impl TaskKey {
    pub fn new(play: impl Into<String>, task: impl Into<String>) -> Self {
        Self {
            play: play.into(),
            task: task.into(),
        }
    }

    /// That of one item of this task's loop: `TASK[ID]`.
    pub fn of_item(&self, id: &str) -> Self {
        Self::new(&self.play, format!("{}[{id}]", self.task))
    }

    /// The item's id, if this is the key of an item of `whole`.
    pub fn item_of(&self, whole: &Self) -> Option<&str> {
        if self.play != whole.play {
            return None;
        }
        item_id(&self.task, &whole.task)
    }

    pub fn is_or_is_item_of(&self, whole: &Self) -> bool {
        self == whole || self.item_of(whole).is_some()
    }

    /// What it would be called if its group or play has been renamed, as `old` to `new` suggests.
    pub fn renamed_along_with(&self, old: &Self, new: &Self) -> Option<Self> {
        let mut old_group = Vec::from_iter(old.task.split('/'));
        let mut new_group = Vec::from_iter(new.task.split('/'));
        while !old_group.is_empty() && old_group.last() == new_group.last() {
            old_group.pop();
            new_group.pop();
        }
        let own = Vec::from_iter(self.task.split('/'));
        let rest = own.strip_prefix(&old_group[..])?;
        let task = [&new_group[..], rest].concat().join("/");
        (self.play == old.play).then(|| Self::new(&new.play, task))
    }

    /// Whether a user means this task by `written`, which is `TASK` or `PLAY/TASK`.
    pub fn is_meant_by(&self, written: &str) -> bool {
        let in_play = written.strip_prefix(&format!("{}/", self.play));
        is_meant_by(&self.task, written) || in_play.is_some_and(|it| is_meant_by(&self.task, it))
    }
}

/// A loop's name also means its items, and a group's its tasks.
pub fn is_meant_by(name: &str, written: &str) -> bool {
    let is_in_group = name
        .strip_prefix(written)
        .is_some_and(|it| it.starts_with('/'));
    name == written || item_id(name, written).is_some() || (is_in_group && !written.is_empty())
}

fn item_id<'a>(name: &'a str, task: &str) -> Option<&'a str> {
    name.strip_prefix(task)?
        .strip_prefix('[')?
        .strip_suffix(']')
}

/// A play's or a task's name before any number is added to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Name {
    Written(String),
    MadeUp(String),
}

impl Name {
    pub fn text(&self) -> &str {
        let (Self::Written(text) | Self::MadeUp(text)) = self;
        text
    }
}

/// Made-up names that repeat are numbered: `set -e (2)`.
pub fn numbered(stem: &str, number: u32) -> String {
    format!("{stem} ({number})")
}

/// `set -e (2)` gives `set -e` and 2.
pub fn without_number(name: &str) -> (&str, u32) {
    if let Some(rest) = name.strip_suffix(')')
        && let Some((stem, number)) = rest.rsplit_once(" (")
        && let Ok(number) = number.parse()
    {
        return (stem, number);
    }
    (name, 1)
}

/// `site (2)/set -e (3)` gives `site/set -e`, and 2 and 3.
pub fn without_numbers(name: &str) -> (String, Vec<u32>) {
    let (stems, numbers): (Vec<_>, _) = name.split('/').map(without_number).unzip();
    (stems.join("/"), numbers)
}

/// Names are identities in state: a written one may not repeat, and a made-up one is numbered.
pub(super) fn unique(
    name: &str,
    written: Option<&Text>,
    what: &str,
    is_taken: impl Fn(&str) -> bool,
) -> Result<String> {
    if let Some(written) = written {
        if written.trim().is_empty() {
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
