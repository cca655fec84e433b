//! The `connection` settings: as written, as rendered for a host, and how they merge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result, error};
use crate::template::{Template, Value};
use crate::text::{parse_bool, parse_duration};
use crate::yaml::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the variants are the keys that users write")]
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
}

impl Key {
    pub fn is_secret(self) -> bool {
        use Key::{BastionPassword, BastionPrivateKey, BecomePassword, Passphrase, Password, PrivateKey};
        matches!(self, Password | PrivateKey | Passphrase | BecomePassword | BastionPassword | BastionPrivateKey)
    }

    /// It says which machine is reached, by which way, or as whom. Going on without it could do harm.
    pub fn is_essential(self) -> bool {
        let is_target =
            matches!(self, Key::Type | Key::Home | Key::User | Key::Port | Key::SshConfig | Key::SshOptions);
        let is_check = matches!(self, Key::HostKey | Key::HostKeyCheck | Key::KnownHosts | Key::BastionHostKey);
        let is_bastion = matches!(self, Key::BastionHost | Key::BastionPort | Key::BastionUser);
        is_target || is_check || is_bastion || matches!(self, Key::ProxyJump | Key::ProxyCommand)
    }

    /// A command may come of it, so values in it must stay text.
    fn is_command(self) -> bool {
        matches!(self, Key::ProxyCommand | Key::SshOptions)
    }

    pub fn is_path(self) -> bool {
        matches!(self, Key::PrivateKeyFile | Key::BastionPrivateKeyFile | Key::KnownHosts | Key::SshConfig | Key::Home)
    }

    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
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
            Key::BastionHost => &[Key::ProxyJump, Key::ProxyCommand],
            Key::ProxyJump => &[Key::BastionHost, Key::ProxyCommand],
            Key::ProxyCommand => &[Key::BastionHost, Key::ProxyJump],
            _ => &[],
        }
    }

    fn check(self, value: &str) -> Result<()> {
        let name = self.name();
        let one_of = |words: &[&str]| match words.contains(&value) {
            true => Ok(()),
            false => Err(error!("`{value}` is not a valid `{name}`").suggest(value, words)),
        };
        match self {
            Key::Type if value == "winrm" => {
                Err(error!("`type: winrm` is not supported").hint("landfall needs SSH and a POSIX `sh` on the host"))
            }
            Key::Type => one_of(&["ssh", "local"]),
            Key::HostKeyCheck if parse_bool(value) == Some(false) => Ok(()),
            Key::HostKeyCheck => one_of(&["accept-new", "strict", "off"]),
            Key::Port | Key::BastionPort if !value.parse::<u16>().is_ok_and(|port| port > 0) => {
                Err(error!("`{name}` must be a number from 1 to 65535, not `{value}`"))
            }
            Key::Agent | Key::WaitForCloudInit if parse_bool(value).is_none() => one_of(&["true", "false"]),
            Key::Timeout => parse_duration(value).map(drop),
            Key::PrivateKey | Key::BastionPrivateKey if !value.contains("PRIVATE KEY") && value.contains('/') => {
                Err(error!("`{name}` takes the text of a private key").hint(format!("for a path, use `{name}_file`")))
            }
            Key::HostKey | Key::BastionHostKey if !value.contains("AAAA") => {
                Err(error!("`{name}` takes a public key, such as `ssh-ed25519 AAAA...`"))
            }
            Key::User | Key::BastionUser if value.starts_with('-') || value.contains(char::is_control) => {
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
    let plain = address.chars().all(|c| c.is_ascii_alphanumeric() || "._-:%".contains(c));
    let colons_fit =
        !address.contains(':') || address.split('%').next().is_some_and(|ip| ip.parse::<std::net::Ipv6Addr>().is_ok());
    if plain && colons_fit && !address.is_empty() && !address.starts_with('-') {
        return Ok(());
    }
    Err(error!("`{address}` is not an IP address or a host name").hint("a user or port goes under `connection`"))
}

/// A `connection` block as written.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct ConnectionSpec(pub IndexMap<Key, Option<Text>>);

impl JsonSchema for ConnectionSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Connection".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let value = generator.subschema_for::<Option<Text>>();
        let names =
            Key::json_schema(generator).get("enum").and_then(|names| names.as_array().cloned()).unwrap_or_default();
        let properties: IndexMap<_, _> = names.iter().filter_map(|name| Some((name.as_str()?, &value))).collect();
        schemars::json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

/// A `connection` block, compiled.
#[derive(Default)]
pub struct ConnectionTemplate {
    entries: Vec<(Key, Template)>,
    folder: PathBuf,
}

impl ConnectionTemplate {
    pub fn compile(spec: &ConnectionSpec, folder: &Path) -> Result<Self> {
        let written = || spec.0.iter().filter_map(|(key, text)| Some((*key, text.as_ref()?)));
        // Before anything can fail, since an error quotes the line that they stand on.
        written()
            .filter(|(key, text)| key.is_secret() && !crate::template::is_template(text))
            .for_each(|(_, text)| crate::secret::add(text));
        let compile = |key: Key, text| if key.is_command() { Template::command(text) } else { Template::text(text) };
        let entries = written().map(|(key, text)| Ok((key, compile(key, text)?))).collect::<Result<_>>()?;
        Ok(Self { entries, folder: folder.to_owned() })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.entries.iter().map(|(_, template)| template)
    }

    pub fn render_only(&self, scope: &Value, is_wanted: &dyn Fn(&Template) -> bool) -> Result<Connection> {
        let (connection, failure) = self.render_each(scope, is_wanted);
        failure.map_or(Ok(connection), Err)
    }

    /// The settings that could be rendered, and the first failure among the rest.
    pub fn render_what_can(&self, scope: &Value) -> (Connection, Option<Error>) {
        self.render_each(scope, &|_| true)
    }

    fn render_each(&self, scope: &Value, is_wanted: &dyn Fn(&Template) -> bool) -> (Connection, Option<Error>) {
        let (mut connection, mut failure) = (Connection::default(), None);
        for (key, template) in self.entries.iter().filter(|(_, template)| is_wanted(template)) {
            let value = if key.is_command() {
                template.render(scope).map(String::from)
            } else {
                template.optional(scope).map(Option::unwrap_or_default)
            };
            let written = (!template.is_literal()).then(|| template.source());
            let inserted = value.and_then(|value| connection.insert(*key, &value, &self.folder, written));
            if let Err(cause) = inserted {
                connection.mark_unknown(*key, &format!("`{}` cannot be rendered: {}", key.name(), cause.message));
                failure.get_or_insert(cause.at(template.place()));
            }
        }
        (connection, failure)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    pub value: Arc<str>,
    /// The template behind the value, from which a secret can be had again without being saved.
    pub template: Option<&'static str>,
    /// Why an essential setting that was written has no value.
    unknown: Option<Arc<str>>,
}

/// Checked settings. An empty value unsets what an earlier layer set.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Connection(Arc<BTreeMap<Key, Setting>>);

impl Connection {
    pub fn insert(&mut self, key: Key, value: &str, folder: &Path, template: Option<&'static str>) -> Result<()> {
        let mut value = if key.is_secret() { value } else { value.trim() }.to_owned();
        if !value.is_empty() {
            key.check(&value)?;
            if key.is_secret() {
                crate::secret::add(&value);
            } else if matches!(key, Key::User | Key::Port | Key::BastionHost | Key::BastionUser | Key::BastionPort) {
                crate::secret::make_public(&value);
            } else if key.is_path() && !value.starts_with('~') {
                value = folder.join(value).to_string_lossy().into_owned();
            }
        }
        Arc::make_mut(&mut self.0).insert(key, Setting { value: value.into(), template, unknown: None });
        Ok(())
    }

    /// Notes a setting that cannot be worked out. If it is essential, no connection is made until a
    /// later layer replaces it.
    pub fn mark_unknown(&mut self, key: Key, why: &str) {
        if key.is_essential() {
            Arc::make_mut(&mut self.0)
                .insert(key, Setting { value: "".into(), template: None, unknown: Some(why.into()) });
        }
    }

    /// Each unknown setting, and why it is.
    pub fn unknown(&self) -> impl Iterator<Item = (Key, &str)> {
        self.0.iter().filter_map(|(key, setting)| Some((*key, setting.unknown.as_deref()?)))
    }

    pub fn merged(&self, later: &Connection) -> Connection {
        if later.0.is_empty() || self.0.is_empty() {
            return if later.0.is_empty() { self } else { later }.clone();
        }
        let mut settings = (*self.0).clone();
        for rival in later.settings().flat_map(|(key, _)| key.rivals()) {
            settings.remove(rival);
        }
        settings.extend(later.0.iter().map(|(key, setting)| (*key, setting.clone())));
        Connection(Arc::new(settings))
    }

    pub fn settings(&self) -> impl Iterator<Item = (Key, &Setting)> {
        self.0.iter().filter(|(_, setting)| !setting.value.is_empty()).map(|(key, setting)| (*key, setting))
    }

    pub fn get(&self, key: Key) -> Option<&str> {
        self.0.get(&key).map(|setting| &*setting.value).filter(|value| !value.is_empty())
    }

    pub fn path(&self, key: Key) -> Option<PathBuf> {
        self.get(key).map(|value| crate::text::resolve(Path::new(""), value))
    }

    pub fn flag(&self, key: Key) -> Option<bool> {
        self.get(key).and_then(parse_bool)
    }

    pub fn port(&self, key: Key) -> Option<u16> {
        self.get(key)?.parse().ok()
    }

    pub fn timeout(&self) -> Option<Duration> {
        parse_duration(self.get(Key::Timeout)?).ok()
    }

    pub fn has_any(&self, keys: &[Key]) -> bool {
        keys.iter().any(|key| self.get(*key).is_some())
    }

    pub fn is_local(&self) -> bool {
        self.get(Key::Type) == Some("local")
    }

    /// Any type is taken: an Ansible inventory may hold hosts that we can list but not reach.
    pub fn of_type(kind: &str) -> Self {
        Self(Arc::new([(Key::Type, Setting { value: kind.into(), template: None, unknown: None })].into()))
    }

    pub fn check_type(&self) -> Result<()> {
        self.get(Key::Type).map_or(Ok(()), |kind| Key::Type.check(kind))
    }
}
