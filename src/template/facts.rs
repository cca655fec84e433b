//! The names of the facts, and where a template names them.

use minijinja::machinery::Token;

use super::{Dialect, Reference};

/// The root of a reference to the facts of the step's own host.
pub const OWN: &str = "facts";
/// The root of one to those of a host that is not known without rendering, as in `h.facts`.
pub const OF_ANY_HOST: &str = "*.facts";
/// In Ansible each fact is also a variable, with this before its name.
pub(super) const PREFIX: &str = "ansible_";

pub const NAMES: [&str; 18] = [
    "os_family",
    "distribution",
    "distribution_version",
    "distribution_major_version",
    "distribution_release",
    "system",
    "kernel",
    "architecture",
    "hostname",
    "fqdn",
    "processor_vcpus",
    "memtotal_mb",
    "pkg_mgr",
    "service_mgr",
    "default_ipv4",
    "default_ipv6",
    "interfaces",
    "mounts",
];

pub fn is_fact(name: &str) -> bool {
    NAMES.contains(&name)
}

/// If the first of `rest` names the facts of some host. `before` are the tokens up to it.
pub(super) fn of_any_host(
    before: &[&Token],
    rest: &[&Token],
    offset: usize,
    dialect: Dialect,
) -> Option<Reference> {
    let written = match (before, rest.first()?) {
        // These have no facts, whatever they may call a field.
        (
            [
                ..,
                Token::Ident("vars" | "inputs" | "outputs" | "env" | "results"),
                _,
            ],
            _,
        ) => return None,
        ([.., Token::Dot], Token::Ident(name)) => *name,
        (
            [
                ..,
                Token::BracketOpen | Token::ParenOpen | Token::Assign | Token::Comma,
            ],
            Token::Str(text),
        ) => text,
        _ => return None,
    };
    let mut parts = written.split('.');
    let first = parts.next()?;
    let next = parts.next().or(match rest[1..] {
        [Token::Dot, Token::Ident(name), ..] => Some(name),
        [
            Token::BracketClose,
            Token::BracketOpen,
            Token::Str(name),
            ..,
        ] => Some(name),
        _ => None,
    });
    let fact = match first
        .strip_prefix(PREFIX)
        .filter(|_| dialect == Dialect::Ansible)
    {
        Some(name) if is_fact(name) => Some(name),
        Some(OWN) => next,
        None if first == OWN => next,
        _ => return None,
    };
    let mut path = vec![OF_ANY_HOST.to_owned()];
    path.extend(fact.filter(|name| is_fact(name)).map(str::to_owned));
    Some(Reference { path, offset })
}
