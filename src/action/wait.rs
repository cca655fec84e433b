//! `wait`: goes on once a port, a URL or a path is there, as the host sees it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Asking, BuiltIn, COMMON_PS1, COMMON_SH, Content, Field, Fields, Host, Mend, Reader, StepClaims,
};
use super::{Url, Wanted};
use crate::diagnostic::{Result, error};
use crate::transport::{HostCall, Library};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("wait.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("wait.ps1")]);

/// Go on once a port, a URL or a path is there, within the task's `timeout` or 60 seconds.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Wait")]
pub struct WaitSpec {
    /// It accepts TCP connections.
    port: Option<Field>,
    /// Whose port that is. The host's own by default.
    address: Option<Field>,
    /// It answers without an error.
    url: Option<Field<Content>>,
    /// It exists.
    path: Option<Field>,
}

enum Wait {
    Port(u16, Option<String>),
    Url(Url),
    Path(PathBuf),
}

impl BuiltIn for WaitSpec {
    const WORKS_ON_WINDOWS: bool = true;

    fn fields(&self) -> Vec<&dyn Fields> {
        vec![&self.port, &self.url, &self.path, &self.address]
    }

    fn render(&self, read: &mut Reader) -> Result<Box<dyn Wanted>> {
        if self.address.is_some() && self.port.is_none() {
            return Err(error!("`address` goes with a `port`"));
        }
        Ok(Box::new(match (&self.port, &self.url, &self.path) {
            (Some(port), None, None) => Wait::Port(
                read.required(port, parse_port)?,
                read.optional(&self.address, parse_address)?,
            ),
            (None, Some(url), None) => Wait::Url(read.required(url, parse_url)?),
            (None, None, Some(path)) => Wait::Path(read.path(path)?),
            _ => {
                return Err(error!(
                    "`wait` needs exactly one of `port`, `url` and `path`"
                ));
            }
        }))
    }

    fn only_waits(&self) -> bool {
        true
    }
}

fn parse_port(text: &str) -> Result<u16> {
    match text.trim().parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(error!("`{text}` is not a port")),
    }
}

/// curl keeps to no time limit while it reads a file.
fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)?;
    if url.is_a_file() {
        return Err(error!("`wait` takes no file:// URL").hint("give the file as `path`"));
    }
    Ok(url)
}

fn parse_address(text: &str) -> Result<String> {
    let address = text.trim().trim_matches(['[', ']']);
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-:%".contains(c);
    if address.starts_with('-') || !address.chars().all(is_allowed) {
        return Err(error!("`{text}` is not an address"));
    }
    Ok(address.to_owned())
}

impl Wanted for Wait {
    fn ask(&self, asking: &mut Asking) {
        asking.call(self.call("wait_ask"));
        if matches!(self, Self::Url(_) | Self::Port(_, Some(_))) {
            asking.mark_slow();
        }
    }

    fn compare(&self, host: &Host, mend: &mut Mend) -> Result<()> {
        if host.text("wait_ask")?.trim() == "ready" {
            return Ok(());
        }
        mend.differs(match self {
            Self::Port(port, None) => format!("waits for port {port}"),
            Self::Port(port, Some(address)) => format!("waits for port {port} of {address}"),
            Self::Url(url) => format!("waits for {}", url.without_login()),
            Self::Path(path) => format!("waits for {}", path.display()),
        });
        mend.run(self.call("wait_until"));
        Ok(())
    }

    fn claim(&self, _: &mut StepClaims) {}
}

impl Wait {
    fn call(&self, function: &'static str) -> HostCall {
        let call = LIBRARY.call(function);
        match self {
            Self::Port(port, address) => {
                let call = call.text("wait_port").text(port.to_string());
                call.optional(address.as_ref())
            }
            Self::Url(url) => url.add_to(call.text("wait_url")),
            Self::Path(path) => call.text("wait_path").path(path),
        }
    }
}
