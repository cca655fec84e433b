//! What a provisioner's `connection` blocks say of its kind of host.

use hcl_edit::structure::Block;
use serde_json::Value;

use super::block::{keyword, value};

/// Those that apply to a provisioner, its own first.
pub struct Connections<'a>(pub Vec<&'a Block>);

impl Connections<'_> {
    fn block_with(&self, name: &str) -> Option<&Block> {
        self.0.iter().copied().find(|it| value(it, name).is_some())
    }

    fn word(&self, name: &str) -> Option<&str> {
        keyword(self.block_with(name)?, name)
    }

    fn is_computed(&self, name: &str) -> bool {
        self.block_with(name).is_some() && self.word(name).is_none()
    }

    pub fn is_winrm(&self) -> bool {
        self.word("type") == Some("winrm")
    }

    /// In the `keys` of an `inline`. Returns what is to be checked, if anything.
    pub fn set_shell(&self, keys: &mut Value) -> Option<&'static str> {
        if self.is_winrm() || self.word("target_platform") == Some("windows") {
            // Terraform runs a file that is named as `script_path` says, by default a .cmd.
            let is_powershell = self
                .word("script_path")
                .is_some_and(|path| path.ends_with(".ps1"));
            keys["shell"] = if is_powershell { "powershell" } else { "cmd" }.into();
        } else if self.is_computed("type") || self.is_computed("target_platform") {
            return Some(
                "its connection's type or platform is computed: on Windows, add `shell: cmd`",
            );
        }
        None
    }
}
