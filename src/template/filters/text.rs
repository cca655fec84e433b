//! Filters of text and of paths.

use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, State, Value};
use openssl::hash::MessageDigest;

use super::arguments::{bind, defined, text_of};
use super::invalid;
use crate::text::parse_bool;

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("b64decode", b64decode);
    environment.add_filter("basename", |path: &Value| {
        Ok(split_path(&text_of(path)?).1.to_owned())
    });
    environment.add_filter("bool", to_bool);
    environment.add_filter("center", center);
    environment.add_filter("dirname", dirname);
    environment.add_filter("hash", hash);
    environment.add_filter("splitext", splitext);
    environment.add_filter("truncate", truncate);
    environment.add_filter("wordwrap", wordwrap);
}

/// minijinja's takes `no` for true.
fn to_bool(value: &Value) -> Result<bool, Error> {
    Ok(match defined(value)?.as_str() {
        Some("0") => false,
        word => word.and_then(parse_bool).unwrap_or(value.is_true()),
    })
}

fn b64decode(text: &Value) -> Result<String, Error> {
    let unbroken: String = text_of(text)?.split_whitespace().collect();
    let bytes = openssl::base64::decode_block(&unbroken);
    let bytes = bytes.map_err(|_| invalid("this is not base64"))?;
    String::from_utf8(bytes).map_err(|_| invalid("this does not decode to text"))
}

fn hash(text: &Value, name: Option<&str>) -> Result<String, Error> {
    let name = name.unwrap_or("sha1");
    let Some(method) = MessageDigest::from_name(name) else {
        return Err(invalid(format!("there is no hash `{name}`")));
    };
    let digest = openssl::hash::hash(method, text_of(text)?.as_bytes());
    Ok(hex::encode(digest.map_err(invalid)?))
}

fn center(text: &Value, width: Option<u16>) -> Result<String, Error> {
    let text = text_of(text)?;
    let width = usize::from(width.unwrap_or(80));
    let spare = width.saturating_sub(text.chars().count());
    // Python puts an odd space on the left where the width is odd.
    let left = (spare + width % 2) / 2;
    Ok(" ".repeat(left) + &text + &" ".repeat(spare - left))
}

/// After its last slash. These are a host's paths, so they are handled as text.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn dirname(path: &Value) -> Result<String, Error> {
    let path = text_of(path)?;
    let (folder, _) = split_path(&path);
    Ok(match folder.trim_end_matches('/') {
        "" => folder.to_owned(),
        trimmed => trimmed.to_owned(),
    })
}

fn splitext(path: &Value) -> Result<Value, Error> {
    let path = text_of(path)?;
    let name = split_path(&path).1.trim_start_matches('.');
    let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
    let stem = &path[..path.len() - extension.len()];
    Ok(Value::from_iter([stem, extension]))
}

/// minijinja-contrib takes these arguments only by name.
fn by_name<const N: usize>(given: &[Value], names: [&'static str; N]) -> Result<Kwargs, Error> {
    let pairs = names.into_iter().zip(bind(given, names)?);
    Ok(pairs
        .filter_map(|(name, value)| Some((name, value?)))
        .collect())
}

fn truncate(state: &State, text: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let options = by_name(&rest, ["length", "killwords", "end", "leeway"])?;
    minijinja_contrib::filters::truncate(state, &text_of(text)?.into(), options)
}

fn wordwrap(text: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let names = [
        "width",
        "break_long_words",
        "wrapstring",
        "break_on_hyphens",
    ];
    minijinja_contrib::filters::wordwrap(&text_of(text)?.into(), by_name(&rest, names)?)
}
