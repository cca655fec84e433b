//! Where a provisioner means something else on Windows than the task with the same keys.

use std::path::Path;

use hcl_edit::structure::Block;
use serde_json::Value;

use super::block::{keyword, value};
use super::values::literal_path;

/// Adjusts the action's `keys`. Returns what the user must look into, if it cannot be told here.
/// `connections` are the blocks that apply to it, its own first.
pub fn keep_meaning(
    provisioner: &Block,
    connections: &[&Block],
    terraform_folder: &Path,
    keys: &mut Value,
) -> Option<&'static str> {
    let block_with = |name| connections.iter().find(|it| value(it, name).is_some());
    let word = |name| keyword(block_with(name)?, name);
    let is_computed = |name| block_with(name).is_some() && word(name).is_none();
    let is_winrm = word("type") == Some("winrm");
    if value(provisioner, "inline").is_some() {
        if is_winrm || word("target_platform") == Some("windows") {
            // Terraform runs a file that is named as `script_path` says, by default a .cmd.
            let is_powershell = word("script_path").is_some_and(|path| path.ends_with(".ps1"));
            keys["shell"] = if is_powershell { "powershell" } else { "cmd" }.into();
        } else if is_computed("type") || is_computed("target_platform") {
            return Some(
                "its connection's type or platform is computed: on Windows, add `shell: cmd`",
            );
        }
    }
    // Over WinRM, Terraform sends a folder's contents, with or without a last slash.
    if is_winrm && let Some(source) = value(provisioner, "source") {
        let Some(path) = literal_path(source) else {
            return Some("`source` is computed: if it is a folder, end it with /");
        };
        if !path.ends_with('/') && terraform_folder.join(path).is_dir() {
            keys["source"] = format!("{}/", keys["source"].as_str().unwrap_or_default()).into();
        }
    }
    None
}
