//! What could not be carried over, or is to be checked.

use std::sync::Arc;

use hcl_edit::Span;
use indexmap::IndexSet;

use crate::diagnostic::Document;

/// Each is there once, although a module may be called many times.
#[derive(Default)]
pub struct Notes(IndexSet<String>);

impl Notes {
    /// `place` is `file:line`.
    pub fn add(&mut self, place: &str, note: &str) {
        self.0.insert(format!("{place}: {note}"));
    }

    pub fn into_lines(self) -> Vec<String> {
        Vec::from_iter(self.0)
    }
}

/// `file:line`.
pub fn place(document: &Arc<Document>, item: &impl Span) -> String {
    let start = item.span().map_or(0, |span| span.start);
    document.at(start).label()
}
