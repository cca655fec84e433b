//! A call of one of our own shell functions on a host.

use std::path::{Path, PathBuf};

/// Its arguments reach the function as text, and by no command line.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostCall {
    pub library: Library,
    pub function: &'static str,
    pub arguments: Vec<Argument>,
}

/// The files that a function needs, in each language that has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Library {
    pub(super) sh: &'static [&'static str],
    pub(super) powershell: &'static [&'static str],
}

/// A function's name tells its calls apart, and its source is long.
impl std::hash::Hash for Library {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Argument {
    Text(Vec<u8>),
    /// The host expands a `~USER` at its start.
    Path(PathBuf),
}

impl Library {
    pub const NONE: Self = Self::of_sh(&[]);

    pub const fn of_sh(sh: &'static [&'static str]) -> Self {
        Self {
            sh,
            powershell: &[],
        }
    }

    /// Their functions have the same names, arguments and answers.
    pub const fn and_powershell(self, powershell: &'static [&'static str]) -> Self {
        Self { powershell, ..self }
    }

    pub fn call(self, function: &'static str) -> HostCall {
        HostCall {
            library: self,
            function,
            arguments: Vec::new(),
        }
    }
}

impl HostCall {
    pub fn text(mut self, text: impl AsRef<[u8]>) -> Self {
        self.arguments.push(Argument::Text(text.as_ref().to_vec()));
        self
    }

    /// The function gets an empty argument for `None`.
    pub fn optional(self, text: Option<impl ToString>) -> Self {
        self.text(text.map(|text| text.to_string()).unwrap_or_default())
    }

    /// The function gets `yes`, or an empty argument.
    pub fn flag(self, is_set: bool) -> Self {
        self.text(if is_set { "yes" } else { "" })
    }

    pub fn texts(mut self, texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        for text in texts {
            self = self.text(text);
        }
        self
    }

    pub fn path(mut self, path: &Path) -> Self {
        self.arguments.push(Argument::Path(path.to_owned()));
        self
    }
}
