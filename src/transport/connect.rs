//! Makes the session for an endpoint. Every `Carrier` so far leads to a POSIX shell.

use std::sync::Arc;

use super::endpoint::Endpoint;
use super::session::Session;
use super::sh::ShellSession;
use super::ssh::Network;

/// It is closed until it is first opened.
pub fn new_session(endpoint: Endpoint, network: &Arc<Network>) -> Box<dyn Session> {
    Box::new(ShellSession::new(endpoint, network.clone()))
}
