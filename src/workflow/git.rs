//! The commit that a run is made from, for `logs`.

use std::path::Path;
use std::process::{Command, Stdio};

/// It ends in `-dirty` if a tracked file differs from it. `None` where git does not know the folder.
pub fn commit_of(folder: &Path) -> Option<String> {
    let status = Command::new("git")
        .args([
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
        ])
        .args(["--untracked-files=no", "--no-ahead-behind"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let status = String::from_utf8_lossy(&status.stdout);
    let commit = status
        .lines()
        .find_map(|line| line.strip_prefix("# branch.oid "))?;
    if commit == "(initial)" {
        return None;
    }
    let is_clean = status.lines().all(|line| line.starts_with('#'));
    Some(format!("{commit}{}", if is_clean { "" } else { "-dirty" }))
}
