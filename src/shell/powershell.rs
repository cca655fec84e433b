//! Enough of PowerShell's syntax to know where a quoted value stays text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::values::{AS_NUMBER, Hazard};

/// PowerShell takes typographic quotes for plain ones.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
const DOUBLE_QUOTES: [char; 4] = ['"', '\u{201c}', '\u{201d}', '\u{201e}'];

/// Unquoted, it would be read as a number that is spelled otherwise, as `1.10`, `007` and `1kb` are.
pub fn changes_as_number(text: &str) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?i)[+-]?(0x[0-9a-f]+|0b[01]+|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)(u?[lsy]|[und])?([kmgtp]b)?$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    NUMBER.is_match(text)
        && !text
            .parse::<f64>()
            .is_ok_and(|number| number.to_string() == text)
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        if SINGLE_QUOTES.contains(&character) {
            quoted.push(character);
        }
        quoted.push(character);
    }
    quoted + "'"
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    /// Also those of a `$(...)`, in which quoting starts afresh.
    Parentheses,
    SingleQuotes,
    DoubleQuotes,
    HereString(char),
    LineComment,
    BlockComment,
    /// After `--%`, the rest of the line goes to a program as it is.
    Verbatim,
    BracedVariable,
}

struct Lexer<'a> {
    script: &'a str,
    position: usize,
    open: Vec<Open>,
}

impl<'a> Lexer<'a> {
    fn new(script: &'a str) -> Self {
        Self {
            script,
            position: 0,
            open: Vec::new(),
        }
    }

    /// It passes `end` where that is inside a token, as after a backtick.
    fn advance_to(&mut self, end: usize) {
        while self.position < end {
            for _ in 0..self.take_token() {
                self.position += self.rest().chars().next().map_or(0, char::len_utf8);
            }
        }
    }

    fn rest(&self) -> &'a str {
        &self.script[self.position..]
    }

    /// Notes what the next token opens or closes, and returns how many characters it has.
    fn take_token(&mut self) -> usize {
        let rest = self.rest();
        match self.open.last() {
            None | Some(Open::Parentheses) => self.take_code(),
            Some(Open::SingleQuotes) if rest.starts_with(SINGLE_QUOTES) => self.close(1),
            Some(Open::DoubleQuotes) if rest.starts_with(DOUBLE_QUOTES) => self.close(1),
            Some(Open::DoubleQuotes | Open::BracedVariable) if rest.starts_with('`') => 2,
            Some(Open::DoubleQuotes) if rest.starts_with("$(") => self.enter(Open::Parentheses, 2),
            Some(Open::HereString(quote)) if rest.starts_with(&format!("\n{quote}@")) => {
                self.close(3)
            }
            Some(Open::LineComment | Open::Verbatim) if rest.starts_with('\n') => self.close(1),
            Some(Open::BlockComment) if rest.starts_with("#>") => self.close(2),
            Some(Open::BracedVariable) if rest.starts_with('}') => self.close(1),
            Some(_) => 1,
        }
    }

    fn take_code(&mut self) -> usize {
        let rest = self.rest();
        let before = &self.script[..self.position];
        let is_inside_word =
            before.ends_with(|c: char| c.is_alphanumeric() || r"_-./\:".contains(c));
        let mut characters = rest.chars();
        match (characters.next(), characters.next()) {
            (Some('`'), _) => 2,
            (Some('@'), Some(quote @ ('\'' | '"'))) if !is_inside_word => {
                self.enter(Open::HereString(quote), 2)
            }
            (Some('<'), Some('#')) => self.enter(Open::BlockComment, 2),
            (Some('$'), Some('{')) => self.enter(Open::BracedVariable, 2),
            (Some('#'), _) if !is_inside_word => self.enter(Open::LineComment, 1),
            (Some('('), _) => self.enter(Open::Parentheses, 1),
            (Some(')'), _) => self.close(1),
            _ if rest.starts_with("--%") => self.enter(Open::Verbatim, 3),
            _ if rest.starts_with(SINGLE_QUOTES) => self.enter(Open::SingleQuotes, 1),
            _ if rest.starts_with(DOUBLE_QUOTES) => self.enter(Open::DoubleQuotes, 1),
            _ => 1,
        }
    }

    fn enter(&mut self, open: Open, length: usize) -> usize {
        self.open.push(open);
        length
    }

    fn close(&mut self, length: usize) -> usize {
        self.open.pop();
        length
    }

    fn hazard_for_quoted(&self, value: &Range<usize>) -> Option<&'static str> {
        if self.position > value.start {
            return Some("right after a backtick or `@`");
        }
        if let Some(place) = self.hazardous_place() {
            return Some(place);
        }
        // PowerShell finds the end of a `$(...)` in a string by counting, whatever is quoted.
        if self.open.contains(&Open::DoubleQuotes)
            && self.script[value.clone()].contains(['(', ')'])
        {
            return Some("inside a string's `$(...)`");
        }
        touches_other_text(self.script, value)
            .then_some("and the text that touches it as separate words")
    }

    fn hazard_for_plain(&self, value: &Range<usize>) -> Option<&'static str> {
        let neighbours = [
            self.script[..value.start].chars().next_back(),
            self.script[value.end..].chars().next(),
        ];
        let is_whole_word =
            self.hazardous_place().is_none() && neighbours.into_iter().flatten().all(is_boundary);
        (is_whole_word && changes_as_number(&self.script[value.clone()])).then_some(AS_NUMBER)
    }

    /// Where it stands, if a quote would not start a string there.
    fn hazardous_place(&self) -> Option<&'static str> {
        Some(match self.open.last()? {
            Open::Parentheses => return None,
            Open::SingleQuotes | Open::DoubleQuotes => "between quotes",
            Open::HereString(_) => "inside a here-string",
            Open::LineComment | Open::BlockComment => "in a comment",
            Open::Verbatim => "after `--%`",
            Open::BracedVariable => "inside `${...}`",
        })
    }
}

pub fn ends_between_quotes(line: &str) -> bool {
    let mut lexer = Lexer::new(line);
    lexer.advance_to(line.len());
    matches!(
        lexer.open.last(),
        Some(Open::SingleQuotes | Open::DoubleQuotes)
    )
}

pub fn find_hazard(script: &str, values: &[Range<usize>]) -> Option<Hazard> {
    let mut lexer = Lexer::new(script);
    for (value, range) in values.iter().enumerate() {
        lexer.advance_to(range.start);
        let place = if script[range.clone()].starts_with('\'') {
            lexer.hazard_for_quoted(range)
        } else {
            lexer.hazard_for_plain(range)
        };
        if let Some(place) = place {
            return Some(Hazard { value, place });
        }
    }
    None
}

fn is_boundary(character: char) -> bool {
    character.is_whitespace() || "(){}[];,|&=+".contains(character)
}

/// `C:\'a b'\c` is one argument, but `'a b'\c` is two, and `'a''b'` has a quote in it.
fn touches_other_text(script: &str, value: &Range<usize>) -> bool {
    let (before, after) = (&script[..value.start], &script[value.end..]);
    if before.ends_with(SINGLE_QUOTES)
        || before.ends_with(DOUBLE_QUOTES)
        || after.starts_with(SINGLE_QUOTES)
    {
        return true;
    }
    let starts_word = before.chars().next_back().is_none_or(is_boundary);
    let is_method_call = after.strip_prefix('.').is_some_and(|member| {
        member
            .trim_start_matches(char::is_alphanumeric)
            .starts_with('(')
    });
    starts_word && !is_method_call && !after.chars().next().is_none_or(is_boundary)
}

#[cfg(test)]
mod tests {
    use super::{find_hazard, quote};

    /// `script` has the value in place of VALUE.
    fn place(script: &str) -> Option<&'static str> {
        let value = quote("it's ) $x");
        let start = script.find("VALUE").unwrap();
        let span = start..start + value.len();
        find_hazard(&script.replace("VALUE", &value), &[span]).map(|hazard| hazard.place)
    }

    #[test]
    fn value_is_text_where_a_string_can_start() {
        for script in [
            "echo VALUE",
            r#"copy "C:\a\" VALUE; echo 'it''s'"#,
            "echo \"a`\"b\" VALUE # it's",
            "# it's\necho a#b VALUE",
            "<# \" #> $x = @{a=VALUE}",
            "@'\nit's\n'@ + VALUE.Trim()",
            r"dir C:\VALUE\logs",
        ] {
            assert_eq!(place(script), None, "{script}");
        }
    }

    #[test]
    fn plain_value_is_refused_only_where_it_would_become_another_number() {
        let is_refused = |before: &str, value: &str| {
            let span = before.len()..before.len() + value.len();
            find_hazard(&format!("{before}{value}"), &[span]).is_some()
        };
        for value in ["1.10", "0123", "0x10", "1kb", "1e3", "12345678901234567891"] {
            assert!(is_refused("echo ", value), "{value}");
            assert!(
                !is_refused("echo v", value) && !is_refused("echo \" ", value),
                "{value}"
            );
        }
        for value in ["0", "8080", "-1", "1.5", "10.0.0.10", "1.2.0"] {
            assert!(!is_refused("echo ", value), "{value}");
        }
    }

    #[test]
    fn value_is_refused_where_its_quotes_mean_something_else() {
        for (script, expected) in [
            ("echo \"a\nVALUE\"", "between quotes"),
            ("echo \u{201c}VALUE\u{201d}", "between quotes"),
            ("echo 'a VALUE'", "between quotes"),
            ("@\"\nVALUE\n\"@", "here-string"),
            ("echo a # VALUE", "comment"),
            ("icacls --% VALUE", "--%"),
            ("echo `VALUE", "backtick"),
            ("echo \"$(echo VALUE)\"", "$(...)"),
            (r"dir VALUE\logs", "separate words"),
            ("dir VALUE.txt", "separate words"),
            ("dir 'a'VALUE", "separate words"),
        ] {
            assert!(
                place(script).is_some_and(|it| it.contains(expected)),
                "{script}"
            );
        }
    }
}
