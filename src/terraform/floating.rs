//! Resources that give a machine its public address.

use std::collections::HashMap;

use super::Resource;
use super::attributes::texts;

/// The type, what it is attached to, and its address.
#[rustfmt::skip]
const FLOATING: &[(&str, &str, &str)] = &[
    ("aws_eip", "instance", "public_ip"),
    ("aws_eip_association", "instance_id", "public_ip"),
    ("digitalocean_floating_ip", "droplet_id", "ip_address"),
    ("digitalocean_floating_ip_assignment", "droplet_id", "ip_address"),
    ("digitalocean_reserved_ip", "droplet_id", "ip_address"),
    ("digitalocean_reserved_ip_assignment", "droplet_id", "ip_address"),
    ("openstack_compute_floatingip_associate_v2", "instance_id", "floating_ip"),
    ("openstack_networking_floatingip_v2", "port_id", "address"),
    ("openstack_networking_floatingip_associate_v2", "port_id", "floating_ip"),
];

pub(super) fn is_floating(kind: &str) -> bool {
    FLOATING.iter().any(|(floating, ..)| *floating == kind)
}

/// By the id of the machine that each is attached to.
pub(super) fn addresses(resources: &[&Resource]) -> HashMap<String, String> {
    let mut floating = HashMap::new();
    for (kind, holder_path, address_path) in FLOATING {
        for resource in resources.iter().filter(|resource| resource.kind == *kind) {
            let holder = match *holder_path {
                "port_id" => machine_at_port(resource, resources),
                path => first(resource, path),
            };
            floating.extend(holder.zip(first(resource, address_path)));
        }
    }
    floating
}

/// OpenStack attaches to a port, which a machine lists only if it was given that port.
fn machine_at_port(floating: &Resource, resources: &[&Resource]) -> Option<String> {
    let port = first(floating, "port_id")?;
    let holding = |kind: &str, path: &str, value: &String| {
        let holds =
            |it: &&&Resource| it.kind == kind && texts(&it.attributes, &[path]).contains(value);
        Vec::from_iter(resources.iter().filter(holds).copied())
    };
    const MACHINE: &str = "openstack_compute_instance_v2";
    for (kind, port_path, machine_path) in [
        (MACHINE, "network.port", "id"),
        (
            "openstack_compute_interface_attach_v2",
            "port_id",
            "instance_id",
        ),
    ] {
        if let [holder] = holding(kind, port_path, &port)[..] {
            return first(holder, machine_path);
        }
    }
    // Networks may overlap, so a private address counts only if one machine has it.
    match holding(
        MACHINE,
        "network.fixed_ip_v4",
        &first(floating, "fixed_ip")?,
    )[..]
    {
        [machine] if first(machine, "network.port").is_none() => first(machine, "id"),
        _ => None,
    }
}

fn first(resource: &Resource, path: &str) -> Option<String> {
    texts(&resource.attributes, &[path]).into_iter().next()
}
