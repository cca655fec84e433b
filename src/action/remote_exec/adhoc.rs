//! What only `exec` and `fetch` have a host run. Each host's shell decides how it is spelled.

use crate::action::Rendering;
use crate::diagnostic::{Error, Result};
use crate::shell::Shell;
use crate::template::Template;
use crate::yaml::Text;

#[derive(Clone)]
pub enum AdhocCode {
    /// A program and its arguments.
    Words(Vec<Word<Text>>),
    /// It prints what is at this path as an archive.
    Archive(Text),
}

#[derive(Clone)]
pub enum Word<T> {
    Literal(String),
    /// It quotes its own values.
    Template(T),
}

impl Word<Text> {
    pub(super) fn compile(&self) -> Result<Word<Template>> {
        Ok(match self {
            Self::Literal(text) => Word::Literal(text.clone()),
            Self::Template(written) => Word::Template(Template::command(written)?),
        })
    }
}

impl Word<Template> {
    pub(super) fn template(&self) -> Option<&Template> {
        match self {
            Self::Literal(_) => None,
            Self::Template(template) => Some(template),
        }
    }
}

pub(super) fn line_of(words: &[Word<Template>], rendering: &Rendering) -> Result<String> {
    let shell = rendering.setting.shell;
    let mut line = Vec::new();
    for word in words {
        line.push(match word {
            Word::Template(template) => rendering.text(template)?,
            Word::Literal(text) => shell.argument(text).map_err(Error::new)?.into_owned(),
        });
    }
    // PowerShell would print a quoted name, and not run it.
    if shell == Shell::PowerShell {
        line.insert(0, "&".into());
    }
    Ok(line.join(" "))
}
