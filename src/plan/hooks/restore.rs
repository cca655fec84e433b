//! Makes a playbook of saved hooks, for the plays that have since been deleted.

use std::path::Path;

use indexmap::IndexMap;
use openssl::base64::decode_block;

use crate::action::Folder;
use crate::connection::{ConnectionSpec, Key};
use crate::diagnostic::{Error, Result, error};
use crate::playbook::{Name, Play, PlaySpec, Playbook, TaskSpec, without_number};
use crate::state::{SavedHooks, SavedPlay, SavedTask};
use crate::yaml::{Located, Text};

/// For each saved play, its position in today's playbook. Plays with no name that share their
/// hosts are numbered by position, so those go by their hooks.
pub(super) fn positions_today(saved: &SavedHooks, today: &Playbook) -> Vec<Option<usize>> {
    let has_both =
        |play: &Play, saved: &SavedPlay| has_its_name(play, saved) && has_a_hook_of(play, saved);
    let mut positions = vec![None; saved.plays.len()];
    for is_same in [has_both, has_a_hook_of, has_its_name] {
        for (index, saved) in saved.plays.iter().enumerate() {
            if positions[index].is_none() {
                let mut free =
                    (0..today.plays.len()).filter(|position| !positions.contains(&Some(*position)));
                positions[index] = free.find(|position| is_same(&today.plays[*position], saved));
            }
        }
    }
    positions
}

fn has_its_name(play: &Play, saved: &SavedPlay) -> bool {
    play.name == saved.name
}

fn has_a_hook_of(play: &Play, saved: &SavedPlay) -> bool {
    let (stem, _) = without_number(&saved.name);
    let is_in_play = |task: &SavedTask| play.hooks().any(|(_, hook)| hook.name == task.name);
    play.stem == Name::MadeUp(stem.into()) && saved.tasks.iter().any(is_in_play)
}

/// Paths that were not saved start at `folder`.
pub(super) fn playbook(saved: &SavedHooks, folder: &Path) -> Result<Playbook> {
    let restore = || {
        let mut files = Vec::new();
        for (written, content) in &saved.files {
            files.push((written.as_str(), decode_block(content).map_err(Error::new)?));
        }
        let folder = Folder::with_saved_files(folder, &files).map_err(Error::new)?;
        let plays = saved.plays.iter().map(play_spec).collect::<Result<_>>()?;
        Playbook::compile(plays, folder)
    };
    restore().map_err(|cause| error!("cannot restore the saved destroy hooks: {cause}"))
}

fn play_spec(saved: &SavedPlay) -> Result<Located<PlaySpec>> {
    let SavedPlay {
        name,
        hosts,
        vars,
        serial,
        login,
        tasks,
    } = saved;
    Ok(Located::nowhere(PlaySpec {
        name: Some(Text::nowhere(name)),
        hosts: hosts.iter().map(Text::nowhere).collect(),
        vars: vars
            .iter()
            .map(|(name, value)| (name.clone(), Located::nowhere(value.clone())))
            .collect(),
        connection: connection_spec(&login.connection),
        r#become: login.r#become,
        become_user: text(&login.become_user),
        environment: environment_spec(&login.environment),
        depends_on: Vec::new(),
        serial: text(serial),
        tasks: tasks.iter().map(task_spec).collect::<Result<_>>()?,
    }))
}

fn task_spec(saved: &SavedTask) -> Result<Located<TaskSpec>> {
    let only_action = serde_json::from_value(saved.action.clone().into()).map_err(Error::new)?;
    Ok(Located::nowhere(TaskSpec {
        name: Some(Text::nowhere(&saved.name)),
        when: saved.when,
        on_failure: saved.on_failure,
        depends_on: saved.depends_on.iter().map(Text::nowhere).collect(),
        for_each: saved.for_each.clone().map(Located::nowhere),
        r#if: text(&saved.r#if),
        creates: text(&saved.creates),
        unless: text(&saved.unless),
        check: text(&saved.check),
        run: saved.run.map(Located::nowhere),
        triggers: saved.triggers.clone().map(Located::nowhere),
        changed_if: text(&saved.changed_if),
        failed_if: text(&saved.failed_if),
        register: text(&saved.register),
        sensitive: saved.sensitive,
        delegate_to: text(&saved.delegate_to),
        r#become: saved.login.r#become,
        become_user: text(&saved.login.become_user),
        environment: environment_spec(&saved.login.environment),
        connection: connection_spec(&saved.login.connection),
        timeout: text(&saved.timeout),
        retries: text(&saved.retries),
        delay: text(&saved.delay),
        ..only_action
    }))
}

fn text(saved: &Option<String>) -> Option<Text> {
    saved.as_ref().map(Text::nowhere)
}

fn connection_spec(saved: &IndexMap<Key, String>) -> ConnectionSpec {
    ConnectionSpec(
        saved
            .iter()
            .map(|(key, value)| (*key, Some(Text::nowhere(value))))
            .collect(),
    )
}

fn environment_spec(saved: &IndexMap<String, Option<String>>) -> IndexMap<String, Option<Text>> {
    saved
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}
