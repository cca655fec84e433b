//! The criteria of a `Match` line.

use crate::diagnostic::{Result, error};

pub struct Criterion {
    pub name: String,
    pub is_negated: bool,
    pub argument: String,
}

impl Criterion {
    pub fn is_final(&self) -> bool {
        self.name == "final"
    }
}

pub fn parse(words: &[String]) -> Result<Vec<Criterion>> {
    let mut criteria = Vec::new();
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (name, joined) = word.split_once('=').unwrap_or((word, ""));
        let name = name.trim_start_matches('!').to_lowercase();
        let argument = match name.as_str() {
            "all" | "final" | "canonical" => "",
            _ if !joined.is_empty() => joined,
            _ => words
                .find(|word| *word != "=")
                .ok_or_else(|| error!("`Match {name}` has no value"))?,
        };
        criteria.push(Criterion {
            name,
            is_negated: word.starts_with('!'),
            argument: argument.to_owned(),
        });
    }
    Ok(criteria)
}
