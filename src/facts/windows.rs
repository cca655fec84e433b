//! The facts of a Windows host, from what `facts.ps1` has printed.

use std::collections::HashMap;

use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::{Facts, Sections};

pub fn facts(sections: &Sections) -> Facts {
    let lines = sections.get("windows").lines();
    let mut told: HashMap<_, _> = lines.filter_map(|line| line.split_once('=')).collect();
    told.retain(|_, value| !value.is_empty());
    let number = |name: &str| told.get(name)?.parse::<u64>().ok();
    let version = told.get("version");
    let hostname = told.get("hostname");
    let fqdn = match (hostname, told.get("domain")) {
        (Some(name), Some(domain)) => json!(format!("{name}.{domain}")),
        _ => json!(hostname),
    };
    let mut facts = vec![
        ("os_family", json!("Windows")),
        ("system", json!("Win32NT")),
        ("distribution", json!(told.get("caption"))),
        ("distribution_version", json!(version)),
        (
            "distribution_major_version",
            json!(version.and_then(|it| it.split('.').next())),
        ),
        ("kernel", json!(version)),
        (
            "architecture",
            json!(number("bits").map(|bits| format!("{bits}-bit"))),
        ),
        ("hostname", json!(hostname)),
        ("fqdn", fqdn),
        ("processor_vcpus", json!(number("processors"))),
        (
            "memtotal_mb",
            json!(number("kilobytes").map(|it| it.div_ceil(1024))),
        ),
    ];
    if sections.has("interfaces") {
        facts.push(("interfaces", sections.get("interfaces").lines().collect()));
        facts.push((
            "default_ipv4",
            default_route(sections, |it| it.addr().is_ipv4()),
        ));
        facts.push((
            "default_ipv6",
            default_route(sections, |it| it.addr().is_ipv6()),
        ));
    }
    if sections.has("drives") {
        facts.push((
            "mounts",
            rows(sections, "drives").filter_map(drive).collect(),
        ));
    }
    facts.retain(|(_, value)| !value.is_null());
    Facts::from_iter(
        facts
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value)),
    )
}

/// Names hold spaces, so tabs part the columns.
fn rows<'a>(sections: &Sections<'a>, name: &str) -> impl Iterator<Item = Vec<&'a str>> {
    sections
        .get(name)
        .lines()
        .map(|it| it.split('\t').collect())
}

/// It is an empty map where there is no route.
fn default_route(sections: &Sections, is_of_family: fn(&IpNet) -> bool) -> Json {
    for row in rows(sections, "routes") {
        if let [network, gateway, interface] = row[..]
            && let Ok(network) = network.parse::<IpNet>()
            && is_of_family(&network)
        {
            return json!({
                "address": network.addr().to_string(),
                "prefix": network.prefix_len().to_string(),
                "gateway": gateway,
                "interface": interface,
            });
        }
    }
    json!({})
}

fn drive(row: Vec<&str>) -> Option<Json> {
    let [mount, fstype, total, available] = row[..] else {
        return None;
    };
    Some(json!({
        "mount": mount,
        "fstype": fstype,
        "size_total": total.parse::<u64>().ok()?,
        "size_available": available.parse::<u64>().ok()?,
    }))
}
