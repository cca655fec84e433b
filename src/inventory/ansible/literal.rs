//! The values of an INI inventory. To Ansible each is a Python literal, or else text.

use serde_json::{Map, Number, Value};

use crate::yaml::typed_scalar;

const DEEPEST: usize = 128;

pub fn value(text: &str) -> Value {
    let mut parser = Parser { rest: text };
    match parser.whole() {
        Some(value) => value,
        None => text.into(),
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn whole(&mut self) -> Option<Value> {
        let value = self.tuple(0)?;
        self.is_at_end().then_some(value)
    }

    fn is_at_end(&self) -> bool {
        let rest = self.rest.trim_start();
        rest.is_empty() || rest.starts_with('#')
    }

    fn take(&mut self, mark: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(mark) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// One value, or a list if a comma follows it.
    fn tuple(&mut self, depth: usize) -> Option<Value> {
        let first = self.one(depth)?;
        if !self.take(',') {
            return Some(first);
        }
        let mut items = vec![first];
        items.extend(self.items(depth)?);
        Some(items.into())
    }

    /// Up to a closing bracket or the end.
    fn items(&mut self, depth: usize) -> Option<Vec<Value>> {
        let mut items = Vec::new();
        while !self.is_at_end() && !self.rest.trim_start().starts_with([']', ')']) {
            items.push(self.one(depth)?);
            if !self.take(',') {
                break;
            }
        }
        Some(items)
    }

    fn one(&mut self, depth: usize) -> Option<Value> {
        if depth > DEEPEST {
            return None;
        }
        if self.take('[') {
            let items = self.items(depth + 1)?;
            return self.take(']').then_some(items.into());
        }
        if self.take('(') {
            if self.take(')') {
                return Some(Value::Array(Vec::new()));
            }
            let inner = self.tuple(depth + 1)?;
            return self.take(')').then_some(inner);
        }
        if self.take('{') {
            return self.map(depth + 1);
        }
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(['"', '\'']) {
            return self.quoted().map(Value::from);
        }
        self.word()
    }

    fn map(&mut self, depth: usize) -> Option<Value> {
        let mut fields = Map::new();
        let mut may_have_more = true;
        while !self.take('}') {
            let key = match self.one(depth)? {
                Value::String(text) => text,
                Value::Number(number) => number.to_string(),
                _ => return None,
            };
            if !may_have_more || !self.take(':') {
                return None;
            }
            fields.insert(key, self.one(depth)?);
            may_have_more = self.take(',');
        }
        Some(fields.into())
    }

    /// Python joins texts that follow one another, and keeps a backslash that escapes nothing.
    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        while let Some(quote) = ['"', '\''].into_iter().find(|quote| self.take(*quote)) {
            let mut characters = self.rest.chars();
            loop {
                match characters.next()? {
                    '\\' => match characters.next()? {
                        'n' => text.push('\n'),
                        'r' => text.push('\r'),
                        't' => text.push('\t'),
                        'x' => text.push(code_point(&mut characters, 2)?),
                        'u' => text.push(code_point(&mut characters, 4)?),
                        'U' => text.push(code_point(&mut characters, 8)?),
                        escaped @ ('\\' | '"' | '\'') => text.push(escaped),
                        other => text.extend(['\\', other]),
                    },
                    character if character == quote => break,
                    character => text.push(character),
                }
            }
            self.rest = characters.as_str();
        }
        Some(text)
    }

    fn word(&mut self) -> Option<Value> {
        let is_in_word = |c: char| c.is_alphanumeric() || "+-._".contains(c);
        let rest = self.rest.trim_start_matches(is_in_word);
        let word = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            _ => word.parse::<Number>().ok().map(|_| typed_scalar(word)),
        }
    }
}

fn code_point(characters: &mut std::str::Chars, digits: usize) -> Option<char> {
    let digits: String = characters.take(digits).collect();
    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
}
