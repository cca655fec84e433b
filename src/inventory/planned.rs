//! Tells which hosts of a planned inventory are today's, although a plan may know neither their ids
//! nor their addresses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::build::{positions_by_group, positions_by_name};
use super::host::{Planned, Reach};
use super::{Host, Inventory};
use crate::template::unknown::{Mark, OTHER_KEYS, is_unknown};
use crate::template::{Layers, Value};

/// What a plan does to one of today's hosts.
#[derive(Clone, Copy, PartialEq)]
pub enum Prospect {
    Stays,
    IsReplaced,
    IsDeleted,
}

impl Inventory {
    pub fn match_with_today(&mut self, today: &Inventory, prospect: impl Fn(&Host) -> Prospect) {
        let planned = std::mem::take(&mut self.hosts);
        let mut unmatched: IndexMap<_, _> = today.all_hosts().map(|it| (&it.name, it)).collect();
        for (host, old) in planned.iter().zip(counterparts(&planned, today)) {
            if let Some(old) = old {
                unmatched.swap_remove(&old.name);
            }
            let old = old.map(|old| (old, prospect(old)));
            self.hosts.extend(self.settle(host, old).map(Arc::new));
        }
        for old in unmatched.into_values() {
            if old.groups.iter().any(|it| self.is_open(it)) && prospect(old) != Prospect::IsDeleted
            {
                self.open_groups.extend(old.groups.clone());
                let host = self.settle(&unknown_entry(old), Some((old, prospect(old))));
                self.hosts.extend(host.map(Arc::new));
            }
        }
        self.by_name = positions_by_name(&self.hosts);
        self.groups = positions_by_group(&self.hosts, self.groups.keys().cloned().collect());

        // An unknown output that has never named a host is most likely about something else.
        self.open_groups
            .retain(|name| self.groups.contains_key(name) || today.groups.contains_key(name));
        if !self.open_groups.is_empty() {
            self.open_groups.insert("all".into());
            self.is_partial = true;
        }
    }

    fn is_open(&self, group: &String) -> bool {
        self.open_groups.contains(group)
    }

    /// `None` for a host that was only guessed from the old outputs, and goes.
    fn settle(&self, planned: &Host, old: Option<(&Host, Prospect)>) -> Option<Host> {
        let Some((old, prospect)) = old else {
            return Some(coming(planned, &planned.sources[0]));
        };
        let is_guess =
            is_unknown(&planned.address) && planned.groups.iter().any(|it| self.is_open(it));
        let mut host = match prospect {
            Prospect::IsDeleted if is_guess => return None,
            Prospect::Stays if !is_another(planned, old) => staying(planned, old),
            _ => coming(planned, &old.name),
        };
        for group in &old.groups {
            if self.is_open(group) && !host.groups.contains(group) {
                host.groups.push(group.clone());
            }
        }
        Some(host)
    }
}

/// For a host of an open group that the plan does not show at all.
fn unknown_entry(old: &Host) -> Host {
    let anything = || Value::from(Mark::Anything.fresh());
    let known = old.vars.clone().into_value();
    let mut names = Vec::from_iter(
        known
            .try_iter()
            .into_iter()
            .flatten()
            .map(|it| it.to_string()),
    );
    names.push(OTHER_KEYS.into());
    let vars = Arc::new(names.into_iter().map(|name| (name, anything())).collect());
    Host {
        address: Mark::Address.fresh(),
        id: None,
        vars: Layers::default().with(&vars),
        ..old.clone()
    }
}

fn staying(planned: &Host, old: &Host) -> Host {
    let reach = if planned.connection == old.connection {
        Reach::AsToday
    } else {
        Reach::Otherwise
    };
    Host {
        name: name_or(planned, &old.name),
        id: old.id.clone(),
        address: old.address.clone(),
        connection: old.connection.clone(),
        planned: Some(Box::new(Planned {
            name: planned.name.clone(),
            address: planned.address.clone(),
            reach,
        })),
        ..planned.clone()
    }
}

pub(super) fn coming(planned: &Host, fallback_name: &str) -> Host {
    let mut id = planned.id.clone();
    // An id is found by the address.
    if id.is_none() && is_unknown(&planned.address) {
        id = Some(Mark::Anything.fresh());
    }
    Host {
        name: name_or(planned, fallback_name),
        id,
        planned: Some(Box::new(Planned {
            name: planned.name.clone(),
            address: planned.address.clone(),
            reach: Reach::NotYet,
        })),
        ..planned.clone()
    }
}

fn name_or(planned: &Host, fallback: &str) -> String {
    if is_unknown(&planned.name) {
        fallback.to_owned()
    } else {
        planned.name.clone()
    }
}

/// As far as the plan knows.
fn is_another(planned: &Host, old: &Host) -> bool {
    match (&planned.id, &old.id) {
        (Some(id), Some(_)) if is_unknown(id) => false,
        (Some(_), Some(_)) => !planned.identity().is_same(&old.identity()),
        _ => !is_unknown(&planned.address) && planned.address != old.address,
    }
}

/// For each planned host, the one of today that has its id, or else its name, its address or its
/// place in the outputs.
fn counterparts<'a>(planned: &[Arc<Host>], today: &'a Inventory) -> Vec<Option<&'a Host>> {
    let mut found = vec![None; planned.len()];
    let mut taken = HashSet::new();
    let mut match_by = |clue: fn(&Host) -> Option<&String>| {
        let mut by_clue = HashMap::new();
        for old in today.all_hosts().filter(|old| !taken.contains(&old.name)) {
            if let Some(value) = clue(old) {
                by_clue.entry(value).or_insert(old);
            }
        }
        for (host, found) in planned.iter().zip(&mut found) {
            if found.is_none()
                && let Some(old) = clue(host).and_then(|value| by_clue.remove(value))
            {
                taken.insert(&old.name);
                *found = Some(old);
            }
        }
    };
    match_by(|host| host.id.as_ref());
    match_by(|host| Some(&host.name));
    match_by(|host| Some(&host.address));
    match_by(|host| host.sources.first());
    found
}
