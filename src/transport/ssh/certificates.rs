//! Whether a host's certificate vouches for it.

use std::time::SystemTime;

use super::public_key;
use super::route::Hop;
use super::shown_key::HostCertificate;

/// Why it does not vouch for that server, as the end of a sentence.
pub fn flaw(shown: &HostCertificate, hop: &Hop, authorities: &[String]) -> Option<String> {
    let certificate = &shown.parsed;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let names = certificate.valid_principals();
    let algorithm = certificate.signature().algorithm();
    Some(if !authorities.contains(&shown.signer) {
        let signer = public_key::fingerprint(&shown.signer);
        format!("is signed by {signer}, which is no authority for it")
    } else if !hop.restrictions.allows_signature(algorithm.as_str()) {
        format!("is signed with {algorithm}, which `CASignatureAlgorithms` does not allow")
    } else if certificate.verify_signature().is_err() {
        "has a signature that does not hold".into()
    } else if !certificate.cert_type().is_host() {
        "is a user's".into()
    } else if now.as_secs() < certificate.valid_after() {
        "is not valid yet".into()
    } else if now.as_secs() >= certificate.valid_before() {
        "has expired".into()
    } else if !names.is_empty() && !names.contains(&hop.principal) {
        format!("is for {}, and not for {}", names.join(", "), hop.principal)
    } else if !certificate.critical_options().is_empty() {
        "has critical options".into()
    } else {
        return None;
    })
}
