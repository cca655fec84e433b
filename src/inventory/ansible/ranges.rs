//! Host patterns in an Ansible inventory: `web[01:20]`, `db-[a:f]`, `host:2222`.

use crate::diagnostic::{Result, error};

const MOST_HOSTS: usize = 100_000;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The names and the port. `so_far` hosts count towards the limit.
pub fn expand(pattern: &str, so_far: usize) -> Result<(Vec<String>, Option<u16>)> {
    let is_ipv6 = |text: &str| {
        text.trim_matches(['[', ']'])
            .parse::<std::net::Ipv6Addr>()
            .is_ok()
    };
    let (mut rest, port) = match pattern.rsplit_once(':') {
        Some((name, port)) if !is_ipv6(pattern) && !port.contains(']') => (
            name,
            Some(
                port.parse()
                    .map_err(|_| error!("`{port}` in `{pattern}` is not a port"))?,
            ),
        ),
        _ => (pattern, None),
    };
    if is_ipv6(rest) {
        return Ok((vec![rest.trim_matches(['[', ']']).to_owned()], port));
    }
    let mut names = vec![String::new()];
    while let Some((before, after)) = rest.split_once('[') {
        let (range, after) = after
            .split_once(']')
            .ok_or_else(|| error!("`{pattern}` lacks a closing `]`"))?;
        let values = values(range, MOST_HOSTS.saturating_sub(so_far) / names.len())?;
        let mut longer = Vec::new();
        for name in &names {
            longer.extend(values.iter().map(|value| format!("{name}{before}{value}")));
        }
        names = longer;
        rest = after;
    }
    Ok((names.into_iter().map(|name| name + rest).collect(), port))
}

fn values(range: &str, most: usize) -> Result<Vec<String>> {
    let Some(parsed) = Range::parse(range) else {
        return Err(
            error!("`[{range}]` is not a range").hint("write one like [1:20], [01:20:2] or [a:f]")
        );
    };
    let Range {
        first,
        last,
        step,
        spelling,
    } = parsed;
    if (last - first) / step >= most {
        return Err(error!(
            "`[{range}]` passes the limit of {MOST_HOSTS} hosts in an inventory"
        ));
    }
    let spell = |value: usize| match spelling {
        Spelling::Letter => LETTERS[value..=value].to_owned(),
        Spelling::Number { width } => format!("{value:0width$}"),
    };
    Ok((first..=last).step_by(step).map(spell).collect())
}

struct Range {
    first: usize,
    last: usize,
    step: usize,
    spelling: Spelling,
}

enum Spelling {
    /// The values are places in `LETTERS`.
    Letter,
    Number {
        width: usize,
    },
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (first, last, step) = match text.split(':').collect::<Vec<_>>()[..] {
            [first, last] => (first, last, 1),
            [first, last, step] => (first, last, step.parse().ok()?),
            _ => return None,
        };
        let first = if first.is_empty() { "0" } else { first };
        let range = match (letter(first), letter(last)) {
            (Some(first), Some(last)) => Self {
                first,
                last,
                step,
                spelling: Spelling::Letter,
            },
            _ => {
                let width = if first.starts_with('0') {
                    first.len()
                } else {
                    0
                };
                Self {
                    first: first.parse().ok()?,
                    last: last.parse().ok()?,
                    step,
                    spelling: Spelling::Number { width },
                }
            }
        };
        if range.step > 0 && range.first <= range.last {
            Some(range)
        } else {
            None
        }
    }
}

fn letter(text: &str) -> Option<usize> {
    if text.len() == 1 {
        LETTERS.find(text)
    } else {
        None
    }
}
