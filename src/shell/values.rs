//! Whether a quoted value stays text at the place in a script where it was put.

use std::ops::Range;

use super::lexer::Lexer;
use super::lexer::Open;
use crate::text::is_plain_word;

/// The one hazard that quoting mends.
pub const AS_NUMBER: &str = "as a number";

/// A value that the shell would act on.
pub struct Hazard {
    /// Its position among the values.
    pub value: usize,
    /// Where it stands, as in "inside a here-document".
    pub place: &'static str,
}

/// `values` are the stretches of `script` that were inserted, quoted or plain, in order.
pub fn find_hazard(script: &str, values: &[Range<usize>]) -> Option<Hazard> {
    let mut lexer = Lexer::new(script);
    for (value, range) in values.iter().enumerate() {
        let quoted = &script[range.clone()];
        if is_plain_word(quoted) || quoted == "''" {
            continue;
        }
        lexer.advance_to(range.start);
        if lexer.position > range.start {
            return Some(Hazard {
                value,
                place: "right after `\\`, `$` or `<<`",
            });
        }
        if let Some(place) = hazardous_place(&lexer.open, quoted) {
            return Some(Hazard { value, place });
        }
    }
    lexer.advance_to(script.len());
    let value_in = |span: &Range<usize>| {
        values
            .iter()
            .position(|at| at.start < span.end && span.start < at.end)
    };
    for (heredoc, last_line) in &lexer.ended {
        // A delimiter may itself be a value.
        if let (None, Some(value)) = (value_in(&heredoc.opener), value_in(last_line)) {
            return Some(Hazard {
                value,
                place: "inside a here-document, which it would end",
            });
        }
    }
    None
}

pub fn ends_between_quotes(line: &str) -> bool {
    let mut lexer = Lexer::new(line);
    lexer.advance_to(line.len());
    around_word(&lexer.open).any(|open| {
        matches!(
            open,
            Open::SingleQuotes | Open::EscapingQuotes | Open::DoubleQuotes
        )
    })
}

/// What is open around the current word. Quoting starts afresh inside `$(...)`.
fn around_word(open: &[Open]) -> impl Iterator<Item = &Open> {
    open.iter()
        .rev()
        .take_while(|open| **open != Open::Substitution)
}

fn hazardous_place(open: &[Open], quoted: &str) -> Option<&'static str> {
    let escapes = ["`", "\\\\", "\\$", "\\\n"]
        .iter()
        .any(|special| quoted.contains(special));
    let expands = escapes
        || quoted
            .split('$')
            .skip(1)
            .any(|after| !after.starts_with(['\'', ' ']));
    if escapes && open.contains(&Open::Backticks) {
        return Some("between backticks");
    }
    // bash looks for the end of a here-document before it looks at what is inside.
    let is_heredoc = |open: &Open| matches!(open, Open::Heredoc(_));
    let is_in_expansion =
        open.iter().rev().skip(1).any(is_heredoc) && !open.last().is_some_and(is_heredoc);
    if is_in_expansion && quoted.contains('\n') {
        return Some("inside a here-document");
    }
    around_word(open).find_map(|open| match open {
        Open::SingleQuotes | Open::EscapingQuotes => Some("between quotes"),
        Open::DoubleQuotes if expands || quoted.contains('"') => Some("between quotes"),
        Open::Heredoc(heredoc) if heredoc.expands && expands => Some("inside a here-document"),
        Open::Parameter if expands => Some("inside `${...}`"),
        Open::Arithmetic(_) => Some("inside arithmetic"),
        Open::Comment if quoted.contains('\n') => Some("in a comment"),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::find_hazard;
    use crate::text::quote;

    /// The value goes in place of the `@`.
    const PLACES: &[&str] = &[
        "echo @",
        "echo \"$(echo @)\"",
        "echo ${x:-@} \"${x:-a}\"",
        "echo \"a\n@\n\"",
        "echo 'a\n@\n'",
        "echo $'a\n@\n'",
        "cat <<E\n@\nE",
        "cat <<-'E'\n@\nE",
        "x=$(cat <<\"E\"\n@\nE\n)",
        "echo `echo @`",
        "echo \"`echo @`\"",
        "echo # @",
        "echo \\@",
        "echo $@",
        "echo \"${x:-@}\"",
        "echo ${x:-${y:@}} ${z[@]}",
        "x=1; echo ${x#@}",
        "cat <<E\na\\\nE\n@\nE",
        "cat <<E\n$(echo @)\nE",
        "cat <<E\n$(echo \"@\") `echo`\nE",
        "cat <<E\n${x:-@}\nE",
        "cat <<E\n\\$(echo @)\nE",
        "[[ -n a\n&& -n @ ]]",
        "echo $((1 + @))",
        "echo $((1<<2))\necho @",
    ];
    /// How many of the first places take any value.
    const ALWAYS_SAFE: usize = 3;
    const PIECES: &[&str] = &[
        "'", "\"", "`", "\\", "\n", " ", ";", "$(>run)", "`>run`", ";>run;", "\n>run\n", "\nE\n",
    ];

    /// The real shells are the judges.
    #[test]
    fn no_value_that_passes_is_run() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut passed = 0;
        let mut refused = 0;
        for place in PLACES.iter().cycle().take(1600) {
            let value: String = (0..random.usize(1..4))
                .filter_map(|_| random.choice(PIECES).copied())
                .collect();
            let quoted = quote(&value);
            let start = place.find('@').unwrap();
            let script = place.replace('@', &quoted);
            if find_hazard(
                &script,
                std::slice::from_ref(&(start..start + quoted.len())),
            )
            .is_some()
            {
                assert!(!PLACES[..ALWAYS_SAFE].contains(place), "refused:\n{script}");
                refused += 1;
                continue;
            }
            for shell in ["dash", "bash"] {
                std::process::Command::new(shell)
                    .args(["-c", &script])
                    .current_dir(&folder)
                    .output()
                    .unwrap();
                assert!(
                    !folder.path().join("run").exists(),
                    "{shell} ran the value in:\n{script}"
                );
            }
            passed += 1;
        }
        assert!(
            passed > 300 && refused > 300,
            "{passed} passed, {refused} refused"
        );
    }
}
