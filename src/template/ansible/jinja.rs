//! The filters that other templates have too, and that give other results in Ansible.

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, Value};

use super::printing::as_text;
use crate::template::engine::Reader;
use crate::template::filters::{self, bind, defined, invalid, is_set, items, number};
use crate::template::filters::{text_of, text_or};
use crate::template::references::child;
use crate::text::{parse_bool, quote};

const WIDEST_INDENT: usize = 10_000;

pub fn replace_filters(environment: &mut Environment, reader: Reader) {
    environment.add_filter("bool", to_bool);
    environment.add_filter("d", default);
    environment.add_filter("default", default);
    environment.add_filter("e", escape);
    environment.add_filter("escape", escape);
    environment.add_filter("float", to_float);
    environment.add_filter("indent", indent);
    environment.add_filter("int", to_int);
    environment.add_filter("max", |list: &Value, rest: Rest<Value>| {
        Ok(ranked(list, &rest)?.pop().unwrap_or_default())
    });
    environment.add_filter("min", |list: &Value, rest: Rest<Value>| {
        Ok(ranked(list, &rest)?.into_iter().next().unwrap_or_default())
    });
    environment.add_filter("replace", replace);
    environment.add_filter("round", round);
    environment.add_filter("string", as_text);
    environment.add_filter("sum", sum);
    environment.add_filter("title", title);
    environment.add_filter("to_json", filters::to_json);
    environment.add_filter("to_yaml", filters::to_yaml);
    environment.add_filter("tojson", filters::to_html_safe_json);
    environment.add_test("sequence", |value: &Value| {
        use ValueKind::{Iterable, Map, Seq, String};
        matches!(value.kind(), Seq | Iterable | Map | String)
    });
    environment.add_test("iterable", |value: &Value| {
        !value.is_none() && value.try_iter().is_ok()
    });
    environment.add_test("number", |value: &Value| {
        matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
    });
    // A script keeps ours, which know what has been quoted.
    if reader == Reader::Anyone {
        environment.add_filter("join", join);
        environment.add_filter("quote", |value: &Value| {
            Ok(quote(&as_text(value)?).replace(r"'\''", r#"'"'"'"#))
        });
    }
}

fn to_bool(value: &Value) -> Result<bool, Error> {
    let text = defined(value)?.to_string();
    Ok(parse_bool(&text).unwrap_or(text == "1" || text == "1.0"))
}

fn default(value: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [fallback, also_if_false] = bind(&rest, ["default_value", "boolean"])?;
    if value.is_undefined() || (is_set(&also_if_false) && !value.is_true()) {
        return Ok(fallback.unwrap_or_else(|| "".into()));
    }
    Ok(value.clone())
}

fn escape(value: &Value) -> Result<String, Error> {
    let escaped = as_text(value)?
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&#34;")
        .replace('\'', "&#39;");
    Ok(escaped)
}

fn as_float(value: &Value) -> Option<f64> {
    match value.kind() {
        ValueKind::Bool => Some(f64::from(value.is_true())),
        _ => value.to_string().trim().parse().ok(),
    }
}

fn to_float(value: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [fallback] = bind(&rest, ["default"])?;
    let float = as_float(defined(value)?).map(Value::from);
    Ok(float.or(fallback).unwrap_or(0.0.into()))
}

fn to_int(value: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [fallback, base] = bind(&rest, ["default", "base"])?;
    let text = defined(value)?.to_string();
    let (base, prefix) = match number(&base)? {
        Some(2) if value.as_str().is_some() => (2, "0b"),
        Some(8) if value.as_str().is_some() => (8, "0o"),
        Some(16) if value.as_str().is_some() => (16, "0x"),
        None | Some(2 | 8 | 10 | 16) => (10, ""),
        Some(_) => return Err(invalid("`base` can be 2, 8, 10 or 16")),
    };
    let digits = text.trim().strip_prefix(prefix).unwrap_or(text.trim());
    let exact = i128::from_str_radix(digits, base).ok();
    let cut = as_float(value).filter(|it| it.is_finite());
    let whole = exact.or(cut.map(|float| float as i128)).map(Value::from);
    Ok(whole.or(fallback).unwrap_or(0.into()))
}

fn round(value: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [precision, method] = bind(&rest, ["precision", "method"])?;
    let digits = number(&precision)?.unwrap_or(0).min(17);
    let scale = 10_f64.powi(digits as i32);
    let float = f64::try_from(defined(value)?.clone())?;
    match text_or(&method, "common")?.as_str() {
        "common" if value.is_integer() => Ok(value.clone()),
        // Formatting rounds a half to the even side, as Python does.
        "common" => Ok(format!("{float:.digits$}").parse().unwrap_or(float).into()),
        "ceil" => Ok(((float * scale).ceil() / scale).into()),
        "floor" => Ok(((float * scale).floor() / scale).into()),
        other => Err(invalid(format!("`round` has no method `{other}`"))),
    }
}

fn indent(text: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [width, first, blank] = bind(&rest, ["width", "first", "blank"])?;
    let margin = match width.as_ref().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => " ".repeat(number(&width)?.unwrap_or(4).min(WIDEST_INDENT)),
    };
    let mut lines = Vec::new();
    for line in (text_of(text)? + "\n").lines() {
        let has_margin = if lines.is_empty() {
            is_set(&first)
        } else {
            !line.is_empty() || is_set(&blank)
        };
        let margin = if has_margin { margin.as_str() } else { "" };
        lines.push(format!("{margin}{line}"));
    }
    Ok(lines.join("\n"))
}

fn replace(text: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [Some(old), Some(new), count] = bind(&rest, ["old", "new", "count"])? else {
        return Err(invalid("`replace` takes the old text and the new"));
    };
    let most = number(&count)?.unwrap_or(usize::MAX);
    Ok(as_text(text)?.replacen(&as_text(&old)?, &as_text(&new)?, most))
}

fn title(text: &Value) -> Result<String, Error> {
    let parts_words = |character: char| character.is_whitespace() || "-([{<".contains(character);
    let mut titled = String::new();
    for word in as_text(text)?.split_inclusive(parts_words) {
        let mut characters = word.chars();
        titled.extend(characters.next().into_iter().flat_map(char::to_uppercase));
        titled += &characters.as_str().to_lowercase();
    }
    Ok(titled)
}

/// `attribute` may be a path, such as `a.b`.
fn part_of(item: &Value, attribute: &Option<Value>) -> Result<Value, Error> {
    let mut part = item.clone();
    if let Some(attribute) = attribute {
        for name in text_of(attribute)?.split('.') {
            part = child(&part, name);
        }
    }
    defined(&part).cloned()
}

fn join(list: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [separator, attribute] = bind(&rest, ["d", "attribute"])?;
    let mut texts = Vec::new();
    for item in items(list)? {
        texts.push(as_text(&part_of(&item, &attribute)?)?);
    }
    Ok(texts.join(&text_or(&separator, "")?))
}

fn sum(state: &minijinja::State, list: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [attribute, start] = bind(&rest, ["attribute", "start"])?;
    let mut terms = Vec::from_iter(start);
    for item in items(list)? {
        terms.push(part_of(&item, &attribute)?);
    }
    if terms.first().is_some_and(|it| it.kind() == ValueKind::Seq) {
        let lists: Result<Vec<_>, _> = terms.iter().map(items).collect();
        return Ok(lists?.concat().into());
    }
    minijinja::filters::sum(state, terms.into())
}

/// From the least to the greatest, with only the first of those that rank alike.
fn ranked(list: &Value, rest: &[Value]) -> Result<Vec<Value>, Error> {
    let [case_sensitive, attribute] = bind(rest, ["case_sensitive", "attribute"])?;
    let mut ranked = Vec::new();
    for item in items(list)? {
        let mut rank = part_of(&item, &attribute)?;
        if !is_set(&case_sensitive)
            && let Some(text) = rank.as_str()
        {
            rank = text.to_lowercase().into();
        }
        ranked.push((rank, item));
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    ranked.dedup_by(|(a, _), (b, _)| a == b);
    Ok(ranked.into_iter().map(|(_, item)| item).collect())
}
