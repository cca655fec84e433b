//! What `renamed_from` says of the keys in state.

use super::{Namespace, Play, TaskKey};
use crate::diagnostic::{Result, error};
use crate::yaml::Text;

/// A play, a group or a task, as the keys that it has in state.
#[derive(Clone, PartialEq)]
pub enum Owner {
    Play(String),
    /// Its `task` is what goes before the names in the group, as in `shop/`.
    Group(TaskKey),
    Task(TaskKey),
}

impl Owner {
    pub fn group(key: &TaskKey) -> Self {
        Self::Group(TaskKey::new(&key.play, format!("{}/", key.task)))
    }

    pub fn has(&self, key: &TaskKey) -> bool {
        self.moved(key, self).is_some()
    }

    /// What one of its keys becomes when it is renamed `to`, which is of the same sort.
    pub fn moved(&self, key: &TaskKey, to: &Self) -> Option<TaskKey> {
        match (self, to) {
            (Self::Play(old), Self::Play(new)) if key.play == *old => {
                Some(TaskKey::new(new, &key.task))
            }
            (Self::Group(old), Self::Group(new)) if key.play == old.play => {
                let inner = key.task.strip_prefix(&old.task)?;
                Some(TaskKey::new(&new.play, format!("{}{inner}", new.task)))
            }
            (Self::Task(old), Self::Task(new)) if key == old => Some(new.clone()),
            (Self::Task(old), Self::Task(new)) => Some(new.of_item(key.item_of(old)?)),
            _ => None,
        }
    }
}

pub struct Rename {
    pub written: Text,
    /// What that may mean, the nearest first.
    pub from: Vec<Owner>,
    pub to: Owner,
}

/// A play's come before its groups', and those before their tasks', so that each starts from the
/// names that the others have given.
pub(super) fn of(plays: &[Play]) -> Result<Vec<Rename>> {
    let mut renames = Vec::new();
    for play in plays {
        for written in &play.spec.renamed_from {
            let from = vec![Owner::Play(written.value.clone())];
            renames.push(rename(
                plays,
                written,
                from,
                Owner::Play(play.name.clone()),
            )?);
        }
    }
    for play in plays {
        for group in &play.groups {
            let to = match &group.name {
                Some(name) => Owner::group(&TaskKey::new(&play.name, name)),
                None => Owner::Group(TaskKey::new(&play.name, group.namespace.prefix())),
            };
            for written in &group.spec.renamed_from {
                let from = readings(play, &group.namespace, written).map(|key| Owner::group(&key));
                renames.push(rename(plays, written, from.collect(), to.clone())?);
            }
        }
        for task in &play.tasks {
            for written in &task.spec.renamed_from {
                let from = readings(play, &task.namespace, written).map(Owner::Task);
                let to = Owner::Task(task.key.clone());
                renames.push(rename(plays, written, from.collect(), to)?);
            }
        }
    }
    Ok(renames)
}

/// As a name beside the new one or in a group around it, or else as `PLAY/NAME`.
fn readings(play: &Play, namespace: &Namespace, written: &str) -> impl Iterator<Item = TaskKey> {
    let mut keys = Vec::new();
    for prefix in namespace.prefixes.iter().rev() {
        keys.push(TaskKey::new(&play.name, format!("{prefix}{written}")));
    }
    if namespace.modules.is_empty() {
        for (slash, _) in written.match_indices('/') {
            keys.push(TaskKey::new(&written[..slash], &written[slash + 1..]));
        }
    }
    keys.into_iter()
}

fn rename(plays: &[Play], written: &Text, mut from: Vec<Owner>, to: Owner) -> Result<Rename> {
    let is_in_use = |owner: &Owner| {
        let mut tasks = plays.iter().flat_map(|play| &play.tasks);
        tasks.any(|task| owner.has(&task.key))
    };
    from.retain(|owner| *owner != to);
    // It would take the records of that one on every host where it has none yet.
    if from.first().is_none_or(is_in_use) {
        return Err(error!("`{}` is still in the playbook", written.value)
            .at(&written.place)
            .hint("to move records once, use `landfall state mv`"));
    }
    from.retain(|owner| !is_in_use(owner));
    Ok(Rename {
        written: written.clone(),
        from,
        to,
    })
}
