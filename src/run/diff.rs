//! `plan --diff`: how the files on a host would change.

use std::fmt::Write;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::worker::Answer;
use crate::plan::Change;
use crate::secret;
use crate::transport::{Bytes, Command, Kind, Operation, quote_path};

const LARGEST: u64 = 256 << 10;
const MOST_FILES: usize = 50;

/// How much of a diff is masked.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    KnownValues,
    /// What goes out may be an old secret, whose value we no longer know.
    OldLines,
    Whole,
}

fn new_text(change: &Change) -> Option<&str> {
    let Some(Bytes::Memory(bytes)) = &change.content else { return None };
    std::str::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() as u64 <= LARGEST && change.found.size <= LARGEST && !text.contains('\0'))
}

fn needs_old(change: &Change) -> bool {
    new_text(change).is_some() && change.found.kind == Kind::File
}

pub fn questions(changes: &[Change]) -> Vec<(Operation, usize)> {
    let read = |change: &Change| Operation::Run(Command::shell(format!("cat {}", quote_path(&change.path))));
    changes
        .iter()
        .take(MOST_FILES)
        .filter(|change| needs_old(change))
        .map(|change| (read(change), LARGEST as usize))
        .collect()
}

/// `old_contents` answer `questions`.
pub fn show(changes: &[Change], old_contents: &[Answer], secrecy: Secrecy) -> String {
    let (mut shown, mut old_contents) = (String::new(), old_contents.iter());
    for change in changes.iter().take(MOST_FILES) {
        let _ = writeln!(
            shown,
            "--- {}{}",
            change.path.display(),
            if change.found.kind == Kind::Missing { " (new)" } else { "" }
        );
        change.details.iter().for_each(|detail| _ = writeln!(shown, "{detail}"));
        let old = needs_old(change)
            .then(|| old_contents.next())
            .flatten()
            .map(|answer| String::from_utf8_lossy(&answer.stdout));
        match new_text(change) {
            _ if change.content.is_none() => {}
            _ if secrecy == Secrecy::Whole => shown += "the content is sensitive\n",
            Some(new) => {
                // landfall makes a file private when it holds a secret, and so do others.
                let is_private = change.found.mode & 0o044 == 0;
                lines(&mut shown, &old.unwrap_or_default(), new, is_private || secrecy == Secrecy::OldLines);
            }
            None => shown += "the content is binary or too large to show\n",
        }
    }
    if changes.len() > MOST_FILES {
        let _ = writeln!(shown, "and {} more", changes.len() - MOST_FILES);
    }
    shown
}

fn lines(shown: &mut String, old: &str, new: &str, hides_old: bool) {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(shown, "{}", hunk.header());
        for line in hunk.iter_changes() {
            let text = if hides_old && line.tag() == ChangeTag::Delete { secret::MASK } else { line.value() };
            let _ = writeln!(shown, "{}{}", line.tag(), text.trim_end_matches('\n'));
        }
    }
}
