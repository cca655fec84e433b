//! `%h` and its kin, `${NAME}` and `~`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::diagnostic::{Result, error};
use crate::{environment, text};

/// What the tokens stand for, for one server.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub alias: &'a str,
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// As ssh has it: the account's name, whatever `USER` says.
pub fn local_user() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| match uzers::get_current_username() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => environment::first_of(&["USER", "LOGNAME"]).unwrap_or("root".into()),
    });
    &NAME
}

impl Tokens<'_> {
    fn value(&self, token: char) -> Option<String> {
        Some(match token {
            'h' => self.host.into(),
            'n' => self.alias.into(),
            'p' => self.port.to_string(),
            'r' => self.user.into(),
            'k' => self.key_alias.unwrap_or(self.alias).into(),
            'd' => home().to_string_lossy().into(),
            'u' => local_user().into(),
            'i' => rustix::process::getuid().as_raw().to_string(),
            'l' => environment::machine_name(),
            'L' => environment::machine_name().split('.').next()?.into(),
            'C' => {
                let whole = format!(
                    "{}{}{}{}",
                    environment::machine_name(),
                    self.host,
                    self.port,
                    self.user
                );
                hex::encode(openssl::sha::sha1(whole.as_bytes()))
            }
            _ => return None,
        })
    }

    /// For what no shell reads. Other tokens stay, and so does the `%%` that tells them from text.
    pub fn partly(&self, written: &str) -> Result<String> {
        let value = |token| match token {
            '%' => Some("%%".into()),
            _ => Some(self.value(token)?.replace('%', "%%")),
        };
        Ok(expand(&expand_variables(written)?, value))
    }

    pub fn text(&self, written: &str) -> String {
        expand(written, |token| self.value(token))
    }

    pub fn path(&self, written: &str) -> Result<PathBuf> {
        let host = self.host.to_lowercase();
        let tokens = Tokens {
            host: &host,
            ..*self
        };
        let expanded = tokens.partly(written)?;
        if expanded.replace("%%", "").contains('%') {
            return Err(error!(
                "`{written}` in the ssh configuration has a `%` token that landfall does not know"
            ));
        }
        Ok(text::resolve(Path::new(""), &expanded.replace("%%", "%")))
    }

    /// For `Match exec`.
    pub fn command(&self, written: &str) -> String {
        expand(written, |token| self.word(token))
    }

    /// It has fewer tokens, so that a `date +%k` in it stays.
    pub fn proxy_command(&self, written: &str) -> String {
        expand(written, |token| match token {
            'h' | 'n' | 'p' | 'r' | 'd' | 'u' => self.word(token),
            _ => None,
        })
    }

    /// A user's name may be anything, so a shell gets it quoted.
    fn word(&self, token: char) -> Option<String> {
        match token {
            'r' => Some(text::quote(self.user).into_owned()),
            _ => self.value(token),
        }
    }
}

/// A token that `value` does not know stays as it is.
pub fn expand(text: &str, value: impl Fn(char) -> Option<String>) -> String {
    let mut expanded = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            expanded.push(character);
            continue;
        }
        let token = characters.next().unwrap_or('%');
        match value(token) {
            Some(value) => expanded += &value,
            None if token == '%' => expanded.push('%'),
            None => expanded.extend(['%', token]),
        }
    }
    expanded
}

/// A `%` in a value is doubled, so that it is taken for no token.
pub fn expand_variables(written: &str) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((name, after)) = after.split_once('}') else {
            return Err(error!("`{written}` in the ssh configuration lacks a `}}`"));
        };
        let Ok(value) = std::env::var(name) else {
            return Err(error!(
                "`{written}` in the ssh configuration needs {name}, which is not set"
            ));
        };
        expanded += before;
        expanded += &value.replace('%', "%%");
        rest = after;
    }
    Ok(expanded + rest)
}
