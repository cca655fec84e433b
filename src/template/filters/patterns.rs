//! Filters and tests that take Python's regular expressions.

use fancy_regex::Regex;
use minijinja::value::Rest;
use minijinja::{Environment, Error, Value};

use super::arguments::{bind, is_set, number, text_of, text_or};
use super::invalid;

type Captures<'t> = fancy_regex::Captures<'t, str>;

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("regex_escape", escape);
    environment.add_filter("regex_findall", find_all);
    environment.add_filter("regex_replace", replace);
    environment.add_filter("regex_search", search);
    environment.add_test("match", |text: &Value, rest: Rest<Value>| {
        Ok(first_position(text, &rest)? == Some(0))
    });
    for name in ["search", "regex"] {
        environment.add_test(name, |text: &Value, rest: Rest<Value>| {
            Ok(first_position(text, &rest)?.is_some())
        });
    }
}

fn compile(
    pattern: &Option<Value>,
    ignorecase: &Option<Value>,
    multiline: &Option<Value>,
) -> Result<Regex, Error> {
    let mut translated = String::new();
    if is_set(ignorecase) {
        translated += "(?i)";
    }
    if is_set(multiline) {
        translated += "(?m)";
    }
    let written = text_or(pattern, "")?;
    let mut characters = written.chars();
    let mut is_in_class = false;
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('Z') => translated += r"\z",
                // It could give a match that starts before the search did.
                Some('K') => return Err(invalid(r"a pattern cannot have \K")),
                // Here these two would be the edges of a word.
                Some(plain @ ('<' | '>')) => translated.push(plain),
                escaped => translated.extend([character].into_iter().chain(escaped)),
            },
            // Python's also matches before a last newline.
            '$' if !is_in_class => translated += r"(?:$|(?=\n\z))",
            '[' if is_in_class => translated += r"\[",
            _ => {
                is_in_class = character == '[' || (is_in_class && character != ']');
                translated.push(character);
            }
        }
    }
    Regex::new(&translated).map_err(invalid)
}

/// As in Python, an empty match may directly follow another.
fn matches<'t>(regex: &Regex, text: &'t str) -> Result<Vec<Captures<'t>>, Error> {
    let mut all = Vec::new();
    let mut position = 0;
    while let Some(found) = regex.captures_from_pos(text, position).map_err(invalid)? {
        let span = span_of(&found);
        all.push(found);
        position = span.end;
        if span.is_empty() {
            let Some(next) = text[position..].chars().next() else {
                break;
            };
            position += next.len_utf8();
        }
    }
    Ok(all)
}

fn span_of(found: &Captures) -> std::ops::Range<usize> {
    found.get(0).expect("group 0 is the match").range()
}

/// By its number or its name. `None` where it took no part in the match.
fn group<'t>(regex: &Regex, found: &Captures<'t>, name: &str) -> Result<Option<&'t str>, Error> {
    let by_name = || regex.capture_names().position(|own| own == Some(name));
    match name.parse().ok().or_else(by_name) {
        Some(number) if number < found.len() => Ok(found.get(number).map(|part| part.as_str())),
        _ => Err(invalid(format!("the pattern has no group `{name}`"))),
    }
}

/// Splits `1` or `g<name>` off what follows a backslash.
fn split_group_name(text: &str) -> Option<(&str, &str)> {
    if let Some(rest) = text.strip_prefix("g<") {
        return rest.split_once('>');
    }
    let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
    (digits > 0).then(|| text.split_at(digits))
}

fn expand(replacement: &str, regex: &Regex, found: &Captures) -> Result<String, Error> {
    let mut expanded = String::new();
    let mut rest = replacement;
    while let Some((before, after)) = rest.split_once('\\') {
        expanded += before;
        if let Some((name, after_name)) = split_group_name(after) {
            expanded += group(regex, found, name)?.unwrap_or("");
            rest = after_name;
            continue;
        }
        let mut characters = after.chars();
        match characters.next() {
            Some('n') => expanded.push('\n'),
            Some('r') => expanded.push('\r'),
            Some('t') => expanded.push('\t'),
            Some('\\') => expanded.push('\\'),
            other => expanded.extend(['\\'].into_iter().chain(other)),
        }
        rest = characters.as_str();
    }
    Ok(expanded + rest)
}

fn replace(text: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [pattern, replacement, ignorecase, multiline, count] = bind(
        &rest,
        ["pattern", "replacement", "ignorecase", "multiline", "count"],
    )?;
    let regex = compile(&pattern, &ignorecase, &multiline)?;
    let replacement = text_or(&replacement, "")?;
    // In a template's quotes, '\1' is the character of that number.
    if replacement.contains(|character| ('\u{1}'..='\u{7}').contains(&character)) {
        return Err(invalid(r"write a group as \\1, with two backslashes"));
    }
    let text = text_of(text)?;
    let mut all = matches(&regex, &text)?;
    if let Some(most @ 1..) = number(&count)? {
        all.truncate(most);
    }
    let mut replaced = String::new();
    let mut position = 0;
    for found in all {
        let span = span_of(&found);
        replaced += &text[position..span.start];
        replaced += &expand(&replacement, &regex, &found)?;
        position = span.end;
    }
    Ok(replaced + &text[position..])
}

fn search(text: &Value, pattern: Value, rest: Rest<Value>) -> Result<Value, Error> {
    let (options, wanted): (Vec<_>, Vec<_>) = rest.0.into_iter().partition(Value::is_kwargs);
    let [ignorecase, multiline] = bind(&options, ["ignorecase", "multiline"])?;
    let regex = compile(&Some(pattern), &ignorecase, &multiline)?;
    let text = text_of(text)?;
    let Some(found) = regex.captures(text.as_str()).map_err(invalid)? else {
        return Ok(().into());
    };
    if wanted.is_empty() {
        return Ok(text[span_of(&found)].into());
    }
    let mut groups = Vec::new();
    for written in wanted {
        let after_backslash = written.as_str().and_then(|text| text.strip_prefix('\\'));
        let Some((name, _)) = after_backslash.and_then(split_group_name) else {
            return Err(invalid(r"write a group as \\1 or \\g<name>"));
        };
        groups.push(Value::from(group(&regex, &found, name)?));
    }
    Ok(groups.into())
}

fn find_all(text: &Value, rest: Rest<Value>) -> Result<Value, Error> {
    let [pattern, multiline, ignorecase] = bind(&rest, ["regex", "multiline", "ignorecase"])?;
    let regex = compile(&pattern, &ignorecase, &multiline)?;
    let text = text_of(text)?;
    let mut all = Vec::new();
    for found in matches(&regex, &text)? {
        let part = |number| Value::from(found.get(number).map_or("", |part| part.as_str()));
        all.push(match found.len() - 1 {
            groups @ (0 | 1) => part(groups),
            groups => (1..=groups).map(part).collect(),
        });
    }
    Ok(all.into())
}

fn first_position(text: &Value, rest: &[Value]) -> Result<Option<usize>, Error> {
    let [pattern, ignorecase, multiline] = bind(rest, ["pattern", "ignorecase", "multiline"])?;
    let regex = compile(&pattern, &ignorecase, &multiline)?;
    let text = text_of(text)?;
    let found = regex.captures(text.as_str()).map_err(invalid)?;
    Ok(found.map(|found| span_of(&found).start))
}

fn escape(text: &Value) -> Result<String, Error> {
    let mut escaped = String::new();
    for character in text_of(text)?.chars() {
        if "\\.^$*+?()[]{}|-&~# \t\n\r\u{b}\u{c}".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok(escaped)
}
