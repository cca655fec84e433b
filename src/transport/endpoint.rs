//! Where a host is, and how long to wait for it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::ssh::Route;
use super::ssm::Instance;
use super::winrm::Service;
use crate::connection::{Connection, Key};

pub struct Endpoint {
    pub name: String,
    pub connection: Connection,
    pub carrier: Carrier,
    /// How long to keep trying to connect.
    pub patience: Duration,
    pub waits_for_cloud_init: bool,
}

impl Endpoint {
    /// What its user should know of these settings, though they work.
    pub fn warning(&self) -> Option<&'static str> {
        match &self.carrier {
            Carrier::WinRm(service) if service.is_in_clear() => Some(
                "Basic over plain HTTP sends the password and all else unencrypted; \
                 set `https: true` or `use_ntlm: true`",
            ),
            Carrier::Ssm(_) if self.connection.get(Key::User).is_some() => Some(
                "SSM runs commands as root or SYSTEM, whatever `user` says; \
                 set that to null, and use `become_user`",
            ),
            _ => None,
        }
    }
}

/// What carries a session to its host.
pub enum Carrier {
    Ssh(Arc<Route>),
    WinRm(Arc<Service>),
    Ssm(Arc<Instance>),
    Local,
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ssh(route) => route.fmt(f),
            Self::WinRm(service) => service.fmt(f),
            Self::Ssm(instance) => instance.fmt(f),
            Self::Local => f.write_str("this machine"),
        }
    }
}
