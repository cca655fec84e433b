//! Which files of a folder are inventories.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::diagnostic::{Error, Result};

const OTHER_FOLDERS: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
const OTHER_ENDINGS: [&str; 12] = [
    "~", ".bak", ".cfg", ".md", ".orig", ".pyc", ".pyo", ".retry", ".rpm", ".rst", ".swp", ".txt",
];

/// In the order in which Ansible reads them.
pub fn inventories_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in entries.min_depth(1).into_iter().filter_entry(is_read) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(cause) if cause.path().is_some_and(is_passed_over) => {}
            Err(cause) => return Err(Error::io("read", folder, cause)),
        }
    }
    Ok(files)
}

fn is_read(entry: &DirEntry) -> bool {
    !is_passed_over(entry.path())
}

fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || OTHER_FOLDERS.contains(&&*name)
        || OTHER_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
