//! Walks through a script, and keeps track of what is open. It knows POSIX sh and bash.

use std::ops::Range;

#[derive(Clone, PartialEq)]
pub(super) enum Open {
    SingleQuotes,
    /// bash's `$'...'`.
    EscapingQuotes,
    DoubleQuotes,
    Backticks,
    /// `$(...)`.
    Substitution,
    Subshell,
    /// `name=(...)`, whose words are no commands.
    Array,
    /// `${name:-...}` and its kin, in which quotes work.
    ParameterWord,
    /// Any other `${...}`, parts of which bash may take for arithmetic.
    Parameter,
    /// One bracket of an expression in which `<<` shifts, by its closer.
    Arithmetic(char),
    /// bash's `[[ ... ]]`.
    Test,
    Comment,
    Heredoc(Heredoc),
    /// `if`, `case`, a loop or a group, by its closing word.
    Compound(&'static str),
}

#[derive(Clone, PartialEq)]
pub(super) struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
    /// Its delimiter is not quoted, so `$`, backticks and backslashes work in it.
    pub expands: bool,
    pub opener: Range<usize>,
}

pub struct Lexer<'a> {
    text: &'a str,
    pub(super) position: usize,
    pub(super) open: Vec<Open>,
    /// Here-documents whose bodies start after this line.
    announced: Vec<Heredoc>,
    /// Each finished here-document, and the line that ended it.
    pub(super) ended: Vec<(Heredoc, Range<usize>)>,
    at_word_start: bool,
    at_command_start: bool,
    /// What was read last needs more: a pipe, `&&`, a function's name, an escaped line break.
    continues: bool,
}

const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            position: 0,
            open: Vec::new(),
            announced: Vec::new(),
            ended: Vec::new(),
            at_word_start: true,
            at_command_start: true,
            continues: false,
        }
    }

    /// It stops past `offset` where a token lies across it.
    pub fn advance_to(&mut self, offset: usize) {
        while let Some(next) = self.rest().chars().next()
            && self.position < offset
        {
            self.position += self.read(next);
        }
    }

    pub fn is_between_statements(&self) -> bool {
        self.open.is_empty() && self.announced.is_empty() && !self.continues
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// Reads the token that starts with `next`, and returns its length.
    fn read(&mut self, next: char) -> usize {
        let length = match self.open.last() {
            Some(Open::Heredoc(heredoc)) if heredoc.expands => self
                .read_heredoc_end()
                .or_else(|| self.read_expansion(next)),
            Some(Open::Heredoc(_)) => self.read_heredoc_end(),
            Some(Open::Comment) if next == '\n' => self.close(0),
            Some(Open::Comment) => None,
            Some(Open::SingleQuotes | Open::EscapingQuotes) if next == '\'' => self.close(1),
            Some(Open::EscapingQuotes) if next == '\\' => Some(self.escape_length()),
            Some(Open::SingleQuotes | Open::EscapingQuotes) => None,
            Some(Open::DoubleQuotes) if next == '"' => self.close(1),
            Some(Open::DoubleQuotes) => self.read_expansion(next),
            Some(Open::Parameter | Open::ParameterWord) if next == '}' => self.close(1),
            Some(Open::Parameter | Open::ParameterWord) => self.read_quoting(next),
            Some(Open::Arithmetic(closer)) if next == *closer => self.close(1),
            Some(Open::Arithmetic(_)) if next == '(' => self.begin(Open::Arithmetic(')'), 1),
            Some(Open::Arithmetic(_)) if next == '[' => self.begin(Open::Arithmetic(']'), 1),
            Some(Open::Arithmetic(_)) => self.read_quoting(next),
            _ => self.read_command(next),
        };
        length.unwrap_or(next.len_utf8())
    }

    fn begin(&mut self, open: Open, length: usize) -> Option<usize> {
        self.open.push(open);
        Some(length)
    }

    fn begin_commands(&mut self, open: Open, length: usize) -> Option<usize> {
        self.at_word_start = true;
        self.at_command_start = true;
        self.begin(open, length)
    }

    fn close(&mut self, length: usize) -> Option<usize> {
        self.open.pop();
        Some(length)
    }

    /// A substitution is part of a word, which goes on after it.
    fn close_substitution(&mut self) -> Option<usize> {
        self.at_word_start = false;
        self.at_command_start = false;
        self.close(1)
    }

    fn escape_length(&self) -> usize {
        1 + self.rest()[1..].chars().next().map_or(0, char::len_utf8)
    }

    /// What works between double quotes too.
    fn read_expansion(&mut self, next: char) -> Option<usize> {
        let rest = self.rest();
        match next {
            '\\' => Some(self.escape_length()),
            '`' if self.open.last() == Some(&Open::Backticks) => self.close_substitution(),
            '`' => self.begin_commands(Open::Backticks, 1),
            '$' if rest.starts_with("$$") => Some(2),
            '$' if rest.starts_with("$((") => self.begin(Open::Arithmetic(')'), 2),
            '$' if rest.starts_with("$[") => self.begin(Open::Arithmetic(']'), 2),
            '$' if rest.starts_with("$(") => self.begin_commands(Open::Substitution, 2),
            '$' if rest.starts_with("${") => self.begin(parameter(&rest[2..]), 2),
            _ => None,
        }
    }

    fn read_quoting(&mut self, next: char) -> Option<usize> {
        // In "${name:-it's}" the apostrophe is an ordinary character.
        let around = self
            .open
            .iter()
            .rfind(|open| !matches!(open, Open::Parameter | Open::ParameterWord));
        let is_quoted = matches!(around, Some(Open::DoubleQuotes | Open::Heredoc(_)));
        match next {
            '"' => self.begin(Open::DoubleQuotes, 1),
            '\'' if !is_quoted => self.begin(Open::SingleQuotes, 1),
            '$' if !is_quoted && self.rest().starts_with("$'") => {
                self.begin(Open::EscapingQuotes, 2)
            }
            _ => self.read_expansion(next),
        }
    }

    fn read_command(&mut self, next: char) -> Option<usize> {
        match next {
            ' ' | '\t' => self.at_word_start = true,
            '\n' => self.end_line(),
            '#' if self.at_word_start => self.open.push(Open::Comment),
            '\\' if self.rest().starts_with("\\\n") => {
                self.continues = true;
                return Some(2);
            }
            _ if WORD_ENDS.contains(&next) => return self.read_operator(next),
            _ => return self.read_word(next),
        }
        None
    }

    fn end_line(&mut self) {
        self.at_word_start = true;
        self.at_command_start = true;
        self.open
            .extend(self.announced.drain(..).rev().map(Open::Heredoc));
    }

    fn read_operator(&mut self, next: char) -> Option<usize> {
        let rest = self.rest();
        let follows_assignment = self.text[..self.position].ends_with('=');
        self.at_word_start = true;
        self.at_command_start = !matches!(next, '<' | '>');
        self.continues = next == '|' || rest.starts_with("&&");
        match next {
            '&' if rest.starts_with("&&") => Some(2),
            '|' if rest.starts_with("|&") => Some(2),
            '<' if rest.starts_with("<<<") => Some(3),
            '<' if rest.starts_with("<<") => Some(self.announce_heredoc()),
            '(' if follows_assignment => self.begin(Open::Array, 1),
            '(' if rest.starts_with("((") => self.begin(Open::Arithmetic(')'), 1),
            '(' if rest[1..].trim_start_matches(' ').starts_with(')') => {
                self.continues = true;
                rest.find(')').map(|end| end + 1)
            }
            '(' => self.begin(Open::Subshell, 1),
            ')' => match self.open.last() {
                Some(Open::Substitution) => self.close_substitution(),
                Some(Open::Subshell | Open::Array) => self.close(1),
                // It ends a pattern of `case`.
                _ => None,
            },
            _ => None,
        }
    }

    fn read_word(&mut self, next: char) -> Option<usize> {
        self.continues = false;
        let is_in_test = self.open.last() == Some(&Open::Test);
        if is_in_test && self.at_word_start && self.rest().starts_with("]]") {
            self.at_command_start = false;
            return self.close(2);
        }
        let holds_commands = !is_in_test && self.open.last() != Some(&Open::Array);
        let may_be_keyword = self.at_word_start && self.at_command_start && holds_commands;
        if may_be_keyword && let Some(length) = self.read_keyword() {
            return Some(length);
        }
        self.at_word_start = false;
        self.at_command_start = false;
        if may_be_keyword && let Some(length) = self.subscript_start() {
            return self.begin(Open::Arithmetic(']'), length);
        }
        self.read_quoting(next)
    }

    /// The length of `name[`, with which an assignment to an array starts.
    fn subscript_start(&self) -> Option<usize> {
        let after_name = self
            .rest()
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name_length = self.rest().len() - after_name.len();
        (name_length > 0 && after_name.starts_with('[')).then_some(name_length + 1)
    }

    fn read_keyword(&mut self) -> Option<usize> {
        let rest = self.rest();
        let (word, after) = rest.split_at(
            rest.find(|c| WORD_ENDS.contains(&c) || c == '`')
                .unwrap_or(rest.len()),
        );
        if matches!(self.open.last(), Some(Open::Compound(closer)) if *closer == word) {
            return self.close(word.len());
        }
        let is_case_pattern = after.trim_start_matches(' ').starts_with([')', '|']);
        match word {
            _ if is_case_pattern => None,
            "if" => self.begin(Open::Compound("fi"), word.len()),
            "case" => self.begin(Open::Compound("esac"), word.len()),
            "for" | "select" | "until" | "while" => self.begin(Open::Compound("done"), word.len()),
            "{" => self.begin(Open::Compound("}"), word.len()),
            "[[" => self.begin(Open::Test, word.len()),
            "then" | "else" | "elif" | "do" | "!" | "time" => Some(word.len()),
            "function" => {
                self.continues = true;
                let after_name = after
                    .trim_start_matches([' ', '\t'])
                    .trim_start_matches(|c| !WORD_ENDS.contains(&c));
                Some(rest.len() - after_name.len())
            }
            _ => None,
        }
    }

    fn announce_heredoc(&mut self) -> usize {
        let after_operator = &self.rest()[2..];
        let word = after_operator
            .strip_prefix('-')
            .unwrap_or(after_operator)
            .trim_start_matches([' ', '\t']);
        let (delimiter, word_length) = unquote_word(word);
        let length = self.rest().len() - word.len() + word_length;
        self.announced.push(Heredoc {
            strips_tabs: after_operator.starts_with('-'),
            expands: delimiter.len() == word_length,
            delimiter,
            opener: self.position..self.position + length,
        });
        length
    }

    fn read_heredoc_end(&mut self) -> Option<usize> {
        let Some(Open::Heredoc(heredoc)) = self.open.last() else {
            return None;
        };
        let line_above = self.text[..self.position].strip_suffix('\n')?;
        let backslashes = line_above.len() - line_above.trim_end_matches('\\').len();
        if heredoc.expands && backslashes % 2 == 1 {
            return None;
        }
        let whole_line = self.rest().split_inclusive('\n').next()?;
        let line = whole_line.strip_suffix('\n').unwrap_or(whole_line);
        let compared = if heredoc.strips_tabs {
            line.trim_start_matches('\t')
        } else {
            line
        };
        if compared != heredoc.delimiter {
            return None;
        }
        self.ended
            .push((heredoc.clone(), self.position..self.position + line.len()));
        self.close(whole_line.len())
    }
}

/// What a `${` opens, going by the text after it.
fn parameter(text: &str) -> Open {
    let after_name = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let operator = after_name.strip_prefix(':').unwrap_or(after_name);
    let takes_word =
        operator.starts_with(['-', '=', '+', '?']) || after_name.starts_with(['#', '%']);
    if takes_word && after_name.len() < text.len() {
        Open::ParameterWord
    } else {
        Open::Parameter
    }
}

/// The first word of `text` without its quotes and backslashes, and its length as written.
fn unquote_word(text: &str) -> (String, usize) {
    let mut word = String::new();
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\') => word.extend(chars.next().map(|(_, escaped)| escaped)),
            (None, _) if WORD_ENDS.contains(&c) => return (word, at),
            _ => word.push(c),
        }
    }
    (word, text.len())
}
