//! Kinds of value that the keys of several actions take.

use std::path::Path;

use crate::diagnostic::{Result, error};
use crate::template::Template;
use crate::yaml::Text;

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
