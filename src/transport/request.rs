//! Turns operations into the one line of shell that asks a host for them.

use super::bytes::Bytes;
use super::command::Command;
use super::files::{Probe, Upload};
use super::tree::Tree;

pub enum Operation {
    Run(Command),
    Probe(Probe),
    Upload(Upload),
    Tree(Tree),
}

/// The host's side of the protocol. Each part is sent when it is first needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Core,
    Run,
    Probe,
    Write,
}

impl Library {
    pub fn source(self) -> String {
        without_comments(match self {
            Self::Core => include_str!("sh/core.sh"),
            Self::Run => include_str!("sh/run.sh"),
            Self::Probe => include_str!("sh/probe.sh"),
            Self::Write => include_str!("sh/write.sh"),
        })
    }
}

pub fn without_comments(source: &str) -> String {
    source
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect::<Vec<_>>()
        .join("\n")
}

impl Operation {
    pub fn library(&self) -> Library {
        match self {
            Self::Run(_) => Library::Run,
            Self::Probe(_) => Library::Probe,
            Self::Upload(_) | Self::Tree(_) => Library::Write,
        }
    }

    /// Raw bytes follow its line, where a watcher would read them: so it travels alone.
    pub fn has_payload(&self) -> bool {
        matches!(self, Self::Tree(_)) || matches!(self, Self::Upload(upload) if !upload.is_small())
    }

    /// Adds it to `line`, and returns its payload.
    pub(super) fn encode(&self, line: &mut Line) -> std::io::Result<Vec<Bytes>> {
        match self {
            Self::Run(command) => command.encode(line),
            Self::Probe(probe) => probe.encode(line),
            Self::Upload(upload) => return upload.encode(line),
            Self::Tree(tree) => return tree.encode(line),
        }
        Ok(Vec::new())
    }
}

/// Shell text with no line break in it. Everything that is not ours enters through `word` or
/// `format`.
#[derive(Default)]
pub struct Line(pub Vec<u8>);

impl Line {
    pub fn code(&mut self, code: &str) -> &mut Self {
        self.0.extend_from_slice(code.as_bytes());
        self
    }

    pub fn word(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        self.code(" ").suffix(word)
    }

    /// Continues the last word.
    pub fn suffix(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.code("'");
        for byte in text.as_ref() {
            match byte {
                b'\'' => _ = self.code(r"'\''"),
                b'\n' => _ = self.code(r#"'"$lf_nl"'"#),
                _ => self.0.push(*byte),
            }
        }
        self.code("'")
    }

    /// A word that `printf` turns back into exactly `bytes`.
    pub fn format(&mut self, bytes: &[u8]) -> &mut Self {
        self.code(" '");
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' => _ = self.code(r"\n"),
                b'%' => _ = self.code("%%"),
                b' '..=b'~' if !matches!((index, byte), (_, b'\'' | b'\\') | (0, b'-')) => self.0.push(*byte),
                _ => _ = self.code(&format!("\\{byte:03o}")),
            }
        }
        self.code("'")
    }
}
