//! Splits a line into words as ssh or Python does, neither of which follows the shell.

use crate::diagnostic::{Result, error};

#[derive(Clone, Copy, PartialEq)]
pub enum Splitter {
    /// A backslash that has nothing to escape stays.
    Ssh,
    /// Its `shlex`, in which a comment may start inside a word.
    Python,
}

impl Splitter {
    pub fn split(self, line: &str) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let mut word: Option<String> = None;
        let mut quote = None;
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None, '#') if word.is_none() || self == Self::Python => break,
                (None, ' ' | '\t') => words.extend(word.take()),
                (None, '"' | '\'') => {
                    quote = Some(character);
                    word.get_or_insert_default();
                }
                (_, '\\') => {
                    let escaped = characters.next_if(|next| self.escapes(*next, quote));
                    word.get_or_insert_default().push(escaped.unwrap_or('\\'));
                }
                _ if quote == Some(character) => quote = None,
                _ => word.get_or_insert_default().push(character),
            }
        }
        if quote.is_some() {
            return Err(error!("this line has a missing closing quote"));
        }
        words.extend(word);
        Ok(words)
    }

    /// Whether a backslash makes plain text of `character`, inside that quote.
    fn escapes(self, character: char, quote: Option<char>) -> bool {
        match (self, quote) {
            (Self::Ssh, None) => matches!(character, '"' | '\'' | '\\' | ' '),
            (Self::Ssh, Some(_)) => matches!(character, '"' | '\'' | '\\'),
            (Self::Python, None) => true,
            (Self::Python, Some('"')) => matches!(character, '"' | '\\'),
            (Self::Python, Some(_)) => false,
        }
    }
}
