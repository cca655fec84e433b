//! The flags that a plan was made with, which its apply need not repeat.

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
    /// In the order of `LOGIN_KEYS`.
    login: [Option<String>; 3],

    // These decide what is done.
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
        Self {
            playbook: playbook.to_owned(),
            inventory: options.inventory.clone(),
            state: options.state.clone(),
            login: LOGIN_KEYS.map(|key| options.connection.get(key).map(str::to_owned)),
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
        options.inventory = options.inventory.take().or(self.inventory.clone());
        options.state = options.state.take().or(self.state.clone());
        let here = text::folder_of(Path::new("_"));
        for (key, saved) in LOGIN_KEYS.into_iter().zip(&self.login) {
            if let (None, Some(saved)) = (options.connection.get(key), saved) {
                options.connection.insert(key, saved, &here, None)?;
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
    let parts = match value {
        Value::Array(items) => Vec::from_iter(items),
        Value::Object(fields) => fields.values().collect(),
        _ if secret::without(value.clone()).is_none() => return secrets.push(value.clone()),
        _ => return,
    };
    for part in parts {
        collect_secrets(part, secrets);
    }
}
