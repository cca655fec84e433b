//! Destroy hooks as state keeps them, with the files and values that they need and no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use openssl::base64::{decode_block, encode_block};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::Plan;
use crate::diagnostic::{Error, Result, error};
use crate::playbook::{LocalExecSpec, Name, Play, PlaySpec, Playbook, Policy, TaskRef, TaskSpec, When, without_number};
use crate::secret;
use crate::template::{self, Layer, Layers, Value};
use crate::yaml::{Located, Text};

#[derive(Default, Serialize, Deserialize)]
pub struct SavedHooks {
    plays: Vec<Json>,
    /// By the path as written, in base64.
    files: BTreeMap<String, String>,
    /// What the hooks read of `outputs`, `groups` and `vars`.
    values: BTreeMap<String, Map<String, Json>>,
    /// Those of the saved `vars` that came from `--var` or `--var-file`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    overridden: BTreeSet<String>,
    #[serde(skip)]
    unpacked: OnceLock<tempfile::TempDir>,
    #[serde(skip)]
    merged: OnceLock<(Value, Value, Layer)>,
}

const LARGEST_FILE: u64 = 1 << 20;
/// Stands for text that held a secret. It is undefined, so the hook fails by this name.
const UNSAVED: &str = "{{ secret_that_was_not_saved }}";

impl SavedHooks {
    /// `None` if the playbook has no hooks.
    pub fn of(plan: &Plan) -> Option<Self> {
        let (playbook, mut saved) = (plan.context.playbook, Self::default());
        let hooks = playbook
            .plays
            .iter()
            .enumerate()
            .flat_map(|(play, p)| p.hooks().map(move |(task, _)| TaskRef { play, task }));
        let (mut unvisited, mut kept): (Vec<_>, _) = (hooks.collect(), BTreeSet::new());
        let runs = |at: TaskRef| playbook.task(at).when == When::Destroy || playbook.task(at).policy == Policy::Always;
        while let Some(at) = unvisited.pop() {
            if kept.insert(at) && runs(at) {
                unvisited.extend(playbook.task(at).needs.iter().map(|need| need.producer));
            }
        }
        for tasks in kept.into_iter().collect::<Vec<_>>().chunk_by(|a, b| a.play == b.play) {
            let play = &playbook.plays[tasks[0].play];
            let running = || tasks.iter().filter(|at| runs(**at)).map(|at| playbook.task(*at));
            running().for_each(|task| saved.keep_needs(plan, task.templates(&play.vars), task.action.paths()));
            let is_read = |index: &usize| running().any(|task| task.play_vars.contains(index));
            let task = |at: &TaskRef| {
                let (spec, name) = (&play.spec.tasks[at.task], Some(Located::nowhere(&playbook.task(*at).name)));
                let depends_on = spec
                    .depends_on
                    .iter()
                    .filter(|name| play.hooks().any(|(_, hook)| hook.name == name.value))
                    .cloned()
                    .collect();
                // A task that will not run again is needed only to name its saved result.
                let stub = Located::nowhere(LocalExecSpec {
                    command: Some(Located::nowhere("true")),
                    ..LocalExecSpec::default()
                });
                Located::nowhere(match runs(*at) {
                    true => TaskSpec { name, depends_on, triggered_by: None, ..spec.value.clone() },
                    false => TaskSpec {
                        name,
                        register: spec.register.clone(),
                        when: spec.when,
                        local_exec: Some(stub),
                        ..TaskSpec::default()
                    },
                })
            };
            let spec = PlaySpec {
                name: Some(Located::nowhere(&play.name)),
                hosts: vec![Located::nowhere("all")],
                vars: play
                    .spec
                    .vars
                    .clone()
                    .into_iter()
                    .enumerate()
                    .filter(|(index, _)| is_read(index))
                    .map(|(_, entry)| entry)
                    .collect(),
                depends_on: Vec::new(),
                serial: play.spec.serial.clone().filter(|serial| !template::is_template(serial)),
                tasks: tasks.iter().map(task).collect(),
                ..play.spec.value.clone()
            };
            saved.plays.push(scrub(serde_json::to_value(spec).ok()?, ""));
        }
        let vars = saved.values.get("vars").into_iter().flat_map(Map::keys);
        saved.overridden = vars.filter(|name| plan.context.overrides.contains_key(*name)).cloned().collect();
        (!saved.plays.is_empty()).then_some(saved)
    }

    fn keep_needs(&mut self, plan: &Plan, templates: Vec<&template::Template>, paths: &[template::Template]) {
        let context = plan.context;
        let vars = Layers::default().with(&context.inventory.vars).with(context.overrides).into_value();
        for reference in templates.into_iter().flat_map(template::Template::references) {
            let roots = [("outputs", &context.inventory.outputs), ("groups", &plan.groups), ("vars", &vars)];
            let Some((root, whole)) = roots.into_iter().find(|(root, _)| *root == reference.root()) else { continue };
            let names = whole
                .try_iter()
                .into_iter()
                .flatten()
                .map(|name| name.to_string())
                .filter(|name| reference.part(1).is_none_or(|read| read == name));
            let values = names
                .filter_map(|name| Some((secret::without(template::to_json(&whole.get_attr(&name).ok()?))?, name)));
            self.values.entry(root.to_owned()).or_default().extend(values.map(|(value, name)| (name, value)));
        }
        for written in paths.iter().filter(|path| path.is_literal()).map(template::Template::source) {
            let path = crate::text::resolve(&context.playbook.folder, written);
            let content = path
                .metadata()
                .ok()
                .filter(|file| file.is_file() && file.len() <= LARGEST_FILE)
                .and_then(|_| std::fs::read(&path).ok());
            self.files.extend(
                content
                    .filter(|content| !secret::is_in(content))
                    .map(|content| (written.to_owned(), encode_block(&content))),
            );
        }
    }

    /// For each saved play, its position in today's playbook. Plays with no name that share their
    /// hosts are numbered by position, so those go by their hooks.
    pub(super) fn current_plays(&self, today: &Playbook) -> Vec<Option<usize>> {
        let name = |saved: &Json| saved["name"].as_str().unwrap_or_default().to_owned();
        let has_a_hook_of = |play: &Play, saved: &Json| {
            let mut tasks = saved["tasks"].as_array().into_iter().flatten();
            play.stem == Name::MadeUp(without_number(&name(saved)).0.into())
                && tasks.any(|task| play.hooks().any(|(_, hook)| hook.name == name(task)))
        };
        let has_its_name = |play: &Play, saved: &Json| play.name == name(saved);
        let mut current = vec![None; self.plays.len()];
        let mut pair_where = |is_same: &dyn Fn(&Play, &Json) -> bool| {
            for (index, saved) in self.plays.iter().enumerate() {
                if current[index].is_none() {
                    let mut free = (0..today.plays.len()).filter(|position| !current.contains(&Some(*position)));
                    current[index] = free.find(|position| is_same(&today.plays[*position], saved));
                }
            }
        };
        pair_where(&|play, saved| has_its_name(play, saved) && has_a_hook_of(play, saved));
        pair_where(&has_a_hook_of);
        pair_where(&has_its_name);
        current
    }

    /// The saved plays, with their files unpacked into a temporary folder.
    pub(super) fn playbook(&self, folder: &Path) -> Result<Arc<Playbook>> {
        let unreadable = |cause: &dyn std::fmt::Display| error!("cannot restore the saved destroy hooks: {cause}");
        let mut plays: Vec<Located<PlaySpec>> =
            serde_json::from_value(self.plays.clone().into()).map_err(|e| unreadable(&e))?;
        let scratch = tempfile::tempdir().map_err(|e| unreadable(&e))?;
        let scratch = self.unpacked.get_or_init(|| scratch).path();
        for task in plays.iter_mut().flat_map(|play| &mut play.value.tasks).map(|task| &mut task.value) {
            let source = task.file.iter_mut().flat_map(|file| &mut file.value.source);
            let scripts = task
                .remote_exec
                .iter_mut()
                .flat_map(|remote| remote.value.script.iter_mut().chain(remote.value.scripts.iter_mut().flatten()));
            source.chain(scripts).try_for_each(|path| self.unpack(path, scratch)).map_err(|e| unreadable(&e))?;
        }
        Playbook::compile(plays, folder).map(Arc::new).map_err(|e: Error| unreadable(&e))
    }

    fn unpack(&self, path: &mut Text, scratch: &Path) -> std::io::Result<()> {
        let Some(content) = self.files.get(&path.value) else { return Ok(()) };
        let folder = scratch.join(crate::digest::sha256(path.as_bytes()));
        let file = folder.join(Path::new(&path.value).file_name().unwrap_or_default());
        std::fs::create_dir_all(&folder)?;
        std::fs::write(&file, decode_block(content)?)?;
        path.value = file.display().to_string();
        Ok(())
    }

    pub(super) fn overrides(&self) -> Layer {
        let vars = self.values.get("vars").into_iter().flatten();
        template::layer(vars.filter(|(name, _)| self.overridden.contains(*name)))
    }

    /// `outputs` and `groups` as they are now, filled in from what was saved; and the saved `vars`.
    pub(super) fn fallback(&self, plan: &Plan) -> &(Value, Value, Layer) {
        self.merged.get_or_init(|| {
            let merge = |root: &str, now: &Value| {
                let saved = self.values.get(root).into_iter().flatten();
                let merged = saved.map(|(name, saved)| {
                    (
                        name.clone(),
                        Value::from_serialize(fill(template::to_json(&now.get_attr(name).unwrap_or_default()), saved)),
                    )
                });
                let now = now
                    .try_iter()
                    .into_iter()
                    .flatten()
                    .map(|name| (name.to_string(), now.get_item(&name).unwrap_or_default()));
                Value::from_iter(now.chain(merged))
            };
            (
                merge("outputs", &plan.context.inventory.outputs),
                merge("groups", &plan.groups),
                template::layer(self.values.get("vars").into_iter().flatten()),
            )
        })
    }
}

fn fill(now: Json, saved: &Json) -> Json {
    match (now, saved) {
        (Json::Object(mut now), Json::Object(saved)) => {
            for (name, saved) in saved {
                let filled = fill(now.get_mut(name).map(Json::take).unwrap_or_default(), saved);
                now.insert(name.clone(), filled);
            }
            now.into()
        }
        (Json::Array(now), Json::Array(_)) if now.is_empty() => saved.clone(),
        (Json::Null, _) => saved.clone(),
        (now, _) => now,
    }
}

/// Drops what is unset, and every secret. `key` is the one that `value` stands under.
fn scrub(value: Json, key: &str) -> Json {
    match value {
        Json::Object(fields) => {
            let is_password = |name: &str, value: &Json| {
                key == "connection"
                    && crate::connection::Key::named(name).is_some_and(|key| key.is_secret())
                    && !value.as_str().is_some_and(template::is_template)
            };
            let kept = fields.into_iter().filter(|(name, value)| {
                !is_password(name, value) && (!value.is_null() || matches!(key, "vars" | "environment"))
            });
            kept.map(|(name, value)| (scrub(value, &name), name)).map(|(value, name)| (name, value)).collect()
        }
        Json::Array(items) => items.into_iter().map(|item| scrub(item, key)).collect(),
        // Names and fixed words are not templates, and must stay as they are.
        Json::String(text)
            if secret::is_in(&text) && !matches!(key, "name" | "when" | "run" | "on_failure" | "register") =>
        {
            UNSAVED.into()
        }
        value => value,
    }
}
