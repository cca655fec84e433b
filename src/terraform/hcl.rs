//! Parses a .tf file as Terraform does, where the last of an object's repeated keys wins.

use hcl_edit::parser::{Error, parse_body};
use hcl_edit::structure::Body;

/// The parser refuses a repeated key. So each is spelt another way in `text`, with the same meaning
/// and on the same line.
pub fn parse_hcl(text: &mut String) -> Result<Body, Error> {
    const MOST_REPEATS: usize = 1000;
    for _ in 0..MOST_REPEATS {
        match parse_body(text) {
            Err(fault) if fault.message().contains("redefined object key") => {
                respell_key(text, fault.location().offset());
            }
            parsed => return parsed,
        }
    }
    parse_body(text)
}

fn respell_key(text: &mut String, start: usize) {
    if text[start..].starts_with('"') {
        text.insert_str(start + 1, "${\"\"}");
        return;
    }
    let is_outside_word = |letter: char| !letter.is_alphanumeric() && !"_-".contains(letter);
    if let Some(length @ 1..) = text[start..].find(is_outside_word) {
        text.insert(start + length, '"');
        text.insert(start, '"');
    }
}
