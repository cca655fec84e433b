//! Login settings that are guessed from the names of outputs and fields.

use std::path::Path;

use serde_json::Value as Json;

use crate::connection::{Connection, Key};

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// As in `ssh_user`.
    Prefixed,
    /// Also plain `user`, `port` and `bastion`.
    Any,
}

pub fn guess<'a>(
    fields: impl IntoIterator<Item = (&'a String, &'a Json)>,
    spelling: Spelling,
    folder: &Path,
) -> Connection {
    let mut connection = Connection::default();
    for (name, value) in fields {
        let Some(key) = key_for(name, spelling) else {
            continue;
        };
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Number(number) if number.is_u64() => number.to_string(),
            _ => continue,
        };
        // These are guesses, so a value that does not fit is somebody else's.
        let _ = connection.insert(key, &text, folder, None);
    }
    connection
}

fn key_for(field: &str, spelling: Spelling) -> Option<Key> {
    let without_prefix = field.strip_prefix("ssh_");
    if without_prefix.is_none() && spelling == Spelling::Prefixed {
        return None;
    }
    match without_prefix.unwrap_or(field) {
        "bastion" | "bastion_host" if spelling == Spelling::Any => Some(Key::BastionHost),
        "user" | "username" => Some(Key::User),
        "port" => Some(Key::Port),
        "private_key" | "private_key_pem" => Some(Key::PrivateKey),
        "private_key_file" | "private_key_path" | "key_path" => Some(Key::PrivateKeyFile),
        "password" if without_prefix.is_some() => Some(Key::Password),
        _ => None,
    }
}
