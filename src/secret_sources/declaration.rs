//! One entry of `secrets:`: as written, compiled, and rendered to what is to be fetched.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fetcher::{Origin, Request};
use super::format::{Format, mask_if_set};
use crate::diagnostic::{Place, Result, error};
use crate::template::{Template, Value};
use crate::yaml::{Located, Text};
use crate::{secret, text};

pub type SecretSpecs = IndexMap<String, Located<SecretSpec>>;

/// Where a secret comes from: one of `env`, `file`, `command` and `ansible_vault`.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Secret")]
pub struct SecretSpec {
    /// The name of an environment variable.
    env: Option<Text>,
    /// A local file.
    file: Option<Text>,
    /// A program that prints it, and its arguments.
    command: Option<Vec<Text>>,
    /// A file that ansible-vault has encrypted.
    ansible_vault: Option<Text>,
    /// Parse the text.
    format: Option<Format>,
}

#[derive(Clone, Default)]
pub struct Declarations(pub(super) IndexMap<String, Arc<Declaration>>);

pub(super) struct Declaration {
    pub place: Place,
    origin: Written,
    format: Format,
    /// That of the file in which it is written.
    folder: PathBuf,
}

enum Written {
    Env(Template),
    File(Template),
    Command(Vec<Template>),
    AnsibleVault(Template),
}

impl Declarations {
    pub fn compile(specs: &SecretSpecs, folder: &Path) -> Result<Self> {
        let mut all = IndexMap::new();
        for (name, spec) in specs {
            all.insert(name.clone(), Arc::new(Declaration::compile(spec, folder)?));
        }
        Ok(Self(all))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn templates(&self) -> Vec<&Template> {
        self.0.values().flat_map(|it| it.templates()).collect()
    }
}

impl Declaration {
    pub fn templates(&self) -> &[Template] {
        match &self.origin {
            Written::Env(only) | Written::File(only) | Written::AnsibleVault(only) => {
                std::slice::from_ref(only)
            }
            Written::Command(words) => words,
        }
    }

    fn compile(spec: &Located<SecretSpec>, folder: &Path) -> Result<Self> {
        let format = spec.format.unwrap_or_default();
        let origin = match (&spec.env, &spec.file, &spec.command, &spec.ansible_vault) {
            (Some(name), None, None, None) => {
                // Every local command has it, and may print it, whether or not a task reads it.
                mask_if_set(name, format);
                Written::Env(Template::text(name)?)
            }
            (None, Some(path), None, None) => Written::File(Template::text(path)?),
            (None, None, Some(words), None) if !words.is_empty() => {
                Written::Command(words.iter().map(Template::text).collect::<Result<_>>()?)
            }
            (None, None, None, Some(path)) => Written::AnsibleVault(Template::text(path)?),
            _ => {
                let problem = error!(
                    "a secret needs exactly one of `env`, `file`, `command` and `ansible_vault`"
                );
                return Err(problem.at(&spec.place));
            }
        };
        Ok(Self {
            place: spec.place.clone(),
            origin,
            format,
            folder: folder.to_owned(),
        })
    }

    /// For a request that is about to be fetched. What the playbook spells out is no secret.
    pub fn refuse_secret_argument(&self, request: &Request) -> Result<()> {
        let (Written::Command(written), Origin::Command { words, .. }) =
            (&self.origin, &request.origin)
        else {
            return Ok(());
        };
        for (written, word) in written.iter().zip(words) {
            if secret::is_inserted_in(word, written.source()) {
                let problem =
                    error!("this argument holds a secret, and would be on a command line");
                return Err(problem
                    .at(written.place())
                    .hint("if it is no secret, write it out"));
            }
        }
        Ok(())
    }

    pub fn render(&self, scope: &Value) -> Result<Request> {
        let path =
            |written: &Template| written.parse(scope, |path| Ok(text::resolve(&self.folder, path)));
        let origin = match &self.origin {
            Written::Env(name) => Origin::Env(name.render(scope)?.into()),
            Written::File(written) => Origin::File(path(written)?),
            Written::AnsibleVault(written) => Origin::AnsibleVault(path(written)?),
            Written::Command(words) => Origin::Command {
                words: words
                    .iter()
                    .map(|word| Ok(word.render(scope)?.into()))
                    .collect::<Result<_>>()?,
                folder: self.folder.clone(),
            },
        };
        Ok(Request {
            origin,
            format: self.format,
        })
    }
}
