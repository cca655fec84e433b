//! The addresses that an agent inside a machine reports, among which are its containers' bridges.

use serde_json::Value;

use super::Resource;
use super::attributes::texts;

/// Since 0.9, libvirt's provider gives a domain's addresses only through this data source.
pub const LIBVIRT_SOURCE: &str = "libvirt_domain_interface_addresses";
/// Where its interfaces are put among the domain's attributes.
const LOOKED_UP: &str = "landfall_interfaces";
pub const DOCKER_BRIDGE: &str = "172.17.0.1";

const INNER_INTERFACES: [&str; 9] = [
    "cali", "cilium", "cni", "docker", "flannel", "lxc", "lxdbr", "podman", "virbr",
];

/// Moves each data source's findings into its domain, and drops it from the list.
pub fn attach_looked_up(resources: &mut Vec<Resource>) {
    let sources = Vec::from_iter(resources.extract_if(.., |it| it.kind == LIBVIRT_SOURCE));
    for source in sources {
        let found = &source.attributes;
        for domain in resources
            .iter_mut()
            .filter(|it| it.kind == "libvirt_domain")
        {
            let is_its = domain.attributes["uuid"].is_string()
                && (domain.attributes["uuid"] == found["id"]
                    || domain.attributes["uuid"] == found["domain"]);
            if is_its {
                domain.attributes[LOOKED_UP] = found["interfaces"].clone();
            }
        }
    }
}

/// Those of the machine's own network cards come first.
pub fn addresses(attributes: &Value) -> Vec<String> {
    let cards = texts(attributes, &["network_device.mac_address"]);
    let mut interfaces = interfaces(attributes);
    interfaces.retain(|it| !is_inner(it.name));
    interfaces.sort_by_key(|it| !cards.iter().any(|card| card.eq_ignore_ascii_case(it.mac)));
    interfaces.into_iter().flat_map(|it| it.addresses).collect()
}

/// Docker's own networks are `br-` and twelve digits, unlike the machine's `br-ex`.
fn is_inner(name: &str) -> bool {
    let is_dockers = name.strip_prefix("br-").is_some_and(|id| id.len() == 12);
    is_dockers || INNER_INTERFACES.iter().any(|start| name.starts_with(start))
}

struct Interface<'a> {
    name: &'a str,
    mac: &'a str,
    addresses: Vec<String>,
}

fn interfaces(attributes: &Value) -> Vec<Interface<'_>> {
    let mut all = Vec::new();
    for found in attributes[LOOKED_UP].as_array().into_iter().flatten() {
        all.push(Interface {
            name: found["name"].as_str().unwrap_or(""),
            mac: found["hwaddr"].as_str().unwrap_or(""),
            addresses: texts(found, &["addrs.addr"]),
        });
    }
    // Proxmox has three lists side by side. In a plan, an unknown value stands for a whole list.
    let lists = match &attributes["ipv4_addresses"] {
        Value::Array(lists) => &lists[..],
        other => std::slice::from_ref(other),
    };
    for (index, list) in lists.iter().enumerate() {
        all.push(Interface {
            name: attributes["network_interface_names"][index]
                .as_str()
                .unwrap_or(""),
            mac: attributes["mac_addresses"][index].as_str().unwrap_or(""),
            addresses: texts(list, &[""]),
        });
    }
    all
}
