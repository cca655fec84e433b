//! The way to a host: the inventory's settings, filled in from ssh's configuration.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Network;
use super::config::{Config, Options, expand, home, local_user};
use super::keys::{Source, Text};
use super::restrictions::{Restrictions, configured_check};
use crate::connection::{Connection, Key, check_address};
use crate::diagnostic::{Result, error};
use crate::text::parse_bool;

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
    pub proxy_command: Option<String>,
    /// The keys that were asked for, which must be usable.
    pub keys: Vec<Source>,
    /// Keys from ssh's configuration or its usual places, which are tried if they exist.
    pub spare_keys: Vec<Source>,
    pub(super) password: Option<Arc<str>>,
    pub(super) agent: Option<PathBuf>,
    pub(super) agent_identity: Option<String>,
    /// Offer only those of the agent's keys that are among the spare keys.
    pub(super) identities_only: bool,
    pub check: Check,
    pub restrictions: Restrictions,
    pub host_key: Option<String>,
    /// The name under which known-hosts files list it.
    pub(super) known_as: String,
    pub known_hosts: Vec<PathBuf>,
    /// Those of them that the inventory chose, which count outside strict mode too.
    pub(super) chosen_known_hosts: Vec<PathBuf>,
    /// What its key is pinned under.
    pub pin: String,
    /// How long it may be silent before it is taken for dead.
    pub(super) longest_silence: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Check {
    AcceptNew,
    Strict,
    Off,
    /// Only the pinned key will do, since the address may have passed to another machine.
    PinnedOnly,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.hop.user, self.hop.door())?;
        self.via.iter().try_for_each(|via| write!(f, " via {via}"))
    }
}

impl Hop {
    pub fn door(&self) -> String {
        Self::door_of(&self.host, self.port)
    }

    pub fn door_of(host: &str, port: u16) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// What the inventory says of one server.
#[derive(Clone, Default)]
struct Given<'a> {
    alias: &'a str,
    user: Option<&'a str>,
    port: Option<u16>,
    key: Option<Source>,
    password: Option<&'a str>,
    host_key: Option<&'a str>,
    proxy_command: Option<&'a str>,
    /// A `ProxyJump` list.
    jumps: Option<&'a str>,
    via: Option<Arc<Route>>,
    /// Lines of configuration that come before the files'.
    options: Option<&'a str>,
}

struct Router<'a> {
    connection: &'a Connection,
    config: Arc<Config>,
    default_user: String,
    /// What jump hosts are offered.
    jump_key: Option<Source>,
}

impl Network {
    /// `pin` names the host among the pins. `as_local_user` is for hosts that name no user.
    pub fn route(&self, address: &str, connection: &Connection, pin: String, as_local_user: bool) -> Result<Route> {
        connection.check_type()?;
        let path = connection.path(Key::SshConfig);
        let config = self.configs.get(&path, || Config::load(path.as_deref()).map(Arc::new))?;
        let get = |key| connection.get(key);
        let key = |text, file, certificate| {
            let key =
                get(text).map(|text| Text::Given(text.into())).or_else(|| connection.path(file).map(Text::File))?;
            let certificate = get(certificate).map(|written: &str| match written.contains("-cert-v01@") {
                true => Text::Given(written.into()),
                false => Text::File(crate::text::resolve(Path::new(""), written)),
            });
            Some(Source { key, certificate, passphrase: get(Key::Passphrase).map(Arc::from) })
        };
        let own_key = key(Key::PrivateKey, Key::PrivateKeyFile, Key::Certificate);
        let jump_key = key(Key::BastionPrivateKey, Key::BastionPrivateKeyFile, Key::BastionCertificate).or_else(|| {
            get(Key::BastionCertificate)
                .and_then(|_| key(Key::PrivateKey, Key::PrivateKeyFile, Key::BastionCertificate))
                .or(own_key.clone())
        });
        let default_user =
            get(Key::User).map_or_else(|| if as_local_user { local_user() } else { "root".into() }, str::to_owned);
        let router = Router { connection, config, default_user, jump_key };
        let bastion = get(Key::BastionHost).map(|alias| Given {
            alias,
            user: get(Key::BastionUser).or(get(Key::User)),
            port: connection.port(Key::BastionPort).or(connection.port(Key::Port)),
            key: router.jump_key.clone(),
            password: get(Key::BastionPassword).or(get(Key::Password)),
            host_key: get(Key::BastionHostKey),
            proxy_command: get(Key::ProxyCommand),
            jumps: get(Key::ProxyJump),
            via: None,
            options: None,
        });
        let target = Given {
            alias: address,
            user: get(Key::User),
            port: connection.port(Key::Port),
            key: own_key,
            password: get(Key::Password),
            host_key: get(Key::HostKey),
            proxy_command: get(Key::ProxyCommand),
            jumps: get(Key::ProxyJump),
            via: bastion.map(|bastion| router.route(bastion, 1).map(Arc::new)).transpose()?,
            options: get(Key::SshOptions),
        };
        let mut route = router.route(target, 0)?;
        route.hop.pin = pin;
        for Route { hop, .. } in std::iter::successors(Some(&route), |route| route.via.as_deref()) {
            // The agent may hold a key whose passphrase nobody has given.
            let is_left_to_agent = |key: &&Source| hop.agent.is_some() && key.is_locked();
            hop.keys.iter().filter(|key| !is_left_to_agent(key)).try_for_each(|key| self.private_key(key).map(drop))?;
        }
        Ok(route)
    }
}

impl Route {
    pub fn only_pinned(mut self) -> Self {
        self.hop.check = Check::PinnedOnly;
        self
    }
}

impl Router<'_> {
    fn route(&self, given: Given, depth: usize) -> Result<Route> {
        if depth > 16 {
            return Err(error!("the jump hosts for {} go round in a circle", given.alias));
        }
        let options = self.config.options(given.alias, given.user, given.options)?;
        let mut hop = self.hop(&given, &options)?;
        let (command, jumps) = match (given.proxy_command, given.jumps) {
            _ if given.via.is_some() => (None, None),
            (None, None) => (options.get("proxycommand"), options.get("proxyjump")),
            given => given,
        };
        let (port, user) = (hop.port.to_string(), crate::text::quote(&hop.user));
        hop.proxy_command = command
            .filter(|command| *command != "none")
            .map(|command| expand(command, &[('h', &hop.host), ('p', &port), ('r', &user), ('n', given.alias)]));
        let mut via = given.via;
        for jump in jumps.into_iter().flat_map(|jumps| jumps.split(',')).map(str::trim).filter(|jump| *jump != "none") {
            let jump = jump.trim_start_matches("ssh://");
            let (user, door) = jump.rsplit_once('@').map_or((None, jump), |(user, door)| (Some(user), door));
            let (alias, port) = door
                .rsplit_once(':')
                .filter(|(_, port)| !port.ends_with(']'))
                .map_or((door, None), |(alias, port)| (alias, Some(port)));
            let port = port
                .map(|port| port.parse().map_err(|_| error!("`{port}` in the jump host `{jump}` is not a port")))
                .transpose()?;
            let (alias, key, password) =
                (alias.trim_matches(['[', ']']), self.jump_key.clone(), self.connection.get(Key::BastionPassword));
            // `Host *` with a ProxyJump covers the jump host too, which is then reached directly.
            if (alias, port.unwrap_or(hop.port)) != (given.alias, hop.port) {
                let host_key = self
                    .connection
                    .get(Key::BastionHostKey)
                    .filter(|_| self.connection.get(Key::BastionHost).is_none());
                let jump = Given { alias, user, port, key, password, host_key, via, ..Given::default() };
                via = Some(Arc::new(self.route(jump, depth + 1)?));
            }
        }
        Ok(Route { hop, via })
    }

    fn hop(&self, given: &Given, options: &Options) -> Result<Hop> {
        let connection = self.connection;
        let host =
            options.get("hostname").map_or_else(|| given.alias.to_owned(), |name| expand(name, &[('h', given.alias)]));
        check_address(&host)?;
        let configured_port = options
            .get("port")
            .map(|port| port.parse().map_err(|_| error!("`Port {port}` in the ssh configuration is not a port")));
        let port = given.port.map(Ok).or(configured_port).unwrap_or(Ok(22))?;
        let user = options.get("user").unwrap_or(&self.default_user).to_owned();
        let path = |written: &str| {
            crate::text::resolve(
                Path::new(""),
                &expand(written, &[('h', &host), ('n', given.alias), ('p', &port.to_string()), ('r', &user)]),
            )
        };
        let paths = |keyword, usual: &[&str], folder: PathBuf| match options.all(keyword) {
            [] => usual.iter().map(|name| folder.join(name)).collect(),
            written => written.iter().filter(|word| *word != "none").map(|word| path(word)).collect::<Vec<_>>(),
        };
        let usual_keys: &[&str] =
            if given.key.is_none() && given.password.is_none() { &["id_ed25519", "id_ecdsa", "id_rsa"] } else { &[] };
        let spare_key = |file| Source {
            key: Text::File(file),
            certificate: options.get("certificatefile").map(|written| Text::File(path(written))),
            passphrase: connection.get(Key::Passphrase).map(Arc::from),
        };
        let agent = match options.all("identityagent").first().map(String::as_str) {
            _ if connection.flag(Key::Agent) == Some(false) => None,
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
            Some(written) => written.strip_prefix('$').map_or_else(
                || Some(path(written)),
                |name| std::env::var_os(name.trim_matches(['{', '}'])).map(PathBuf::from),
            ),
        };
        let chosen = |keyword| {
            let is_in_given_lines = given.options.is_some_and(|lines| lines.to_lowercase().contains(keyword));
            let is_inventorys = is_in_given_lines || connection.get(Key::SshConfig).is_some();
            if is_inventorys { paths(keyword, &[], PathBuf::new()) } else { Vec::new() }
        };
        let own_file = connection.path(Key::KnownHosts);
        let mut chosen_known_hosts = own_file.clone().map_or_else(|| chosen("userknownhostsfile"), |file| vec![file]);
        chosen_known_hosts.extend(chosen("globalknownhostsfile"));
        let known_hosts = if own_file.is_some() {
            chosen_known_hosts.clone()
        } else {
            let mut files = paths("userknownhostsfile", &["known_hosts", "known_hosts2"], home().join(".ssh"));
            files.extend(paths("globalknownhostsfile", &["ssh_known_hosts"], "/etc/ssh".into()));
            files
        };
        let number =
            |keyword| options.get(keyword).and_then(|value| value.parse::<u32>().ok()).filter(|value| *value > 0);
        let silence = number("serveraliveinterval")
            .map(|interval| u64::from(interval) * u64::from(number("serveralivecountmax").unwrap_or(3)));
        Ok(Hop {
            keys: given.key.iter().cloned().collect(),
            spare_keys: paths("identityfile", usual_keys, home().join(".ssh")).into_iter().map(spare_key).collect(),
            password: given.password.map(Arc::from),
            agent: agent.filter(|socket| !socket.as_os_str().is_empty()),
            agent_identity: connection.get(Key::AgentIdentity).map(str::to_owned),
            identities_only: options.get("identitiesonly").and_then(parse_bool) == Some(true),
            check: match connection.get(Key::HostKeyCheck) {
                None => configured_check(options)?,
                Some("accept-new") => Check::AcceptNew,
                Some("strict") => Check::Strict,
                Some(_) => Check::Off,
            },
            restrictions: Restrictions::read(options, path)?,
            host_key: given.host_key.map(str::to_owned),
            known_as: options
                .get("hostkeyalias")
                .map_or_else(|| if port == 22 { host.clone() } else { format!("[{host}]:{port}") }, str::to_owned),
            known_hosts,
            chosen_known_hosts,
            pin: Hop::door_of(&host, port),
            longest_silence: Duration::from_secs(silence.unwrap_or(45).min(45)),
            proxy_command: None,
            host,
            port,
            user,
        })
    }
}
