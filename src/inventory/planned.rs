//! Tells which hosts of a planned inventory are today's, although a plan may know neither their ids
//! nor their addresses.

use std::collections::HashMap;
use std::sync::Arc;

use super::build::{positions_by_group, positions_by_name};
use super::host::Planned;
use super::{Host, Inventory};
use crate::template::unknown::{Mark, is_unknown};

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
        for (host, old) in planned.iter().zip(counterparts(&planned, today)) {
            let old = old.map(|old| (old, prospect(old)));
            self.hosts.extend(self.settle(host, old).map(Arc::new));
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

    /// `None` for a host that was only guessed from the old outputs, and goes.
    fn settle(&self, planned: &Host, old: Option<(&Host, Prospect)>) -> Option<Host> {
        let mut host = planned.clone();
        let mut is_coming = true;
        if is_unknown(&host.name) {
            host.name = match old {
                Some((old, _)) => old.name.clone(),
                None => host.sources[0].clone(),
            };
        }
        if let Some((old, prospect)) = old {
            let is_open = |group: &String| self.open_groups.contains(group);
            let is_guess = is_unknown(&host.address) && host.groups.iter().any(is_open);
            match prospect {
                Prospect::IsDeleted if is_guess => return None,
                Prospect::IsDeleted | Prospect::IsReplaced => {}
                Prospect::Stays if is_another(planned, old) => {}
                Prospect::Stays => {
                    is_coming = false;
                    host.id.clone_from(&old.id);
                    host.address.clone_from(&old.address);
                    host.connection.clone_from(&old.connection);
                }
            }
            for group in old.groups.iter().filter(|group| is_open(group)) {
                if !host.groups.contains(group) {
                    host.groups.push(group.clone());
                }
            }
        }
        // An id is found by the address.
        if is_coming && host.id.is_none() && is_unknown(&host.address) {
            host.id = Some(Mark::Anything.text());
        }
        host.planned = Some(Box::new(Planned {
            name: planned.name.clone(),
            address: planned.address.clone(),
            is_coming,
        }));
        Some(host)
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
    let clues: [fn(&Host) -> Option<&String>; 4] = [
        |host| host.id.as_ref(),
        |host| Some(&host.name),
        |host| Some(&host.address),
        |host| host.sources.first(),
    ];
    let mut found = vec![None; planned.len()];
    let mut untaken: Vec<_> = today.all_hosts().map(Some).collect();
    for clue in clues {
        let mut by_clue = HashMap::new();
        for (position, old) in untaken.iter().enumerate().rev() {
            by_clue.extend(old.and_then(clue).map(|value| (value, position)));
        }
        for (host, found) in planned.iter().zip(&mut found) {
            if found.is_none()
                && let Some(position) = clue(host).and_then(|value| by_clue.get(value))
            {
                *found = untaken[*position].take();
            }
        }
    }
    found
}
