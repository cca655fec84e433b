//! The names of the facts. `plan::facts` reads them.

pub const NAMES: [&str; 18] = [
    "os_family",
    "distribution",
    "distribution_version",
    "distribution_major_version",
    "distribution_release",
    "system",
    "kernel",
    "architecture",
    "hostname",
    "fqdn",
    "processor_vcpus",
    "memtotal_mb",
    "pkg_mgr",
    "service_mgr",
    "default_ipv4",
    "default_ipv6",
    "interfaces",
    "mounts",
];

pub fn is_fact(name: &str) -> bool {
    NAMES.contains(&name)
}
