//! What we add to a template before minijinja reads it. Messages and state go by the text without it.

use std::borrow::Cow;

use super::references::{Syntax, tokens};
use super::{Dialect, limits, words};
use crate::diagnostic::Result;

/// Each is an offset in the text, and what goes in there.
#[derive(Default)]
pub struct Additions(Vec<(usize, String)>);

impl Additions {
    /// Fails for a text that minijinja must not be given.
    pub fn for_text(source: &str, syntax: Syntax, dialect: Dialect) -> Result<Self> {
        let tokens = tokens(source, syntax, dialect);
        limits::check_nesting(&tokens)?;
        let mut all = limits::size_checks(&tokens);
        if dialect == Dialect::Own {
            all.extend(words::filters(&tokens));
        }
        // A filter belongs to the expression that a check follows.
        all.sort_by_key(|(offset, text)| (*offset, !text.starts_with('|')));
        Ok(Self(all))
    }

    pub fn add_to<'a>(&self, source: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return source.into();
        }
        let mut whole = String::new();
        let mut copied = 0;
        for (offset, text) in &self.0 {
            whole += &source[copied..*offset];
            whole += text;
            copied = *offset;
        }
        (whole + &source[copied..]).into()
    }

    /// Takes an offset in the text with them.
    pub fn offset_without(&self, mut offset: usize) -> usize {
        for (start, text) in &self.0 {
            if offset > *start {
                offset = offset.saturating_sub(text.len()).max(*start);
            }
        }
        offset
    }
}
