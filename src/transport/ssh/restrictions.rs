//! The options of ssh's configuration that narrow which servers and algorithms are acceptable.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use ssh2::{MethodType, Session};

use super::config::{Options, matches_list};
use super::public_key;
use crate::diagnostic::{Result, error};
use crate::transport::refusal::Refusal;

const ALGORITHM_OPTIONS: [(&str, &[MethodType]); 4] = [
    ("HostKeyAlgorithms", &[MethodType::HostKey]),
    ("KexAlgorithms", &[MethodType::Kex]),
    ("Ciphers", &[MethodType::CryptCs, MethodType::CryptSc]),
    ("MACs", &[MethodType::MacCs, MethodType::MacSc]),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Restrictions {
    pub revoked_keys: Option<PathBuf>,
    least_rsa_bits: Option<usize>,
    /// By option, as written.
    algorithms: Vec<(&'static str, String)>,
}

/// How a server's key is checked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Check {
    AcceptNew,
    Strict,
    Off,
    /// Only the pinned key will do, since the address may have passed to another machine.
    PinnedOnly,
}

/// ssh's own `no` is not taken over: turning the check off must be asked of landfall.
pub fn configured_check(options: &Options) -> Result<Check> {
    match options
        .all("stricthostkeychecking")
        .first()
        .map(|value| value.to_lowercase())
        .as_deref()
    {
        // Nobody is there to be asked about each host of a fleet.
        Some("yes" | "true" | "ask") => Ok(Check::Strict),
        None | Some("accept-new" | "no" | "false" | "off") => Ok(Check::AcceptNew),
        Some(other) => Err(error!(
            "`StrictHostKeyChecking {other}` in the ssh configuration is not a known value"
        )),
    }
}

impl Restrictions {
    pub fn read(options: &Options, path: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let bits = |text: &str| {
            text.parse().map_err(|_| {
                error!("`RequiredRSASize {text}` in the ssh configuration is not a number")
            })
        };
        let mut algorithms = Vec::new();
        for (option, _) in ALGORITHM_OPTIONS {
            if let Some(list) = options.get(&option.to_lowercase()) {
                algorithms.push((option, list.to_owned()));
            }
        }
        Ok(Self {
            revoked_keys: options.get("revokedhostkeys").map(path),
            least_rsa_bits: options.get("requiredrsasize").map(bits).transpose()?,
            algorithms,
        })
    }

    /// The options other than `RevokedHostKeys`, for an exported configuration.
    pub fn limits(&self) -> impl Iterator<Item = (&'static str, String)> {
        let rsa = self
            .least_rsa_bits
            .map(|bits| ("RequiredRSASize", bits.to_string()));
        self.algorithms.iter().cloned().chain(rsa)
    }

    /// `host_key_types` are the ones that we would offer, best first.
    pub(super) fn offer_algorithms(
        &self,
        session: &Session,
        host_key_types: &[&'static str],
    ) -> Result<(), Refusal> {
        let failed = |cause: ssh2::Error| Refusal::from(std::io::Error::from(cause));
        session
            .method_pref(MethodType::HostKey, &host_key_types.join(","))
            .map_err(failed)?;
        for (option, methods) in ALGORITHM_OPTIONS {
            let Some((_, list)) = self
                .algorithms
                .iter()
                .find(|(written, _)| *written == option)
            else {
                continue;
            };
            for method in methods {
                let mut offered = match method {
                    MethodType::HostKey => host_key_types.to_vec(),
                    _ => session.supported_algs(*method).map_err(failed)?,
                };
                offered.retain(|algorithm| allows(list, algorithm));
                if offered.is_empty() {
                    let problem =
                        format!("landfall has none of the algorithms in `{option} {list}`");
                    return Err(Refusal::fatal(
                        problem,
                        "widen that list in the ssh configuration",
                    ));
                }
                session
                    .method_pref(*method, &offered.join(","))
                    .map_err(failed)?;
            }
        }
        Ok(())
    }

    /// `key` is `type base64`.
    pub(super) fn verify(&self, key: &str) -> Result<(), Refusal> {
        let refuse = |problem: String, fix| Err(Refusal::fatal(problem, fix));
        if let Some((bits, least)) = rsa_bits(key).zip(self.least_rsa_bits)
            && bits < least
        {
            return refuse(
                format!("its RSA key has {bits} bits, and `RequiredRSASize` is {least}"),
                "replace the key",
            );
        }
        let Some(file) = &self.revoked_keys else {
            return Ok(());
        };
        match is_revoked(key, file) {
            Ok(false) => Ok(()),
            Ok(true) => refuse(
                format!("its host key is revoked in {}", file.display()),
                "replace the host's key",
            ),
            Err(cause) => refuse(
                format!(
                    "cannot tell from {} whether its host key is revoked: {cause}",
                    file.display()
                ),
                "mend that file, or `RevokedHostKeys` in the ssh configuration",
            ),
        }
    }
}

/// A list that starts with `+` or `^` takes nothing away, and one with `-` names what it does.
fn allows(list: &str, algorithm: &str) -> bool {
    match list.strip_prefix('-') {
        Some(removed) => !matches_list(algorithm, removed.split(',')),
        None => list.starts_with(['+', '^']) || matches_list(algorithm, list.split(',')),
    }
}

fn rsa_bits(key: &str) -> Option<usize> {
    let key = ssh_key::PublicKey::from_openssh(key).ok()?;
    Some(key.key_data().rsa()?.key_size() as usize)
}

/// The file holds public keys, or is a binary revocation list, which ssh-keygen reads.
fn is_revoked(key: &str, file: &Path) -> std::io::Result<bool> {
    let content = std::fs::read(file)?;
    if !content.starts_with(b"SSHKRL") {
        let text = crate::text::decode(&content);
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let keys: Option<Vec<_>> = lines.map(public_key::from_line).collect();
        let keys = keys.ok_or(std::io::Error::other("a line of it is no public key"))?;
        return Ok(keys.iter().any(|revoked| revoked == key));
    }
    let mut key_file = tempfile::NamedTempFile::new()?;
    writeln!(key_file, "{key}")?;
    let answer = Command::new("ssh-keygen")
        .args(["-Q", "-f"])
        .arg(file)
        .arg(key_file.path())
        .output();
    let answer =
        answer.map_err(|cause| std::io::Error::other(format!("cannot run ssh-keygen: {cause}")))?;
    match answer.status.code() {
        Some(0) => Ok(false),
        Some(1) => Ok(true),
        _ => Err(std::io::Error::other(
            String::from_utf8_lossy(&answer.stderr).trim(),
        )),
    }
}
