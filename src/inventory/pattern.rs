//! Ansible's host patterns: `all`, `web,db`, `web:&eu`, `web:!web-3`, `web-*`.

use wildmatch::WildMatch;

use super::Host;
use crate::diagnostic::{Result, error};

#[derive(Default)]
pub struct Pattern {
    any: Vec<Term>,
    all: Vec<Term>,
    none: Vec<Term>,
}

struct Term {
    text: String,
    wildcard: Option<WildMatch>,
    kind: Option<Kind>,
}

/// What `host=NAME` and `group=NAME` say of a name that could be either.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Host,
    Group,
}

impl Term {
    fn parse(written: &str) -> Self {
        let (name, kind) = match written.split_once('=') {
            Some(("host", name)) => (name, Some(Kind::Host)),
            Some(("group", name)) => (name, Some(Kind::Group)),
            _ => (written, None),
        };
        let wildcard = if name.contains(['*', '?']) {
            Some(WildMatch::new(name))
        } else {
            None
        };
        Self {
            text: name.into(),
            wildcard,
            kind,
        }
    }

    fn names(&self, name: &str) -> bool {
        match &self.wildcard {
            Some(wildcard) => wildcard.matches(name),
            None => self.text == name,
        }
    }

    fn names_host(&self, host: &Host) -> bool {
        self.kind != Some(Kind::Group) && (self.names(&host.name) || self.text == host.address)
    }

    fn names_group(&self, group: &str) -> bool {
        self.kind != Some(Kind::Host) && self.names(group)
    }

    fn matches(&self, host: &Host) -> bool {
        if host.is_the_local_host() {
            return self.text == Host::LOCAL;
        }
        self.text == "all"
            || self.names_host(host)
            || host.groups.iter().any(|group| self.names_group(group))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        let mut pattern = Self::default();
        for part in split(text) {
            let (terms, name) = match part.split_at_checked(1) {
                Some(("&", name)) => (&mut pattern.all, name),
                Some(("!", name)) => (&mut pattern.none, name),
                _ => (&mut pattern.any, part),
            };
            terms.push(Term::parse(name.trim()));
        }
        // With an empty variable, `{{ vars.targets }}:!db` would be all the other hosts.
        let lost_its_start = pattern.any.is_empty() && text.trim_start().starts_with([',', ':']);
        if lost_its_start
            || pattern.terms().next().is_none()
            || pattern.terms().any(|term| term.text.is_empty())
        {
            return Err(error!("the host pattern, or a part of it, is empty")
                .hint("write `all` for every host"));
        }
        Ok(pattern)
    }

    /// Refuses a name that is one host's, and also that of a group with other hosts.
    pub fn refuse_ambiguity<'a>(
        &self,
        hosts: impl Iterator<Item = &'a Host> + Clone,
    ) -> Result<()> {
        for Term { text: name, .. } in self.terms().filter(|term| term.kind.is_none()) {
            let is_host = hosts
                .clone()
                .any(|host| host.name == *name && !host.is_the_local_host());
            if is_host
                && hosts
                    .clone()
                    .any(|host| host.name != *name && host.groups.contains(name))
            {
                return Err(error!("`{name}` is both a host and a group of other hosts")
                    .hint(format!("write `host={name}` or `group={name}`")));
            }
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.terms().map(|term| term.text.as_str())
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.any.iter().chain(&self.all).chain(&self.none)
    }

    /// Refuses a name that is none of `hosts` or `groups`, since a typo must never widen or
    /// silently empty a selection.
    pub fn check<'a>(
        &self,
        hosts: impl Iterator<Item = &'a Host> + Clone,
        groups: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<()> {
        // A wildcard may have nothing to leave out.
        let left_out_by_name = self.none.iter().filter(|term| term.wildcard.is_none());
        for term in self.any.iter().chain(&self.all).chain(left_out_by_name) {
            let is_known = ["all", Host::LOCAL].contains(&term.text.as_str())
                || groups.clone().any(|group| term.names_group(group))
                || hosts.clone().any(|host| term.matches(host));
            if !is_known {
                let names = groups.chain(hosts.map(|host| &host.name));
                return Err(
                    error!("`{}` names no host or group", term.text).suggest(&term.text, names)
                );
            }
        }
        Ok(())
    }

    pub fn matches(&self, host: &Host) -> bool {
        let matches = |term: &Term| term.matches(host);
        let included =
            self.any.iter().any(matches) || (self.any.is_empty() && !host.is_the_local_host());
        included && self.all.iter().all(matches) && !self.none.iter().any(matches)
    }
}

/// At commas, and at the colons that are no part of an IPv6 address.
fn split(pattern: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in pattern.split(',').map(str::trim) {
        if part
            .trim_start_matches(['!', '&'])
            .parse::<std::net::Ipv6Addr>()
            .is_ok()
        {
            parts.push(part);
        } else {
            parts.extend(part.split(':').map(str::trim));
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::{Host, Pattern};

    fn select(pattern: &str) -> Result<String, String> {
        let host = |name: &str, groups: &[&str]| Host {
            name: name.into(),
            groups: groups.iter().map(|g| (*g).into()).collect(),
            ..Host::default()
        };
        let hosts = [
            host("web-1", &["web", "eu"]),
            host("web-2", &["web"]),
            host("::1", &["db", "eu"]),
            Host::local(Default::default()),
        ];
        let pattern = Pattern::parse(pattern)
            .and_then(|p| p.check(hosts.iter(), [].iter()).map(|()| p))
            .map_err(|e| e.to_string())?;
        Ok(hosts
            .iter()
            .filter(|host| pattern.matches(host))
            .map(|host| host.name.as_str())
            .collect::<Vec<_>>()
            .join(" "))
    }

    #[test]
    fn patterns_select_as_ansible_does() {
        let cases = [
            ("all", "web-1 web-2 ::1"),
            ("web:&eu", "web-1"),
            ("!web-1:web", "web-2"),
            ("web-*, ::1", "web-1 web-2 ::1"),
            ("!web", "::1"),
            ("local", "local"),
            ("*", "web-1 web-2 ::1"),
        ];
        for (pattern, hosts) in cases {
            assert_eq!(select(pattern).unwrap(), hosts, "{pattern}");
        }
    }

    #[test]
    fn empty_and_unknown_names_are_errors() {
        for pattern in ["", " , ", "wbe", "all:!wbe", "all:!", "x-*"] {
            assert!(select(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn fuzz_patterns() {
        let samples = [
            "web,db:&eu:!web-3",
            "host=db,group=w*b?[1-3]:2001:db8::1,[::1]",
        ];
        let host = crate::inventory::Host {
            name: "web-1".into(),
            groups: vec!["eu".into()],
            ..Default::default()
        };
        crate::fuzz::text(&samples, move |text| {
            if let Ok(pattern) = super::Pattern::parse(text) {
                pattern.matches(&host);
            }
        });
    }
}
