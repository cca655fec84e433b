//! Joins `inline` items into one script that stops at the first failure and says which it was.
//!
//! Items are lines, and may be halves of an `if` or the inside of a here-document. A check can
//! only go where a statement starts, so this follows just enough shell syntax to find those
//! places. Where it is unsure it finds none, and `set -e` alone applies.

use std::ops::Range;

/// `set -e` passes over a failed `a && b`, so each item's status is checked too, unless the
/// script has turned that off.
const PRELUDE: &str = r#"lf_at=${0%/*}/item; lf_item() { set -- $? "$1"; case $1$- in 0*) ;; *e*) exit "$1" ;; esac; echo "$2" >|"$lf_at"; return "$1"; }; "#;

pub fn script(items: &[String], errexit: bool) -> String {
    let mut lines = items.to_vec();
    for (count, statement) in statements(items).into_iter().enumerate() {
        let prelude =
            if count == 0 { format!("{PRELUDE}{}", if errexit { "set -e; " } else { "" }) } else { String::new() };
        let line = &mut lines[statement.start];
        let after_shebang = if line.starts_with("#!") { line.find('\n').map_or(0, |end| end + 1) } else { 0 };
        line.insert_str(after_shebang, &format!("{prelude}lf_item {}; ", statement.start));
    }
    lines.join("\n")
}

/// The runs of items that each make up whole statements.
pub fn statements(items: &[String]) -> Vec<Range<usize>> {
    let (mut syntax, mut found) = (Syntax::default(), Vec::<Range<usize>>::new());
    for (index, item) in items.iter().enumerate() {
        let is_code = item.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'));
        match found.last_mut() {
            Some(open) if !syntax.is_complete() => open.end = index + 1,
            _ if is_code => found.push(index..index + 1),
            _ => {}
        }
        item.split('\n').for_each(|line| syntax.read(line));
    }
    found
}

#[derive(Default)]
struct Syntax {
    /// What is open, by its closer.
    open: Vec<&'static str>,
    heredocs: std::collections::VecDeque<String>,
    /// The last line ended in an operator, a backslash or a function's `()`.
    continues: bool,
}

impl Syntax {
    fn is_complete(&self) -> bool {
        self.open.is_empty() && self.heredocs.is_empty() && !self.continues
    }

    fn read(&mut self, line: &str) {
        if let Some(delimiter) = self.heredocs.front() {
            if line.trim_start_matches('\t') == delimiter {
                self.heredocs.pop_front();
            }
            return;
        }
        let (mut rest, mut starts_command, mut starts_word) = (line, true, true);
        while let Some(c) = rest.chars().next() {
            let top = self.open.last().copied().unwrap_or("");
            let word = rest.split([' ', '\t', ';', '&', '|', '(', ')', '<', '>']).next().unwrap_or("");
            let mut length = c.len_utf8();
            let was_start = std::mem::replace(&mut starts_word, " \t;&|()".contains(c));
            match c {
                '\'' | '"' | '`' | ')' if top.starts_with(c) => drop(self.open.pop()),
                _ if top == "'" => {}
                '\\' if rest.len() == 1 => return self.continues = true,
                '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
                '$' if rest.starts_with("$(") => {
                    (length, starts_command, starts_word) = (2, true, true);
                    self.open.push(")");
                }
                '`' => self.open.push("`"),
                _ if top == "\"" => {}
                '#' if was_start => break,
                '\'' => self.open.push("'"),
                '"' => self.open.push("\""),
                '(' if rest.starts_with("()") && !line.contains("=()") => {
                    (starts_command, self.continues, rest) = (true, true, &rest[2..]);
                    continue;
                }
                '(' => self.open.push(")"),
                '<' if rest.starts_with("<<<") => length = 3,
                '<' if rest.starts_with("<<") => {
                    let delimiter = rest[2..]
                        .trim_start_matches(['-', ' '])
                        .split([' ', ';', '|', '&', ')', '>'])
                        .next()
                        .unwrap_or("");
                    self.heredocs.push_back(delimiter.replace(['\'', '"', '\\'], ""));
                    length = 2;
                }
                _ if was_start && (starts_command || word == "{") && self.keyword(word, top) => {
                    (starts_command, self.continues, rest) = (true, false, &rest[word.len()..]);
                    continue;
                }
                _ => {}
            }
            if !c.is_whitespace() {
                starts_command = starts_word;
                self.continues = c == '|' || (c == '&' && line[..line.len() - rest.len()].ends_with('&'));
            }
            rest = &rest[length..];
        }
    }

    fn keyword(&mut self, word: &str, top: &str) -> bool {
        match word {
            "if" => self.open.push("fi"),
            "case" => self.open.push("esac"),
            "for" | "while" | "until" | "select" => self.open.push("done"),
            "{" => self.open.push("}"),
            "fi" | "esac" | "done" | "}" if word == top => drop(self.open.pop()),
            "then" | "else" | "elif" | "do" | "!" | "time" => {}
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::statements;

    #[test]
    fn checks_go_only_where_a_statement_starts() {
        let cases: [(&[&str], &[usize]); 10] = [
            (&["a", "b # it's", "", "echo if for {x} \"it's\"", "c &", "d"], &[0, 1, 3, 4, 5]),
            (&["#!/bin/bash", "if a; then", "b", "else c; fi", "d"], &[1, 4]),
            (&["cat >f <<'EOF'", "it's", "EOF", "d"], &[0, 3]),
            (&["a &&", "b |", "c \\", "d", "e"], &[0, 4]),
            (&["echo 'a", "b'", "echo \"$(x \"y", "z\")\"", "e"], &[0, 2, 4]),
            (&["f()", "{", "a", "}", "f"], &[0, 4]),
            (&["case $x in", "a) b ;;", "*) for i in 1; do c; done ;;", "esac", "e"], &[0, 4]),
            (&["(", "a", ")", "x=$((1 + 2)) y=${#z}", "e"], &[0, 3, 4]),
            (&["while a", "do", "b", "done <f", "e"], &[0, 4]),
            (&["function f {", "a", "}", "x=()", "e"], &[0, 3, 4]),
        ];
        for (items, starts) in cases {
            let owned: Vec<String> = items.iter().map(|item| (*item).into()).collect();
            assert_eq!(statements(&owned).iter().map(|range| range.start).collect::<Vec<_>>(), starts, "{items:?}");
        }
    }
}
