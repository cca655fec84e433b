//! `comment`: text as a comment of some language.

use minijinja::value::Rest;
use minijinja::{Error, Value};

use super::arguments::{bind, number, text_of, text_or};
use super::invalid;

const MOST_BORDER_LINES: usize = 1000;

/// What opens it, starts each line, and closes it.
fn marks_of(style: &str) -> Result<[&'static str; 3], Error> {
    match style {
        "plain" => Ok(["", "# ", ""]),
        "erlang" => Ok(["", "% ", ""]),
        "c" => Ok(["", "// ", ""]),
        "cblock" => Ok(["/*", " * ", " */"]),
        "xml" => Ok(["<!--", " - ", "-->"]),
        _ => Err(invalid(format!("there is no comment style `{style}`"))),
    }
}

pub fn comment(text: &Value, rest: Rest<Value>) -> Result<String, Error> {
    let [style, opening, mark, closing, top, tops, bottom, bottoms] = bind(
        &rest,
        [
            "style",
            "beginning",
            "decoration",
            "end",
            "prefix",
            "prefix_count",
            "postfix",
            "postfix_count",
        ],
    )?;
    let [usual_opening, usual_mark, usual_closing] = marks_of(&text_or(&style, "plain")?)?;
    let opening = text_or(&opening, usual_opening)?;
    let mark = text_or(&mark, usual_mark)?;
    let closing = text_or(&closing, usual_closing)?;
    let top = text_or(&top, mark.trim_end())?;
    let bottom = text_or(&bottom, mark.trim_end())?;
    let count = |given| Ok::<_, Error>(number(given)?.unwrap_or(1).min(MOST_BORDER_LINES));

    let mut lines = Vec::new();
    if !opening.is_empty() {
        lines.push(opening);
    }
    if top == "\n" {
        lines.extend(vec![String::new(); count(&tops)?]);
    } else if !top.is_empty() {
        lines.extend(vec![top; count(&tops)?]);
    }
    for line in text_of(text)?.split_inclusive('\n') {
        lines.push(match line {
            "\n" => mark.trim_end().to_owned(),
            _ => format!("{mark}{}", line.trim_end_matches('\n')),
        });
    }
    if text.as_str().is_some_and(ends_with_empty_line) {
        lines.push(mark);
    }
    lines.extend(vec![bottom; count(&bottoms)?]);
    if !closing.is_empty() {
        lines.push(closing);
    }
    Ok(lines.join("\n"))
}

fn ends_with_empty_line(text: &str) -> bool {
    text.is_empty() || text.ends_with('\n')
}
