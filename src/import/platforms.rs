//! Where a provisioner means something else than the task with the same keys, by its kind of host.

use hcl_edit::structure::Block;
use serde_json::Value;

use super::block::{keyword, value};
use super::uploads::{folder_without_slash, keep_layout, send_contents};
use super::values::Values;

/// Adjusts the action's `keys`. Returns what the user must look into, if it cannot be told here.
/// `connections` are the blocks that apply to it, its own first.
pub fn keep_meaning(
    provisioner: &Block,
    connections: &[&Block],
    values: &Values,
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
    if !is_winrm {
        return keep_layout(provisioner, values, keys);
    }
    // Over WinRM, Terraform sends a folder's contents, with or without a last slash.
    if values.literal_path(value(provisioner, "source")?).is_none() {
        return Some("`source` is computed: if it is a folder, end it with /");
    }
    if folder_without_slash(provisioner, values, keys).is_some() {
        send_contents(keys);
    }
    None
}
