//! A filter's input and arguments, as Python takes them.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::invalid;

/// Gives the arguments in the order of `names`, whether they came by position or by name.
pub fn bind<const N: usize>(
    given: &[Value],
    names: [&str; N],
) -> Result<[Option<Value>; N], Error> {
    let mut bound = [const { None }; N];
    for (position, argument) in given.iter().enumerate() {
        if !argument.is_kwargs() {
            let slot = bound.get_mut(position).ok_or(ErrorKind::TooManyArguments)?;
            *slot = Some(argument.clone());
            continue;
        }
        for name in argument.try_iter()? {
            let Some(slot) = names.iter().position(|own| name.as_str() == Some(own)) else {
                return Err(invalid(format!("there is no argument `{name}`")));
            };
            bound[slot] = Some(argument.get_item(&name)?);
        }
    }
    Ok(bound)
}

pub fn defined(value: &Value) -> Result<&Value, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(value)
}

/// For a switch that is off unless given.
pub fn is_set(argument: &Option<Value>) -> bool {
    argument.as_ref().is_some_and(Value::is_true)
}

pub fn text_of(value: &Value) -> Result<String, Error> {
    if defined(value)?.is_none() {
        return Err(invalid("this value is null"));
    }
    Ok(value.to_string())
}

pub fn text_or(argument: &Option<Value>, default: &str) -> Result<String, Error> {
    argument.as_ref().map_or(Ok(default.to_owned()), text_of)
}

/// `None` where it is left out or null.
pub fn number(argument: &Option<Value>) -> Result<Option<usize>, Error> {
    match argument {
        Some(value) if !value.is_none() => Ok(Some(usize::try_from(value.clone())?)),
        _ => Ok(None),
    }
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn items(value: &Value) -> Result<Vec<Value>, Error> {
    if defined(value)?.is_none() {
        return Err(invalid("this value is null"));
    }
    let items = value.try_iter()?;
    items.map(|item| defined(&item).cloned()).collect()
}

pub fn entries(map: &Value) -> Result<Vec<(Value, Value)>, Error> {
    if defined(map)?.kind() != ValueKind::Map {
        return Err(invalid(format!("this takes a map, not a {}", map.kind())));
    }
    let mut entries = Vec::new();
    for key in map.try_iter()? {
        let value = map.get_item(&key)?;
        entries.push((key, value));
    }
    Ok(entries)
}

/// An undefined part is an error, where serialising would make null of it.
pub fn plain_data(value: &Value) -> Result<serde_json::Value, Error> {
    if defined(value)?.kind() == ValueKind::Map {
        let mut fields = serde_json::Map::new();
        for (key, value) in entries(value)? {
            fields.insert(key.to_string(), plain_data(&value)?);
        }
        Ok(fields.into())
    } else if is_list(value) {
        items(value)?.iter().map(plain_data).collect()
    } else {
        serde_json::to_value(value).map_err(invalid)
    }
}
