//! Decides whether the key that a server shows is the host's.

use std::collections::HashMap;
use std::sync::Arc;

use openssl::base64::{decode_block, encode_block};

use super::known_hosts::{File, Marker};
use super::route::{Check, Hop};
use super::{Network, Refusal, RefusalKind, lock};

#[derive(Default)]
pub struct Pins {
    keys: HashMap<String, String>,
    /// A bastion that is also a host shares that host's pin.
    aliases: HashMap<String, String>,
    learned: Vec<(String, String)>,
}

impl Pins {
    fn name<'a>(&'a self, pin: &'a str) -> &'a str {
        self.aliases.get(pin).map_or(pin, String::as_str)
    }
}

impl Network {
    pub fn forget_pins(&self) {
        *lock(&self.pins) = Pins::default();
    }

    pub fn pin(&self, name: String, key: String) {
        lock(&self.pins).keys.insert(name, key);
    }

    pub fn share_pin(&self, door: String, name: String) {
        lock(&self.pins).aliases.entry(door).or_insert(name);
    }

    pub fn pinned(&self, name: &str) -> Option<String> {
        let pins = lock(&self.pins);
        pins.keys.get(pins.name(name)).cloned()
    }

    /// The keys first seen since the last call, for the caller to store.
    pub fn take_learned(&self) -> Vec<(String, String)> {
        std::mem::take(&mut lock(&self.pins).learned)
    }

    /// Every mode pins, since a departed host's hooks run only where its key answers.
    pub(super) fn learn(&self, hop: &Hop, key: &str) {
        let mut pins = lock(&self.pins);
        let name = pins.name(&hop.pin).to_owned();
        if pins.keys.insert(name.clone(), key.to_owned()).as_deref() != Some(key) {
            pins.learned.push((name, key.to_owned()));
        }
    }

    pub(super) fn expectation(&self, hop: &Hop) -> Result<Expectation, Refusal> {
        let mut entries = Vec::new();
        let mut chosen = Vec::new();
        for path in hop.known_hosts.iter().filter(|_| hop.check != Check::Off) {
            let file = self.known_hosts.get(path, || File::read(path).map(Arc::new));
            let file = file.map_err(|cause| Refusal::new(RefusalKind::Fatal, cause, "make it a readable file"))?;
            for entry in file.entries(&hop.known_as) {
                if entry.marker == Marker::Plain && hop.chosen_known_hosts.contains(path) {
                    chosen.push(entry.key.clone());
                }
                entries.push(entry);
            }
        }
        let marked = |marker| {
            entries.iter().filter(|entry| entry.marker == marker).map(|entry| entry.key.clone()).collect::<Vec<_>>()
        };
        let (listed, pinned) = (marked(Marker::Plain), self.pinned(&hop.pin));
        let (keys, authority) = match (hop.check, &hop.host_key) {
            (Check::PinnedOnly, _) => (pinned.into_iter().collect(), Authority::Pin),
            (Check::Off, _) => (pinned.into_iter().collect(), Authority::Nobody),
            (_, Some(given)) => (given.lines().filter_map(public_key).collect(), Authority::Inventory),
            (Check::Strict, None) => (listed, Authority::KnownHosts),
            // Clouds reuse addresses, so the user's own file is no authority unless it was chosen.
            (Check::AcceptNew, None) if !chosen.is_empty() => (chosen, Authority::KnownHosts),
            (Check::AcceptNew, None) => {
                pinned.map_or((Vec::new(), Authority::Nobody), |key| (vec![key], Authority::Pin))
            }
        };
        Ok(Expectation {
            keys,
            authority,
            revoked: marked(Marker::Revoked),
            has_certificate_authority: !marked(Marker::Authority).is_empty(),
        })
    }
}

pub struct Expectation {
    keys: Vec<String>,
    authority: Authority,
    revoked: Vec<String>,
    has_certificate_authority: bool,
}

#[derive(PartialEq)]
enum Authority {
    Nobody,
    Pin,
    Inventory,
    KnownHosts,
}

/// `type base64` out of a line that may have a host name before it or a comment after.
pub fn public_key(line: &str) -> Option<String> {
    let words: Vec<_> = line.split_whitespace().collect();
    words.windows(2).find(|pair| pair[1].starts_with("AAAA")).map(|pair| pair.join(" "))
}

/// A key in its wire form, which starts with its type, as `type base64`.
pub fn show(blob: &[u8]) -> String {
    let length = blob.first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize);
    let kind = blob.get(4..).and_then(|rest| rest.get(..length)).unwrap_or_default();
    format!("{} {}", String::from_utf8_lossy(kind), encode_block(blob))
}

fn fingerprint(key: &str) -> String {
    let blob = key.split(' ').nth(1).and_then(|encoded| decode_block(encoded).ok()).unwrap_or_default();
    format!("SHA256:{}", encode_block(&openssl::sha::sha256(&blob)).trim_end_matches('='))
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
            !self
                .keys
                .iter()
                .any(|key| key.starts_with(if algorithm.starts_with("rsa") { "ssh-rsa" } else { algorithm }))
        });
        all
    }

    pub fn verify(&self, hop: &Hop, key: &str) -> Result<(), Refusal> {
        hop.restrictions.verify(key)?;
        let (shown, is_among) = (fingerprint(key), |keys: &[String]| keys.iter().any(|known| known == key));
        let changed = |whose| {
            format!(
                "its host key has changed: it shows {shown}, and {whose} {}",
                self.keys.first().map_or("none".into(), |key| fingerprint(key))
            )
        };
        let (problem, fix) = match self.authority {
            _ if is_among(&self.revoked) => {
                (format!("its host key {shown} is revoked"), "replace the host's key".to_owned())
            }
            _ if self.authority == Authority::Nobody || is_among(&self.keys) => return Ok(()),
            Authority::KnownHosts if self.keys.is_empty() => {
                let limit =
                    if self.has_certificate_authority { "; @cert-authority lines are not supported" } else { "" };
                (
                    format!("its host key {shown} is unknown, and checking is strict"),
                    format!("set `host_key`, or add {} to known_hosts{limit}", hop.known_as),
                )
            }
            Authority::KnownHosts => (
                changed("known_hosts has"),
                format!("if the machine was rebuilt, replace the entry for {} in known_hosts", hop.known_as),
            ),
            Authority::Inventory => (
                changed("the inventory has"),
                "if the machine was rebuilt, correct `host_key` or `bastion_host_key`".into(),
            ),
            _ => {
                let name = crate::text::quote(hop.pin.rsplit('\n').next().unwrap_or(""));
                (
                    changed("the pinned one is"),
                    format!(
                        "if the machine was rebuilt, run `landfall state forget {name}`; give hosts an `id` and a new one takes a new key"
                    ),
                )
            }
        };
        Err(Refusal::new(RefusalKind::Stranger, problem, fix))
    }
}
