//! A machine as SSM knows it.

use std::fmt;

use crate::aws;
use crate::connection::{Connection, Key};
use crate::diagnostic::{Result, error};
use crate::digest::random_hex;

pub struct Instance {
    pub(super) id: String,
    pub(super) region: String,
    pub(super) endpoint: String,
    /// By this, a new shell finds those that the same link has lost.
    pub(super) link_name: String,
}

impl Instance {
    /// `id` is the host's, or else its address.
    pub fn new(id: &str, connection: &Connection) -> Result<Self> {
        connection.refuse_ssh_settings()?;
        let given = connection.get(Key::Region).map(str::to_owned);
        let Some(region) = given.or(aws::region()?) else {
            return Err(error!("`type: ssm` needs a `region`")
                .hint("set it under `connection`, or set AWS_REGION"));
        };
        let domain = if region.starts_with("cn-") {
            "amazonaws.com.cn"
        } else {
            "amazonaws.com"
        };
        Ok(Self {
            id: checked_id(id)?.to_owned(),
            endpoint: aws::endpoint("SSM")?
                .unwrap_or_else(|| format!("https://ssm.{region}.{domain}/")),
            region,
            link_name: random_hex(8),
        })
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} through SSM in {}", self.id, self.region)
    }
}

/// The `proxy_command` that `tunnel: ssm` stands for.
pub fn tunnel_command(id: &str, connection: &Connection) -> Result<String> {
    let mut command = format!(
        "aws ssm start-session --target {} --document-name AWS-StartSSHSession --parameters portNumber=%p",
        checked_id(id)?
    );
    if let Some(region) = connection.get(Key::Region) {
        command += &format!(" --region {region}");
    }
    Ok(command)
}

fn checked_id(id: &str) -> Result<&str> {
    let number = id
        .strip_prefix("i-")
        .or(id.strip_prefix("mi-"))
        .unwrap_or("");
    if number.is_empty() || !number.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(
            error!("SSM needs the host's instance id, and `{id}` is none")
                .hint("give the host an `id`, such as i-0123456789abcdef0"),
        );
    }
    Ok(id)
}
