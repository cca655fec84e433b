//! Values as Python prints them.

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use crate::template::filters::{defined, items};

/// What `{{ }}` gives. Only an inline `if` with no `else` gets an undefined value this far.
pub fn show(value: &Value) -> Result<String, Error> {
    if value.is_undefined() || value.is_none() {
        return Ok(String::new());
    }
    as_text(value)
}

/// Python's `str`.
pub fn as_text(value: &Value) -> Result<String, Error> {
    match defined(value)?.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let shown: Result<Vec<_>, _> = items(value)?.iter().map(as_code).collect();
            Ok(format!("[{}]", shown?.join(", ")))
        }
        ValueKind::Map => {
            let mut shown = Vec::new();
            for key in items(value)? {
                let field = as_code(&value.get_item(&key)?)?;
                shown.push(format!("{}: {field}", as_code(&key)?));
            }
            Ok(format!("{{{}}}", shown.join(", ")))
        }
        _ => Ok(value.to_string()),
    }
}

/// Python's `repr`.
fn as_code(value: &Value) -> Result<String, Error> {
    let Some(text) = value.as_str() else {
        return as_text(value);
    };
    let mark = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut code = String::from(mark);
    for character in text.chars() {
        match character {
            '\\' | '\n' | '\r' | '\t' => code.extend(character.escape_default()),
            _ if character == mark => code.extend(['\\', mark]),
            _ if character.is_control() || character == '\u{a0}' => {
                code += &format!("\\x{:02x}", u32::from(character));
            }
            _ => code.push(character),
        }
    }
    code.push(mark);
    Ok(code)
}
