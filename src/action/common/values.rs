//! Kinds of value that the keys of several actions take.

use std::path::{Path, PathBuf};

use crate::connection::Platform;
use crate::diagnostic::{Result, error};
use crate::template::Template;
use crate::text::parse_bool;
use crate::transport::{path_on, remote_name};
use crate::yaml::Text;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Present,
    Absent,
}

pub fn compile_all(written: &[Text]) -> Result<Vec<Template>> {
    written.iter().map(Template::text).collect()
}

/// Passes over an item that is only a `#!` line.
pub fn first_with_code(templates: Vec<&Template>) -> Option<&Template> {
    let is_shebang = |text: &str| text.starts_with("#!") && !text.contains('\n');
    templates
        .into_iter()
        .find(|template| !is_shebang(template.source()))
}

/// The last name in a path, or all of a path that has none.
pub fn file_name(written: &str) -> String {
    match Path::new(written).file_name() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => written.to_owned(),
    }
}

/// A path on the host.
pub fn parse_path(text: &str, platform: Platform) -> Result<PathBuf> {
    if text.trim().is_empty() {
        return Err(error!("this path is empty"));
    }
    path_on(platform, text)
}

pub fn names_folder(destination: &str, platform: Platform) -> bool {
    let ends_in_backslash = platform == Platform::Windows && destination.ends_with('\\');
    let has_no_name = path_on(platform, destination).is_ok_and(|path| remote_name(&path).is_none());
    destination.ends_with('/') || ends_in_backslash || has_no_name
}

/// Without the line break that a YAML block leaves at its end.
pub fn one_line(text: &str) -> Result<String> {
    let line = text.trim_end_matches(['\r', '\n']);
    if line.contains(['\r', '\n']) {
        return Err(error!("this must be one line"));
    }
    Ok(line.to_owned())
}

pub fn parse_flag(text: &str) -> Result<bool> {
    parse_bool(text.trim()).ok_or_else(|| error!("expected true or false, found `{text}`"))
}

pub fn parse_number(text: &str) -> Result<u32> {
    let number = text.trim().parse();
    number.map_err(|_| error!("expected a whole number, found `{text}`"))
}

pub fn parse_choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(word, _)| *word == text.trim()) {
        Some((_, choice)) => Ok(*choice),
        None => {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            Err(error!("`{text}` is not valid here").hint(format!("known: {}", words.join(", "))))
        }
    }
}

/// A user or a group. `key` is for the error.
pub fn parse_account(name: &str, key: &str) -> Result<String> {
    let is_forbidden = |c: char| c == ':' || c.is_control();
    if name.is_empty() || name.starts_with('-') || name.contains(is_forbidden) {
        return Err(error!("`{name}` is not a valid `{key}`"));
    }
    Ok(name.to_owned())
}

pub fn parse_mode(text: &str) -> Result<u32> {
    let digits = text.trim().trim_start_matches("0o");
    let has_enough_digits = digits.len() >= 3 && !digits.starts_with('+');
    match u32::from_str_radix(digits, 8) {
        Ok(mode) if has_enough_digits && mode <= 0o7777 => Ok(mode),
        _ => {
            Err(error!("`{text}` is not a mode")
                .hint("write three or four octal digits, such as 0640"))
        }
    }
}
