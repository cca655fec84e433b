//! A URL that a host fetches with its own curl or wget.

use std::path::Path;

use super::{Field, Reader};
use crate::diagnostic::{Result, error};
use crate::secret;
use crate::transport::HostCall;

const SCHEMES: [&str; 4] = ["http", "https", "ftp", "file"];

#[derive(Default)]
pub struct Url(String);

impl Url {
    /// What no URL may hold is percent-encoded.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let scheme = scheme.to_lowercase();
        if !SCHEMES.contains(&scheme.as_str()) {
            return Err(error!("`{text}` is not a URL")
                .hint("start it with http://, https://, ftp:// or file://"));
        }
        if text.contains(char::is_control) {
            return Err(error!("a URL cannot hold a line break or a tab"));
        }
        let encoded = format!("{scheme}://{rest}")
            .replace(' ', "%20")
            .replace('"', "%22")
            .replace('\\', "%5C");
        secret::follow(text, &encoded);
        Ok(Self(encoded))
    }

    pub fn is_a_file(&self) -> bool {
        self.0.starts_with("file:")
    }

    /// Without a user and a password.
    pub fn without_login(&self) -> String {
        split_login(&self.0).1
    }

    pub fn file_name(&self) -> Option<&str> {
        let (_, rest) = self.0.split(['?', '#']).next()?.split_once("://")?;
        let (_, name) = rest.rsplit_once('/')?;
        Path::new(name).file_name()?.to_str()
    }

    /// Adds the first two arguments of `fetch`.
    pub fn add_to(&self, call: HostCall) -> HostCall {
        call.text(&self.0).flag(secret::is_in(&self.0))
    }
}

/// Parts `https://user:password@host/x` into `user:password` and the rest.
pub fn split_login(url: &str) -> (Option<&str>, String) {
    if let Some((scheme, rest)) = url.split_once("://")
        && let Some(at) = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@')
    {
        return (Some(&rest[..at]), format!("{scheme}://{}", &rest[at + 1..]));
    }
    (None, url.to_owned())
}

impl Reader<'_, '_> {
    pub fn sha256(&mut self, field: &Option<Field>) -> Result<Option<String>> {
        self.optional(field, |text| {
            let sum = text.trim().trim_start_matches("sha256:").to_lowercase();
            if sum.len() != 64 || !sum.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                return Err(error!("`sha256` takes 64 hexadecimal digits, not `{text}`"));
            }
            Ok(sum)
        })
    }
}
