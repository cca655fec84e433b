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

const KINDS: [(&str, Kind); 2] = [("host=", Kind::Host), ("group=", Kind::Group)];

impl Term {
    fn parse(written: &str) -> Self {
        let kinded = KINDS.iter().find_map(|(prefix, kind)| Some((written.strip_prefix(prefix)?, Some(*kind))));
        let (name, kind) = kinded.unwrap_or((written, None));
        Self { text: name.into(), wildcard: name.contains(['*', '?']).then(|| WildMatch::new(name)), kind }
    }

    fn names(&self, name: &str) -> bool {
        self.wildcard.as_ref().map_or_else(|| self.text == name, |wildcard| wildcard.matches(name))
    }

    fn names_host(&self, host: &Host) -> bool {
        self.kind != Some(Kind::Group) && (self.names(&host.name) || self.text == host.address)
    }

    fn names_group(&self, group: &str) -> bool {
        self.kind != Some(Kind::Host) && self.names(group)
    }

    fn matches(&self, host: &Host) -> bool {
        if host.is_builtin() {
            return self.text == Host::LOCAL;
        }
        self.text == "all" || self.names_host(host) || host.groups.iter().any(|group| self.names_group(group))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        let mut pattern = Self::default();
        let is_ipv6 = |part: &str| part.trim_start_matches(['!', '&']).parse::<std::net::Ipv6Addr>().is_ok();
        let parts = text
            .split(',')
            .map(str::trim)
            .flat_map(|part| if is_ipv6(part) { vec![part] } else { part.split(':').collect() });
        for part in parts.map(str::trim).filter(|part| !part.is_empty()) {
            let (terms, name) = match part.split_at_checked(1) {
                Some(("&", name)) => (&mut pattern.all, name),
                Some(("!", name)) => (&mut pattern.none, name),
                _ => (&mut pattern.any, part),
            };
            terms.push(Term::parse(name.trim()));
        }
        // With an empty variable, `{{ vars.targets }}:!db` would be all the other hosts.
        let lost_its_start = pattern.any.is_empty() && text.trim_start().starts_with([',', ':']);
        if lost_its_start || pattern.terms().next().is_none() || pattern.terms().any(|term| term.text.is_empty()) {
            return Err(error!("the host pattern, or a part of it, is empty").hint("write `all` for every host"));
        }
        Ok(pattern)
    }

    /// Refuses a name that is one host's, and also that of a group with other hosts.
    pub fn refuse_ambiguity<'a>(&self, hosts: impl Iterator<Item = &'a Host> + Clone) -> Result<()> {
        for Term { text: name, .. } in self.terms().filter(|term| term.kind.is_none()) {
            let is_host = hosts.clone().any(|host| host.name == *name && !host.is_builtin());
            if is_host && hosts.clone().any(|host| host.name != *name && host.groups.contains(name)) {
                return Err(error!("`{name}` is both a host and a group of other hosts")
                    .hint(format!("write `host={name}` or `group={name}`")));
            }
        }
        Ok(())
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
        let is_known = |term: &&Term| {
            ["all", Host::LOCAL].contains(&term.text.as_str())
                || groups.clone().any(|group| term.names_group(group))
                || hosts.clone().any(|h| term.matches(h))
        };
        let mut required =
            self.any.iter().chain(&self.all).chain(self.none.iter().filter(|term| term.wildcard.is_none()));
        required.find(|term| !is_known(term)).map_or(Ok(()), |term| {
            let names = groups.clone().chain(hosts.clone().map(|host| &host.name));
            Err(error!("`{}` names no host or group", term.text).suggest(&term.text, names))
        })
    }

    pub fn matches(&self, host: &Host) -> bool {
        let matches = |term: &Term| term.matches(host);
        let included = self.any.iter().any(matches) || (self.any.is_empty() && !host.is_builtin());
        included && self.all.iter().all(matches) && !self.none.iter().any(matches)
    }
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
        cases.iter().for_each(|(pattern, hosts)| assert_eq!(select(pattern).unwrap(), *hosts, "{pattern}"));
    }

    #[test]
    fn empty_and_unknown_names_are_errors() {
        assert!(["", " , ", "wbe", "all:!wbe", "all:!", "x-*"].iter().all(|pattern| select(pattern).is_err()));
    }
}
