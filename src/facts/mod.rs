//! A host's `facts`, with Ansible's names and values. `template::facts` has the names.

mod distribution;
mod mounts;
mod network;
mod windows;

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use crate::action::{COMMON_PS1, COMMON_SH};
use crate::transport::{Library, Query, QueryBody, Setting, Survey};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("facts.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("facts.ps1")]);

pub type Facts = Map<String, Json>;

/// The facts that may be slow to get, and so are read only if they are named themselves.
#[derive(Clone, Copy, Default)]
pub struct Topics {
    fqdn: bool,
    network: bool,
    mounts: bool,
}

impl Topics {
    /// `None` is for all of them.
    pub fn add(&mut self, fact: Option<&str>) {
        let is_one_of = |names: &[&str]| fact.is_none_or(|fact| names.contains(&fact));
        self.fqdn |= is_one_of(&["fqdn"]);
        self.network |= is_one_of(&["default_ipv4", "default_ipv6", "interfaces"]);
        self.mounts |= is_one_of(&["mounts"]);
    }

    pub fn are_all_in(self, facts: &Facts) -> bool {
        let has = |is_wanted: bool, name: &str| !is_wanted || facts.contains_key(name);
        has(true, "system")
            && has(self.fqdn, "fqdn")
            && has(self.network, "interfaces")
            && has(self.mounts, "mounts")
    }

    pub fn survey(self) -> Survey {
        let call = LIBRARY.call("facts_read");
        let call = call.flag(self.fqdn).flag(self.network).flag(self.mounts);
        Survey {
            queries: vec![Query {
                body: QueryBody::Call(call),
                setting: Setting::default(),
            }],
            ..Survey::default()
        }
    }
}

/// What `facts.sh` has printed.
struct Sections<'a>(HashMap<&'a str, &'a str>);

impl<'a> Sections<'a> {
    fn of(printed: &'a str) -> Self {
        let sections = printed.split("\n==> ");
        Self(
            sections
                .map(|it| it.split_once('\n').unwrap_or((it, "")))
                .collect(),
        )
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn get(&self, name: &str) -> &'a str {
        self.0.get(name).map_or("", |text| text.trim())
    }

    /// Each line as its words.
    fn rows(&self, name: &str) -> impl Iterator<Item = Vec<&'a str>> + use<'a> {
        self.get(name)
            .lines()
            .map(|it| it.split_whitespace().collect())
    }

    /// A path or a tool.
    fn is_present(&self, name: &str) -> bool {
        self.get("present").lines().any(|line| line == name)
    }
}

/// A fact that the host does not give is left out, and so is not defined.
pub fn parse(printed: &[u8]) -> Facts {
    let printed = String::from_utf8_lossy(printed);
    let sections = Sections::of(&printed);
    if sections.has("windows") {
        return windows::facts(&sections);
    }
    let mut facts = distribution::facts(&sections);
    let mut add = |name: &str, value: Json| {
        if !value.is_null() {
            facts.insert(name.to_owned(), value);
        }
    };
    if let [system, kernel, machine, node] = Vec::from_iter(sections.get("uname").lines())[..] {
        let is_32_bit_x86 = matches!(machine, "i486" | "i586" | "i686");
        add("system", json!(system));
        add("kernel", json!(kernel));
        add(
            "architecture",
            json!(if is_32_bit_x86 { "i386" } else { machine }),
        );
        add("hostname", json!(node.split('.').next()));
        if sections.has("names") {
            add("fqdn", json!(fqdn(&sections).unwrap_or(node)));
        }
    }
    let processors = sections.get("processors").parse::<u64>().ok();
    add("processor_vcpus", json!(processors));
    add("memtotal_mb", json!(memory_in_mb(&sections)));
    add("service_mgr", json!(service_manager(&sections)));
    if sections.has("interfaces") {
        add("default_ipv4", network::default_route(&sections, "route4"));
        add("default_ipv6", network::default_route(&sections, "route6"));
        add("interfaces", network::interfaces(&sections));
    }
    if sections.has("mounts") {
        add("mounts", mounts::all(&sections));
    }
    facts
}

fn fqdn<'a>(sections: &Sections<'a>) -> Option<&'a str> {
    let row = sections.rows("names").next()?;
    let names = row.get(1..)?;
    let with_domain = names.iter().find(|name| name.contains('.'));
    with_domain.or(names.first()).copied()
}

fn memory_in_mb(sections: &Sections) -> Option<u64> {
    let mut rows = sections.rows("/proc/meminfo");
    let row = rows.find(|row| row.first() == Some(&"MemTotal:"))?;
    Some(row.get(1)?.parse::<u64>().ok()? / 1024)
}

/// The first process says, unless it could be any manager's.
fn service_manager<'a>(sections: &Sections<'a>) -> &'a str {
    const SIGNS: [(&str, &str); 4] = [
        ("/run/systemd/system", "systemd"),
        ("/sbin/openrc", "openrc"),
        ("/lib/systemd/systemd", "systemd"),
        ("/etc/init.d", "sysvinit"),
    ];
    match sections.get("/proc/1/comm") {
        "openrc-init" => "openrc",
        "runit-init" => "runit",
        name if !matches!(name, "" | "init") && !name.ends_with("sh") => name,
        _ => {
            let found = SIGNS.iter().find(|(path, _)| sections.is_present(path));
            found.map_or("service", |(_, manager)| manager)
        }
    }
}

/// Of the right shapes, for checking a playbook before any host is asked.
pub fn stand_ins(text: &str) -> Json {
    let route = json!({
        "address": "192.0.2.1", "gateway": "192.0.2.1", "broadcast": "192.0.2.255",
        "network": "192.0.2.0", "netmask": "255.255.255.0", "prefix": "24", "mtu": 1,
        "interface": text, "alias": text, "macaddress": text, "type": text, "scope": text,
    });
    let mut facts = Map::new();
    for name in crate::template::facts::NAMES {
        let value = match name {
            "processor_vcpus" | "memtotal_mb" => json!(1),
            "distribution_version" | "distribution_major_version" => json!("1"),
            "default_ipv4" | "default_ipv6" => route.clone(),
            "interfaces" => json!([text]),
            "mounts" => json!([mounts::stand_in()]),
            _ => json!(text),
        };
        facts.insert(name.to_owned(), value);
    }
    facts.into()
}
