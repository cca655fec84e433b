//! `CanonicalizeHostname`: a short name is looked up in each of `CanonicalDomains`.

use std::net::{IpAddr, ToSocketAddrs};

use super::Options;
use crate::diagnostic::{Result, error};
use crate::text::parse_bool;

/// `None` unless the option is on.
pub fn name(alias: &str, options: &Options) -> Result<Option<String>> {
    let is_always = options
        .get("canonicalizehostname")
        .is_some_and(|value| value.eq_ignore_ascii_case("always"));
    if !is_always
        && options.parsed("canonicalizehostname", "yes, no or always", parse_bool)? != Some(true)
    {
        return Ok(None);
    }
    if options.get("canonicalizepermittedcnames").is_some() {
        return Err(options.unsupported("canonicalizepermittedcnames"));
    }
    let host = options.host_name(alias);
    let is_left_alone = host.parse::<IpAddr>().is_ok() || (options.has_proxy() && !is_always);
    if is_left_alone {
        return Ok(Some(host));
    }
    let most_dots = options.number("canonicalizemaxdots")?.unwrap_or(1);
    let candidates = if let Some(whole) = host.strip_suffix('.') {
        vec![whole.to_owned()]
    } else if host.matches('.').count() > most_dots {
        return Ok(Some(host));
    } else {
        let domains = options.all("canonicaldomains").iter();
        domains
            .filter(|domain| *domain != "none")
            .map(|domain| format!("{host}.{}", domain.trim_end_matches('.')))
            .collect()
    };
    if let Some(found) = candidates.into_iter().find(|name| resolves(name)) {
        return Ok(Some(found));
    }
    if options.flag("canonicalizefallbacklocal")? == Some(false) {
        return Err(error!(
            "{host} is in none of the ssh configuration's `CanonicalDomains`"
        ));
    }
    Ok(Some(host))
}

/// The last dot keeps the resolver from adding a domain of its own.
fn resolves(name: &str) -> bool {
    (format!("{name}."), 22).to_socket_addrs().is_ok()
}
