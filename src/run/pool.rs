//! The run's connections, kept within what the process may hold open.

use std::collections::HashMap;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::connection::Connection;
use crate::plan::HostId;
use crate::transport::Link;

/// What tells one connection from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Door {
    pub host: HostId,
    pub overlay: Connection,
    /// It leads to this machine, for the host's `local-exec` steps.
    pub is_local: bool,
}

pub struct Pool {
    resting: HashMap<usize, Vec<(Door, Link)>>,
    /// Links that are with a worker, or resting and not closed.
    open: usize,
    pub budget: usize,
}

impl Pool {
    /// A link takes `descriptors` at most.
    pub fn new(forks: usize, descriptors: usize) -> Self {
        const RESERVED: u64 = 128;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = (2 * forks).max(512);
        let raised = (RESERVED + (wanted * descriptors) as u64).min(maximum.unwrap_or(u64::MAX));
        let current = current.unwrap_or(u64::MAX);
        let limit =
            if raised > current && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok() {
                raised
            } else {
                current
            };
        let affordable = usize::try_from(limit - RESERVED.min(limit / 2)).unwrap_or(usize::MAX) / descriptors;
        Self { resting: HashMap::new(), open: 0, budget: wanted.min(affordable).max(2) }
    }

    /// Makes sure that the link for `door` can be open, by closing an idle one if need be.
    pub fn make_room(&mut self, door: &Door) -> bool {
        let is_open = self
            .resting
            .get(&door.host)
            .is_some_and(|links| links.iter().any(|(own, link)| own == door && !link.is_closed()));
        if is_open || self.open < self.budget {
            return true;
        }
        let Some((_, idle)) = self.resting.values_mut().flatten().find(|(_, link)| link.is_idle()) else {
            return false;
        };
        idle.close();
        self.open -= 1;
        true
    }

    pub fn take<E>(&mut self, door: &Door, new: impl FnOnce() -> Result<Link, E>) -> Result<Link, E> {
        let links = self.resting.entry(door.host).or_default();
        let link = match links.iter().position(|(own, _)| own == door) {
            Some(position) => links.swap_remove(position).1,
            None => new()?,
        };
        self.open += usize::from(link.is_closed());
        Ok(link)
    }

    pub fn put(&mut self, door: Door, link: Link) {
        self.open -= usize::from(link.is_closed());
        self.resting.entry(door.host).or_default().push((door, link));
    }

    /// The links of a host that has no more steps, to be dropped.
    pub fn retire(&mut self, host: HostId) -> Vec<Link> {
        let links: Vec<_> = self
            .resting
            .remove(&host)
            .into_iter()
            .flatten()
            .map(|(_, link)| link)
            .filter(|link| !link.is_closed())
            .collect();
        self.open -= links.len();
        links
    }
}
