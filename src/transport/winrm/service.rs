//! A host's WinRM service, and how to log in to it.

use std::fmt;

use crate::connection::{Connection, Key};
use crate::diagnostic::{Result, error};
use crate::text;
use crate::transport::ssh::{PinName, host_and_port};

pub struct Service {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) user: String,
    pub(super) password: Option<String>,
    pub(super) uses_ntlm: bool,
    /// `None` for plain HTTP.
    pub(super) trust: Option<Trust>,
    /// What its certificate is pinned under.
    pub(super) pin: PinName,
    /// For a host that is gone, whose address may be another machine's by now.
    pub takes_only_pinned: bool,
}

/// Which certificates are accepted.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Trust {
    System,
    /// Those that these, in PEM form, have signed.
    Authorities(String),
    Any,
}

impl Service {
    pub fn new(address: &str, connection: &Connection, pin: PinName) -> Result<Self> {
        connection.refuse_ssh_settings()?;
        if connection.get(Key::TargetPlatform) == Some("unix") {
            return Err(error!(
                "`type: winrm` does not go with `target_platform: unix`"
            ));
        }
        Ok(Self {
            host: address.to_owned(),
            port: connection.winrm_port(),
            user: connection.winrm_user().to_owned(),
            password: connection.get(Key::Password).map(str::to_owned),
            uses_ntlm: connection.flag(Key::UseNtlm) == Some(true),
            trust: trust(connection)?,
            pin,
            takes_only_pinned: false,
        })
    }

    pub(super) fn is_https(&self) -> bool {
        self.trust.is_some()
    }

    /// Basic without TLS: anyone on the way can read the password, and all that is sent.
    pub fn is_in_clear(&self) -> bool {
        !self.is_https() && !self.uses_ntlm
    }

    pub(super) fn authority(&self) -> String {
        host_and_port(&self.host, self.port)
    }

    pub(super) fn url(&self) -> String {
        let scheme = if self.is_https() { "https" } else { "http" };
        format!("{scheme}://{}/wsman", self.authority())
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at {}", self.user, self.url())
    }
}

fn trust(connection: &Connection) -> Result<Option<Trust>> {
    let authorities = match connection.path(Key::CacertFile) {
        Some(path) => Some(text::read(&path)?.text.clone()),
        None => connection.get(Key::Cacert).map(str::to_owned),
    };
    if connection.flag(Key::Https) != Some(true) {
        return match authorities {
            Some(_) => Err(error!("`cacert` would check nothing without `https: true`")),
            None => Ok(None),
        };
    }
    if connection.flag(Key::Insecure) == Some(true) {
        return Ok(Some(Trust::Any));
    }
    let Some(pem) = authorities else {
        return Ok(Some(Trust::System));
    };
    let parsed = native_tls::Certificate::stack_from_pem(pem.as_bytes());
    if parsed.unwrap_or_default().is_empty() {
        return Err(error!("`cacert` holds no certificate in PEM form"));
    }
    Ok(Some(Trust::Authorities(pem)))
}
