//! A host's interfaces, and the address by which it reaches the internet.

use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::Sections;

pub fn interfaces(sections: &Sections) -> Json {
    let rows = sections.rows("interfaces");
    rows.filter_map(|row| row.first().copied()).collect()
}

/// It is an empty map where there is no route.
pub fn default_route(sections: &Sections, section: &str) -> Json {
    let route = sections.rows(section).next().unwrap_or_default();
    let (Some(address), Some(interface)) = (after(&route, "src"), after(&route, "dev")) else {
        return json!({});
    };
    let mut facts = json!({"address": address, "interface": interface});
    if let Some(gateway) = after(&route, "via") {
        facts["gateway"] = gateway.into();
    }
    for row in sections.rows("addresses") {
        let written = after(&row, "inet").or(after(&row, "inet6"));
        if let Some(Ok(network)) = written.map(str::parse::<IpNet>)
            && network.addr().to_string() == address
        {
            add_network(&mut facts, network, &row);
        }
    }
    for row in sections.rows("interfaces") {
        if let [name, mtu, kind, mac @ ..] = &row[..]
            && *name == interface
        {
            facts["mtu"] = json!(mtu.parse::<u64>().ok());
            facts["type"] = json!(if *kind == "1" { "ether" } else { "unknown" });
            facts["macaddress"] = mac.concat().into();
        }
    }
    facts
}

/// `row` is the address's, from `ip -o addr`.
fn add_network(facts: &mut Json, network: IpNet, row: &[&str]) {
    facts["prefix"] = network.prefix_len().to_string().into();
    if network.addr().is_ipv6() {
        facts["scope"] = after(row, "scope").into();
        return;
    }
    facts["alias"] = facts["interface"].clone();
    facts["broadcast"] = after(row, "brd").unwrap_or("").into();
    facts["netmask"] = network.netmask().to_string().into();
    facts["network"] = network.network().to_string().into();
}

fn after<'a>(words: &[&'a str], label: &str) -> Option<&'a str> {
    let position = words.iter().position(|word| *word == label)?;
    words.get(position + 1).copied()
}
