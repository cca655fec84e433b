//! Which values are secret. It is a guess, and errs towards secrecy.

use std::collections::HashSet;

use hcl_edit::expr::Expression;

use super::block::Declaration;
use super::expression::{References, references};
use super::graph::{Graph, Kind, with_for_each};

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
        let start = self.with_inputs(references(expression));
        let mut unvisited = Vec::new();
        for prefix in &self.prefixes {
            unvisited.extend(start.iter().map(|reference| (*prefix, reference)));
        }
        let mut seen = HashSet::new();
        while let Some((prefix, reference)) = unvisited.pop() {
            if sounds_secret(reference) {
                return true;
            }
            let Some(address) = self.graph.resolve(prefix, reference) else {
                continue;
            };
            let object = &self.graph.objects[address];
            if object.is_sensitive {
                return true;
            }
            if object.kind == Kind::Value && seen.insert(address) {
                unvisited.extend(object.references.iter().map(|it| (&*object.prefix, it)));
            }
        }
        false
    }

    /// With what the resource was given, where they read that back.
    fn with_inputs(&self, mut all: References) -> References {
        let stores = ["self.input", "self.output", "self.triggers"];
        let reads_store = |reference: &String| stores.iter().any(|it| reference.starts_with(it));
        if all.iter().any(reads_store) {
            for name in ["input", "triggers", "triggers_replace"] {
                all.extend(self.resource.value(name).into_iter().flat_map(references));
            }
        }
        with_for_each(all, self.resource)
    }
}

fn sounds_secret(reference: &str) -> bool {
    let reference = reference.to_lowercase();
    SECRET_WORDS.iter().any(|word| reference.contains(word))
}
