//! A name lets a value double at each step, so a check follows each tag that gives one.

use minijinja::machinery::Token::{
    self, Assign, BlockEnd, BlockStart, Comma, Dot, Ident, ParenClose, ParenOpen,
};

use super::additions::Addition;
use super::limits::SIZE_CHECK;
use super::references::Spanned;

pub fn additions(tokens: &[Spanned]) -> Vec<(usize, Addition)> {
    let mut checks = Vec::new();
    for tag in tokens
        .split(|(token, _)| matches!(token, BlockStart))
        .skip(1)
    {
        let Some(end) = tag.iter().position(|(token, _)| matches!(token, BlockEnd)) else {
            continue;
        };
        let words = Vec::from_iter(tag[..end].iter().map(|(token, _)| token));
        for name in names_given_by(&words) {
            let check = format!(" %}}{{% if {name}|{SIZE_CHECK} %}}{{% endif");
            checks.push((tag[end - 1].1.end, Addition::Tag(check)));
        }
    }
    checks
}

fn names_given_by(tag: &[&Token]) -> Vec<String> {
    match tag {
        [Ident("set"), Ident(space), Dot, Ident(name), Assign, ..] => {
            vec![format!("{space}.{name}")]
        }
        [Ident("set" | "with"), rest @ ..] => match rest.iter().position(|it| matches!(it, Assign))
        {
            Some(end) => names_in(&rest[..end]),
            None => Vec::new(),
        },
        [
            Ident("for"),
            Ident(name),
            Ident("in"),
            ..,
            Ident("recursive"),
        ] => vec![(*name).into()],
        [Ident("macro"), Ident(_), parameters @ ..] => {
            let mut names = Vec::new();
            for three in parameters.windows(3) {
                // A name in a default may be undefined, which passes the check.
                if let [ParenOpen | Comma, Ident(name), Comma | ParenClose | Assign] = three {
                    names.push((*name).into());
                }
            }
            names
        }
        _ => Vec::new(),
    }
}

fn names_in(targets: &[&Token]) -> Vec<String> {
    let mut names = Vec::new();
    for target in targets {
        match target {
            Ident(name) => names.push((*name).into()),
            Dot => return Vec::new(),
            _ => {}
        }
    }
    names
}
