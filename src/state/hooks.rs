//! Destroy hooks as state keeps them, with the files and values that they need and no secret.
//!
//! These types are a stored format. They do not follow the playbook's types by themselves: a field
//! may be added with a default, and any other change needs a new `VERSION`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::Store;
use super::database::{json, to_json};
use crate::connection::Key;
use crate::diagnostic::{Result, error};
use crate::playbook::{InputType, OnFailure, Run, RunsOn, When};

/// Version 2 adds groups and modules, and reads version 1 as it is.
const VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct SavedHooks {
    /// The first release wrote none. Its form is that of version 1.
    #[serde(default)]
    version: u32,
    pub plays: Vec<SavedPlay>,
    /// By their paths from the playbook's folder, in base64.
    pub files: BTreeMap<String, String>,
    pub values: SavedValues,
    /// Those of the saved `vars` that came from `--var` or `--var-file`.
    #[serde(default)]
    pub overridden: BTreeSet<String>,
}

/// What the hooks read of each.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedValues {
    pub outputs: Map<String, Json>,
    pub groups: Map<String, Json>,
    pub vars: Map<String, Json>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedPlay {
    pub name: String,
    pub hosts: Vec<String>,
    /// That of its file, from the playbook's.
    pub folder: String,
    pub vars: Map<String, Json>,
    /// Where they come from, as a playbook would write it.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub secrets: Map<String, Json>,
    pub serial: Option<String>,
    pub tags: Vec<String>,
    #[serde(flatten)]
    pub login: SavedLogin,
    pub tasks: Vec<SavedTask>,
}

/// The keys that a play and a task both have.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedLogin {
    pub connection: IndexMap<Key, String>,
    pub r#become: Option<bool>,
    pub become_user: Option<String>,
    pub environment: IndexMap<String, Option<String>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedTask {
    /// Without those of its groups. Only a group may have none.
    pub name: Option<String>,
    pub tasks: Option<Vec<SavedTask>>,
    pub r#use: Option<SavedModule>,
    pub with: Map<String, Json>,
    pub vars: Map<String, Json>,
    pub tags: Vec<String>,
    pub scope: Option<RunsOn>,
    pub when: Option<When>,
    pub on_failure: Option<OnFailure>,
    pub depends_on: Vec<String>,
    pub for_each: Option<Json>,
    pub r#if: Option<String>,
    pub creates: Option<String>,
    pub unless: Option<String>,
    pub check: Option<String>,
    pub run: Option<Run>,
    pub triggers: Option<Json>,
    pub changed_if: Option<String>,
    pub failed_if: Option<String>,
    pub register: Option<String>,
    pub sensitive: bool,
    pub delegate_to: Option<String>,
    pub timeout: Option<String>,
    pub retries: Option<String>,
    pub delay: Option<String>,
    #[serde(flatten)]
    pub login: SavedLogin,
    /// One entry, as a playbook would write it. An action's keys are a promise already.
    #[serde(flatten)]
    pub action: Map<String, Json>,
}

/// With only the tasks and the inputs that hooks need.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedModule {
    /// From the playbook's.
    pub folder: String,
    pub inputs: IndexMap<String, SavedInput>,
    pub tasks: Vec<SavedTask>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedInput {
    pub r#type: InputType,
    pub default: Json,
}

impl SavedPlay {
    /// Of all its tasks, with those of their groups.
    pub fn task_names(&self) -> Vec<String> {
        self.tasks.iter().flat_map(SavedTask::names).collect()
    }
}

impl SavedTask {
    fn names(&self) -> Vec<String> {
        let of_module = self.r#use.as_ref().map(|module| &module.tasks);
        let Some(inner) = self.tasks.as_ref().or(of_module) else {
            return Vec::from_iter(self.name.clone());
        };
        let prefix = self.name.as_ref().map(|name| format!("{name}/"));
        let prefix = prefix.unwrap_or_default();
        let names = inner.iter().flat_map(Self::names);
        names.map(|name| format!("{prefix}{name}")).collect()
    }
}

impl Store {
    pub fn hooks(&self, digest: &str) -> Result<Option<SavedHooks>> {
        let query = "SELECT content FROM hooks WHERE digest = ?1";
        let hooks: Option<SavedHooks> = self
            .database
            .rows(query, [digest], |row| json(row, 0))?
            .pop();
        if hooks.as_ref().is_some_and(|hooks| hooks.version > VERSION) {
            return Err(
                error!("the state holds destroy hooks that a newer landfall saved")
                    .hint("upgrade landfall"),
            );
        }
        Ok(hooks)
    }

    /// Stores hooks once for all their hosts, and returns the digest by which those name them.
    pub fn save_hooks(&mut self, hooks: SavedHooks) -> Result<String> {
        let content = to_json(&SavedHooks {
            version: VERSION,
            ..hooks
        });
        let digest = crate::digest::sha256(content.as_bytes());
        self.database.execute(
            "INSERT OR IGNORE INTO hooks VALUES (?1, ?2)",
            [&digest, &content],
        )?;
        Ok(digest)
    }

    pub fn drop_unused_hooks(&mut self) -> Result<()> {
        let statement = "DELETE FROM hooks \
                         WHERE digest NOT IN (SELECT hooks FROM hosts WHERE hooks IS NOT NULL)";
        self.database.execute(statement, [])?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use schemars::{JsonSchema, schema_for};
    use serde::Serialize;

    use super::{SavedPlay, SavedTask};
    use crate::playbook::{PlaySpec, TaskSpec};

    fn keys_left_out<Spec: JsonSchema>(saved: impl Serialize) -> Vec<String> {
        let saved = serde_json::to_value(saved).unwrap();
        let schema = schema_for!(Spec);
        let keys = schema
            .get("properties")
            .unwrap()
            .as_object()
            .unwrap()
            .keys();
        keys.filter(|key| saved.get(key).is_none())
            .cloned()
            .collect()
    }

    /// A new key of the playbook must be saved too, or be listed here as meaning nothing to a hook.
    #[test]
    fn every_key_that_a_hook_obeys_is_saved() {
        let mut play = SavedPlay::default();
        play.secrets.insert("name".into(), "source".into());
        assert_eq!(
            keys_left_out::<PlaySpec>(play),
            ["include", "renamed_from", "depends_on"]
        );
        let mut left_out = keys_left_out::<TaskSpec>(SavedTask::default());
        left_out.retain(|key| {
            !TaskSpec::default()
                .actions()
                .iter()
                .any(|action| action.name == key)
        });
        assert_eq!(
            left_out,
            ["renamed_from", "before", "after", "rescue", "triggered_by"]
        );
    }
}
