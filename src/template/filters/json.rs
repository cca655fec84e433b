//! JSON, spaced and escaped as Python writes it.

use std::io;

use minijinja::value::Rest;
use minijinja::{Error, Value};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use super::arguments::{bind, is_set, number, plain_data};
use super::invalid;

const WIDEST_INDENT: usize = 100;

pub fn to_json(value: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [indent, sort_keys, ensure_ascii] = bind(&rest, ["indent", "sort_keys", "ensure_ascii"])?;
    let json = write(value, number(&indent)?, is_set(&sort_keys))?;
    Ok(unless_unicode(json, ensure_ascii))
}

pub fn to_nice_json(value: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [indent, sort_keys, ensure_ascii] = bind(&rest, ["indent", "sort_keys", "ensure_ascii"])?;
    let indent = number(&indent)?.unwrap_or(4);
    let json = write(value, Some(indent), sort_keys.is_none_or(|it| it.is_true()))?;
    Ok(unless_unicode(json, ensure_ascii))
}

/// Jinja's own `tojson`.
pub fn to_html_safe_json(value: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [indent] = bind(&rest, ["indent"])?;
    let json = write(value, number(&indent)?, true)?;
    Ok(escape(&json, |c| !c.is_ascii() || "<>&'".contains(c)))
}

fn write(value: &Value, indent: Option<usize>, sorts_keys: bool) -> Result<String, Error> {
    let mut data = plain_data(value)?;
    if sorts_keys {
        data.sort_all_objects();
    }
    let mut json = Vec::new();
    let written = match indent {
        Some(width) => {
            let spaces = " ".repeat(width.min(WIDEST_INDENT));
            let formatter = PrettyFormatter::with_indent(spaces.as_bytes());
            data.serialize(&mut Serializer::with_formatter(&mut json, formatter))
        }
        None => data.serialize(&mut Serializer::with_formatter(&mut json, OneSpacedLine)),
    };
    written.map_err(invalid)?;
    String::from_utf8(json).map_err(invalid)
}

fn unless_unicode(json: String, ensure_ascii: Option<Value>) -> String {
    if ensure_ascii.is_none_or(|it| it.is_true()) {
        escape(&json, |character| !character.is_ascii())
    } else {
        json
    }
}

fn escape(json: &str, must_escape: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        if !must_escape(character) {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            escaped += &format!("\\u{unit:04x}");
        }
    }
    escaped
}

struct OneSpacedLine;

impl Formatter for OneSpacedLine {
    fn begin_array_value<W>(&mut self, out: &mut W, is_first: bool) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        out.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W>(&mut self, out: &mut W, is_first: bool) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
