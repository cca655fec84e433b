//! Where statements start among `inline` items.
//!
//! Items are lines, and may be halves of an `if` or the inside of a here-document.

use std::ops::Range;

use super::lexer::Lexer;

/// The runs of items that each make up whole statements.
pub fn statements(items: &[String]) -> Vec<Range<usize>> {
    let script = items.join("\n");
    let mut lexer = Lexer::new(&script);
    let mut found = Vec::<Range<usize>>::new();
    let mut offset = 0;
    for (index, item) in items.iter().enumerate() {
        lexer.advance_to(offset);
        offset += item.len() + 1;
        let is_code = item
            .lines()
            .map(str::trim)
            .any(|line| !line.is_empty() && !line.starts_with('#'));
        match found.last_mut() {
            Some(open) if !lexer.is_between_statements() => open.end = index + 1,
            _ if is_code => found.push(index..index + 1),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::statements;

    #[test]
    fn checks_go_only_where_a_statement_starts() {
        let cases: [(&[&str], &[usize]); 10] = [
            (
                &["a", "b # it's", "", "echo if for {x} \"it's\"", "c &", "d"],
                &[0, 1, 3, 4, 5],
            ),
            (
                &["#!/bin/bash", "if a; then", "b", "else c; fi", "d"],
                &[1, 4],
            ),
            (&["cat >f <<'EOF'", "it's", "EOF", "d"], &[0, 3]),
            (&["a &&", "b |", "c \\", "d", "e"], &[0, 4]),
            (
                &["echo 'a", "b'", "echo \"$(x \"y", "z\")\"", "e"],
                &[0, 2, 4],
            ),
            (&["f()", "{", "a", "}", "f"], &[0, 4]),
            (
                &[
                    "case $x in",
                    "a) b ;;",
                    "*) for i in 1; do c; done ;;",
                    "esac",
                    "e",
                ],
                &[0, 4],
            ),
            (&["(", "a", ")", "x=$((1 + 2)) y=${#z}", "e"], &[0, 3, 4]),
            (&["while a", "do", "b", "done <f", "e"], &[0, 4]),
            (&["function f {", "a", "}", "x=()", "e"], &[0, 3, 4]),
        ];
        for (items, starts) in cases {
            let owned: Vec<String> = items.iter().map(|item| (*item).into()).collect();
            assert_eq!(
                statements(&owned)
                    .iter()
                    .map(|range| range.start)
                    .collect::<Vec<_>>(),
                starts,
                "{items:?}"
            );
        }
    }

    /// Each is whole statements, with something that looks as if it opened or closed another.
    const TRICKY: &[&str] = &[
        "echo $((1<<2))",
        "((x = 1 << 2))",
        "echo $[1<<2] ${x#<<} $$",
        "a[1<<2]=x",
        "for ((i = 1 << 2; i; i--))\ndo :\ndone",
        "echo { } if do",
        "echo $'it\\'s' ${x:-'}'}",
        "x=(\nif\nfor\n)",
        "cat <<'E F'\nE\nE F",
        "cat <<-\tE<&0\n\tit's\n\tE",
        "cat <<E\n\tE\nE",
        "cat <<A <<\\B | cat\n)\nA\n(\nB",
        "x=$(case a in\nif | for) echo ')' ;;\nesac)",
        "x=$(cat <<E\nbody\nE\n)",
        "echo `echo \"a\"`#b $(echo)#c '\n'",
        "if a; then { b; } fi",
        "{ (a) }",
        "f ( )\n{ :\n}",
        "function g\n{ :\n}",
        "a |& # it's\nb",
        "cat <<<x 2>&1",
    ];

    /// bash is the judge: a statement may start wherever what comes before is a whole script.
    #[test]
    fn statements_start_where_bash_says() {
        let is_whole = |lines: &[String]| {
            let checked = std::process::Command::new("bash")
                .args(["-nc", &lines.join("\n")])
                .output()
                .unwrap();
            checked.status.success() && checked.stderr.is_empty()
        };
        for script in TRICKY {
            let items: Vec<String> = script.lines().chain(["next"]).map(String::from).collect();
            let expected: Vec<_> = (0..items.len())
                .filter(|start| is_whole(&items[..*start]))
                .collect();
            let found: Vec<_> = statements(&items).iter().map(|range| range.start).collect();
            assert_eq!(found, expected, "{script}");
            assert_eq!(found.last(), Some(&(items.len() - 1)), "{script}");
        }
    }
}
