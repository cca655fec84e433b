//! Public keys, which are kept and compared as `type base64`.

use openssl::base64::{decode_block, encode_block};

/// Out of a line that may have a host name before it or a comment after.
pub fn from_line(line: &str) -> Option<String> {
    let words: Vec<_> = line.split_whitespace().collect();
    let pair = words.windows(2).find(|pair| pair[1].starts_with("AAAA"))?;
    Some(pair.join(" "))
}

/// From its wire form, which starts with its type.
pub fn from_blob(blob: &[u8]) -> String {
    let length = blob
        .first_chunk()
        .map_or(0, |length| u32::from_be_bytes(*length) as usize);
    let kind = blob
        .get(4..)
        .and_then(|rest| rest.get(..length))
        .unwrap_or_default();
    format!("{} {}", String::from_utf8_lossy(kind), encode_block(blob))
}

/// As ssh shows it.
pub fn fingerprint(key: &str) -> String {
    let blob = key
        .split(' ')
        .nth(1)
        .and_then(|encoded| decode_block(encoded).ok());
    let hash = openssl::sha::sha256(&blob.unwrap_or_default());
    format!("SHA256:{}", encode_block(&hash).trim_end_matches('='))
}
