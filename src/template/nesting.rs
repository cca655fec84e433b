//! Refuses a template that would overflow the stack of its parser.

use minijinja::machinery::Token;

use super::references::Spanned;
use crate::diagnostic::{Result, error};

/// minijinja recurses once for each link of a chain of operators, filters or `elif`s.
const LONGEST_CHAIN: usize = 1000;

pub fn check(tokens: &[Spanned]) -> Result<()> {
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
