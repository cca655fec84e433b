//! What could not be carried over, or is to be checked.

use std::sync::Arc;

use hcl_edit::Span;
use indexmap::IndexSet;

use crate::diagnostic::Document;

/// Each line starts with its `file:line`. It is there once, although a module may be called many times.
#[derive(Default)]
pub struct Notes {
    pub not_carried_over: IndexSet<String>,
    pub to_check: IndexSet<String>,
}

impl Notes {
    pub fn leave_out(&mut self, place: &str, why: &str) {
        self.not_carried_over.insert(format!("{place}: {why}"));
    }

    pub fn ask_to_check(&mut self, place: &str, what: &str) {
        self.to_check.insert(format!("{place}: {what}"));
    }
}

/// `file:line`.
pub fn place(document: &Arc<Document>, item: &impl Span) -> String {
    let start = item.span().map_or(0, |span| span.start);
    document.at(start).label()
}
