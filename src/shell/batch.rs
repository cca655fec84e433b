//! Enough of cmd.exe's syntax to know where a quoted value stays text, and where a statement ends.

use std::ops::Range;

use super::values::Hazard;

pub fn quote(text: &str) -> Result<String, &'static str> {
    if text.contains(|c: char| c == '"' || (c.is_control() && c != '\t')) {
        return Err("batch cannot quote a value that holds a double quote or a line break");
    }
    // Most programs would read `\"` as a quote inside the argument.
    if text.ends_with('\\') {
        return Err("batch cannot quote a value that ends in a backslash");
    }
    Ok(format!("\"{}\"", text.replace('%', "%%")))
}

pub fn find_hazard(script: &str, values: &[Range<usize>]) -> Option<Hazard> {
    let expands_late = script.to_lowercase().contains("enabledelayedexpansion");
    for (value, range) in values.iter().enumerate() {
        let quoted = &script[range.clone()];
        if !quoted.starts_with('"') {
            continue;
        }
        let before = script[..range.start].rsplit('\n').next().unwrap_or("");
        let is_in_call = before
            .split([' ', '\t', '@', '&', '|', '('])
            .any(|word| word.eq_ignore_ascii_case("call"));
        let line = Line::of(before);
        let place = if line.is_in_quotes {
            "between quotes"
        } else if line.is_escaping {
            "right after `^`"
        } else if is_in_call && quoted.contains(['%', '^']) {
            "in a `call`"
        } else if expands_late && quoted.contains('!') {
            "under delayed expansion"
        } else {
            continue;
        };
        return Some(Hazard { value, place });
    }
    None
}

/// For each line, whether a statement ends with it.
pub fn statement_ends(lines: &[&str]) -> Vec<bool> {
    let mut ends = Vec::new();
    let mut depth = 0_usize;
    for text in lines {
        let text = text.trim();
        let is_comment = text.starts_with(':') || text.to_lowercase().starts_with("rem ");
        if text.starts_with(')') {
            depth = depth.saturating_sub(1);
        }
        if text.ends_with('(') && !is_comment {
            depth += 1;
        }
        let has_code = !text.is_empty() && !is_comment;
        ends.push(has_code && depth == 0 && !Line::of(text).is_escaping);
    }
    ends
}

/// What is open at the end of a line.
#[derive(Default)]
struct Line {
    is_in_quotes: bool,
    is_escaping: bool,
}

impl Line {
    fn of(text: &str) -> Self {
        let mut line = Self::default();
        for character in text.chars() {
            match character {
                _ if line.is_escaping => line.is_escaping = false,
                '"' => line.is_in_quotes = !line.is_in_quotes,
                '^' if !line.is_in_quotes => line.is_escaping = true,
                _ => {}
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::{find_hazard, quote, statement_ends};

    #[test]
    fn value_is_refused_where_its_quotes_do_not_protect_it() {
        let value = quote("50% & more!").unwrap();
        assert_eq!(value, "\"50%% & more!\"");
        for (before, expected) in [
            ("echo \"a\nmkdir \"b\" ", None),
            ("echo \"a ", Some("between quotes")),
            ("echo ^", Some("right after `^`")),
            ("@CALL x.cmd ", Some("in a `call`")),
            (
                "setlocal EnableDelayedExpansion\necho ",
                Some("under delayed expansion"),
            ),
        ] {
            let span = before.len()..before.len() + value.len();
            let hazard = find_hazard(&format!("{before}{value}"), &[span]);
            assert_eq!(hazard.map(|it| it.place), expected, "{before}");
        }
        assert!(["a\"b", "a\nb", "a\\"].iter().all(|it| quote(it).is_err()));
    }

    #[test]
    fn statement_goes_on_through_blocks_and_carets() {
        let lines = [
            "if exist a (",
            "b",
            ") else (",
            "c",
            ")",
            "d ^",
            "e",
            ":label",
            "",
        ];
        let ends = statement_ends(&lines);
        assert_eq!(Vec::from_iter((0..9).filter(|at| ends[*at])), [4, 6]);
    }
}
