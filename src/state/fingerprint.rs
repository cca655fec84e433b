//! A step's fingerprint as state keeps it: the digests of its parts, in one string.

use std::str::SplitWhitespace;

/// `RENDERED` or `RENDERED|OUTLINE`, each of which is digests with spaces between them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SavedFingerprint(pub(super) Box<str>);

const NOT_RENDERED: &str = "?";

impl SavedFingerprint {
    pub fn new(rendered: Option<&[&str]>, outline: &[&str]) -> Self {
        let mut text = rendered.map_or(NOT_RENDERED.into(), |digests| digests.join(" "));
        if !outline.is_empty() {
            text += "|";
            text += &outline.join(" ");
        }
        Self(text.into())
    }

    /// `None` for a step that was adopted without the results that it reads.
    pub fn rendered(&self) -> Option<SplitWhitespace<'_>> {
        let (rendered, _) = self.halves();
        (rendered != NOT_RENDERED).then(|| rendered.split_whitespace())
    }

    pub fn outline(&self) -> SplitWhitespace<'_> {
        let (_, outline) = self.halves();
        outline.split_whitespace()
    }

    fn halves(&self) -> (&str, &str) {
        self.0.split_once('|').unwrap_or((&self.0, ""))
    }
}
