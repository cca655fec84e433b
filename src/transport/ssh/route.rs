//! The way to a host: each SSH server on it, and how to log in there.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::keys::KeySource;
use super::pins::PinName;
use super::restrictions::{Check, Restrictions};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub hop: Hop,
    pub via: Option<Arc<Route>>,
}

/// One SSH server, and how to log in to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Hop {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub source: Source,
    pub proxy_command: Option<String>,
    /// The keys that were asked for, which must be usable.
    pub keys: Vec<KeySource>,
    /// Keys from ssh's configuration or its usual places, which are tried if they exist.
    pub spare_keys: Vec<KeySource>,
    /// Those of ssh's configuration, each of which goes with whichever key it certifies.
    pub spare_certificates: Vec<PathBuf>,
    pub(super) password: Option<Arc<str>>,
    /// Those by which a password may be sent, best first.
    pub(super) password_methods: Vec<&'static str>,
    pub agent: Option<PathBuf>,
    pub(super) agent_identity: Option<String>,
    /// Offer only those of the agent's keys that are among the keys above.
    pub identities_only: bool,
    pub forwarded_agent: Option<PathBuf>,
    pub check: Check,
    pub restrictions: Restrictions,
    pub host_key: Option<String>,
    /// The name under which known-hosts files list it.
    pub(super) known_as: String,
    /// The name that its certificate must have.
    pub principal: String,
    pub known_hosts: Vec<PathBuf>,
    /// Those of them that the inventory chose, which count outside strict mode too.
    pub(super) chosen_known_hosts: Vec<PathBuf>,
    pub known_hosts_command: Option<KnownHostsCommand>,
    /// What its key is pinned under.
    pub pin: PinName,
    /// How long it may be silent before it is taken for dead.
    pub(super) longest_silence: Duration,
}

/// Our end of a direct connection.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Source {
    pub family: Family,
    pub address: Option<IpAddr>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Family {
    #[default]
    Any,
    V4,
    V6,
}

/// It prints more lines of known hosts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct KnownHostsCommand {
    pub words: Vec<String>,
    pub(super) chooser: Chooser,
}

/// Who has named a source of known hosts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chooser {
    /// Itself, or through an ssh configuration that it names.
    Inventory,
    User,
}

impl Source {
    pub(super) fn can_reach(&self, server: &SocketAddr) -> bool {
        let is_of_family = match self.family {
            Family::Any => true,
            Family::V4 => server.is_ipv4(),
            Family::V6 => server.is_ipv6(),
        };
        is_of_family
            && self
                .address
                .is_none_or(|own| own.is_ipv4() == server.is_ipv4())
    }
}

impl Route {
    /// From the host back to the first jump.
    pub fn hops(&self) -> impl Iterator<Item = &Hop> {
        std::iter::successors(Some(self), |route| route.via.as_deref()).map(|route| &route.hop)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hops: Vec<_> = self.hops().map(Hop::to_string).collect();
        f.write_str(&hops.join(" via "))
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.user, host_and_port(&self.host, self.port))
    }
}

pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}
