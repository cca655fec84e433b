//! What the name of a resource type, or of an output, says about whether it is a machine.

/// Words for things that have an address and are no machine.
const NOT_HOSTS: &[(&str, &[&str])] = &[
    (
        "a NAT or gateway address",
        &[
            "nat", "natgw", "gateway", "gateways", "gw", "egress", "outbound", "router",
        ],
    ),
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
        &[
            "endpoint",
            "endpoints",
            "url",
            "urls",
            "uri",
            "rds",
            "sql",
            "cloudsql",
            "elasticache",
            "cdn",
            "bucket",
        ],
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
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
        previous = character;
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// What the name suggests instead.
pub fn names_no_host(name: &str) -> Option<&'static str> {
    let words = words(name);
    for (what, its_words) in NOT_HOSTS {
        if words.iter().any(|word| its_words.contains(&word.as_str())) {
            return Some(what);
        }
    }
    let is_dns_servers = words
        .windows(2)
        .any(|pair| pair[0] == "dns" && pair[1].starts_with("server"));
    if is_dns_servers {
        Some("a network setting")
    } else {
        None
    }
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
    names_no_host(kind).is_none()
        && !words(kind)
            .iter()
            .any(|word| OTHERS.contains(&word.as_str()))
}
