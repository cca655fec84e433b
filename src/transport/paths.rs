//! Paths on a host. Each starts with `/`, with `./` for the login folder, with `~USER`, or on Windows
//! with a drive, as in `C:/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::connection::Platform;
use crate::diagnostic::{Error, Kind, Result, error};
use crate::text::split_home;

/// As `remote_path`, for either platform.
pub fn path_on(platform: Platform, written: &str) -> Result<PathBuf> {
    match platform {
        Platform::Unix => Ok(remote_path(written)),
        Platform::Windows => windows_path(written),
    }
}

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

/// Its last name, which `/`, `.`, a home and a drive do not have.
pub fn remote_name(path: &Path) -> Option<&OsStr> {
    match in_home(path) {
        Some((_, rest)) => rest.file_name(),
        None if is_on_drive(path) && path.components().count() == 1 => None,
        None => path.file_name(),
    }
}

pub fn is_on_drive(path: &Path) -> bool {
    path.iter()
        .next()
        .and_then(OsStr::to_str)
        .is_some_and(is_drive)
}

fn is_drive(name: &str) -> bool {
    matches!(name.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic())
}

fn windows_path(written: &str) -> Result<PathBuf> {
    let slashed = written.replace('\\', "/");
    let refuse = |why: &str| Err(not_on_windows(written, why));
    if slashed.starts_with("//") {
        return refuse("a remote logon cannot reach network shares");
    }
    if split_home(&slashed).is_some() {
        return refuse("`~USER` is not looked up there");
    }
    let has_variable =
        |name: &str| name.matches('%').count() > 1 || name.to_lowercase().contains("$env:");
    if slashed.split('/').any(has_variable) {
        return refuse("variables are not expanded in a path, so write the folder out");
    }
    // OpenSSH for Windows spells it `/C:/`.
    let rooted = slashed.strip_prefix('/').unwrap_or(&slashed);
    let (first, rest) = rooted.split_once('/').unwrap_or((rooted, ""));
    let path: PathBuf = if is_drive(first) {
        Path::new(&format!("{}/{rest}", first.to_uppercase()))
            .components()
            .collect()
    } else {
        remote_path(&slashed)
    };
    for name in path.iter().skip(1) {
        check_windows_name(&name.to_string_lossy())?;
    }
    Ok(path)
}

/// Windows would refuse such a name, or take it for another file or for a device.
pub fn check_windows_name(name: &str) -> Result<()> {
    let stem = name.split('.').next().unwrap_or(name).to_uppercase();
    let is_port = stem.len() == 4
        && stem.ends_with(|c: char| c.is_ascii_digit())
        && ["COM", "LPT"].iter().any(|port| stem.starts_with(port));
    let why = if name.contains(char::is_control) {
        r"it holds a control character: between YAML's double quotes, write \\ for a backslash"
    } else if name.contains(['<', '>', ':', '"', '|', '?', '*', '\\']) {
        r#"a name there holds none of < > : " | ? * \"#
    } else if name.ends_with(['.', ' ']) && name != ".." {
        "a name there does not end in a dot or a space"
    } else if is_port || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str()) {
        "it is the name of a device"
    } else {
        return Ok(());
    };
    Err(not_on_windows(name, why))
}

fn not_on_windows(path: &str, why: &str) -> Error {
    error!("`{path}` cannot be a path on Windows: {why}").of_kind(Kind::Unsupported)
}

#[cfg(test)]
mod tests {
    use super::{remote_name, windows_path};

    #[test]
    fn windows_path_has_one_spelling() {
        for (written, expected) in [
            (r"c:\App\\x.txt", "C:/App/x.txt"),
            ("/C:/App/", "C:/App"),
            (r"C:\", "C:"),
            (r"~\a\b", "./a/b"),
            (r"a\..\50%", "./a/../50%"),
        ] {
            assert_eq!(windows_path(written).unwrap().to_str(), Some(expected));
        }
        assert_eq!(remote_name(&windows_path("C:/").unwrap()), None);
    }

    #[test]
    fn path_that_windows_would_read_otherwise_is_refused() {
        for written in [
            r"\\server\share",
            r"%TEMP%\a",
            r"$env:TEMP\a",
            "C:a",
            "C:/a:stream",
            "C:/a./b",
            "C:/nul.txt",
            "C:\temp",
            "~ops/a",
        ] {
            assert!(windows_path(written).is_err(), "{written}");
        }
    }
}
