//! One host of a fleet, and the ways to keep something for each.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::ops::{Deref, Index, IndexMut};
use std::sync::Arc;

use crate::connection::{Connection, Platform};
use crate::inventory::Host;
use crate::playbook::Play;
use crate::state::{SavedHooks, SavedHost};

/// A position in the fleet. A host of the inventory has the same one there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(u32);

pub type HostSet = BTreeSet<HostId>;

/// The row in state of each host that has one.
pub type Rows = HashMap<HostId, i64>;

/// A value for each host of a fleet.
#[derive(Clone)]
pub struct PerHost<T>(pub(super) Vec<T>);

#[derive(Clone)]
pub struct FleetHost {
    /// As the inventory has it or, once it has left, as state does.
    pub current: Arc<Host>,
    pub saved: Option<SavedHost>,
    pub has_left: bool,
    /// The departed host whose name or address it has taken.
    pub replaces: Option<HostId>,
    /// Terraform has just made it anew.
    pub is_rebuilt: bool,
    /// What its SSH banner has said during this command.
    pub banner: Cell<Option<Platform>>,

    // These three are set only in a fleet that is made ready for hooks.
    /// The inventory still has it, but its machine was deleted outside Terraform.
    pub was_deleted_elsewhere: bool,
    /// As its hooks see it, with the values of the last apply.
    pub as_saved: Option<Arc<Host>>,
    pub hooks: Option<Arc<SavedHooks>>,
}

impl FleetHost {
    pub(super) fn new(current: Arc<Host>) -> Self {
        Self {
            current,
            saved: None,
            has_left: false,
            replaces: None,
            is_rebuilt: false,
            banner: Cell::new(None),
            was_deleted_elsewhere: false,
            as_saved: None,
            hooks: None,
        }
    }

    /// Whether that play covered it at its last apply.
    pub fn was_in_play(&self, play: &Play) -> bool {
        self.saved.as_ref().is_some_and(|saved| {
            saved
                .description
                .plays
                .iter()
                .any(|name| play.is_or_was_named(name))
        })
    }

    /// By `connection`, else by its banner, else as at the last apply.
    pub fn platform(&self, connection: &Connection) -> Option<Platform> {
        let was_windows = self
            .saved
            .as_ref()
            .is_some_and(|it| it.description.is_windows);
        let known = connection.platform().or(self.banner.get());
        known.or(was_windows.then_some(Platform::Windows))
    }

    pub fn is_successor(&self) -> bool {
        self.replaces.is_some() || self.is_rebuilt
    }

    /// Its address may be another machine's by now.
    pub fn is_gone(&self) -> bool {
        self.has_left || self.was_deleted_elsewhere
    }

    pub fn hooks_have_started(&self) -> bool {
        self.saved
            .as_ref()
            .is_some_and(|saved| saved.hooks_have_started)
    }

    pub fn row(&self) -> Option<i64> {
        self.saved.as_ref().map(|saved| saved.row)
    }

    pub fn saved_key(&self) -> Option<&str> {
        self.saved.as_ref()?.host_key.as_deref()
    }

    pub fn hooks_digest(&self) -> Option<&str> {
        self.saved.as_ref()?.hooks.as_deref()
    }
}

impl Deref for FleetHost {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.current
    }
}

impl HostId {
    pub fn position(self) -> usize {
        self.0 as usize
    }
}

impl From<usize> for HostId {
    fn from(position: usize) -> Self {
        Self(position as u32)
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T> Index<HostId> for PerHost<T> {
    type Output = T;

    fn index(&self, host: HostId) -> &T {
        &self.0[host.position()]
    }
}

impl<T> IndexMut<HostId> for PerHost<T> {
    fn index_mut(&mut self, host: HostId) -> &mut T {
        &mut self.0[host.position()]
    }
}
