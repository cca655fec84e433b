//! Filters of URLs and IP addresses.

use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;
use minijinja::{Environment, Error, Value};
use regex::Regex;

use super::arguments::{defined, is_list, items, text_of};
use super::invalid;

/// It gives the parts as they are written, where a URL parser would add a path and drop a port.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?sx) ^ ((?<scheme> [A-Za-z][A-Za-z0-9+.-]* ) :)?
        (// (?<netloc>
            ((?<username> [^:/?\#]* ) (: (?<password> [^/?\#]* ))? @)?
            (\[ (?<ipv6> [^\]/?\#]* ) \] | (?<hostname> [^:/?\#]* ))
            (: (?<port> [^/?\#]* ))?
        ))?
        (?<path> [^?\#]* ) (\? (?<query> [^\#]* ))? (\# (?<fragment> .* ))? $";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("urlsplit", urlsplit);
    for name in ["ipaddr", "ansible.utils.ipaddr"] {
        environment.add_filter(name, ipaddr);
    }
    for name in ["ipwrap", "ansible.utils.ipwrap"] {
        environment.add_filter(name, ipwrap);
    }
}

fn urlsplit(url: &Value, part: Option<&str>) -> Result<Value, Error> {
    let url = text_of(url)?;
    let found = URL.captures(&url).expect("any text is a path");
    let written = |name| found.name(name).map(|part| part.as_str());
    let text = |name| Value::from(written(name).unwrap_or(""));
    let hostname = written("ipv6").or(written("hostname"));
    let hostname = hostname.filter(|name| !name.is_empty());
    let port = match written("port") {
        None | Some("") => None,
        Some(port) => Some(port.parse::<u16>().map_err(|_| invalid("bad port"))?),
    };
    let parts = Value::from_iter([
        ("fragment", text("fragment")),
        ("hostname", hostname.map(str::to_lowercase).into()),
        ("netloc", text("netloc")),
        ("password", written("password").into()),
        ("path", text("path")),
        ("port", port.into()),
        ("query", text("query")),
        ("scheme", text("scheme").to_string().to_lowercase().into()),
        ("username", written("username").into()),
    ]);
    let Some(part) = part else {
        return Ok(parts);
    };
    match parts.get_attr(part)? {
        value if value.is_undefined() => Err(invalid(format!("a URL has no `{part}`"))),
        value => Ok(value),
    }
}

fn parse_network(value: &Value) -> Option<IpNet> {
    let text = value.as_str()?;
    if let Ok(address) = text.parse::<IpAddr>() {
        return Some(address.into());
    }
    let (address, mask) = text.split_once('/')?;
    match mask.parse::<IpAddr>() {
        Ok(mask) => IpNet::with_netmask(address.parse().ok()?, mask).ok(),
        Err(_) => text.parse().ok(),
    }
}

/// Puts an IPv6 address between brackets, and leaves anything else.
fn ipwrap(value: &Value) -> Result<Value, Error> {
    if is_list(value) {
        return items(value)?.iter().map(ipwrap).collect();
    }
    Ok(match parse_network(defined(value)?) {
        Some(IpNet::V6(network)) if network.prefix_len() == 128 => {
            format!("[{}]", network.addr()).into()
        }
        Some(IpNet::V6(network)) => format!("[{}]/{}", network.addr(), network.prefix_len()).into(),
        _ => value.clone(),
    })
}

/// Gives false for what is no address, and leaves that out of a list.
fn ipaddr(value: &Value, query: Option<&str>) -> Result<Value, Error> {
    if is_list(value) {
        let mut answers = Vec::new();
        for item in items(value)? {
            answers.push(ipaddr(&item, query)?);
        }
        return Ok(answers.into_iter().filter(Value::is_true).collect());
    }
    let Some(network) = parse_network(defined(value)?) else {
        return Ok(false.into());
    };
    let has_room_for_hosts = network.max_prefix_len() - network.prefix_len() > 1;
    let names_network = has_room_for_hosts && network.addr() == network.network();
    Ok(match query.unwrap_or("") {
        "" if value.to_string().contains('/') => network.to_string().into(),
        "" => value.clone(),
        "address" if names_network && network.addr().is_ipv4() => ().into(),
        "address" => network.addr().to_string().into(),
        "network" => network.network().to_string().into(),
        "netmask" => network.netmask().to_string().into(),
        "prefix" => network.prefix_len().into(),
        "broadcast" if !has_room_for_hosts => ().into(),
        "broadcast" => network.broadcast().to_string().into(),
        "subnet" | "network/prefix" => network.trunc().to_string().into(),
        other => return Err(invalid(format!("`ipaddr` has no query `{other}` here"))),
    })
}
