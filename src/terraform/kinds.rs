//! What the name of a resource type, or of an output, says about whether it is a machine.

/// Words for things that have an address and are no machine.
const NOT_HOSTS: &[(&str, &[&str])] = &[
    ("a NAT or gateway address", &["nat", "natgw", "gateway", "gateways", "gw", "egress", "outbound", "router"]),
    (
        "a load balancer",
        &[
            "lb",
            "lbs",
            "alb",
            "nlb",
            "elb",
            "balancer",
            "balancers",
            "loadbalancer",
            "vip",
            "vips",
            "ingress",
            "forwarding",
        ],
    ),
    (
        "a service's endpoint",
        &["endpoint", "endpoints", "url", "urls", "uri", "rds", "sql", "cloudsql", "elasticache", "cdn", "bucket"],
    ),
    (
        "a network setting",
        &[
            "cidr",
            "cidrs",
            "subnet",
            "subnets",
            "netmask",
            "nameserver",
            "nameservers",
            "resolver",
            "resolvers",
            "allowed",
            "allowlist",
            "whitelist",
        ],
    ),
    ("a version", &["version", "versions"]),
];

/// `webPublicIPs`, `web-public-ips` and `web_public_ips` have the same words.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip(std::iter::once(' ').chain(name.chars())) {
        if c.is_ascii_uppercase() && before.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

pub fn names_no_host(name: &str) -> Option<&'static str> {
    let words = words(name);
    let is_dns_servers = words.windows(2).any(|pair| pair[0] == "dns" && pair[1].starts_with("server"));
    let listed = NOT_HOSTS.iter().find(|(_, list)| words.iter().any(|word| list.contains(&word.as_str())));
    listed.map(|(what, _)| *what).or(is_dns_servers.then_some("a network setting"))
}

/// Whether a resource of an unknown type could be a machine, going by the type's name.
pub fn could_be_machine(kind: &str) -> bool {
    const OTHERS: &[&str] = &[
        "record",
        "address",
        "ip",
        "eip",
        "firewall",
        "security",
        "rule",
        "db",
        "database",
        "cluster",
        "network",
        "file",
        "interface",
        "attachment",
        "association",
        "state",
    ];
    names_no_host(kind).is_none() && !words(kind).iter().any(|word| OTHERS.contains(&word.as_str()))
}
