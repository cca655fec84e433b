//! The `ansible_*` variables that say how to reach a host.

use std::path::Path;

use crate::connection::{Connection, Key, check_address};
use crate::diagnostic::{Result, error};
use crate::inventory::Skipped;
use crate::template::{Layers, Template, Value, is_template};
use crate::yaml::Located;

/// Variables without their `ansible_`, the winning spelling first.
const VARIABLES: &[(Key, &[&str])] = &[
    (Key::User, &["ssh_user", "user"]),
    (Key::Port, &["ssh_port", "port"]),
    (Key::Password, &["ssh_password", "ssh_pass", "password"]),
    (Key::PrivateKeyFile, &["ssh_private_key_file", "private_key_file"]),
    (Key::PrivateKey, &["ssh_private_key", "private_key"]),
    (Key::BecomePassword, &["become_pass", "become_password", "sudo_pass"]),
    (Key::Timeout, &["ssh_timeout", "timeout"]),
];

/// The host's address and settings.
pub fn read(name: &str, vars: &Layers, folder: &Path, skipped: &mut Vec<Skipped>) -> Result<(String, Connection)> {
    // Every spelling is secret, also one that loses to another.
    for (_, names) in VARIABLES.iter().filter(|(key, _)| key.is_secret()) {
        let written = names.iter().filter_map(|name| vars.get(&format!("ansible_{name}"))?.as_str());
        written.filter(|text| !is_template(text)).for_each(crate::secret::add);
    }
    let mut get = |names: &[&str]| {
        let (variable, value) = names
            .iter()
            .find_map(|name| Some((name, vars.get(&format!("ansible_{name}")).filter(|v| !v.is_none())?)))?;
        let text = value.as_str().map_or_else(|| crate::template::to_json(value).to_string(), str::to_owned);
        let rendered = match text {
            text if text.starts_with("$ANSIBLE_VAULT") => None,
            text if is_template(&text) => {
                let own = [("inventory_hostname".to_owned(), Value::from(name))].into_iter().collect();
                let scope = vars.clone().with(&std::sync::Arc::new(own)).into_value();
                Template::text(&Located::nowhere(text))
                    .and_then(|template| template.render(&scope))
                    .ok()
                    .map(String::from)
            }
            text => Some(text),
        };
        if rendered.is_none() {
            skipped.push(Skipped::new(
                format!("{name}: ansible_{variable}"),
                "only Ansible can work out this value, so it is not used",
            ));
        }
        rendered
    };
    let address = get(&["ssh_host", "host"]).unwrap_or_else(|| name.to_owned());
    check_address(&address)?;
    let mut connection = match get(&["connection"]).as_deref().map(|kind| kind.trim_start_matches("ansible.builtin.")) {
        None | Some("ssh" | "smart" | "paramiko" | "paramiko_ssh") => Connection::default(),
        Some(kind) => Connection::of_type(kind),
    };
    let mut settings: Vec<_> = VARIABLES.iter().filter_map(|(key, names)| Some((*key, get(names)?))).collect();
    if get(&["ssh_host_key_checking", "host_key_checking"])
        .is_some_and(|value| crate::text::parse_bool(&value) == Some(false))
    {
        settings.push((Key::HostKeyCheck, "off".into()));
    }
    for arguments in ["ssh_args", "ssh_common_args", "ssh_extra_args"].into_iter().filter_map(|name| get(&[name])) {
        settings.extend(from_arguments(&arguments)?);
    }
    settings.iter().try_for_each(|(key, value)| connection.insert(*key, value, folder, None))?;
    Ok((address, connection))
}

fn from_arguments(arguments: &str) -> Result<Vec<(Key, String)>> {
    let mut words = shell_words::split(arguments).map_err(|e| error!("its ssh arguments have a {e}"))?.into_iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let Some((flag @ ("-o" | "-J" | "-F" | "-i"), joined)) = word.split_at_checked(2) else { continue };
        let value = if joined.is_empty() { words.next().unwrap_or_default() } else { joined.to_owned() };
        let (option, value) =
            if flag == "-o" { value.split_once(['=', ' ']).unwrap_or_default() } else { (flag, value.as_str()) };
        settings.push(match (option.to_lowercase().as_str(), value) {
            ("-j" | "proxyjump", _) => (Key::ProxyJump, value.into()),
            ("-f", _) => (Key::SshConfig, value.into()),
            ("-i" | "identityfile", _) => (Key::PrivateKeyFile, value.into()),
            ("proxycommand", _) => (Key::ProxyCommand, value.into()),
            ("userknownhostsfile", _) => (Key::KnownHosts, value.into()),
            ("stricthostkeychecking", "yes") => (Key::HostKeyCheck, "strict".into()),
            ("stricthostkeychecking", "no" | "off") => (Key::HostKeyCheck, "off".into()),
            _ => continue,
        });
    }
    Ok(settings)
}
