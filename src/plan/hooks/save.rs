//! Turns a playbook's hooks into their saved form, which holds no secret.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use openssl::base64::encode_block;
use serde_json::{Map, Value as Json, json};

use crate::connection::ConnectionSpec;
use crate::plan::Plan;
use crate::playbook::{Play, Playbook, Policy, Task, TaskRef, TaskSpec};
use crate::secret;
use crate::state::{SavedHooks, SavedLogin, SavedPlay, SavedTask};
use crate::template::{self, Layers, Template, Value};
use crate::yaml::Text;

const LARGEST_FILE: u64 = 1 << 20;
/// Stands for text that held a secret. It is undefined, so the hook fails by this name.
const UNSAVED: &str = "{{ secret_that_was_not_saved }}";

impl Plan<'_> {
    /// `None` if the playbook has no hooks.
    pub fn hooks_to_save(&self) -> Option<SavedHooks> {
        let playbook = self.context.playbook;
        let needed = Vec::from_iter(needed_tasks(playbook));
        if needed.is_empty() {
            return None;
        }
        let mut saved = SavedHooks::default();
        for tasks in needed.chunk_by(|a, b| a.play == b.play) {
            let play = &playbook.plays[tasks[0].play];
            for task in tasks
                .iter()
                .map(|at| playbook.task(*at))
                .filter(|task| runs_among_hooks(task))
            {
                self.save_values(&task.templates(&play.vars), &mut saved);
                self.save_files(task, &mut saved);
            }
            saved.plays.push(saved_play(play, tasks));
        }
        let overridden = saved
            .values
            .vars
            .keys()
            .filter(|name| self.context.overrides.contains_key(*name));
        saved.overridden = overridden.cloned().collect();
        Some(saved)
    }

    fn save_values(&self, templates: &[&Template], saved: &mut SavedHooks) {
        let inventory = self.context.inventory;
        let vars = Layers::default()
            .with(&inventory.vars)
            .with(self.context.overrides)
            .into_value();
        for reference in templates.iter().flat_map(|template| template.references()) {
            let (all, kept) = match reference.root() {
                "outputs" => (&inventory.outputs, &mut saved.values.outputs),
                "groups" => (&self.groups, &mut saved.values.groups),
                "vars" => (&vars, &mut saved.values.vars),
                _ => continue,
            };
            copy_without_secrets(all, reference.part(1), kept);
        }
    }

    fn save_files(&self, task: &Task, saved: &mut SavedHooks) {
        for path in task
            .action
            .sources()
            .iter()
            .filter(|path| path.is_literal())
        {
            if let Some(content) =
                read_if_small(&self.context.playbook.folder.source(path.source()))
                && !secret::is_in(&content)
            {
                saved
                    .files
                    .insert(path.source().to_owned(), encode_block(&content));
            }
        }
    }
}

/// A `run: always` task is run afresh for a hook that reads its result.
fn runs_among_hooks(task: &Task) -> bool {
    task.is_hook() || task.policy == Policy::Always
}

/// The hooks, and the tasks whose results they read.
fn needed_tasks(playbook: &Playbook) -> BTreeSet<TaskRef> {
    let mut unvisited = Vec::new();
    for (index, play) in playbook.plays.iter().enumerate() {
        unvisited.extend(play.hooks().map(|(task, _)| TaskRef { play: index, task }));
    }
    let mut needed = BTreeSet::new();
    while let Some(at) = unvisited.pop() {
        let task = playbook.task(at);
        if needed.insert(at) && runs_among_hooks(task) {
            unvisited.extend(task.needs.iter().map(|need| need.producer));
        }
    }
    needed
}

/// Copies the field `only`, or else all.
fn copy_without_secrets(from: &Value, only: Option<&str>, to: &mut Map<String, Json>) {
    for name in from
        .try_iter()
        .into_iter()
        .flatten()
        .map(|name| name.to_string())
    {
        if only.is_none_or(|only| only == name)
            && let Ok(value) = from.get_attr(&name)
            && let Some(value) = secret::without(template::to_json(&value))
        {
            to.insert(name, value);
        }
    }
}

fn read_if_small(path: &Path) -> Option<Vec<u8>> {
    let file = path.metadata().ok()?;
    if !file.is_file() || file.len() > LARGEST_FILE {
        return None;
    }
    std::fs::read(path).ok()
}

fn saved_play(play: &Play, needed: &[TaskRef]) -> SavedPlay {
    let spec = &play.spec;
    let mut tasks = Vec::new();
    let mut read_vars = BTreeSet::<usize>::new();
    for at in needed {
        let task = &play.tasks[at.task];
        if runs_among_hooks(task) {
            read_vars.extend(&task.play_vars);
            tasks.push(saved_task(play, task, &spec.tasks[at.task]));
        } else {
            tasks.push(stub(task));
        }
    }
    let vars = read_vars
        .into_iter()
        .filter_map(|index| spec.vars.get_index(index));
    SavedPlay {
        name: play.name.clone(),
        // State says which hosts the play covered.
        hosts: vec!["all".into()],
        vars: vars
            .map(|(name, value)| (name.clone(), saved_json(&value.value)))
            .collect(),
        serial: spec
            .serial
            .as_ref()
            .filter(|serial| !template::is_template(serial))
            .map(saved_text),
        login: SavedLogin {
            connection: saved_connection(&spec.connection),
            r#become: spec.r#become,
            become_user: spec.become_user.as_ref().map(saved_text),
            environment: saved_environment(&spec.environment),
        },
        tasks,
    }
}

fn saved_task(play: &Play, task: &Task, spec: &TaskSpec) -> SavedTask {
    let is_hook_of_this_play = |name: &&Text| play.hooks().any(|(_, hook)| hook.name == name.value);
    SavedTask {
        name: task.name.clone(),
        when: spec.when,
        on_failure: spec.on_failure,
        depends_on: spec
            .depends_on
            .iter()
            .filter(is_hook_of_this_play)
            .map(|name| name.value.clone())
            .collect(),
        for_each: spec.for_each.as_ref().map(|items| saved_json(items)),
        r#if: spec.r#if.as_ref().map(saved_text),
        creates: spec.creates.as_ref().map(saved_text),
        unless: spec.unless.as_ref().map(saved_text),
        check: spec.check.as_ref().map(saved_text),
        run: spec.run.as_ref().map(|run| run.value),
        triggers: spec.triggers.as_ref().map(|triggers| saved_json(triggers)),
        changed_if: spec.changed_if.as_ref().map(saved_text),
        failed_if: spec.failed_if.as_ref().map(saved_text),
        register: task.register.clone(),
        sensitive: spec.sensitive,
        delegate_to: spec.delegate_to.as_ref().map(saved_text),
        timeout: spec.timeout.as_ref().map(saved_text),
        retries: spec.retries.as_ref().map(saved_text),
        delay: spec.delay.as_ref().map(saved_text),
        login: SavedLogin {
            connection: saved_connection(&spec.connection),
            r#become: spec.r#become,
            become_user: spec.become_user.as_ref().map(saved_text),
            environment: saved_environment(&spec.environment),
        },
        action: saved_action(spec),
    }
}

/// A task that will not run again is needed only to name its saved result.
fn stub(task: &Task) -> SavedTask {
    SavedTask {
        name: task.name.clone(),
        when: task.when,
        for_each: task.for_each.as_ref().map(|_| json!([])),
        register: task.register.clone(),
        action: Map::from_iter([("local-exec".to_owned(), json!({"command": "true"}))]),
        ..SavedTask::default()
    }
}

fn saved_action(spec: &TaskSpec) -> Map<String, Json> {
    let written = json!(spec);
    let mut action = Map::new();
    for name in spec.actions().iter().map(|action| action.name) {
        if let Json::Object(mut keys) = saved_json(&written[name]) {
            keys.retain(|_, value| !value.is_null());
            action.insert(name.to_owned(), keys.into());
        }
    }
    action
}

fn saved_connection(spec: &ConnectionSpec) -> IndexMap<crate::connection::Key, String> {
    let mut settings = IndexMap::new();
    for (key, text) in &spec.0 {
        if let Some(text) = text
            && (!key.is_secret() || template::is_template(text))
        {
            settings.insert(*key, saved_text(text));
        }
    }
    settings
}

fn saved_environment(
    variables: &IndexMap<String, Option<Text>>,
) -> IndexMap<String, Option<String>> {
    variables
        .iter()
        .map(|(name, value)| (name.clone(), value.as_ref().map(saved_text)))
        .collect()
}

fn saved_text(text: &Text) -> String {
    if secret::is_in(&text.value) {
        UNSAVED.into()
    } else {
        text.value.clone()
    }
}

fn saved_json(value: &Json) -> Json {
    match value {
        Json::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), saved_json(value)))
            .collect(),
        Json::Array(items) => items.iter().map(saved_json).collect(),
        Json::String(text) if secret::is_in(text) => UNSAVED.into(),
        other => other.clone(),
    }
}
