//! Private keys: reading and decrypting them, with errors that libssh2 cannot tell apart.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use openssl::pkey::PKey;

use crate::diagnostic::{Error, Result, error};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct KeySource {
    pub key: KeyText,
    pub certificate: Option<KeyText>,
    pub passphrase: Option<Arc<str>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum KeyText {
    Given(Arc<str>),
    File(PathBuf),
}

/// In the forms that libssh2 takes from memory.
pub struct PrivateKey {
    pub text: String,
    pub certificate: Option<String>,
}

impl PrivateKey {
    /// Whether that certificate is for this key, and not for another.
    pub fn is_certified_by(&self, certificate: &str) -> bool {
        let certificate = ssh_key::Certificate::from_openssh(certificate.trim());
        match (certificate.and_then(|it| it.to_bytes()), self.public_part()) {
            (Ok(blob), Some(part)) => memchr::memmem::find(&blob, &part).is_some(),
            _ => false,
        }
    }

    /// Its modulus, or the end of its point: bytes that every form of its public half holds.
    fn public_part(&self) -> Option<Vec<u8>> {
        if let Ok(key) = ssh_key::PrivateKey::from_openssh(&self.text) {
            let blob = key.public_key().to_bytes().ok()?;
            return blob.last_chunk::<32>().map(Vec::from);
        }
        let key = PKey::private_key_from_pem_passphrase(self.text.as_bytes(), b"").ok()?;
        if let Ok(rsa) = key.rsa() {
            return Some(rsa.n().to_vec());
        }
        let der = key.public_key_to_der().ok()?;
        der.last_chunk::<32>().map(Vec::from)
    }
}

impl KeyText {
    /// Without the indentation and CRLF that YAML and editors add.
    pub fn read(&self) -> Result<String> {
        let text = match self {
            Self::Given(text) => text.replace("\\n", "\n"),
            Self::File(path) => crate::text::read(path)?.text.clone(),
        };
        Ok(text
            .trim()
            .lines()
            .map(|line| format!("{}\n", line.trim()))
            .collect())
    }
}

impl KeySource {
    pub fn file(&self) -> Option<&PathBuf> {
        match &self.key {
            KeyText::File(path) => Some(path),
            KeyText::Given(_) => None,
        }
    }

    /// Encrypted, with no passphrase given.
    pub(super) fn is_locked(&self) -> bool {
        let is_encrypted = |text: String| {
            text.contains("ENCRYPTED")
                || ssh_key::PrivateKey::from_openssh(text).is_ok_and(|key| key.is_encrypted())
        };
        self.passphrase.is_none() && self.key.read().is_ok_and(is_encrypted)
    }

    pub(super) fn load(
        &self,
        ask_passphrase: impl FnOnce() -> Option<String>,
    ) -> Result<PrivateKey> {
        let certificate = match &self.certificate {
            Some(certificate) => Some(certificate.read()?),
            None => self.certificate_beside_it(),
        };
        let passphrase = || {
            let passphrase = self
                .passphrase
                .as_deref()
                .map(str::to_owned)
                .or_else(ask_passphrase);
            passphrase.ok_or_else(|| {
                error!("{self} needs a passphrase")
                    .hint("set `passphrase` under `connection`, or use the key through ssh-agent")
            })
        };
        let text = self.key.read()?;
        let text = if text.contains("BEGIN OPENSSH PRIVATE KEY") {
            self.decrypt_openssh(text, passphrase)?
        } else {
            self.decrypt_pem(text, passphrase)?
        };
        Ok(PrivateKey { text, certificate })
    }

    fn certificate_beside_it(&self) -> Option<String> {
        std::fs::read_to_string(format!("{}-cert.pub", self.file()?.display())).ok()
    }

    fn decrypt_openssh(
        &self,
        text: String,
        passphrase: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        match ssh_key::PrivateKey::from_openssh(&text) {
            Ok(key) if key.is_encrypted() => {
                let key = key
                    .decrypt(passphrase()?)
                    .map_err(|_| self.wrong_passphrase())?;
                let text = key
                    .to_openssh(ssh_key::LineEnding::LF)
                    .map_err(|_| self.unusable())?;
                Ok(text.to_string())
            }
            // libssh2 reads forms that this parser is too strict for, such as other line widths.
            _ if text.contains("END OPENSSH PRIVATE KEY") => Ok(text),
            _ => Err(self.unusable()),
        }
    }

    fn decrypt_pem(
        &self,
        text: String,
        passphrase: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        if !text.contains("ENCRYPTED") {
            PKey::private_key_from_pem_passphrase(text.as_bytes(), b"")
                .map_err(|_| self.unusable())?;
            return Ok(text);
        }
        let passphrase = passphrase()?.replace('\0', "");
        let key = PKey::private_key_from_pem_passphrase(text.as_bytes(), passphrase.as_bytes());
        let key = key.map_err(|_| self.wrong_passphrase())?;
        let pem = key
            .private_key_to_pem_pkcs8()
            .map_err(|_| self.unusable())?;
        Ok(String::from_utf8_lossy(&pem).into_owned())
    }

    fn unusable(&self) -> Error {
        error!("{self} is not a private key in OpenSSH, PEM or PKCS#8 form")
            .hint("name the private half, not the .pub; convert a PuTTY key with puttygen")
    }

    fn wrong_passphrase(&self) -> Error {
        error!("the passphrase for {self} is wrong").hint("check `passphrase` under `connection`")
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.file() {
            Some(path) => write!(f, "the key {}", path.display()),
            None => f.write_str("the key in `private_key`"),
        }
    }
}
