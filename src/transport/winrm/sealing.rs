//! Signs and encrypts the messages of an NTLM login, in the framing that WinRM has for plain HTTP.

use hmac::{Hmac, Mac};
use md5::{Digest, Md5};
use memchr::memmem::find;
use rc4::{KeyInit, Rc4, StreamCipher};

pub const SOAP: &str = "application/soap+xml;charset=UTF-8";
pub const SEALED: &str = "multipart/encrypted;protocol=\"application/HTTP-SPNEGO-session-encrypted\";boundary=\"Encrypted Boundary\"";
const BEFORE_LENGTH: &str = "--Encrypted Boundary\r\n\tContent-Type: application/HTTP-SPNEGO-session-encrypted\r\n\tOriginalContent: type=application/soap+xml;charset=UTF-8;Length=";
const BEFORE_CONTENT: &str = "Content-Type: application/octet-stream\r\n";
const LAST_BOUNDARY: &[u8] = b"--Encrypted Boundary--\r\n";
const SIGNATURE_LENGTH: [u8; 4] = 16_u32.to_le_bytes();

pub struct Sealing {
    outgoing: Direction,
    incoming: Direction,
}

/// Its cipher runs on from one message to the next.
struct Direction {
    signing_key: [u8; 16],
    cipher: Rc4,
    sequence: u32,
}

impl Direction {
    fn new(session_key: &[u8], name: &str) -> Self {
        let key_for = |purpose: &str| {
            let constant = format!("session key to {name} {purpose} key magic constant\0");
            md5(&[session_key, constant.as_bytes()])
        };
        Self {
            signing_key: key_for("signing"),
            cipher: rc4(&key_for("sealing")),
            sequence: 0,
        }
    }

    /// It comes after the message has passed through the cipher.
    fn sign(&mut self, plain: &[u8]) -> Vec<u8> {
        let sequence = self.sequence.to_le_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        let mut sum = hmac_md5(&self.signing_key, &[&sequence, plain]);
        self.cipher.apply_keystream(&mut sum[..8]);
        [&1_u32.to_le_bytes(), &sum[..8], &sequence].concat()
    }

    /// The signature, and then the message.
    fn seal(&mut self, plain: &[u8]) -> Vec<u8> {
        let mut sealed = plain.to_vec();
        self.cipher.apply_keystream(&mut sealed);
        [self.sign(plain), sealed].concat()
    }
}

impl Sealing {
    pub fn new(session_key: &[u8]) -> Self {
        Self {
            outgoing: Direction::new(session_key, "client-to-server"),
            incoming: Direction::new(session_key, "server-to-client"),
        }
    }

    pub fn seal(&mut self, plain: &[u8]) -> Vec<u8> {
        let head = format!(
            "{BEFORE_LENGTH}{}\r\n--Encrypted Boundary\r\n\t{BEFORE_CONTENT}",
            plain.len()
        );
        [
            head.as_bytes(),
            &SIGNATURE_LENGTH,
            &self.outgoing.seal(plain),
            LAST_BOUNDARY,
        ]
        .concat()
    }

    /// `None` unless the host has sealed it, as its next message.
    pub fn unseal(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let start = find(body, BEFORE_CONTENT.as_bytes())? + BEFORE_CONTENT.len();
        let content = body[start..]
            .strip_prefix(&SIGNATURE_LENGTH)?
            .strip_suffix(LAST_BOUNDARY)?;
        let (signature, sealed) = content.split_first_chunk::<16>()?;
        let mut plain = sealed.to_vec();
        self.incoming.cipher.apply_keystream(&mut plain);
        openssl::memcmp::eq(signature, &self.incoming.sign(&plain)).then_some(plain)
    }
}

pub fn md5(parts: &[&[u8]]) -> [u8; 16] {
    Md5::digest(parts.concat()).into()
}

pub fn hmac_md5(key: &[u8], parts: &[&[u8]]) -> [u8; 16] {
    let mut hmac = Hmac::<Md5>::new_from_slice(key).expect("HMAC takes any key");
    for part in parts {
        hmac.update(part);
    }
    hmac.finalize().into_bytes().into()
}

pub fn rc4(key: &[u8; 16]) -> Rc4 {
    Rc4::new_from_slice(key).expect("RC4 takes 16 bytes")
}

#[cfg(test)]
mod tests {
    use super::{Direction, Sealing};

    const KEY: [u8; 16] = [0x55; 16];

    /// MS-NLMP 4.2.4.4.
    #[test]
    fn sealed_message_is_that_of_the_specification() {
        let plain = crate::text::utf16("Plaintext");
        let sealed = Sealing::new(&KEY).outgoing.seal(&plain);
        assert_eq!(
            hex::encode(&sealed[..16]),
            "010000007fb38ec5c55d497600000000"
        );
        assert_eq!(
            hex::encode(&sealed[16..]),
            "54e50165bf1936dc996020c1811b0f06fb5f"
        );
    }

    #[test]
    fn answer_that_is_altered_repeated_or_not_sealed_is_refused() {
        let mut host = Sealing::new(&KEY);
        host.outgoing = Direction::new(&KEY, "server-to-client");
        let answer = host.seal(b"<done/>");
        let mut altered = answer.clone();
        altered[answer.len() - 26] ^= 1;
        assert_eq!(Sealing::new(&KEY).unseal(&altered), None);
        assert_eq!(Sealing::new(&KEY).unseal(b"<done/>"), None);

        let mut client = Sealing::new(&KEY);
        assert_eq!(client.unseal(&answer).unwrap(), b"<done/>");
        assert_eq!(client.unseal(&answer), None);
    }

    #[test]
    fn fuzz_sealed_messages() {
        let sealing = || super::Sealing::new(&[1; 16]);
        let sample = sealing().seal(b"plain");
        crate::fuzz::bytes(&[&sample], move |body| {
            assert!(sealing().unseal(body).is_none())
        });
    }
}
