//! The run's sessions, kept within what the process may hold open.

use std::collections::HashMap;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::connection::Connection;
use crate::lifecycle::HostId;
use crate::plan::{Rendered, Step};
use crate::transport::{Link, LinkState};

/// What tells one session from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SessionKey {
    pub host: HostId,
    /// The settings of a play and a task.
    pub overlay: Connection,
    /// It leads to this machine, for the host's `local-exec` steps.
    pub is_local: bool,
}

impl SessionKey {
    pub fn of(step: Step, rendered: &Rendered) -> Self {
        Self {
            host: if rendered.is_local {
                step.host
            } else {
                rendered.target
            },
            overlay: rendered.connection.clone(),
            is_local: rendered.is_local,
        }
    }
}

/// A session, which goes to a worker with a job and comes back with the reply.
pub struct Lease {
    pub key: SessionKey,
    pub link: Box<Link>,
    /// Its user's groups may have changed since it logged in.
    is_outdated: bool,
}

impl Lease {
    fn is_closed(&self) -> bool {
        self.link.state() == LinkState::Closed
    }
}

pub struct SessionPool {
    resting: HashMap<HostId, Vec<Lease>>,
    /// Sessions that are with a worker, or resting and not closed.
    open: usize,
    pub budget: usize,
}

impl SessionPool {
    pub fn new(forks: usize, descriptors_per_session: usize) -> Self {
        const RESERVED: u64 = 128;
        let wanted = (2 * forks).max(512);
        let limit = raise_file_limit(RESERVED + (wanted * descriptors_per_session) as u64);
        let usable = usize::try_from(limit - RESERVED.min(limit / 2)).unwrap_or(usize::MAX);
        let affordable = usable / descriptors_per_session;
        Self {
            resting: HashMap::new(),
            open: 0,
            budget: wanted.min(affordable).max(2),
        }
    }

    /// Makes sure that the session for `key` can be open, by closing an idle one if need be.
    pub fn make_room(&mut self, key: &SessionKey) -> bool {
        let mut own = self.resting.get(&key.host).into_iter().flatten();
        if self.open < self.budget || own.any(|lease| lease.key == *key && !lease.is_closed()) {
            return true;
        }
        let mut resting = self.resting.values_mut().flatten();
        let Some(idle) = resting.find(|lease| lease.link.state() == LinkState::Open) else {
            return false;
        };
        idle.link.close();
        self.open -= 1;
        true
    }

    pub fn take<E>(
        &mut self,
        key: &SessionKey,
        new: impl FnOnce() -> Result<Link, E>,
    ) -> Result<Lease, E> {
        let resting = self.resting.entry(key.host).or_default();
        let lease = match resting.iter().position(|lease| lease.key == *key) {
            Some(position) => resting.swap_remove(position),
            None => Lease {
                key: key.clone(),
                link: Box::new(new()?),
                is_outdated: false,
            },
        };
        if lease.is_closed() {
            self.open += 1;
        }
        Ok(lease)
    }

    pub fn outdate(&mut self, host: HostId) {
        for lease in self.resting.get_mut(&host).into_iter().flatten() {
            lease.is_outdated = true;
        }
    }

    /// Has the session for `key` log in again, if it is outdated.
    pub fn renew(&mut self, key: &SessionKey) {
        for lease in self.resting.get_mut(&key.host).into_iter().flatten() {
            if lease.key == *key && std::mem::take(&mut lease.is_outdated) && !lease.is_closed() {
                lease.link.close();
                self.open -= 1;
            }
        }
    }

    pub fn put(&mut self, lease: Lease) {
        if lease.is_closed() {
            self.open -= 1;
        }
        self.resting.entry(lease.key.host).or_default().push(lease);
    }

    /// The open sessions of a host that has no more steps, to be dropped.
    pub fn retire(&mut self, host: HostId) -> Vec<Lease> {
        let mut leases = self.resting.remove(&host).unwrap_or_default();
        leases.retain(|lease| !lease.is_closed());
        self.open -= leases.len();
        leases
    }
}

/// As far towards `wanted` as is allowed. Returns the limit that then holds.
fn raise_file_limit(wanted: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let raised = wanted.min(maximum.unwrap_or(u64::MAX));
    if raised > current
        && setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(raised),
                maximum,
            },
        )
        .is_ok()
    {
        raised
    } else {
        current
    }
}
