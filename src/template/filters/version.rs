//! The test `version`, which compares as Ansible's does by default: piece by piece.

use std::cmp::Ordering;

use minijinja::value::Rest;
use minijinja::{Error, Value};

use super::arguments::{bind, text_of, text_or};
use super::invalid;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Number(u128),
    Word(&'a str),
}

pub fn compare(own: &Value, rest: Rest<Value>) -> Result<bool, Error> {
    let [other, operator] = bind(&rest, ["version", "operator"])?;
    let order = order_of(&text_of(own)?, &text_or(&other, "")?)?;
    match text_or(&operator, "eq")?.as_str() {
        "==" | "=" | "eq" => Ok(order.is_eq()),
        "!=" | "<>" | "ne" => Ok(order.is_ne()),
        "<" | "lt" => Ok(order.is_lt()),
        "<=" | "le" => Ok(order.is_le()),
        ">" | "gt" => Ok(order.is_gt()),
        ">=" | "ge" => Ok(order.is_ge()),
        other => Err(invalid(format!("`version` has no operator `{other}`"))),
    }
}

fn order_of(left: &str, right: &str) -> Result<Ordering, Error> {
    if left.is_empty() || right.is_empty() {
        return Err(invalid("a version cannot be empty"));
    }
    let left = pieces(left);
    let right = pieces(right);
    match left.iter().zip(&right).find(|(a, b)| a != b) {
        Some((Piece::Number(_), Piece::Word(_)) | (Piece::Word(_), Piece::Number(_))) => Err(
            invalid("one version has a number where the other has a word"),
        ),
        _ => Ok(left.cmp(&right)),
    }
}

/// The runs of digits, of small letters, and of anything else, between its dots.
fn pieces(version: &str) -> Vec<Piece<'_>> {
    let class = |character: char| (character.is_ascii_digit(), character.is_ascii_lowercase());
    let mut pieces = Vec::new();
    for mut rest in version.split('.') {
        while let Some(first) = rest.chars().next() {
            let end = rest.find(|other| class(other) != class(first));
            let (run, after) = rest.split_at(end.unwrap_or(rest.len()));
            pieces.push(run.parse().map_or(Piece::Word(run), Piece::Number));
            rest = after;
        }
    }
    pieces
}
