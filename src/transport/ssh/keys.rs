//! Private keys: read and decrypted once, with errors that libssh2 cannot tell apart.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use openssl::pkey::PKey;

use super::Network;
use crate::diagnostic::{Result, error};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub key: Text,
    pub certificate: Option<Text>,
    pub passphrase: Option<Arc<str>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Text {
    Given(Arc<str>),
    File(PathBuf),
}

/// In the forms that libssh2 takes from memory.
pub struct PrivateKey {
    pub text: String,
    pub certificate: Option<String>,
}

impl Text {
    /// Without the indentation and CRLF that YAML and editors add.
    pub fn read(&self) -> Result<String> {
        let text = match self {
            Self::Given(text) => text.replace("\\n", "\n"),
            Self::File(path) => crate::text::read(path)?.text.clone(),
        };
        Ok(text.trim().lines().map(|line| format!("{}\n", line.trim())).collect())
    }
}

impl Source {
    pub fn file(&self) -> Option<&PathBuf> {
        match &self.key {
            Text::File(path) => Some(path),
            Text::Given(_) => None,
        }
    }

    /// Encrypted, with no passphrase given.
    pub(super) fn is_locked(&self) -> bool {
        let is_encrypted = |text: String| {
            text.contains("ENCRYPTED") || ssh_key::PrivateKey::from_openssh(text).is_ok_and(|key| key.is_encrypted())
        };
        self.passphrase.is_none() && self.key.read().is_ok_and(is_encrypted)
    }

    /// A file beside the key, such as its `.pub`.
    pub(super) fn sibling(&self, suffix: &str) -> Option<String> {
        std::fs::read_to_string(format!("{}{suffix}", self.file()?.display())).ok()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.file() {
            Some(path) => write!(f, "the key {}", path.display()),
            None => f.write_str("the key in `private_key`"),
        }
    }
}

impl Network {
    pub(super) fn private_key(&self, source: &Source) -> Result<Arc<PrivateKey>> {
        self.keys.get(source, || {
            let certificate =
                source.certificate.as_ref().map(Text::read).transpose()?.or_else(|| source.sibling("-cert.pub"));
            Ok(Arc::new(PrivateKey { text: self.decrypt(source)?, certificate }))
        })
    }

    fn decrypt(&self, source: &Source) -> Result<String> {
        let text = source.key.read()?;
        let unusable = || {
            error!("{source} is not a private key in OpenSSH, PEM or PKCS#8 form")
                .hint("name the private half, not the .pub; convert a PuTTY key with puttygen")
        };
        let wrong = || error!("the passphrase for {source} is wrong").hint("check `passphrase` under `connection`");
        let passphrase = || {
            let given = source
                .passphrase
                .as_deref()
                .map(str::to_owned)
                .or_else(|| self.ask(&format!("passphrase for {source}")));
            given.ok_or_else(|| {
                error!("{source} needs a passphrase")
                    .hint("set `passphrase` under `connection`, or use the key through ssh-agent")
            })
        };
        if text.contains("BEGIN OPENSSH PRIVATE KEY") {
            return match ssh_key::PrivateKey::from_openssh(&text) {
                Ok(key) if key.is_encrypted() => {
                    let key = key.decrypt(passphrase()?).map_err(|_| wrong())?;
                    key.to_openssh(ssh_key::LineEnding::LF).map(|text| text.to_string()).map_err(|_| unusable())
                }
                // libssh2 reads forms that this parser is too strict for, such as other line widths.
                _ if text.contains("END OPENSSH PRIVATE KEY") => Ok(text),
                _ => Err(unusable()),
            };
        }
        if !text.contains("ENCRYPTED") {
            return PKey::private_key_from_pem_passphrase(text.as_bytes(), b"").map(|_| text).map_err(|_| unusable());
        }
        let key = PKey::private_key_from_pem_passphrase(text.as_bytes(), passphrase()?.replace('\0', "").as_bytes())
            .map_err(|_| wrong())?;
        key.private_key_to_pem_pkcs8().map(|pem| String::from_utf8_lossy(&pem).into_owned()).map_err(|_| unusable())
    }
}
