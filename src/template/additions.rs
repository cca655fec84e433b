//! What we add to a template before minijinja reads it. Messages and state go by the text without it.

use std::borrow::Cow;

use super::references::{Syntax, tokens};
use super::{Dialect, ini_booleans, nesting, size_checks};
use crate::diagnostic::Result;

/// In the order in which they go in at one offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Addition {
    /// It goes on with the token before it.
    Suffix(String),
    /// It ends what an `Opening` began.
    Closing(String),
    /// It ends the tag, and starts another that takes its closing braces.
    Tag(String),
    Opening,
}

impl Addition {
    fn into_text(self) -> String {
        match self {
            Self::Suffix(text) | Self::Closing(text) | Self::Tag(text) => text,
            Self::Opening => "(".into(),
        }
    }
}

/// Each is an offset in the text, and what goes in there.
#[derive(Default)]
pub struct Additions(Vec<(usize, String)>);

impl Additions {
    /// Fails for a text that minijinja must not be given.
    pub fn for_text(source: &str, syntax: Syntax, dialect: Dialect) -> Result<Self> {
        let tokens = tokens(source, syntax, dialect);
        nesting::check(&tokens)?;
        let mut all = size_checks::additions(&tokens);
        if dialect == Dialect::Own {
            all.extend(ini_booleans::additions(&tokens));
        }
        all.sort();
        let texts = all.into_iter().map(|(offset, it)| (offset, it.into_text()));
        Ok(Self(texts.collect()))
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
