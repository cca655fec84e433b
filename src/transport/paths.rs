//! Paths on a host. Each starts with `/`, with `./` for the login folder, or with `~USER`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::request::Line;
use crate::text::{quote, split_home};

/// A path as a user wrote it, in a form that no program takes for an option. The shell starts in
/// the login folder, so `~/` is simply dropped.
pub fn remote_path(written: &str) -> PathBuf {
    if split_home(written).is_some() {
        return Path::new(written).components().collect();
    }
    let home = ["~", "$HOME", "${HOME}"]
        .iter()
        .find_map(|home| written.strip_prefix(home).filter(|rest| rest.is_empty() || rest.starts_with('/')));
    Path::new(".").join(home.map_or(written, |rest| rest.trim_start_matches('/'))).components().collect()
}

/// The user in whose home the path starts, and the rest of it.
fn in_home(path: &Path) -> Option<(&str, &Path)> {
    let mut components = path.components();
    let (user, _) = split_home(components.next()?.as_os_str().to_str()?)?;
    Some((user, components.as_path()))
}

/// Its last name, which `/`, `.` and a home do not have.
pub fn remote_name(path: &Path) -> Option<&std::ffi::OsStr> {
    in_home(path).map_or(path, |(_, rest)| rest).file_name()
}

/// As one word of a script.
pub fn quote_path(path: &Path) -> String {
    match in_home(path) {
        Some((user, rest)) => format!("~{user}/{}", quote(&rest.to_string_lossy())),
        None => quote(&path.to_string_lossy()).into_owned(),
    }
}

pub(super) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Line {
    pub(super) fn path(&mut self, path: &Path) -> &mut Self {
        match in_home(path) {
            Some((user, rest)) => self.code(&format!(" ~{user}/")).suffix(path_bytes(rest)),
            None => self.word(path_bytes(path)),
        }
    }

    /// A shell leaves the `~` of an unknown user as it is, which would make a folder of that name.
    pub(super) fn require_home(&mut self, path: &Path) -> &mut Self {
        match in_home(path) {
            Some((user, _)) => self.code(&format!("lf_has_home {user} ~{user} && ")),
            None => self,
        }
    }
}
