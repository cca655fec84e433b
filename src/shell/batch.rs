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
        let line = Line::after(0, before);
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

/// The stretches of `lines` that are each one statement, with its blocks. Comments and labels are in none.
pub fn statements(lines: &[&str]) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    let mut start = None;
    let mut depth = 0;
    for (at, text) in lines.iter().enumerate() {
        let code = text.trim_start_matches([' ', '\t', '@']).to_lowercase();
        if code.trim().is_empty() || code.starts_with(':') || code.split(' ').next() == Some("rem")
        {
            continue;
        }
        let first = *start.get_or_insert(at);
        let line = Line::after(depth, text);
        depth = line.depth;
        if depth == 0 && !line.is_escaping {
            statements.push(first..at + 1);
            start = None;
        }
    }
    statements
}

/// What is open at the end of a line.
#[derive(Default)]
struct Line {
    is_in_quotes: bool,
    is_escaping: bool,
    /// How many blocks.
    depth: usize,
}

impl Line {
    /// `depth` is that at its start.
    fn after(depth: usize, text: &str) -> Self {
        let mut line = Self {
            depth,
            ..Self::default()
        };
        let mut command_start = 0;
        for (at, character) in text.char_indices() {
            match character {
                _ if line.is_escaping => line.is_escaping = false,
                '"' => line.is_in_quotes = !line.is_in_quotes,
                _ if line.is_in_quotes => {}
                '^' => line.is_escaping = true,
                '&' | '|' => command_start = at + 1,
                '(' if may_open_block(&text[command_start..at]) => {
                    line.depth += 1;
                    command_start = at + 1;
                }
                ')' if line.depth > 0 => {
                    line.depth -= 1;
                    command_start = at + 1;
                }
                _ => {}
            }
        }
        line
    }
}

/// Among a command's arguments, a `(` is text. `before` is what there is of the command.
fn may_open_block(before: &str) -> bool {
    let before = before.to_lowercase();
    let words = Vec::from_iter(
        before
            .split([' ', '\t', '@'])
            .filter(|word| !word.is_empty()),
    );
    match words[..] {
        [] | [.., "else" | "do" | "in"] if !words.contains(&"echo") => true,
        ["if", ..] | ["else", "if", ..] => {
            before.ends_with([' ', '\t']) && !words.contains(&"echo")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{find_hazard, quote, statements};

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
        for (script, expected) in [
            ("if exist a (\nb\n) else (\nc\n)\nd", "0..5 5..6"),
            ("if exist a (\nb\nc )\nd", "0..3 3..4"),
            ("for %%a in (1 2) do (\necho \")\" ^)\n)\nb", "0..3 3..4"),
            ("echo :(\nif a==a echo (\ndir x(\nb", "0..1 1..2 2..3 3..4"),
            ("a ^\nb\n:label\n\n@REM (\nc", "0..2 5..6"),
        ] {
            let found = statements(&Vec::from_iter(script.lines()));
            let found = Vec::from_iter(found.iter().map(|range| format!("{range:?}")));
            assert_eq!(found.join(" "), expected, "{script}");
        }
    }
}
