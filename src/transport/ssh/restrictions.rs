//! The options of ssh's configuration that narrow which servers and algorithms are acceptable.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use ssh2::{MethodType, Session};

use super::config::{Options, Tokens, matches_list};
use super::public_key;
use super::shown_key::ShownKey;
use crate::diagnostic::Result;
use crate::transport::refusal::Refusal;

/// In the order in which a server lists its own.
const NEGOTIATED: [(&str, MethodType); 6] = [
    ("KexAlgorithms", MethodType::Kex),
    ("HostKeyAlgorithms", MethodType::HostKey),
    ("Ciphers", MethodType::CryptCs),
    ("Ciphers", MethodType::CryptSc),
    ("MACs", MethodType::MacCs),
    ("MACs", MethodType::MacSc),
];

/// The algorithms of one kind that we offer.
pub struct Offer {
    pub option: &'static str,
    pub names: Vec<&'static str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Restrictions {
    pub revoked_keys: Option<PathBuf>,
    least_rsa_bits: Option<usize>,
    /// By option, as written.
    algorithms: BTreeMap<&'static str, String>,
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
    let check = |value: &str| match value {
        // Nobody is there to be asked about each host of a fleet.
        "yes" | "true" | "ask" => Some(Check::Strict),
        "accept-new" | "no" | "false" | "off" => Some(Check::AcceptNew),
        _ => None,
    };
    let written = options.parsed("stricthostkeychecking", "a known value", check)?;
    Ok(written.unwrap_or(Check::AcceptNew))
}

impl Restrictions {
    pub fn read(options: &Options, tokens: Tokens) -> Result<Self> {
        let mut algorithms = BTreeMap::new();
        let negotiated = NEGOTIATED.map(|(option, _)| option);
        for option in negotiated.into_iter().chain(["CASignatureAlgorithms"]) {
            if let Some(list) = options.get(&option.to_lowercase()) {
                algorithms.insert(option, list.to_owned());
            }
        }
        let revoked_keys = options.get("revokedhostkeys");
        Ok(Self {
            revoked_keys: revoked_keys.map(|file| tokens.path(file)).transpose()?,
            least_rsa_bits: options.number("requiredrsasize")?,
            algorithms,
        })
    }

    /// The options other than `RevokedHostKeys`, for an exported configuration.
    pub fn limits(&self) -> impl Iterator<Item = (&'static str, String)> {
        let rsa = self
            .least_rsa_bits
            .map(|bits| ("RequiredRSASize", bits.to_string()));
        self.algorithms.clone().into_iter().chain(rsa)
    }

    /// `host_key_types` are the ones that we would offer, best first.
    pub(super) fn offer_algorithms(
        &self,
        session: &Session,
        host_key_types: &[&'static str],
    ) -> Result<Vec<Offer>, Refusal> {
        let failed = |cause: ssh2::Error| Refusal::from(std::io::Error::from(cause));
        let mut offers = Vec::new();
        for (option, method) in NEGOTIATED {
            let mut names = match method {
                MethodType::HostKey => host_key_types.to_vec(),
                _ => session.supported_algs(method).map_err(failed)?,
            };
            let list = self.algorithms.get(option);
            if let Some(list) = list {
                names.retain(|algorithm| allows(list, algorithm));
                if names.is_empty() {
                    return Err(Refusal::fatal(
                        format!("landfall has none of the algorithms in `{option} {list}`"),
                        "widen that list in the ssh configuration",
                    ));
                }
            }
            if list.is_some() || matches!(method, MethodType::HostKey) {
                session
                    .method_pref(method, &names.join(","))
                    .map_err(failed)?;
            }
            offers.push(Offer { option, names });
        }
        Ok(offers)
    }

    /// Of an authority, on a host's certificate.
    pub(super) fn allows_signature(&self, algorithm: &str) -> bool {
        let list = self.algorithms.get("CASignatureAlgorithms");
        list.is_none_or(|list| allows(list, algorithm))
    }

    pub(super) fn verify(&self, shown: &ShownKey) -> Result<(), Refusal> {
        let refuse = |problem: String, fix| Err(Refusal::fatal(problem, fix));
        if let Some((bits, least)) = rsa_bits(&shown.key).zip(self.least_rsa_bits)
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
        match is_revoked(shown, file) {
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
fn is_revoked(shown: &ShownKey, file: &Path) -> std::io::Result<bool> {
    let content = std::fs::read(file)?;
    if !content.starts_with(b"SSHKRL") {
        let text = crate::text::decode(&content);
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let keys: Option<Vec<_>> = lines.map(public_key::from_line).collect();
        let keys = keys.ok_or(std::io::Error::other("a line of it is no public key"))?;
        let shown = shown.with_vouchers();
        return Ok(keys.iter().any(|revoked| shown.contains(&revoked.as_str())));
    }
    let mut key_file = tempfile::NamedTempFile::new()?;
    // For a certificate, ssh-keygen also looks for its key, its serial number and its authority.
    let certificate = shown.certificate.as_ref();
    writeln!(
        key_file,
        "{}",
        certificate.map_or(&shown.key, |it| &it.text)
    )?;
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
