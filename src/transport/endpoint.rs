//! Where a host is, and how long to wait for it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::ssh::Route;
use crate::connection::Connection;

pub struct Endpoint {
    pub name: String,
    pub connection: Connection,
    pub carrier: Carrier,
    /// How long to keep trying to connect.
    pub patience: Duration,
    pub waits_for_cloud_init: bool,
}

/// What carries a session to its host.
pub enum Carrier {
    Ssh(Arc<Route>),
    Local,
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ssh(route) => route.fmt(f),
            Self::Local => f.write_str("this machine"),
        }
    }
}
