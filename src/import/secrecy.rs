//! Which values are secret. It is a guess, and errs towards secrecy.

use std::collections::HashSet;

use hcl_edit::expr::Expression;

use super::block::Declaration;
use super::expression::{References, references};
use super::graph::{Graph, Kind, Object, with_for_each};

/// Words that mark a value as a secret, in a name or a function.
const SECRET_WORDS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "private_key",
    "api_key",
    "credential",
    "sensitive",
];

/// For the values of one resource.
#[derive(Clone)]
pub struct Secrecy<'a> {
    pub graph: &'a Graph,
    pub resource: &'a Declaration,
    /// Of every call of its module, since they all share one landfall.tf.
    pub prefixes: Vec<&'a str>,
}

impl Secrecy<'_> {
    pub fn is_secret(&self, expression: &Expression) -> bool {
        self.is_made_from(expression, |reference, object| {
            sounds_secret(reference) || object.is_some_and(|it| it.is_sensitive)
        })
    }

    /// No output can hold such a value.
    pub fn is_ephemeral(&self, expression: &Expression) -> bool {
        self.is_made_from(expression, |_, object| {
            object.is_some_and(|it| it.is_ephemeral)
        })
    }

    /// Through locals, variables and outputs. `is_it` gets each reference, and what that names.
    fn is_made_from(
        &self,
        expression: &Expression,
        is_it: fn(&str, Option<&Object>) -> bool,
    ) -> bool {
        let start = self.with_inputs(references(expression));
        let mut unvisited = Vec::new();
        for prefix in &self.prefixes {
            unvisited.extend(start.iter().map(|reference| (*prefix, reference)));
        }
        let mut seen = HashSet::new();
        while let Some((prefix, reference)) = unvisited.pop() {
            let address = self.graph.resolve(prefix, reference);
            let object = address.map(|address| &self.graph.objects[address]);
            if is_it(reference, object) {
                return true;
            }
            if let Some(object) = object
                && object.kind == Kind::Value
                && seen.insert(address)
            {
                unvisited.extend(object.references.iter().map(|it| (&*object.prefix, it)));
            }
        }
        false
    }

    /// With what the resource was given, where they read that back.
    fn with_inputs(&self, own: References) -> References {
        let mut all = own.clone();
        for reference in &own {
            all.extend(self.given_for(reference).into_iter().flat_map(references));
        }
        with_for_each(all, self.resource)
    }

    /// What a `terraform_data` or a `null_resource` was given for such as `self.triggers.ip`.
    fn given_for(&self, reference: &str) -> Option<&Expression> {
        let mut parts = reference.strip_prefix("self.")?.split('.');
        let whole = match parts.next()? {
            "input" | "output" => self.resource.value("input")?,
            name @ ("triggers" | "triggers_replace") => self.resource.value(name)?,
            _ => return None,
        };
        if let (Some(entries), Some(wanted)) = (whole.as_object(), parts.next()) {
            for (key, entry) in entries.iter() {
                if key.as_ident().is_some_and(|key| key.as_str() == wanted) {
                    return Some(entry.expr());
                }
            }
        }
        Some(whole)
    }
}

fn sounds_secret(reference: &str) -> bool {
    let reference = reference.to_lowercase();
    SECRET_WORDS.iter().any(|word| reference.contains(word))
}
