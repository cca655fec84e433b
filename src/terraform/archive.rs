//! What only the file of a plan shows. It is a zip archive, unless it is encrypted.

use std::collections::BTreeMap;
use std::io::{BufReader, Cursor};

use zip::ZipArchive;

use super::StateVersion;
use crate::digest::sha256_of;

const CONFIGURATION: &str = "tfconfig/";

/// That of the state which it was made from.
pub fn state_version(plan: &[u8]) -> Option<StateVersion> {
    let mut archive = ZipArchive::new(Cursor::new(plan)).ok()?;
    serde_json::from_reader(BufReader::new(archive.by_name("tfstate").ok()?)).ok()
}

/// A digest of each file of each module that it was made from.
pub fn configuration(plan: &[u8]) -> Option<BTreeMap<String, String>> {
    let mut archive = ZipArchive::new(Cursor::new(plan)).ok()?;
    let mut digests = BTreeMap::new();
    for index in 0..archive.len() {
        let file = archive.by_index(index).ok()?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        if name.starts_with(CONFIGURATION) && !name.ends_with("/modules.json") {
            digests.insert(name, sha256_of(file).ok()?);
        }
    }
    Some(digests)
}
