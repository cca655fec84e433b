//! Where a host is, and how long to wait for it.

use std::sync::Arc;
use std::time::Duration;

use super::ssh::Route;
use crate::connection::Connection;

pub struct Endpoint {
    pub name: String,
    pub connection: Connection,
    /// `None` is this machine.
    pub route: Option<Arc<Route>>,
    /// How long to keep trying to connect.
    pub patience: Duration,
    pub waits_for_cloud_init: bool,
}
