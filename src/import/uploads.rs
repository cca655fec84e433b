//! Where a folder lands. Over SSH, Terraform puts it inside a destination that exists, and makes
//! one that does not its copy. A task always puts it inside, unless its `source` ends in a slash.

use std::path::{Path, PathBuf};

use hcl_edit::structure::Block;
use serde_json::Value;

use super::block::value;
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

/// Adjusts the action's `keys`. Returns what was assumed, if it cannot be told here.
pub fn keep_layout(provisioner: &Block, values: &Values, keys: &mut Value) -> Option<&'static str> {
    let folder = folder_without_slash(provisioner, values, keys)?;
    let destination = keys["destination"].as_str()?;
    if Path::new(destination).file_name() == folder.file_name() {
        send_contents(keys);
        return Some(
            "the destination is taken not to exist yet, and becomes the folder's copy: \
             to put the folder inside it, drop the last / of `source`",
        );
    }
    if usually_exists(destination) {
        return None;
    }
    Some(
        "the destination is taken to exist, and the folder goes inside it: \
         to make it the folder's copy, end `source` with /",
    )
}

/// The local folder that it sends as a whole, if it plainly does.
pub fn folder_without_slash(provisioner: &Block, values: &Values, keys: &Value) -> Option<PathBuf> {
    let path = values.literal_path(value(provisioner, "source")?)?;
    (path.is_dir() && !keys["source"].as_str()?.ends_with('/')).then_some(path)
}

pub fn send_contents(keys: &mut Value) {
    keys["source"] = format!("{}/", keys["source"].as_str().unwrap_or_default()).into();
}

fn usually_exists(destination: &str) -> bool {
    let path = Path::new(destination);
    path.parent() == Some(Path::new("/home"))
        || USUAL_FOLDERS.iter().any(|it| path == Path::new(it))
}
