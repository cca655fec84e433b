//! Bounds on a template's work, output and nesting, far above real use.

use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::machinery::Token;
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Value};

use super::filters::invalid;
use super::references::Spanned;
use crate::diagnostic::{Result, error};

/// Instructions of minijinja, in one render.
const MOST_WORK: u64 = 20_000_000;
pub const TOO_MUCH_WORK: &str = "this template passes the limit of 20 million operations";
pub const MOST_BYTES: usize = 64 << 20;
const MOST_VALUES: usize = 2_000_000;
const DEEPEST_VALUE: usize = 128;
pub const TOO_LARGE: &str = "this passes the limit of 64 MiB, 2 million values or 128 levels";
/// minijinja recurses once for each link of a chain of operators, filters or `elif`s.
const LONGEST_CHAIN: usize = 1000;

const FILTER: &str = "_sized";
/// Each can give far more than it is given.
const GROWING_FILTERS: [&str; 6] = [
    "batch",
    "center",
    "indent",
    "regex_replace",
    "replace",
    "slice",
];

/// It comes last, since it wraps filters.
pub fn enforce_in(environment: &mut Environment<'static>) {
    let unwrapped = Arc::new(environment.clone());
    for name in GROWING_FILTERS {
        let unwrapped = unwrapped.clone();
        environment.add_filter(name, move |arguments: Rest<Value>| {
            let mut numbers = arguments.iter().skip(1).filter_map(Value::as_usize);
            if numbers.any(|number| number > MOST_VALUES) {
                return Err(invalid(TOO_LARGE));
            }
            let result = unwrapped.empty_state().apply_filter(name, &arguments)?;
            if is_too_large(&result) {
                return Err(invalid(TOO_LARGE));
            }
            Ok(result)
        });
    }
    environment.add_filter(FILTER, |value: &Value| {
        if is_too_large(value) {
            return Err(invalid(TOO_LARGE));
        }
        Ok(false)
    });
    environment.set_fuel(Some(MOST_WORK));
}

/// It looks only into plain lists and maps, since reading one of our objects has effects.
pub fn is_too_large(value: &Value) -> bool {
    let mut size = Size::default();
    size.add(value, 0).is_none()
}

#[derive(Default)]
struct Size {
    bytes: usize,
    values: usize,
}

impl Size {
    /// `None` once a limit is passed.
    fn add(&mut self, value: &Value, depth: usize) -> Option<()> {
        if depth > DEEPEST_VALUE {
            return None;
        }
        self.values += 1;
        if let Some(text) = value.as_str() {
            self.bytes += text.len();
        } else if let Some(items) = value.downcast_object_ref::<Vec<Value>>() {
            for item in items {
                self.add(item, depth + 1)?;
            }
        } else if let Some(fields) = value.downcast_object_ref::<IndexMap<Value, Value>>() {
            for field in fields.values() {
                self.add(field, depth + 1)?;
            }
        } else if matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
            self.values = self.values.saturating_add(value.len().unwrap_or(0));
        }
        let fits = self.bytes <= MOST_BYTES && self.values <= MOST_VALUES;
        fits.then_some(())
    }
}

pub fn check_nesting(tokens: &[Spanned]) -> Result<()> {
    // The links so far: for each bracket that is open, and for each `if`.
    let mut in_tag = vec![0];
    let mut in_ifs = Vec::new();
    let mut previous = None;
    for (token, _) in tokens {
        match (previous.replace(token), token) {
            (_, Token::VariableStart | Token::BlockStart) => in_tag = vec![0],
            (Some(Token::BlockStart), Token::Ident("if")) => in_ifs.push(1),
            (Some(Token::BlockStart), Token::Ident("elif")) => add_link(&mut in_ifs),
            (Some(Token::BlockStart), Token::Ident("endif")) => drop(in_ifs.pop()),
            (_, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen) => {
                add_link(&mut in_tag);
                in_tag.push(0);
            }
            (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => drop(in_tag.pop()),
            (_, Token::Comma) => {
                in_tag.pop();
                in_tag.push(0);
            }
            (_, Token::Ident("and" | "or" | "not" | "if" | "in" | "is")) => add_link(&mut in_tag),
            (_, Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_)) => {}
            _ => add_link(&mut in_tag),
        }
        if in_tag.iter().chain(&in_ifs).sum::<usize>() > LONGEST_CHAIN {
            return Err(error!(
                "this template passes the limit of {LONGEST_CHAIN} operators, filters or `elif`s in a row"
            ));
        }
    }
    Ok(())
}

fn add_link(chains: &mut [usize]) {
    if let Some(innermost) = chains.last_mut() {
        *innermost += 1;
    }
}

/// A name lets a value double at each step, so a check follows each tag that gives one.
pub fn size_checks(tokens: &[Spanned]) -> Vec<(usize, String)> {
    let mut checks = Vec::new();
    for tag in tokens
        .split(|(token, _)| matches!(token, Token::BlockStart))
        .skip(1)
    {
        let Some(end) = tag
            .iter()
            .position(|(token, _)| matches!(token, Token::BlockEnd))
        else {
            continue;
        };
        let words = Vec::from_iter(tag[..end].iter().map(|(token, _)| token));
        for name in names_given_by(&words) {
            let check = format!(" %}}{{% if {name}|{FILTER} %}}{{% endif");
            checks.push((tag[end - 1].1.end, check));
        }
    }
    checks
}

fn names_given_by(tag: &[&Token]) -> Vec<String> {
    use Token::{Assign, Comma, Dot, Ident, ParenClose, ParenOpen};
    match tag {
        [Ident("set" | "with"), Ident(name), Assign, ..] => vec![(*name).to_owned()],
        [Ident("set"), Ident(space), Dot, Ident(name), Assign, ..] => {
            vec![format!("{space}.{name}")]
        }
        [Ident("macro"), Ident(_), parameters @ ..] => {
            let mut names = Vec::new();
            for three in parameters.windows(3) {
                match three {
                    [ParenOpen | Comma, Ident(name), Comma | ParenClose] => {
                        names.push((*name).to_owned())
                    }
                    // What follows is a default, which may hold names too.
                    [_, _, Assign] => break,
                    _ => {}
                }
            }
            names
        }
        _ => Vec::new(),
    }
}

/// What a template has printed so far.
#[derive(Default)]
pub struct Output(pub String);

impl std::io::Write for Output {
    fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
        append(&mut self.0, text)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn append(output: &mut String, text: &[u8]) -> std::io::Result<usize> {
    if output.len() + text.len() > MOST_BYTES {
        return Err(std::io::Error::other(TOO_LARGE));
    }
    *output += str::from_utf8(text).map_err(std::io::Error::other)?;
    Ok(text.len())
}
