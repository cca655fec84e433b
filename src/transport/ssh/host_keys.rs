//! Decides whether the key that a server shows is the host's.

use std::path::PathBuf;
use std::sync::Arc;

use super::known_hosts::{File, Marker};
use super::pins::Pins;
use super::public_key::{self, fingerprint};
use super::restrictions::Check;
use super::route::Hop;
use crate::transport::cache::Cache;
use crate::transport::refusal::{Refusal, RefusalKind};

#[derive(Default)]
pub struct HostKeys {
    pub pins: Pins,
    files: Cache<PathBuf, crate::diagnostic::Result<Arc<File>>>,
}

/// What the known-hosts files say of one server.
#[derive(Default)]
struct Listed {
    keys: Vec<String>,
    /// Those of them that are in a file that the inventory chose.
    chosen_keys: Vec<String>,
    revoked: Vec<String>,
    has_certificate_authority: bool,
}

pub struct Expectation {
    keys: Vec<String>,
    authority: Authority,
    listed: Listed,
}

/// Who says that those are its keys.
enum Authority {
    /// Any key will do.
    Nobody,
    Pin,
    Inventory,
    KnownHosts,
}

impl HostKeys {
    pub fn expectation(&self, hop: &Hop) -> Result<Expectation, Refusal> {
        let listed = if hop.check == Check::Off {
            Listed::default()
        } else {
            self.listed(hop)?
        };
        let pinned = Vec::from_iter(self.pins.get(&hop.pin));
        let (keys, authority) = match (hop.check, &hop.host_key) {
            (Check::PinnedOnly, _) => (pinned, Authority::Pin),
            (Check::Off, _) => (pinned, Authority::Nobody),
            (_, Some(given)) => (
                given.lines().filter_map(public_key::from_line).collect(),
                Authority::Inventory,
            ),
            (Check::Strict, None) => (listed.keys.clone(), Authority::KnownHosts),
            // Clouds reuse addresses, so the user's own file is no authority unless it was chosen.
            (Check::AcceptNew, None) if !listed.chosen_keys.is_empty() => {
                (listed.chosen_keys.clone(), Authority::KnownHosts)
            }
            (Check::AcceptNew, None) if pinned.is_empty() => (pinned, Authority::Nobody),
            (Check::AcceptNew, None) => (pinned, Authority::Pin),
        };
        Ok(Expectation {
            keys,
            authority,
            listed,
        })
    }

    fn listed(&self, hop: &Hop) -> Result<Listed, Refusal> {
        let mut listed = Listed::default();
        for path in &hop.known_hosts {
            let file = self.files.get(path, || File::read(path).map(Arc::new));
            let file = file.map_err(|cause| Refusal::fatal(cause, "make it a readable file"))?;
            for entry in file.entries(&hop.known_as) {
                match entry.marker {
                    Marker::Plain => {
                        if hop.chosen_known_hosts.contains(path) {
                            listed.chosen_keys.push(entry.key.clone());
                        }
                        listed.keys.push(entry.key);
                    }
                    Marker::Revoked => listed.revoked.push(entry.key),
                    Marker::Authority => listed.has_certificate_authority = true,
                }
            }
        }
        Ok(listed)
    }
}

impl Expectation {
    /// Known types first: a host with several keys would otherwise show one that we cannot match.
    pub fn algorithms(&self) -> [&'static str; 6] {
        let mut all = [
            "ssh-ed25519",
            "ecdsa-sha2-nistp256",
            "ecdsa-sha2-nistp384",
            "ecdsa-sha2-nistp521",
            "rsa-sha2-512",
            "rsa-sha2-256",
        ];
        all.sort_by_key(|algorithm| {
            let key_type = if algorithm.starts_with("rsa") {
                "ssh-rsa"
            } else {
                algorithm
            };
            !self.keys.iter().any(|key| key.starts_with(key_type))
        });
        all
    }

    pub fn verify(&self, hop: &Hop, key: &str) -> Result<(), Refusal> {
        hop.restrictions.verify(key)?;
        let shown = fingerprint(key);
        let refuse =
            |problem: String, fix: &str| Err(Refusal::new(RefusalKind::WrongKey, problem, fix));
        if self.listed.revoked.iter().any(|revoked| revoked == key) {
            return refuse(
                format!("its host key {shown} is revoked"),
                "replace the host's key",
            );
        }
        if self.keys.iter().any(|known| known == key) {
            return Ok(());
        }
        let expected = self
            .keys
            .first()
            .map_or("none".into(), |key| fingerprint(key));
        let changed =
            |whose| format!("its host key has changed: it shows {shown}, and {whose} {expected}");
        let known_as = &hop.known_as;
        match self.authority {
            Authority::Nobody => Ok(()),
            Authority::KnownHosts if self.keys.is_empty() => {
                let mut fix = format!("set `host_key`, or add {known_as} to known_hosts");
                if self.listed.has_certificate_authority {
                    fix += "; @cert-authority lines are not supported";
                }
                refuse(
                    format!("its host key {shown} is unknown, and checking is strict"),
                    &fix,
                )
            }
            Authority::KnownHosts => refuse(
                changed("known_hosts has"),
                &format!(
                    "if the machine was rebuilt, replace the entry for {known_as} in known_hosts"
                ),
            ),
            Authority::Inventory => refuse(
                changed("the inventory has"),
                "if the machine was rebuilt, correct `host_key` or `bastion_host_key`",
            ),
            Authority::Pin => {
                let name = crate::text::quote(hop.pin.as_user_knows_it());
                let fix = format!(
                    "if the machine was rebuilt, run `landfall state forget {name}`; \
                     give hosts an `id` and a new one takes a new key"
                );
                refuse(changed("the pinned one is"), &fix)
            }
        }
    }
}
