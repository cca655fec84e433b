//! The options that apply to one host.

use std::collections::HashMap;

use super::tokens::expand;
use crate::diagnostic::{Error, Result, error};
use crate::text::parse_bool;

/// They say which server is reached, by which way or as whom, or how that is checked.
pub const ESSENTIAL: &[&str] = &[
    "CanonicalDomains",
    "CanonicalizeHostname",
    "GlobalKnownHostsFile",
    "HostKeyAlias",
    "HostName",
    "KnownHostsCommand",
    "Port",
    "ProxyCommand",
    "ProxyJump",
    "RefuseConnection",
    "RevokedHostKeys",
    "StrictHostKeyChecking",
    "User",
    "UserKnownHostsFile",
];

pub const OTHERS_READ: &[&str] = &[
    "AddressFamily",
    "BindAddress",
    "BindInterface",
    "CanonicalizeFallbackLocal",
    "CanonicalizeMaxDots",
    "CanonicalizePermittedCNAMEs",
    "CASignatureAlgorithms",
    "CertificateFile",
    "Ciphers",
    "ForwardAgent",
    "HostKeyAlgorithms",
    "IdentitiesOnly",
    "IdentityAgent",
    "IdentityFile",
    "IgnoreUnknown",
    "KbdInteractiveAuthentication",
    "KexAlgorithms",
    "MACs",
    "PasswordAuthentication",
    "PreferredAuthentications",
    "ProxyUseFdpass",
    "PubkeyAuthentication",
    "RequiredRSASize",
    "ServerAliveCountMax",
    "ServerAliveInterval",
    "Tag",
];

/// By keyword in lower case.
#[derive(Default)]
pub struct Options(HashMap<String, Vec<String>>);

impl Options {
    pub fn all(&self, keyword: &str) -> &[String] {
        self.0.get(keyword).map_or(&[], Vec::as_slice)
    }

    /// As written, even if that is `none`.
    pub fn first(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).first().map(String::as_str)
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.first(keyword)
            .filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn flag(&self, keyword: &str) -> Result<Option<bool>> {
        self.parsed(keyword, "yes or no", parse_bool)
    }

    pub fn number<T: std::str::FromStr>(&self, keyword: &str) -> Result<Option<T>> {
        self.parsed(keyword, "a number", |text| text.parse().ok())
    }

    pub fn parsed<T>(
        &self,
        keyword: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(written) = self.first(keyword) else {
            return Ok(None);
        };
        match parse(&written.to_lowercase()) {
            Some(value) => Ok(Some(value)),
            None => Err(self.error(keyword, &format!("is not {expected}"))),
        }
    }

    pub fn error(&self, keyword: &str, problem: &str) -> Error {
        let mut spellings = ESSENTIAL.iter().chain(OTHERS_READ).copied();
        let name = spellings.find(|name| name.eq_ignore_ascii_case(keyword));
        error!(
            "`{} {}` in the ssh configuration {problem}",
            name.unwrap_or(keyword),
            self.all(keyword).join(" ")
        )
    }

    pub fn unsupported(&self, keyword: &str) -> Error {
        self.error(keyword, "is not supported")
            .hint("set `ssh_config` under `connection` to a file without it")
    }

    pub fn host_name(&self, alias: &str) -> String {
        match self.first("hostname") {
            Some(name) => expand(name, |token| (token == 'h').then(|| alias.to_owned())),
            None => alias.to_owned(),
        }
    }

    pub fn has_proxy(&self) -> bool {
        self.get("proxyjump").is_some() || self.get("proxycommand").is_some()
    }

    pub(super) fn fix_host_name(&mut self, name: &str) {
        self.0
            .insert("hostname".into(), vec![name.replace('%', "%%")]);
    }

    pub fn set(&mut self, keyword: &str, value: &str) {
        self.add(keyword, &[value.to_owned()]);
    }

    /// The first value of an option wins, except that identities add up.
    pub(super) fn add(&mut self, keyword: &str, words: &[String]) {
        let is_set = |keyword| self.0.contains_key(keyword);
        let is_taken = match keyword {
            "identityfile" | "certificatefile" => {
                words.iter().all(|word| self.all(keyword).contains(word))
            }
            "proxyjump" => is_set("proxyjump") || is_set("proxycommand"),
            "proxycommand" => self.get("proxyjump").is_some() || is_set("proxycommand"),
            _ => is_set(keyword),
        };
        if !is_taken {
            self.0
                .entry(keyword.to_owned())
                .or_default()
                .extend_from_slice(words);
        }
    }
}
