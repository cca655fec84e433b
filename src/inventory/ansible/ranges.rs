//! Host patterns in an Ansible inventory: `web[01:20]`, `db-[a:f]`, `host:2222`.

use crate::diagnostic::{Result, error};

const MOST_HOSTS: usize = 100_000;

/// The names and the port. `so_far` hosts count towards the limit.
pub fn expand(pattern: &str, so_far: usize) -> Result<(Vec<String>, Option<u16>)> {
    let is_ipv6 = |text: &str| text.trim_matches(['[', ']']).parse::<std::net::Ipv6Addr>().is_ok();
    let (mut rest, port) = match pattern.rsplit_once(':') {
        Some((name, port)) if !is_ipv6(pattern) && !port.contains(']') => {
            (name, Some(port.parse().map_err(|_| error!("`{port}` in `{pattern}` is not a port"))?))
        }
        _ => (pattern, None),
    };
    if is_ipv6(rest) {
        return Ok((vec![rest.trim_matches(['[', ']']).to_owned()], port));
    }
    let mut names = vec![String::new()];
    while let Some((before, after)) = rest.split_once('[') {
        let (range, after) = after.split_once(']').ok_or_else(|| error!("`{pattern}` lacks a closing `]`"))?;
        let values = values(range, MOST_HOSTS.saturating_sub(so_far) / names.len())?;
        names =
            names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}{before}{value}"))).collect();
        rest = after;
    }
    Ok((names.into_iter().map(|name| name + rest).collect(), port))
}

fn values(range: &str, most: usize) -> Result<Vec<String>> {
    const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let invalid = || error!("`[{range}]` is not a range").hint("write one like [1:20], [01:20:2] or [a:f]");
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0).ok_or_else(invalid)?),
        _ => return Err(invalid()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let letters = letter(first).zip(letter(last));
    let (from, to) =
        letters.or(first.parse().ok().zip(last.parse().ok())).filter(|(from, to)| from <= to).ok_or_else(invalid)?;
    if (to - from) / step >= most {
        return Err(error!("`[{range}]` passes the limit of {MOST_HOSTS} hosts in an inventory"));
    }
    let width = if first.starts_with('0') { first.len() } else { 0 };
    let show =
        |value: usize| if letters.is_some() { LETTERS[value..=value].to_owned() } else { format!("{value:0width$}") };
    Ok((from..=to).step_by(step).map(show).collect())
}
