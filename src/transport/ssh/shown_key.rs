//! The key that a server shows, alone or inside a certificate.

use ssh_key::{Certificate, PublicKey};

use super::public_key;

/// Keys are `type base64`.
pub struct ShownKey {
    /// Also where it came inside a certificate.
    pub key: String,
    pub certificate: Option<HostCertificate>,
}

pub struct HostCertificate {
    pub parsed: Certificate,
    pub text: String,
    pub signer: String,
}

impl ShownKey {
    pub fn read(blob: &[u8]) -> Self {
        let text = public_key::from_blob(blob);
        match Self::certified(blob, &text) {
            Some(shown) => shown,
            None => Self {
                key: text,
                certificate: None,
            },
        }
    }

    fn certified(blob: &[u8], text: &str) -> Option<Self> {
        let parsed = Certificate::from_bytes(blob).ok()?;
        let key = PublicKey::from(parsed.public_key().clone());
        let signer = PublicKey::from(parsed.signature_key().clone());
        Some(Self {
            key: key.to_openssh().ok()?,
            certificate: Some(HostCertificate {
                parsed,
                text: text.to_owned(),
                signer: signer.to_openssh().ok()?,
            }),
        })
    }

    /// If any of them is revoked, so is the server's key.
    pub fn with_vouchers(&self) -> Vec<&str> {
        match &self.certificate {
            Some(certificate) => vec![&self.key, &certificate.text, &certificate.signer],
            None => vec![&self.key],
        }
    }
}
