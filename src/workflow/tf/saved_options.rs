//! The flags that a plan was made with, which its apply need not repeat.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::connection::Key;
use crate::diagnostic::{Result, error};
use crate::template::{self, Layers};
use crate::workflow::invocation::Pruning;
use crate::workflow::project::ProjectOptions;
use crate::{secret, text};

#[derive(Deserialize, Serialize)]
pub struct SavedOptions {
    // These say where things are, so the apply may be given others.
    pub playbook: PathBuf,
    inventory: Option<PathBuf>,
    state: Option<String>,
    /// By the names of `LOGIN_KEYS`.
    login: BTreeMap<String, String>,

    // These decide what is done.
    #[serde(default)]
    root: Option<String>,
    vars: Map<String, Value>,
    limit: Option<String>,
    only: Vec<String>,
    skip: Vec<String>,
    skips_hooks: bool,
    prunes: bool,
    /// The parts of `vars` that are to be masked.
    secrets: Vec<Value>,
}

const LOGIN_KEYS: [Key; 3] = [Key::User, Key::Port, Key::PrivateKeyFile];

impl SavedOptions {
    pub fn of(playbook: &Path, options: &ProjectOptions, pruning: Pruning) -> Self {
        let vars = vars_of(options);
        let mut secrets = Vec::new();
        for value in vars.values() {
            collect_secrets(value, &mut secrets);
        }
        let mut login = BTreeMap::new();
        for key in LOGIN_KEYS {
            if let Some(value) = options.connection.get(key) {
                login.insert(key.name(), value.to_owned());
            }
        }
        Self {
            playbook: playbook.to_owned(),
            inventory: options.source.inventory.clone(),
            root: options.source.root.clone(),
            state: options.state.clone(),
            login,
            vars,
            limit: options.limit.clone(),
            only: options.choice.only.clone(),
            skip: options.choice.skip.clone(),
            skips_hooks: options.skips_hooks,
            prunes: pruning == Pruning::Remove,
            secrets,
        }
    }

    /// `options` and `pruning` are as the apply was given them.
    pub fn restore(&self, options: &mut ProjectOptions, pruning: &mut Pruning) -> Result<()> {
        for value in &self.secrets {
            secret::add_all(value);
        }
        self.refuse_others(options, *pruning)?;
        let source = &mut options.source;
        source.inventory = source.inventory.take().or(self.inventory.clone());
        source.root = source.root.take().or(self.root.clone());
        options.state = options.state.take().or(self.state.clone());
        for key in LOGIN_KEYS {
            if let Some(saved) = self.login.get(&key.name())
                && options.connection.get(key).is_none()
            {
                options
                    .connection
                    .insert(key, saved, &text::working_folder(), None)?;
            }
        }
        options.overrides = template::layer(&self.vars);
        options.limit.clone_from(&self.limit);
        options.choice.only.clone_from(&self.only);
        options.choice.skip.clone_from(&self.skip);
        options.skips_hooks = self.skips_hooks;
        if self.prunes {
            *pruning = Pruning::Remove;
        }
        Ok(())
    }

    fn refuse_others(&self, given: &ProjectOptions, pruning: Pruning) -> Result<()> {
        let differs = |given: &[String], saved: &[String]| !given.is_empty() && given != saved;
        let is_planned = |(name, value): (&String, &Value)| self.vars.get(name) == Some(value);
        for (flag, is_other) in [
            (
                "--var or --var-file",
                !vars_of(given).iter().all(is_planned),
            ),
            (
                "--limit",
                differs(given.limit.as_slice(), self.limit.as_slice()),
            ),
            (
                "--root",
                self.root.is_some() && differs(given.source.root.as_slice(), self.root.as_slice()),
            ),
            ("--only", differs(&given.choice.only, &self.only)),
            ("--skip", differs(&given.choice.skip, &self.skip)),
            ("--skip-hooks", given.skips_hooks && !self.skips_hooks),
            ("--prune", pruning == Pruning::Remove && !self.prunes),
        ] {
            if is_other {
                return Err(
                    error!("the plan was not made with this {flag}, so nothing was run")
                        .hint("leave it out to apply the plan as it was reviewed, or plan again"),
                );
            }
        }
        Ok(())
    }
}

fn vars_of(options: &ProjectOptions) -> Map<String, Value> {
    let vars = Layers::default().with(&options.overrides).into_value();
    template::to_json(&vars)
        .as_object()
        .cloned()
        .unwrap_or_default()
}

fn collect_secrets(value: &Value, secrets: &mut Vec<Value>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_secrets(item, secrets);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_secrets(field, secrets);
            }
        }
        _ if secret::without(value.clone()).is_none() => secrets.push(value.clone()),
        _ => {}
    }
}
