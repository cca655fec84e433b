//! Works out a route from the inventory's settings, filled in from ssh's configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::config::{Config, Options, expand, home};
use super::keys::{KeySource, KeyText};
use super::pins::PinName;
use super::restrictions::{Check, Restrictions, configured_check};
use super::route::{Hop, Route, host_and_port};
use crate::connection::{Connection, Key, check_address};
use crate::diagnostic::{Result, error};
use crate::text::{self, parse_bool};

const MOST_JUMPS: usize = 16;
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

pub struct Router<'a> {
    connection: &'a Connection,
    config: &'a Config,
    default_user: String,
}

/// What the inventory says of one server.
#[derive(Default)]
struct Given<'a> {
    alias: &'a str,
    user: Option<&'a str>,
    port: Option<u16>,
    key: Option<KeySource>,
    password: Option<&'a str>,
    host_key: Option<&'a str>,
    proxy_command: Option<&'a str>,
    /// A `ProxyJump` list.
    jumps: Option<&'a str>,
    via: Option<Arc<Route>>,
    /// Lines of configuration that come before the files'.
    options: Option<&'a str>,
}

impl<'a> Router<'a> {
    pub fn new(connection: &'a Connection, config: &'a Config, default_user: String) -> Self {
        Self {
            connection,
            config,
            default_user,
        }
    }

    pub fn route_to(&self, address: &str) -> Result<Route> {
        let connection = self.connection;
        let target = Given {
            alias: address,
            user: connection.get(Key::User),
            port: connection.port(Key::Port),
            key: self.key(Key::PrivateKey, Key::PrivateKeyFile, Key::Certificate),
            password: connection.get(Key::Password),
            host_key: connection.get(Key::HostKey),
            proxy_command: connection.get(Key::ProxyCommand),
            jumps: connection.get(Key::ProxyJump),
            via: self.bastion()?.map(Arc::new),
            options: connection.get(Key::SshOptions),
        };
        self.route(target, 0)
    }

    fn bastion(&self) -> Result<Option<Route>> {
        let connection = self.connection;
        let Some(alias) = connection.get(Key::BastionHost) else {
            return Ok(None);
        };
        let bastion = Given {
            alias,
            user: connection
                .get(Key::BastionUser)
                .or(connection.get(Key::User)),
            port: connection
                .port(Key::BastionPort)
                .or(connection.port(Key::Port)),
            key: self.jump_key(),
            password: connection
                .get(Key::BastionPassword)
                .or(connection.get(Key::Password)),
            host_key: connection.get(Key::BastionHostKey),
            proxy_command: connection.get(Key::ProxyCommand),
            jumps: connection.get(Key::ProxyJump),
            via: None,
            options: None,
        };
        self.route(bastion, 1).map(Some)
    }

    fn key(&self, text: Key, file: Key, certificate: Key) -> Option<KeySource> {
        let key = match self.connection.get(text) {
            Some(text) => KeyText::Given(text.into()),
            None => KeyText::File(self.connection.path(file)?),
        };
        let certificate = self.connection.get(certificate).map(|written| {
            if written.contains("-cert-v01@") {
                KeyText::Given(written.into())
            } else {
                KeyText::File(text::resolve(Path::new(""), written))
            }
        });
        Some(KeySource {
            key,
            certificate,
            passphrase: self.passphrase(),
        })
    }

    /// What jump hosts are offered: the bastion's key, or else the host's own.
    fn jump_key(&self) -> Option<KeySource> {
        let has_certificate = self.connection.get(Key::BastionCertificate).is_some();
        let certificate = if has_certificate {
            Key::BastionCertificate
        } else {
            Key::Certificate
        };
        self.key(
            Key::BastionPrivateKey,
            Key::BastionPrivateKeyFile,
            Key::BastionCertificate,
        )
        .or_else(|| self.key(Key::PrivateKey, Key::PrivateKeyFile, certificate))
    }

    fn passphrase(&self) -> Option<Arc<str>> {
        self.connection.get(Key::Passphrase).map(Arc::from)
    }

    fn route(&self, given: Given, depth: usize) -> Result<Route> {
        if depth > MOST_JUMPS {
            return Err(error!(
                "the jump hosts for {} go round in a circle",
                given.alias
            ));
        }
        let options = self
            .config
            .options(given.alias, given.user, given.options)?;
        let mut hop = self.hop(&given, &options)?;
        if given.via.is_some() {
            return Ok(Route {
                hop,
                via: given.via,
            });
        }
        let (command, jumps) = match (given.proxy_command, given.jumps) {
            (None, None) => (options.get("proxycommand"), options.get("proxyjump")),
            given => given,
        };
        if let Some(command) = command.filter(|command| *command != "none") {
            let port = hop.port.to_string();
            let user = text::quote(&hop.user);
            let expanded = expand(
                command,
                &[
                    ('h', &hop.host),
                    ('p', &port),
                    ('r', &user),
                    ('n', given.alias),
                ],
            );
            hop.proxy_command = Some(expanded);
        }
        let mut via = None;
        for written in jumps
            .iter()
            .flat_map(|jumps| jumps.split(','))
            .map(str::trim)
        {
            if written == "none" {
                continue;
            }
            let jump = self.jump(written)?;
            // `Host *` with a ProxyJump covers the jump host too, which is then reached directly.
            if jump.alias != given.alias || jump.port.is_some_and(|port| port != hop.port) {
                via = Some(Arc::new(self.route(Given { via, ..jump }, depth + 1)?));
            }
        }
        Ok(Route { hop, via })
    }

    /// Reads `[ssh://][USER@]HOST[:PORT]`.
    fn jump(&self, written: &'a str) -> Result<Given<'a>> {
        let written = written.trim_start_matches("ssh://");
        let (user, rest) = match written.rsplit_once('@') {
            Some((user, rest)) => (Some(user), rest),
            None => (None, written),
        };
        let (alias, port) = match rest.rsplit_once(':') {
            Some((alias, port)) if !port.ends_with(']') => {
                let number = port
                    .parse()
                    .map_err(|_| error!("`{port}` in the jump host `{written}` is not a port"))?;
                (alias, Some(number))
            }
            _ => (rest, None),
        };
        let has_bastion = self.connection.get(Key::BastionHost).is_some();
        Ok(Given {
            alias: alias.trim_matches(['[', ']']),
            user,
            port,
            key: self.jump_key(),
            password: self.connection.get(Key::BastionPassword),
            host_key: if has_bastion {
                None
            } else {
                self.connection.get(Key::BastionHostKey)
            },
            ..Given::default()
        })
    }

    fn hop(&self, given: &Given, options: &Options) -> Result<Hop> {
        let server = Server::new(given, options, &self.default_user)?;
        let chosen_known_hosts = self.chosen_known_hosts(given, &server);
        let has_own_file = self.connection.get(Key::KnownHosts).is_some();
        Ok(Hop {
            proxy_command: None,
            keys: given.key.iter().cloned().collect(),
            spare_keys: self.spare_keys(given, &server),
            password: given.password.map(Arc::from),
            agent: if self.connection.flag(Key::Agent) == Some(false) {
                None
            } else {
                server.agent()
            },
            agent_identity: self.connection.get(Key::AgentIdentity).map(str::to_owned),
            identities_only: options.get("identitiesonly").and_then(parse_bool) == Some(true),
            check: match self.connection.get(Key::HostKeyCheck) {
                None => configured_check(options)?,
                Some("accept-new") => Check::AcceptNew,
                Some("strict") => Check::Strict,
                Some(_) => Check::Off,
            },
            restrictions: Restrictions::read(options, |written| server.path(written))?,
            host_key: given.host_key.map(str::to_owned),
            known_as: server.known_as(),
            known_hosts: if has_own_file {
                chosen_known_hosts.clone()
            } else {
                server.known_hosts()
            },
            chosen_known_hosts,
            pin: PinName::Bastion(host_and_port(&server.host, server.port)),
            longest_silence: server.longest_silence(),
            host: server.host,
            port: server.port,
            user: server.user,
        })
    }

    fn spare_keys(&self, given: &Given, server: &Server) -> Vec<KeySource> {
        let has_way_in = given.key.is_some() || given.password.is_some();
        let usual: &[&str] = if has_way_in {
            &[]
        } else {
            &["id_ed25519", "id_ecdsa", "id_rsa"]
        };
        let certificate = server
            .options
            .get("certificatefile")
            .map(|written| KeyText::File(server.path(written)));
        let files = server
            .paths("identityfile")
            .unwrap_or_else(|| in_folder(&home().join(".ssh"), usual));
        let source = |file| KeySource {
            key: KeyText::File(file),
            certificate: certificate.clone(),
            passphrase: self.passphrase(),
        };
        files.into_iter().map(source).collect()
    }

    /// The files that the inventory names, itself or through its own ssh configuration.
    fn chosen_known_hosts(&self, given: &Given, server: &Server) -> Vec<PathBuf> {
        let chosen = |keyword| {
            let is_in_given_lines = given
                .options
                .is_some_and(|lines| lines.to_lowercase().contains(keyword));
            if is_in_given_lines || self.connection.get(Key::SshConfig).is_some() {
                server.paths(keyword).unwrap_or_default()
            } else {
                Vec::new()
            }
        };
        let mut files = match self.connection.path(Key::KnownHosts) {
            Some(file) => vec![file],
            None => chosen("userknownhostsfile"),
        };
        files.extend(chosen("globalknownhostsfile"));
        files
    }
}

/// One server, and the options of ssh's configuration that apply to it.
struct Server<'a> {
    alias: &'a str,
    host: String,
    port: u16,
    user: String,
    options: &'a Options,
}

impl<'a> Server<'a> {
    fn new(given: &Given<'a>, options: &'a Options, default_user: &str) -> Result<Self> {
        let host = options.host_name(given.alias);
        check_address(&host)?;
        let port = match (given.port, options.get("port")) {
            (Some(port), _) => port,
            (None, Some(port)) => port
                .parse()
                .map_err(|_| error!("`Port {port}` in the ssh configuration is not a port"))?,
            (None, None) => 22,
        };
        let user = options.get("user").unwrap_or(default_user).to_owned();
        Ok(Self {
            alias: given.alias,
            host,
            port,
            user,
            options,
        })
    }

    fn path(&self, written: &str) -> PathBuf {
        let port = self.port.to_string();
        let expanded = expand(
            written,
            &[
                ('h', &self.host),
                ('n', self.alias),
                ('p', &port),
                ('r', &self.user),
            ],
        );
        text::resolve(Path::new(""), &expanded)
    }

    /// `None` where the option is not set.
    fn paths(&self, keyword: &str) -> Option<Vec<PathBuf>> {
        let written = self.options.all(keyword);
        if written.is_empty() {
            return None;
        }
        Some(
            written
                .iter()
                .filter(|word| *word != "none")
                .map(|word| self.path(word))
                .collect(),
        )
    }

    fn agent(&self) -> Option<PathBuf> {
        let socket = match self
            .options
            .all("identityagent")
            .first()
            .map(String::as_str)
        {
            Some("none") => return None,
            None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK")?.into(),
            Some(written) => match written.strip_prefix('$') {
                Some(variable) => std::env::var_os(variable.trim_matches(['{', '}']))?.into(),
                None => self.path(written),
            },
        };
        if socket.as_os_str().is_empty() {
            None
        } else {
            Some(socket)
        }
    }

    fn known_as(&self) -> String {
        match self.options.get("hostkeyalias") {
            Some(alias) => alias.to_owned(),
            None if self.port == 22 => self.host.clone(),
            None => format!("[{}]:{}", self.host, self.port),
        }
    }

    fn known_hosts(&self) -> Vec<PathBuf> {
        let usual_own = || in_folder(&home().join(".ssh"), &["known_hosts", "known_hosts2"]);
        let usual_global = || in_folder(Path::new("/etc/ssh"), &["ssh_known_hosts"]);
        let mut files = self.paths("userknownhostsfile").unwrap_or_else(usual_own);
        files.extend(
            self.paths("globalknownhostsfile")
                .unwrap_or_else(usual_global),
        );
        files
    }

    fn longest_silence(&self) -> Duration {
        let number = |keyword| {
            self.options
                .get(keyword)?
                .parse::<u32>()
                .ok()
                .filter(|number| *number > 0)
        };
        let Some(interval) = number("serveraliveinterval") else {
            return LONGEST_SILENCE;
        };
        let count = number("serveralivecountmax").unwrap_or(3);
        Duration::from_secs(u64::from(interval) * u64::from(count)).min(LONGEST_SILENCE)
    }
}

fn in_folder(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).collect()
}
