//! Finds the values that a template names, without running it.

use std::ops::Range;

use minijinja::Value;
use minijinja::machinery::{Token, WhitespaceConfig, tokenize};

use super::ansible::CHAIN_FILTER;
use super::{Dialect, facts};
use crate::shell::ends_between_quotes;

/// A chain such as `results.token.stdout`, as far as it is spelled out.
#[derive(Clone, Debug)]
pub struct Reference {
    pub path: Vec<String>,
    pub offset: usize,
}

impl Reference {
    pub fn root(&self) -> &str {
        &self.path[0]
    }

    pub fn part(&self, index: usize) -> Option<&str> {
        self.path.get(index).map(String::as_str)
    }

    /// The value that it names, as far down its path as there is one.
    pub fn resolve(&self, scope: &Value) -> Value {
        let mut value = child(scope, self.root());
        for part in &self.path[1..] {
            let next = child(&value, part);
            if next.is_undefined() {
                break;
            }
            value = next;
        }
        value
    }
}

/// An item or a field, or else undefined.
pub(super) fn child(value: &Value, part: &str) -> Value {
    if let Ok(index) = part.parse()
        && let Ok(item) = value.get_item_by_index(index)
        && !item.is_undefined()
    {
        return item;
    }
    value.get_attr(part).unwrap_or_default()
}

pub struct Scan {
    pub references: Vec<Reference>,
    /// Where a `quote` filter's result would land between quotes, which undoes it.
    pub quoted_twice: Option<usize>,
    /// The template is one `{{ expression }}` and nothing else.
    pub is_one_expression: bool,
    pub includes: Vec<Include>,
    pub facts_of_hosts: Vec<Reference>,
    /// Where a version among the facts, which is text, is compared with a number.
    pub version_against_number: Option<usize>,
}

/// An `include`, `import`, `from` or `extends`.
pub struct Include {
    /// `None` where it is not spelled out.
    pub path: Option<String>,
    pub offset: usize,
}

#[derive(PartialEq)]
pub enum Syntax {
    Template,
    /// With no braces around it.
    Expression,
}

pub type Spanned<'a> = (Token<'a>, Range<usize>);

pub fn tokens(source: &str, syntax: Syntax, dialect: Dialect) -> Vec<Spanned<'_>> {
    let whitespace = WhitespaceConfig {
        keep_trailing_newline: true,
        ..WhitespaceConfig::default()
    };
    let is_expression = syntax == Syntax::Expression;
    tokenize(source, is_expression, dialect.syntax(), whitespace)
        .map_while(Result::ok)
        .map(|(token, span)| (token, span.start_offset as usize..span.end_offset as usize))
        .collect()
}

pub fn scan(source: &str, syntax: Syntax, dialect: Dialect) -> Scan {
    let tokens = tokens(source, syntax, dialect);
    let kinds: Vec<&Token> = tokens.iter().map(|(token, _)| token).collect();
    let mut references = Vec::new();
    let mut includes = Vec::new();
    let mut facts_of_hosts = Vec::new();
    let mut quoted_twice = None;
    let mut version_against_number = None;
    // The template's own text, since the last line break.
    let mut line = String::new();
    for (index, (token, span)) in tokens.iter().enumerate() {
        let offset = span.start;
        let (before, rest) = kinds.split_at(index);
        facts_of_hosts.extend(facts::of_any_host(before, rest, offset, dialect));
        if facts::compares_version_with_number(before, rest, dialect) {
            version_against_number = Some(offset);
        }
        let previous = before.last();
        match (previous, token) {
            (_, Token::TemplateData(text)) => match text.rsplit_once('\n') {
                Some((_, last)) => line = last.to_owned(),
                None => line.push_str(text),
            },
            (Some(Token::Pipe), Token::Ident("quote")) if ends_between_quotes(&line) => {
                quoted_twice = Some(offset)
            }
            (Some(Token::BlockStart), Token::Ident("include" | "import" | "from" | "extends")) => {
                let path = included_path(&kinds[index + 1..]);
                includes.push(Include { path, offset });
            }
            (Some(Token::Dot | Token::Pipe), _) => {}
            (_, Token::Ident(root)) => references.push(Reference {
                path: chain(root, &kinds[index + 1..]),
                offset,
            }),
            _ => {}
        }
    }
    let is_one_expression = match &kinds[..] {
        [Token::VariableStart, inner @ .., Token::VariableEnd] => !inner
            .iter()
            .any(|token| matches!(token, Token::VariableEnd)),
        _ => false,
    };
    Scan {
        references,
        quoted_twice,
        is_one_expression,
        includes,
        facts_of_hosts,
        version_against_number,
    }
}

fn included_path(rest: &[&Token]) -> Option<String> {
    match rest {
        [Token::Str(path), Token::BlockEnd, ..] => Some((*path).to_owned()),
        [Token::Str(path), Token::Ident(word), ..] if *word != "if" => Some((*path).to_owned()),
        _ => None,
    }
}

fn chain(root: &str, mut rest: &[&Token]) -> Vec<String> {
    let mut path = vec![root.to_owned()];
    loop {
        let (part, after) = match rest {
            // A method may read any part.
            [Token::Dot, Token::Ident(_), Token::ParenOpen, ..] => return path,
            [
                Token::Pipe,
                Token::Ident(CHAIN_FILTER),
                Token::ParenOpen,
                Token::Str(name),
                Token::ParenClose,
                after @ ..,
            ]
            | [Token::Dot, Token::Ident(name), after @ ..]
            | [
                Token::BracketOpen,
                Token::Str(name),
                Token::BracketClose,
                after @ ..,
            ] => ((*name).to_owned(), after),
            [
                Token::BracketOpen,
                Token::Int(index),
                Token::BracketClose,
                after @ ..,
            ] => (index.to_string(), after),
            [
                Token::BracketOpen,
                Token::Ident(own @ "inventory_hostname"),
                Token::BracketClose,
                after @ ..,
            ] if path == ["hostvars"] => ((*own).to_owned(), after),
            _ => return path,
        };
        path.push(part);
        rest = after;
    }
}
