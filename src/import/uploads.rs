//! Where a folder lands. A task puts it inside its destination, unless `source` ends in a slash.
//!
//! Over SSH, Terraform does so if the destination exists, and otherwise makes that the folder's copy.
//! Over WinRM it always makes it the copy.

use std::path::Path;

use hcl_edit::expr::Expression;
use serde_json::Value;

use super::platforms::Connections;
use super::values::Values;

/// Those that a host has, besides the homes.
const USUAL_FOLDERS: &[&str] = &[
    ".",
    "~",
    "/",
    "/etc",
    "/mnt",
    "/opt",
    "/root",
    "/srv",
    "/tmp",
    "/etc/systemd/system",
    "/usr/local",
    "/usr/local/bin",
    "/usr/share",
    "/var/lib",
    "/var/tmp",
    "/var/www",
];

/// In the `keys` of a `file`. Returns what is to be checked, if anything.
pub fn set_layout(
    source: &Expression,
    connections: &Connections,
    values: &Values,
    keys: &mut Value,
) -> Option<&'static str> {
    let [written, destination] =
        ["source", "destination"].map(|key| keys[key].as_str().unwrap_or(""));
    if written.ends_with('/') {
        return None;
    }
    let folder = match values.literal_path(source) {
        Some(path) if path.is_dir() => path,
        None if connections.is_winrm() => {
            return Some("`source` is computed: if it is a folder, end it with /");
        }
        _ => return None,
    };
    let contents = Value::from(format!("{written}/"));
    if connections.is_winrm() {
        keys["source"] = contents;
        None
    } else if Path::new(destination).file_name() == folder.file_name() {
        keys["source"] = contents;
        Some(
            "the destination is taken not to exist yet, and becomes the folder's copy: \
             to put the folder inside it, drop the last / of `source`",
        )
    } else if usually_exists(destination) {
        None
    } else {
        Some(
            "the destination is taken to exist, and the folder goes inside it: \
             to make it the folder's copy, end `source` with /",
        )
    }
}

fn usually_exists(destination: &str) -> bool {
    let path = Path::new(destination);
    path.parent() == Some(Path::new("/home"))
        || USUAL_FOLDERS.iter().any(|it| path == Path::new(it))
}
