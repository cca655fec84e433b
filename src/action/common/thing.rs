//! Something on a host that a built-in can create. State notes those that landfall did.

use std::path::Path;

#[derive(Clone)]
pub struct Thing {
    /// Such as `package` or `line`.
    pub kind: &'static str,
    /// Its path or its name.
    pub name: String,
    pub part: ThingPart,
}

/// What tells it from others of its kind in the same file or account.
#[derive(Clone)]
pub enum ThingPart {
    Whole,
    Named(String),
    /// It may hold a secret, so state keeps only its keyed digest.
    Text(String),
}

impl Thing {
    pub fn named(kind: &'static str, name: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            part: ThingPart::Whole,
        }
    }

    pub fn at(kind: &'static str, path: &Path) -> Self {
        Self::named(kind, &path.to_string_lossy())
    }

    pub fn with(self, part: ThingPart) -> Self {
        Self { part, ..self }
    }
}
