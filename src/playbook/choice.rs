//! `--only`, `--skip` and `--force`.

use super::{Play, Playbook, TaskKey};
use crate::diagnostic::{Result, error};

/// As in Ansible, `--only` never leaves out what has this tag.
const ALWAYS: &str = "always";

/// Each is a tag, or the name of a play, a group or a task.
#[derive(Clone, Default)]
pub struct Choice {
    pub only: Vec<String>,
    pub skip: Vec<String>,
    /// Narrows it further, to what pruning has set off.
    pub within: Option<Vec<TaskKey>>,
    /// The commands that it includes run whatever state says.
    pub is_forced: bool,
}

impl Choice {
    pub const EVERYTHING: &Self = &Self {
        only: Vec::new(),
        skip: Vec::new(),
        within: None,
        is_forced: false,
    };

    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skip.is_empty() && self.within.is_none()
    }

    /// Refuses a word that means nothing there, and splits one at its commas unless it is a name.
    pub fn in_playbook(&self, playbook: &Playbook) -> Result<Self> {
        let mut known = Vec::new();
        if !self.is_everything() {
            for play in &playbook.plays {
                known.push(play.name.clone());
                known.extend((0..play.tasks.len()).flat_map(|task| words_for(play, task)));
            }
        }
        Ok(Self {
            only: known_words(&self.only, &known).map_err(|it| it.context("--only"))?,
            skip: known_words(&self.skip, &known).map_err(|it| it.context("--skip"))?,
            within: None,
            is_forced: self.is_forced,
        })
    }

    pub fn includes(&self, play: &Play, task: usize) -> bool {
        if self.is_everything() {
            return true;
        }
        let words = words_for(play, task);
        if words.iter().any(|word| self.skip.contains(word)) {
            return false;
        }
        let is_asked_for = self.only.is_empty()
            || words.iter().any(|word| self.only.contains(word))
            || play.tasks[task].tags.iter().any(|tag| tag == ALWAYS);
        // A group's `before`, `rescue` and `after` go with any part of its body.
        let serves_included = || {
            let Some(duty) = play.tasks[task].duty else {
                return false;
            };
            let mut body = play.groups[duty.group].body.clone();
            body.any(|other| self.includes(play, other))
        };
        let key = &play.tasks[task].key;
        let is_within = self.within.as_ref().is_none_or(|keys| keys.contains(key));
        (is_asked_for && is_within) || serves_included()
    }
}

fn words_for(play: &Play, task: usize) -> Vec<String> {
    let mut words = play.tasks[task].tags.clone();
    words.push(play.name.clone());
    let groups = play.groups_of(task).filter_map(|group| group.name.as_ref());
    for name in groups.chain([&play.tasks[task].name]) {
        words.push(name.clone());
        words.push(format!("{}/{name}", play.name));
    }
    words
}

fn known_words(given: &[String], known: &[String]) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for whole in given {
        if known.contains(whole) {
            words.push(whole.clone());
            continue;
        }
        for word in whole.split(',').map(str::trim) {
            if !known.iter().any(|name| name == word) {
                let problem = error!("`{word}` is no tag, play or task");
                let ending = format!("/{word}");
                return Err(match known.iter().find(|name| name.ends_with(&ending)) {
                    Some(whole) => problem.hint(format!("did you mean `{whole}`?")),
                    None => problem.suggest(word, known),
                });
            }
            words.push(word.to_owned());
        }
    }
    Ok(words)
}
