//! Which hosts a play covers.

use std::rc::Rc;

use super::Context;
use crate::diagnostic::Result;
use crate::lifecycle::{Fleet, FleetHost, HostId};
use crate::playbook::{Play, Playbook};
use crate::template::Value;

/// A play, and the hosts that it covers.
pub struct PlannedPlay {
    pub(super) playbook: Rc<Playbook>,
    /// Its position in its playbook.
    pub(super) index: usize,
    /// Where its playbook's plays start among the plan's.
    pub(super) base: usize,
    /// For its steps' scopes.
    pub(super) secrets: Option<(&'static str, Value)>,
    /// In order.
    pub hosts: Vec<HostId>,
}

impl PlannedPlay {
    pub fn play(&self) -> &Play {
        &self.playbook.plays[self.index]
    }

    pub fn covers(&self, host: HostId) -> bool {
        self.hosts.binary_search(&host).is_ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    /// The present hosts that its pattern names.
    Today,
    /// As for hooks: also the departed hosts that it names, and all that it covered at their last
    /// apply.
    WithPast,
}

/// `scope` is what the play's `hosts` may read.
pub(super) fn hosts_of(
    play: &Play,
    scope: &Value,
    context: Context,
    coverage: Coverage,
) -> Result<Vec<HostId>> {
    let Context {
        inventory, fleet, ..
    } = context;
    // Its `hosts` may read variables that only its own applies are given.
    if context.is_other_playbook && !play.hosts.is_literal() {
        return Ok(past_hosts_of(play, fleet));
    }
    let pattern = context.pattern(&play.hosts, scope)?;
    // An inventory's own `local` hides the built-in one.
    let has_own_local =
        inventory.position("local").is_some() || inventory.groups.contains_key("local");
    let is_named =
        |host: &FleetHost| pattern.matches(host) && !(has_own_local && host.is_the_local_host());
    Ok(match coverage {
        Coverage::Today => fleet.select(|host| is_named(host) && !host.has_left),
        Coverage::WithPast => fleet.select(|host| is_named(host) || host.was_in_play(play)),
    })
}

/// Those that it covered at their last apply.
pub(super) fn past_hosts_of(play: &Play, fleet: &Fleet) -> Vec<HostId> {
    fleet.select(|host| host.was_in_play(play))
}
