//! The keys of a `connection`, and the values that each takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Result, error};
use crate::text::{parse_bool, parse_duration};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::enum_variant_names,
    reason = "the variants are the keys that users write"
)]
pub enum Key {
    Type,
    User,
    Port,
    Password,
    PrivateKey,
    PrivateKeyFile,
    Passphrase,
    Certificate,
    Agent,
    AgentIdentity,
    HostKey,
    HostKeyCheck,
    KnownHosts,
    Timeout,
    ScriptPath,
    BecomePassword,
    BastionHost,
    BastionPort,
    BastionUser,
    BastionPassword,
    BastionPrivateKey,
    BastionPrivateKeyFile,
    BastionCertificate,
    BastionHostKey,
    ProxyJump,
    ProxyCommand,
    SshConfig,
    SshOptions,
    WaitForCloudInit,
    Home,
    TargetPlatform,
    Https,
    Insecure,
    Cacert,
    CacertFile,
    UseNtlm,
    Region,
    Tunnel,
    ForwardAgent,
}

impl Key {
    /// Each is a way to a host through something else.
    pub const BASTION_AND_PROXIES: [Key; 4] = [
        Key::BastionHost,
        Key::ProxyJump,
        Key::ProxyCommand,
        Key::Tunnel,
    ];

    pub fn is_secret(self) -> bool {
        use Key::{
            BastionPassword, BastionPrivateKey, BecomePassword, Passphrase, Password, PrivateKey,
        };
        matches!(
            self,
            Password
                | PrivateKey
                | Passphrase
                | BecomePassword
                | BastionPassword
                | BastionPrivateKey
        )
    }

    /// It has to be shown in messages, even if it came from a sensitive output.
    pub(super) fn is_public(self) -> bool {
        matches!(
            self,
            Key::User
                | Key::Port
                | Key::BastionHost
                | Key::BastionUser
                | Key::BastionPort
                | Key::Type
                | Key::TargetPlatform
                | Key::Region
        )
    }

    /// It says which machine is reached, by which way, or as whom. Going on without it could do
    /// harm.
    pub fn is_essential(self) -> bool {
        let is_login = matches!(
            self,
            Key::User | Key::BastionUser | Key::TargetPlatform | Key::Https | Key::UseNtlm
        );
        let is_check = matches!(
            self,
            Key::HostKey | Key::HostKeyCheck | Key::KnownHosts | Key::BastionHostKey
        );
        let is_authority = matches!(self, Key::Cacert | Key::CacertFile);
        self.may_lead_elsewhere() || is_login || is_check || is_authority
    }

    /// With another value, a host's address may be another machine, or `~` another folder.
    pub fn may_lead_elsewhere(self) -> bool {
        let is_target = matches!(
            self,
            Key::Type | Key::Home | Key::Port | Key::SshConfig | Key::SshOptions | Key::Region
        );
        is_target || self == Key::BastionPort || Key::BASTION_AND_PROXIES.contains(&self)
    }

    /// A command may come of it, so values in it must stay text.
    pub(super) fn is_command(self) -> bool {
        matches!(self, Key::ProxyCommand | Key::SshOptions)
    }

    pub fn is_path(self) -> bool {
        matches!(
            self,
            Key::PrivateKeyFile
                | Key::BastionPrivateKeyFile
                | Key::KnownHosts
                | Key::SshConfig
                | Key::Home
                | Key::CacertFile
        )
    }

    pub fn name(self) -> String {
        serde_json::json!(self)
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// Other ways to say the same thing, which a later layer replaces along with this key.
    pub fn rivals(self) -> &'static [Key] {
        match self {
            Key::PrivateKey => &[Key::PrivateKeyFile],
            Key::PrivateKeyFile => &[Key::PrivateKey],
            Key::BastionPrivateKey => &[Key::BastionPrivateKeyFile],
            Key::BastionPrivateKeyFile => &[Key::BastionPrivateKey],
            Key::Cacert => &[Key::CacertFile],
            Key::CacertFile => &[Key::Cacert],
            Key::BastionHost => &[Key::ProxyJump, Key::ProxyCommand, Key::Tunnel],
            Key::ProxyJump => &[Key::BastionHost, Key::ProxyCommand, Key::Tunnel],
            Key::ProxyCommand => &[Key::BastionHost, Key::ProxyJump, Key::Tunnel],
            Key::Tunnel => &[Key::BastionHost, Key::ProxyJump, Key::ProxyCommand],
            _ => &[],
        }
    }

    pub(super) fn check(self, value: &str) -> Result<()> {
        let name = self.name();
        let one_of = |words: &[&str]| {
            if words.contains(&value) {
                return Ok(());
            }
            Err(error!("`{value}` is not a valid `{name}`").suggest(value, words))
        };
        match self {
            Key::Type => one_of(&["ssh", "winrm", "ssm", "local"]),
            Key::TargetPlatform => one_of(&["unix", "windows"]),
            Key::Tunnel => one_of(&["ssm"]),
            Key::Region if !value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
                Err(error!("`{value}` is not a region, such as `eu-west-1`"))
            }
            Key::Cacert if !value.contains("BEGIN CERTIFICATE") => Err(error!(
                "`cacert` takes the text of a certificate, and `cacert_file` its path"
            )),
            Key::HostKeyCheck if parse_bool(value) == Some(false) => Ok(()),
            Key::HostKeyCheck => one_of(&["accept-new", "strict", "off"]),
            Key::Port | Key::BastionPort if !value.parse::<u16>().is_ok_and(|port| port > 0) => {
                Err(error!(
                    "`{name}` must be a number from 1 to 65535, not `{value}`"
                ))
            }
            Key::Agent
            | Key::ForwardAgent
            | Key::WaitForCloudInit
            | Key::Https
            | Key::Insecure
            | Key::UseNtlm
                if parse_bool(value).is_none() =>
            {
                one_of(&["true", "false"])
            }
            Key::Timeout => parse_duration(value).map(drop),
            Key::PrivateKey | Key::BastionPrivateKey
                if !value.contains("PRIVATE KEY") && value.contains('/') =>
            {
                Err(error!("`{name}` takes the text of a private key")
                    .hint(format!("for a path, use `{name}_file`")))
            }
            Key::HostKey | Key::BastionHostKey if !value.contains("AAAA") => Err(error!(
                "`{name}` takes a public key, such as `ssh-ed25519 AAAA...`"
            )),
            Key::User | Key::BastionUser
                if value.starts_with('-') || value.contains(char::is_control) =>
            {
                Err(error!("`{value}` is not a user name"))
            }
            Key::BastionHost => check_address(value),
            _ if value.contains('\0') => Err(error!("`{name}` holds a NUL character")),
            _ => Ok(()),
        }
    }
}

/// Addresses reach proxy commands and ssh's command line, so they must be plain.
pub fn check_address(address: &str) -> Result<()> {
    let is_plain = address
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-:%".contains(c));
    let without_zone = address.split('%').next().unwrap_or(address);
    let has_stray_colon =
        address.contains(':') && without_zone.parse::<std::net::Ipv6Addr>().is_err();
    if is_plain && !has_stray_colon && !address.is_empty() && !address.starts_with('-') {
        return Ok(());
    }
    Err(error!("`{address}` is not an IP address or a host name")
        .hint("a user or port goes under `connection`"))
}
