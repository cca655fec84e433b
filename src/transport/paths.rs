//! Paths on a host. Each starts with `/`, with `./` for the login folder, or with `~USER`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::text::split_home;

/// A path as a user wrote it, in a form that no program takes for an option. A session starts in
/// the login folder, so `~/` is simply dropped.
pub fn remote_path(written: &str) -> PathBuf {
    if split_home(written).is_some() {
        return Path::new(written).components().collect();
    }
    let path = without_own_home(written).unwrap_or(written);
    Path::new(".").join(path).components().collect()
}

fn without_own_home(written: &str) -> Option<&str> {
    let (first, rest) = written.split_once('/').unwrap_or((written, ""));
    matches!(first, "~" | "$HOME" | "${HOME}").then(|| rest.trim_start_matches('/'))
}

/// The user in whose home the path starts, and the rest of it.
pub fn in_home(path: &Path) -> Option<(&str, &Path)> {
    let mut components = path.components();
    let first = components.next()?.as_os_str().to_str()?;
    let (user, _) = split_home(first)?;
    Some((user, components.as_path()))
}

/// Its last name, which `/`, `.` and a home do not have.
pub fn remote_name(path: &Path) -> Option<&OsStr> {
    match in_home(path) {
        Some((_, rest)) => rest.file_name(),
        None => path.file_name(),
    }
}
