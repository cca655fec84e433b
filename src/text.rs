//! Text on its way in from users' files, and out to shells and terminals.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use uzers::os::unix::UserExt;

use crate::diagnostic::{Document, Error, Result, error};

const LARGEST_FILE: u64 = 1 << 30;

/// Decodes UTF-8, or UTF-16 that has a byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn read(path: &Path) -> Result<Arc<Document>> {
    let file = std::fs::File::open(path).map_err(|e| Error::io("read", path, e))?;
    if file.metadata().is_ok_and(|found| found.len() > LARGEST_FILE) {
        return Err(too_large(path));
    }
    read_from(file, path)
}

pub fn read_from(reader: impl Read, name: &Path) -> Result<Arc<Document>> {
    let mut bytes = Vec::new();
    if reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(|e| Error::io("read", name, e))? as u64
        > LARGEST_FILE
    {
        return Err(too_large(name));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let document = Document::new(name, text.into_owned());
    if malformed {
        let place = document.at(0).find("\u{fffd}");
        return Err(error!("{} is not UTF-8 text", name.display()).at(&place).hint("save it as UTF-8"));
    }
    Ok(document)
}

fn too_large(path: &Path) -> Error {
    error!("{} is larger than the limit of 1 GiB", path.display())
}

/// The folder that holds `file`, as an absolute path.
pub fn folder_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    file.parent().unwrap_or(&file).to_owned()
}

/// Splits `~ops/x` into `ops` and `x`.
pub fn split_home(path: &str) -> Option<(&str, &str)> {
    let after_tilde = path.strip_prefix('~')?;
    let (user, rest) = after_tilde.split_once('/').unwrap_or((after_tilde, ""));
    let starts_as_name = user.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_name = starts_as_name && user.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    is_name.then_some((user, rest.trim_start_matches('/')))
}

/// A local path as a user wrote it in a file in `folder`.
pub fn resolve(folder: &Path, written: &str) -> PathBuf {
    if let (Some(rest), Some(home)) = (written.strip_prefix("~/"), std::env::home_dir()) {
        return home.join(rest);
    }
    if let Some((name, rest)) = split_home(written)
        && let Some(user) = uzers::get_user_by_name(name)
    {
        return user.home_dir().join(rest);
    }
    folder.join(written)
}

/// Whether a shell reads `text` as itself, quoted or not.
pub fn is_plain_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte))
}

/// Quotes `text` as one word for a POSIX shell.
pub fn quote(text: &str) -> Cow<'_, str> {
    if !text.is_empty() && is_plain_word(text) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Drops what could steer a terminal, then masks secrets.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let masked = crate::secret::mask(text);
    if !masked.contains(steers) {
        return masked.into_owned();
    }
    // The escape parser would swallow tabs, and whole lines after an unfinished sequence.
    let strip = |piece: &str| strip_ansi_escapes::strip_str(piece).replace(steers, "");
    let lines: Vec<_> =
        masked.split('\n').map(|line| line.split('\t').map(strip).collect::<Vec<_>>().join("\t")).collect();
    crate::secret::mask(&lines.join("\n")).into_owned()
}

pub fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// `30s`, `1m30s`, or a bare number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|duration| *duration <= LONGEST);
    parsed.ok_or_else(|| error!("`{text}` is not a duration of at most a year").hint("write one like 30s, 5m or 1h30m"))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Splits a name around its last number: `web-12.eu` gives `web-`, `12` and `.eu`.
fn around_number(name: &str) -> (&str, &str, &str) {
    let end = name.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
    let start = name[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    if start == end { (name, "", "") } else { (&name[..start], &name[start..end], &name[end..]) }
}

/// Puts `web-2` before `web-10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    let key = |name| {
        let (prefix, number, suffix) = around_number(name);
        (prefix, suffix, number.len(), number)
    };
    key(a).cmp(&key(b))
}

/// Folds names into ranges, as in `db, web-[1-3,7]`.
pub fn fold_names<S: AsRef<str>>(names: &[S]) -> String {
    let mut names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    names.sort_by(|a, b| natural_order(a, b));
    names.dedup();
    let parts: Vec<_> = names.into_iter().map(around_number).collect();
    let follows =
        |a: &str, b: &str| a.parse::<u64>().is_ok_and(|n| format!("{:01$}", n.saturating_add(1), a.len()) == b);
    let families = parts.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2) && !a.1.is_empty()).map(|family| {
        let (prefix, number, suffix) = family[0];
        let ranges = family.chunk_by(|a, b| follows(a.1, b.1)).map(|run| match run {
            [first, .., last] => format!("{}-{}", first.1, last.1),
            _ => run[0].1.to_owned(),
        });
        match family.len() {
            1 => format!("{prefix}{number}{suffix}"),
            _ => format!("{prefix}[{}]{suffix}", ranges.collect::<Vec<_>>().join(",")),
        }
    });
    families.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::{fold_names, parse_duration, printable};

    #[test]
    fn names_fold_into_ranges() {
        assert_eq!(fold_names(&["web-10", "web-9", "db", "web-1", "web-8"]), "db, web-[1,8-10]");
        assert_eq!(fold_names(&["n09.eu", "n10.eu", "n11.us", "n"]), "n, n[09-10].eu, n11.us");
    }

    #[test]
    fn escape_sequences_are_dropped_and_tabs_kept() {
        assert_eq!(printable("\x1b[31mred\x1b[0m\ta\x07\x1b]0;title\x07\u{9b}\nnext"), "red\ta\nnext");
    }

    #[test]
    fn durations_are_read_as_typed() {
        assert_eq!(parse_duration("1m30s").unwrap().as_secs(), 90);
        assert_eq!(parse_duration("30").unwrap().as_secs(), 30);
        assert!(["-1", "soon", "1e300", ""].iter().all(|text| parse_duration(text).is_err()));
    }
}
