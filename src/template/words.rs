//! `x=no` in an INI inventory is text, and yet false in a condition.
//!
//! minijinja has no value that is both. So once an inventory has such a word, our own templates get
//! a filter wherever they test a variable, which turns those words into true and false.

use std::collections::BTreeSet;
use std::sync::RwLock;

use minijinja::Value;
use minijinja::machinery::Token;

use super::references::Spanned;
use crate::text::parse_bool;

pub const FILTER: &str = "_truth";
/// They hold nothing from an inventory.
const OTHER_ROOTS: [&str; 5] = ["env", "facts", "outputs", "results", "secrets"];

static WORDS: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// For any text that an INI inventory gives a variable.
pub fn note_word(text: &str) {
    if parse_bool(text).is_some()
        && let Ok(mut words) = WORDS.write()
    {
        words.insert(text.to_owned());
    }
}

pub fn truth(value: Value) -> Value {
    let is_noted = |text: &&str| WORDS.read().is_ok_and(|words| words.contains(*text));
    match value.as_str().filter(is_noted).and_then(parse_bool) {
        Some(truth) => truth.into(),
        None => value,
    }
}

/// Each with the offset at which it goes in.
pub fn filters(spanned: &[Spanned]) -> Vec<(usize, String)> {
    let mut filters = Vec::new();
    if WORDS.read().is_ok_and(|words| words.is_empty()) {
        return filters;
    }
    let all: Vec<_> = spanned.iter().map(|(token, _)| token).collect();
    for start in 0..all.len() {
        let (before, rest) = all.split_at(start);
        // After `is not` comes the name of a test.
        let is_test = matches!(before, [.., Token::Ident("is"), Token::Ident("not")]);
        if is_test || matches!(before, [.., Token::Dot]) {
            continue;
        }
        let end = start + variable_length(rest);
        if end > start && is_tested(before.last().copied(), &all[end..]) {
            filters.push((spanned[end - 1].1.end, format!("|{FILTER}")));
        }
    }
    filters
}

/// How many tokens `a.b['c']` has, with any `| default(d)` after it. 0 if none starts here.
fn variable_length(all: &[&Token]) -> usize {
    let [Token::Ident(root), after_root @ ..] = all else {
        return 0;
    };
    if OTHER_ROOTS.contains(root) || is_keyword(root) {
        return 0;
    }
    let mut rest = after_root;
    loop {
        rest = match rest {
            [Token::Dot, Token::Ident(_), after @ ..]
            | [Token::BracketOpen, _, Token::BracketClose, after @ ..]
            | [Token::Dot, Token::Int(_), after @ ..]
            | [
                Token::Pipe,
                Token::Ident("default" | "d"),
                Token::ParenOpen,
                _,
                Token::ParenClose,
                after @ ..,
            ] => after,
            _ => return all.len() - rest.len(),
        };
    }
}

fn is_keyword(name: &str) -> bool {
    matches!(
        name,
        "if" | "elif" | "else" | "not" | "and" | "or" | "in" | "is"
    )
}

fn is_tested(before: Option<&Token>, after: &[&Token]) -> bool {
    let follows_test = matches!(
        before,
        Some(Token::Ident("if" | "elif" | "not" | "and" | "or"))
    );
    let starts_expression = matches!(
        before,
        None | Some(Token::VariableStart | Token::ParenOpen | Token::Assign | Token::Comma)
    );
    if !follows_test && !starts_expression {
        return false;
    }
    match after {
        [Token::Ident("and" | "or"), ..]
        | [Token::Pipe, Token::Ident("ternary"), ..]
        | [
            Token::Eq | Token::Ne | Token::Ident("is"),
            Token::Ident("true" | "false" | "True" | "False"),
            ..,
        ] => true,
        []
        | [
            Token::BlockEnd | Token::VariableEnd | Token::ParenClose | Token::Ident("else"),
            ..,
        ] => follows_test,
        _ => false,
    }
}
