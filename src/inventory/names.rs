//! What the names of outputs, fields and resource types say about their values.

use std::net::IpAddr;

use crate::terraform::words;

/// What a column of values says of a machine, best address first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Login,
    Floating,
    Public,
    Plain,
    Dns,
    Ipv6,
    Private,
    PrivateDns,
    Hostname,
    Name,
    Id,
}

impl Role {
    pub fn is_address(self) -> bool {
        self <= Role::PrivateDns
    }

    pub fn is_private(self) -> bool {
        matches!(self, Role::Private | Role::PrivateDns)
    }
}

const ADDRESS: &[&str] = &["ip", "ips", "ipv4", "ipv4s", "v4", "address", "addresses", "addr", "addrs", "eip", "eips"];
const IPV6: &[&str] = &["ipv6", "ipv6s", "v6"];
const DNS: &[&str] = &["dns", "fqdn", "fqdns"];
const PUBLIC: &[&str] = &["public", "external"];
const FLOATING: &[&str] = &["floating", "elastic", "eip", "eips"];
const PRIVATE: &[&str] = &["private", "internal"];
const HOSTNAME: &[&str] = &["hostname", "hostnames"];
const NAME: &[&str] = &["name", "names"];
const ID: &[&str] = &["id", "ids"];

/// Domains under which clouds name their managed services.
const SERVICE_DOMAINS: &[&str] = &[
    ".elb.",
    ".rds.",
    ".cache.amazonaws.",
    ".eks.",
    ".execute-api.",
    ".s3.",
    ".cloudfront.net",
    ".database.",
    ".azmk8s.io",
    ".db.ondigitalocean.com",
];

fn is_address_word(word: &str) -> bool {
    [ADDRESS, IPV6, DNS, PUBLIC, FLOATING, PRIVATE].iter().any(|list| list.contains(&word))
}

/// Splits `web_private_ips` into its subject, `web`, and its role.
pub fn subject_and_role(name: &str) -> (String, Option<Role>) {
    let words = words(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let ends = |list: &[&str]| words.last().is_some_and(|word| list.contains(&word.as_str()));
    let role = match () {
        () if ends(ID) => (!has(ADDRESS)).then_some(Role::Id),
        () if has(PRIVATE) && has(DNS) => Some(Role::PrivateDns),
        () if has(DNS) => Some(Role::Dns),
        () if has(IPV6) => Some(Role::Ipv6),
        () if has(ADDRESS) && has(PRIVATE) => Some(Role::Private),
        () if has(ADDRESS) && has(FLOATING) => Some(Role::Floating),
        () if has(ADDRESS) && has(PUBLIC) => Some(Role::Public),
        () if has(ADDRESS) => Some(Role::Plain),
        () if ends(HOSTNAME) => Some(Role::Hostname),
        () if ends(NAME) => Some(Role::Name),
        () => None,
    };
    let is_subject = |word: &&String| {
        !is_address_word(word) && ![HOSTNAME, NAME, ID].iter().any(|list| list.contains(&word.as_str()))
    };
    (words.iter().filter(is_subject).cloned().collect::<Vec<_>>().join("_"), role)
}

/// The role of an object's field, where the field speaks of the object itself.
pub fn field_role(field: &str) -> Option<Role> {
    match field {
        "ssh_host" | "ansible_host" | "ssh_address" => Some(Role::Login),
        "nat_ip" => Some(Role::Public),
        "host" => Some(Role::Plain),
        "network_ip" => Some(Role::Private),
        _ => match subject_and_role(field) {
            (subject, role) if ["", "instance", "main", "default", "primary", "access"].contains(&subject.as_str()) => {
                role
            }
            _ => None,
        },
    }
}

/// `web_public_ips` gives `web`.
pub fn without_address_suffix(name: &str) -> Option<&str> {
    let mut rest = name;
    while let Some((front, _)) = rest.rsplit_once(['_', '-']).filter(|(_, last)| is_address_word(&last.to_lowercase()))
    {
        rest = front;
    }
    (rest != name && !rest.is_empty() && !is_address_word(rest)).then_some(rest)
}

/// Why a discovered value is no machine's address. `is_named` means that it stands under a
/// name such as `public_dns`, without which a host name cannot be told from any other word.
pub fn why_no_address(value: &str, is_named: bool) -> Option<&'static str> {
    match value.parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() || ip.is_multicast() => Some("not a machine's address"),
        Ok(_) => None,
        Err(_) if value.contains("://") => Some("a URL"),
        Err(_) if value.split_once('/').is_some_and(|(ip, _)| ip.parse::<IpAddr>().is_ok()) => Some("a CIDR block"),
        Err(_) if SERVICE_DOMAINS.iter().any(|domain| value.contains(domain)) => {
            Some("a load balancer or managed service")
        }
        Err(_) => {
            let ends_as_domain =
                value.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(|c: char| c.is_ascii_alphabetic()));
            let is_host_name =
                (ends_as_domain || value == "localhost") && crate::connection::check_address(value).is_ok();
            (!(is_named && is_host_name)).then_some("not an address")
        }
    }
}

/// Whether an output's name promises machines, so that host names in it count.
pub fn promises_hosts(name: &str) -> bool {
    const MACHINES: &[&str] =
        &["host", "hostname", "node", "server", "instance", "machine", "vm", "worker", "master", "controller"];
    words(name).iter().any(|word| is_address_word(word) || MACHINES.contains(&word.trim_end_matches('s')))
}
