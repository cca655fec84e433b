//! Where each provider keeps its machines' addresses.

use serde_json::json;

use super::{from_state, hosts, resource};

#[test]
fn every_type_of_machine_in_state() {
    let public = "192.0.2.1";
    let private = "192.0.2.101";
    let machines = [
        (
            "aws_instance",
            json!({"tags": {"Name": "m", "Role": "web"}, "public_ip": public, "private_ip": private}),
        ),
        (
            "azurerm_linux_virtual_machine",
            json!({"name": "m", "public_ip_address": public, "private_ip_address": private, "tags": {"role": "web"}}),
        ),
        (
            "google_compute_instance",
            json!({"name": "m", "network_interface": [{"network_ip": private, "access_config": [{"nat_ip": public}]}], "tags": ["web"]}),
        ),
        (
            "hcloud_server",
            json!({"name": "m", "ipv4_address": public, "network": [{"ip": private}], "labels": {"role": "web"}}),
        ),
        (
            "digitalocean_droplet",
            json!({"name": "m", "ipv4_address": public, "ipv4_address_private": private, "tags": ["web"]}),
        ),
        (
            "oci_core_instance",
            json!({"display_name": "m", "public_ip": public, "private_ip": private, "freeform_tags": {"role": "web"}}),
        ),
        (
            "linode_instance",
            json!({"label": "m", "ip_address": public, "private_ip_address": private, "tags": ["web"]}),
        ),
        (
            "vultr_instance",
            json!({"label": "m", "main_ip": public, "internal_ip": private, "tags": ["web"], "default_password": "hunter2"}),
        ),
        (
            "scaleway_instance_server",
            json!({"name": "m", "public_ips": [{"address": public}], "private_ips": [{"address": private}], "tags": ["web"]}),
        ),
    ];
    for (kind, attributes) in machines {
        assert_eq!(
            hosts(
                &from_state(json!({}), json!([resource(kind, attributes)]))
                    .lacks("hunter2")
                    .json(),
                "web"
            ),
            "m=.1/.101",
            "{kind}"
        );
    }
    let on_premises = [
        (
            "openstack_compute_instance_v2",
            json!({"name": "m", "access_ip_v4": private}),
        ),
        (
            "vsphere_virtual_machine",
            json!({"name": "m", "default_ip_address": private}),
        ),
        (
            "proxmox_vm_qemu",
            json!({"name": "m", "default_ipv4_address": private, "tags": "a;b"}),
        ),
        (
            "proxmox_virtual_environment_vm",
            json!({"name": "m", "ipv4_addresses": [["127.0.0.1"], [private]]}),
        ),
        (
            "libvirt_domain",
            json!({"name": "m", "network_interface": [{"addresses": ["fe80::1", private]}]}),
        ),
    ];
    for (kind, attributes) in on_premises {
        assert_eq!(
            hosts(
                &from_state(json!({}), json!([resource(kind, attributes)])).json(),
                "vm"
            ),
            "m=.101/.101",
            "{kind}"
        );
    }
}

#[test]
fn floating_address_beats_the_stale_one_and_outputs_only_name_groups() {
    let resources = json!([
        resource(
            "aws_instance",
            json!({"id": "i-1", "public_ip": "192.0.2.1", "tags": {"Name": "m"}})
        ),
        resource(
            "aws_eip",
            json!({"instance": "i-1", "public_ip": "192.0.2.50"})
        ),
        resource(
            "aws_eip",
            json!({"instance": "", "public_ip": "192.0.2.60"})
        ),
    ]);
    let inventory = from_state(
        json!({"nat_ip": "192.0.2.1", "spare_ip": "192.0.2.60"}),
        resources,
    )
    .json();
    assert_eq!(
        [hosts(&inventory, "all"), hosts(&inventory, "nat")],
        ["m=.50"; 2]
    );
}

#[test]
fn guests_own_card_wins_over_its_bridges() {
    let vm = json!({
        "id": "100", "name": "a",
        "network_device": [{"mac_address": "bc:24:11:00:00:01"}],
        "network_interface_names": ["lo", "docker0", "br-1f", "wg0", "eth0"],
        "mac_addresses": ["00", "02:42", "02:43", "", "BC:24:11:00:00:01"],
        "ipv4_addresses": [["127.0.0.1"], ["172.17.0.1"], ["172.18.0.1"], ["10.9.0.2"], ["192.0.2.5"]],
    });
    let bare = json!({"id": "101", "name": "b", "ipv4_addresses": [["172.17.0.1"], ["192.0.2.6"]]});
    let resources = [vm, bare].map(|it| resource("proxmox_virtual_environment_vm", it));
    let found = from_state(json!({}), json!(resources)).json();
    assert_eq!(hosts(&found, "all"), "a=.5/.5 b=.6/.6");
}

#[test]
fn libvirt_domain_gets_its_address_from_the_data_source_or_an_output() {
    let domain = json!({"id": 7, "uuid": "u-1", "name": "a", "devices": {"interfaces": [{"mac": {"address": "52:54"}}]}});
    let domain = resource("libvirt_domain", domain);
    let interfaces = json!([
        {"name": "docker0", "addrs": [{"addr": "172.20.0.1"}]},
        {"name": "eth0", "addrs": [{"addr": "2001:db8::5"}, {"addr": "192.0.2.5"}]},
    ]);
    let mut source = resource(
        "libvirt_domain_interface_addresses",
        json!({"id": "u-1", "domain": "a", "interfaces": interfaces}),
    );
    source["mode"] = "data".into();
    let found = from_state(json!({}), json!([source, domain])).json();
    assert_eq!(hosts(&found, "all"), "a=.5/.5");
    assert_eq!(found["hosts"]["a"]["id"], "u-1");
    let found = from_state(json!({"ips": {"a": "192.0.2.6"}}), json!([domain])).json();
    assert_eq!(hosts(&found, "all"), "a=.6");
}

#[test]
fn openstack_floating_address_is_followed_through_its_port() {
    let machine = |name: &str, port: &str, ip: &str| {
        let network = json!([{"port": port, "fixed_ip_v4": ip}]);
        let attributes = json!({"id": name, "name": name, "access_ip_v4": ip, "network": network});
        resource("openstack_compute_instance_v2", attributes)
    };
    let floating = |port: &str, fixed: &str, ip: &str| {
        let attributes = json!({"port_id": port, "fixed_ip": fixed, "floating_ip": ip});
        resource("openstack_networking_floatingip_associate_v2", attributes)
    };
    let resources = json!([
        machine("a", "p1", "10.0.0.1"),
        machine("b", "", "10.0.0.2"),
        machine("c", "p3", "10.0.0.3"),
        floating("p1", "", "192.0.2.1"),
        floating("p2", "10.0.0.2", "192.0.2.2"),
        floating("elsewhere", "10.0.0.3", "192.0.2.3"),
    ]);
    assert_eq!(
        hosts(&from_state(json!({}), resources).json(), "all"),
        "a=.1/10.0.0.1 b=.2/10.0.0.2 c=10.0.0.3/10.0.0.3"
    );
}

#[test]
fn public_ipv4_is_found_among_other_addresses() {
    let linode = json!({"id": "1", "label": "a", "ipv4": ["192.168.130.1", "192.0.2.1"], "private_ip_address": "192.168.130.1"});
    let scaleway = json!({"id": "2", "name": "b", "public_ips": [{"address": "2001:db8::2"}, {"address": "192.0.2.2"}]});
    let resources = json!([
        resource("linode_instance", linode),
        resource("scaleway_instance_server", scaleway)
    ]);
    let found = from_state(json!({}), resources).json();
    assert_eq!(hosts(&found, "all"), "a=.1/192.168.130.1 b=.2");
}

#[test]
fn machine_with_anothers_id_is_not_taken_for_it_and_loopback_is_no_host() {
    let machine = |name, ip| {
        let attributes = json!({"id": "100", "name": name, "ipv4_addresses": [[ip]]});
        resource("proxmox_virtual_environment_vm", attributes)
    };
    let run = from_state(
        json!({}),
        json!([machine("a", "192.0.2.1"), machine("b", "192.0.2.2")]),
    );
    assert_eq!(
        hosts(&run.says("it has the id of a").json(), "all"),
        "a=.1/.1"
    );
    let reported = json!({"vm_ips": {"a": [["127.0.0.1"], ["192.0.2.1"], ["172.17.0.1"]]}});
    assert_eq!(
        hosts(&from_state(reported, json!([])).json(), "all"),
        ".1=.1"
    );
}
