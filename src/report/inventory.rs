//! An inventory as a table, as JSON, or as Ansible's YAML.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use crate::connection::Key;
use crate::inventory::{Host, Inventory, Skipped};
use crate::template::to_json;

fn groups<'a>(inventory: &'a Inventory, is_shown: &'a [bool]) -> impl Iterator<Item = (&'a String, Vec<&'a str>)> {
    let names = |members: &[usize]| {
        members.iter().filter(|index| is_shown[**index]).map(|index| inventory.hosts[*index].name.as_str()).collect()
    };
    inventory.groups.iter().map(move |(group, members)| (group, names(members)))
}

fn hosts<'a>(inventory: &'a Inventory, is_shown: &'a [bool]) -> impl Iterator<Item = &'a Host> {
    inventory.hosts.iter().zip(is_shown).filter(|(_, is_shown)| **is_shown).map(|(host, _)| &**host)
}

fn first_few(names: &[String], most: usize, separator: &str) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(separator), rest.len()),
        _ => names.join(separator),
    }
}

pub fn table(inventory: &Inventory, is_shown: &[bool]) -> String {
    let row = |host: &Host| {
        let source = first_few(&host.sources, 2, ", ");
        vec![
            host.name.clone(),
            host.address.clone(),
            host.private_address.clone().unwrap_or_else(|| "-".into()),
            first_few(&host.groups, 6, ","),
            source,
        ]
    };
    let heading = ["HOST", "ADDRESS", "PRIVATE", "GROUPS", "FROM"].map(String::from).to_vec();
    let mut shown =
        super::table(&std::iter::once(heading).chain(hosts(inventory, is_shown).map(row)).collect::<Vec<_>>());
    if !inventory.skipped.is_empty() {
        shown += "\nPassed over:\n";
        shown += &super::table(
            &inventory
                .skipped
                .iter()
                .map(|Skipped { source, reason }| vec![format!("  {source}"), reason.clone()])
                .collect::<Vec<_>>(),
        );
    }
    shown
}

pub fn json(inventory: &Inventory, is_shown: &[bool]) -> Value {
    let describe = |host: &Host| {
        let vars = to_json(&host.vars.clone().into_value());
        json!({"address": host.address, "private_address": host.private_address, "id": host.id, "groups": host.groups, "vars": vars})
    };
    let hosts: Map<_, _> = hosts(inventory, is_shown).map(|host| (host.name.clone(), describe(host))).collect();
    json!({"hosts": hosts, "groups": groups(inventory, is_shown).collect::<Value>(), "skipped": inventory.skipped})
}

/// Scalars are written as JSON, which Ansible's older YAML cannot take for anything else.
pub fn ansible(inventory: &Inventory, is_shown: &[bool]) -> String {
    let mut shown = String::from("# Secrets are left out.\nall:\n  hosts:\n");
    for host in hosts(inventory, is_shown) {
        let _ = writeln!(shown, "    {}:", json!(host.name));
        let vars = crate::secret::without(to_json(&host.vars.clone().into_value()));
        let mut vars: Map<_, _> = vars.and_then(|vars| serde_json::from_value(vars).ok()).unwrap_or_default();
        vars.extend(ansible_connection(host).into_iter().map(|(name, value)| (format!("ansible_{name}"), value)));
        vars.iter().for_each(|(name, value)| _ = writeln!(shown, "      {}: {value}", json!(name)));
    }
    shown += "  children:\n";
    for (group, names) in groups(inventory, is_shown) {
        let _ = writeln!(shown, "    {}:\n      hosts:", json!(group));
        names.iter().for_each(|name| _ = writeln!(shown, "        {}:", json!(name)));
    }
    shown
}

fn ansible_connection(host: &Host) -> Vec<(&'static str, Value)> {
    let get = |key| host.connection.get(key).filter(|value| !crate::secret::is_in(value));
    let bastion = get(Key::BastionHost).map(|address| {
        let user = get(Key::BastionUser).or(get(Key::User)).map(|user| format!("{user}@")).unwrap_or_default();
        let port = host.connection.port(Key::BastionPort).or(host.connection.port(Key::Port)).unwrap_or(22);
        format!("{user}{}", crate::transport::host_and_port(address, port))
    });
    let options = [
        ("ProxyJump", bastion.as_deref().or(get(Key::ProxyJump))),
        ("ProxyCommand", get(Key::ProxyCommand)),
        ("UserKnownHostsFile", get(Key::KnownHosts)),
        ("StrictHostKeyChecking", (get(Key::HostKeyCheck) == Some("strict")).then_some("yes")),
    ];
    let other_options = get(Key::SshOptions).into_iter().flat_map(str::lines).map(|line| ["-o".into(), line.into()]);
    let options =
        options.into_iter().filter_map(|(option, value)| Some(["-o".to_owned(), format!("{option}={}", value?)]));
    let arguments = shell_words::join(
        options.chain(other_options).chain(get(Key::SshConfig).map(|file| ["-F".into(), file.into()])).flatten(),
    );
    let texts = [
        ("host", Some(host.address.as_str())),
        ("connection", get(Key::Type)),
        ("user", get(Key::User)),
        ("ssh_private_key_file", get(Key::PrivateKeyFile)),
        ("ssh_common_args", Some(arguments.as_str()).filter(|arguments| !arguments.is_empty())),
    ];
    let port = host.connection.port(Key::Port).map(|port| ("port", port.into()));
    texts.into_iter().filter_map(|(name, text)| Some((name, text?.into()))).chain(port).collect()
}
