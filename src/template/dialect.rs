//! The two kinds of template: our own, and Ansible's.

use std::borrow::Cow;

use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::engine::{self, Reader};
use super::references::{Reference, Scan};
use super::{ansible, facts};
use crate::text::parse_bool;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    #[default]
    Own,
    Ansible,
}

impl Dialect {
    pub(super) fn environment(self, reader: Reader) -> &'static Environment<'static> {
        match (self, reader) {
            (Self::Own, Reader::Anyone) => &engine::TEXT,
            (Self::Own, Reader::Shell) => &engine::COMMAND,
            (Self::Ansible, Reader::Anyone) => &ansible::TEXT,
            (Self::Ansible, Reader::Shell) => &ansible::COMMAND,
        }
    }

    pub(super) fn syntax(self) -> SyntaxConfig {
        match self {
            Self::Own => engine::SYNTAX.clone(),
            Self::Ansible => SyntaxConfig::default(),
        }
    }

    /// What minijinja is given for a text as it is written.
    pub(super) fn prepare(self, written: &str) -> String {
        match self {
            Self::Own => written.to_owned(),
            Self::Ansible => ansible::prepare(written),
        }
    }

    /// What a template may read, by our own names.
    pub(super) fn translate(self, scan: &Scan) -> Vec<Reference> {
        let written = scan.references.iter();
        let mut all: Vec<_> = match self {
            Self::Own => written.flat_map(with_those_of_ansible).collect(),
            Self::Ansible => written.flat_map(ansible::translate).collect(),
        };
        for reference in &mut all {
            if reference.root() == "host" && reference.part(1) == Some(facts::OWN) {
                reference.path.remove(0);
            }
        }
        all.extend_from_slice(&scan.facts_of_hosts);
        all
    }
}

/// `ansible.NAME` reads what `NAME` does in an Ansible template.
fn with_those_of_ansible(written: &Reference) -> Vec<Reference> {
    let mut all = vec![written.clone()];
    if written.root() == ansible::ROOT && written.part(1).is_some() {
        all.extend(ansible::translate(&Reference {
            path: written.path[1..].to_vec(),
            offset: written.offset,
        }));
    }
    all
}

/// An action's key `template`: `false`, `true` or `ansible`.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(try_from = "Json", into = "Json")]
pub struct Templating(pub Option<Dialect>);

impl From<bool> for Templating {
    fn from(is_template: bool) -> Self {
        Self(is_template.then_some(Dialect::Own))
    }
}

impl TryFrom<Json> for Templating {
    type Error = &'static str;

    fn try_from(written: Json) -> Result<Self, Self::Error> {
        if written == "ansible" {
            return Ok(Self(Some(Dialect::Ansible)));
        }
        let truth = written.as_bool().or(written.as_str().and_then(parse_bool));
        let truth = truth.ok_or("expected true or false, or `ansible`")?;
        Ok(truth.into())
    }
}

impl From<Templating> for Json {
    fn from(templating: Templating) -> Self {
        match templating.0 {
            Some(Dialect::Ansible) => "ansible".into(),
            dialect => dialect.is_some().into(),
        }
    }
}

impl JsonSchema for Templating {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Templating".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": [true, false, "ansible"]})
    }
}
