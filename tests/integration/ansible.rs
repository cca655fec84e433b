//! Ansible's inventories, in and out, checked against `ansible-inventory` itself.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::{Lab, require};

const INI: &str = "; comment\nsolo ansible_host=192.0.2.9\n[web]\nweb[01:03] tier=front # comment\nweb-[a:c:2]:2222 note='two words'\n\n[db]\ndb.example.test ansible_user=postgres list='[1, 2]'\n\
    [empty]\n[eu:children]\nweb\ndb\n[world:children]\neu\n[eu:vars]\ntier = back\nsize=3 # comment\n[all:vars]\nsize=1\nansible_user=admin\n";
const YAML: &str = "all:\n  hosts: {solo: }\n  vars: {size: 1, later: '{{ unknown }}'}\n  children:\n    web:\n      hosts:\n        'web[8:11]': {tier: front}\n    eu:\n      children: {web: }\n      vars: {size: 3, tier: back}\nother:\n  hosts: {web9: {debug: yes}}\n";

/// Each group's hosts, through its children; and each host's variables.
fn as_ansible_reads(lab: &Lab, file: &str) -> (BTreeMap<String, BTreeSet<String>>, Value) {
    let listed = lab
        .shell(&format!(
            "LC_ALL=C.UTF-8 ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1 {} -i {file} --list",
            require("ansible-inventory").display()
        ))
        .json();
    fn members(listed: &Value, group: &str) -> BTreeSet<String> {
        let names = |key: &str| {
            listed[group][key]
                .as_array()
                .into_iter()
                .flatten()
                .map(|name| name.as_str().unwrap().to_owned())
        };
        names("hosts")
            .chain(names("children").flat_map(|child| members(listed, &child)))
            .collect()
    }
    let groups = listed
        .as_object()
        .unwrap()
        .keys()
        .filter(|group| !matches!(group.as_str(), "_meta" | "all"));
    (
        groups
            .map(|group| (group.clone(), members(&listed, group)))
            .collect(),
        listed["_meta"]["hostvars"].clone(),
    )
}

#[test]
fn ini_and_yaml_inventories_read_as_ansible_reads_them() {
    let lab = Lab::new();
    lab.write("hosts", INI)
        .write("hosts.yml", YAML)
        .write("group_vars/all.yml", "size: 2")
        .write("group_vars/web/main.yml", "colour: red")
        .write("host_vars/solo.yml", "size: 9");
    for file in ["hosts", "hosts.yml"] {
        let ours = lab.run(&format!("inventory --json -i {file}")).json();
        let (groups, vars) = as_ansible_reads(&lab, file);
        let mut own: BTreeMap<String, BTreeSet<String>> =
            serde_json::from_value(ours["groups"].clone()).unwrap();
        own.retain(|_, hosts| !hosts.is_empty());
        assert_eq!(own, groups);
        assert_eq!(
            ours["hosts"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, host)| (name.clone(), host["vars"].clone()))
                .collect::<Value>(),
            vars
        );

        lab.write(
            "out/exported.yml",
            &lab.run(&format!("inventory --format ansible -i {file}"))
                .ok()
                .stdout,
        );
        let (exported, vars) = as_ansible_reads(&lab, "out/exported.yml");
        assert_eq!((exported, &vars["solo"]["size"]), (groups, &9.into()));
    }
}

#[test]
fn connection_variables_reach_the_host() {
    let lab = Lab::fleet(2, &[]);
    let jump = format!(
        "ansible_ssh_common_args='-o ProxyJump=deploy@{}:22022'\n",
        lab.address(0)
    );
    lab.write(
        "hosts.ini",
        lab.read("fleet/hosts.ini") + &jump + "[containers]\napp ansible_connection=docker\n",
    );
    lab.run("exec host-1 -i hosts.ini -- hostname")
        .ok()
        .says("host-1");
    assert_eq!(lab.logins(0), 1);
    lab.run("exec all -i hosts.ini -- true")
        .exits(2)
        .says("docker");
}

#[test]
fn mistakes_in_an_ini_file_are_pointed_at() {
    let lab = Lab::new();
    let cases = [
        ("[web]\na\n[wbe:vars]\nx=1", "hosts:3"),
        ("[web]\na b", "name=value"),
        ("a[3:1]", "not a range"),
        ("[a:children]\nb\n[b:children]\na", "its own children"),
    ];
    for (text, message) in cases {
        lab.write("hosts", text)
            .run("inventory -i hosts")
            .exits(2)
            .says(message);
    }
}

#[test]
fn hosts_of_the_ansible_provider_come_from_state() {
    let resources = r#"[
        {"type": "ansible_host", "name": "a", "instances": [{"attributes": {"name": "a", "groups": ["web"], "variables": {"ansible_host": "192.0.2.1"}}}]},
        {"type": "ansible_group", "name": "eu", "instances": [{"attributes": {"name": "eu", "children": ["web"], "variables": {"zone": "1"}}}]}]"#;
    let lab = Lab::new();
    let host = &lab
        .write(
            "s.tfstate",
            format!(r#"{{"version": 4, "resources": {resources}}}"#),
        )
        .run("inventory --json -i s.tfstate")
        .json()["hosts"]["a"];
    assert_eq!(
        [&host["address"], &host["groups"][1], &host["vars"]["zone"]],
        ["192.0.2.1", "eu", "1"]
    );
}
