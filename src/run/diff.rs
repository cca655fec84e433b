//! `plan --diff`: how the files on a host would change, and what a command would run.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::question::Question;
use crate::action::{Change, CommandWork, Difference, Edit, Work};
use crate::plan::{Due, Plan, Records, Step};
use crate::secret;
use crate::state::HoldsSecret;
use crate::transport::{Bytes, Found, Kind};

const LARGEST: usize = 256 << 10;
const MOST_FILES: usize = 50;
const LINES_AROUND: usize = 3;
const UNFIT: &str = "the content is binary or too large to show\n";
const SENSITIVE: &str = "the content is sensitive\n";

/// How much of a diff is masked.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    KnownValues,
    /// What goes out may be an old secret, whose value we no longer know.
    OldLines,
    Whole,
}

/// `None` where either side is not fit to show.
fn new_text(change: &Change) -> Option<&str> {
    let Some(Bytes::Memory(bytes)) = &change.content else {
        return None;
    };
    if change.found.size > LARGEST as u64 {
        return None;
    }
    as_text(bytes)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    if bytes.len() > LARGEST || bytes.contains(&0) {
        return None;
    }
    std::str::from_utf8(bytes).ok()
}

fn needs_old(change: &Change) -> bool {
    new_text(change).is_some() && change.found.kind == Kind::File
}

/// `with_secrets` are the last names of the files that other steps have put secrets in.
pub fn secrecy(
    plan: &Plan,
    records: &Records,
    step: Step,
    due: &Due,
    with_secrets: &HashSet<OsString>,
) -> Secrecy {
    let stamp = &due.stamp;
    let has_secret = |path: &Path| path.file_name().is_some_and(|it| with_secrets.contains(it));
    let has_secret_of_other = match &due.difference {
        Difference::Files(changes) => changes.iter().any(|it| has_secret(&it.path)),
        Difference::Mend(mend) => mend.edits.iter().any(|it| has_secret(&it.old.path)),
        _ => false,
    };
    if plan.task(step).sensitive {
        Secrecy::Whole
    } else if stamp.holds_secret == HoldsSecret::Yes
        || records.may_replace_secret(step, stamp)
        || has_secret_of_other
    {
        Secrecy::OldLines
    } else {
        Secrecy::KnownValues
    }
}

/// `None` where no file is replaced.
pub fn question(due: &Due) -> Option<Question> {
    let Difference::Files(changes) = &due.difference else {
        return None;
    };
    let replaced = changes
        .iter()
        .take(MOST_FILES)
        .filter(|change| needs_old(change));
    let paths: Vec<_> = replaced.map(|change| change.path.clone()).collect();
    if paths.is_empty() {
        None
    } else {
        Some(Question::OldFiles(paths, LARGEST))
    }
}

/// `old_files` is the answer to `question`.
pub fn show(due: &Due, old_files: &[Vec<u8>], secrecy: Secrecy) -> Option<String> {
    if let Work::Command(work) = &due.rendered.work {
        return Some(show_command(work, secrecy));
    }
    match &due.difference {
        Difference::Nothing => Some(String::new()),
        Difference::Files(changes) => Some(show_changes(changes, old_files, secrecy)),
        Difference::Mend(mend) if !mend.edits.is_empty() => {
            let edits = mend.edits.iter();
            Some(edits.map(|edit| show_edit(edit, secrecy)).collect())
        }
        Difference::Mend(_) | Difference::CheckFails(_) | Difference::Unknown => None,
    }
}

fn show_command(work: &CommandWork, secrecy: Secrecy) -> String {
    if secrecy == Secrecy::Whole {
        return "the command is sensitive\n".into();
    }
    let mut shown = String::new();
    for (name, code) in work.shown_code() {
        if let Some(name) = name {
            shown += &format!("--- {name}\n");
        }
        match as_text(code) {
            Some(text) => shown.extend(text.lines().map(|line| format!("$ {line}\n"))),
            None => shown += UNFIT,
        }
    }
    shown
}

fn show_edit(edit: &Edit, secrecy: Secrecy) -> String {
    let old = &edit.old;
    let mut shown = heading(&old.path, &old.found);
    if secrecy == Secrecy::Whole {
        return shown + SENSITIVE;
    }
    // The lines around an edit are the host's own, and may hold secrets that we do not know.
    let lines_around = 0;
    let new = String::from_utf8_lossy(&edit.new);
    shown += &show_lines(
        &old.content,
        &new,
        hides_old(&old.found, secrecy),
        lines_around,
    );
    shown
}

fn heading(path: &Path, found: &Found) -> String {
    let remark = if found.kind == Kind::Missing {
        " (new)"
    } else {
        ""
    };
    format!("--- {}{remark}\n", path.display())
}

fn show_changes(changes: &[Change], old_files: &[Vec<u8>], secrecy: Secrecy) -> String {
    let mut old_files = old_files.iter();
    let mut shown = String::new();
    for change in changes.iter().take(MOST_FILES) {
        shown += &heading(&change.path, &change.found);
        for detail in &change.details {
            shown += &format!("{detail}\n");
        }
        let old = if needs_old(change) {
            old_files.next()
        } else {
            None
        };
        if change.content.is_some() {
            shown += &show_content(change, old.map_or(&[], Vec::as_slice), secrecy);
        }
    }
    if changes.len() > MOST_FILES {
        shown += &format!("and {} more\n", changes.len() - MOST_FILES);
    }
    shown
}

fn show_content(change: &Change, old: &[u8], secrecy: Secrecy) -> String {
    if secrecy == Secrecy::Whole {
        return SENSITIVE.into();
    }
    let Some(new) = new_text(change) else {
        return UNFIT.into();
    };
    show_lines(old, new, hides_old(&change.found, secrecy), LINES_AROUND)
}

fn hides_old(found: &Found, secrecy: Secrecy) -> bool {
    // landfall makes a file private when it holds a secret, and so do others.
    let is_private = found.mode & 0o044 == 0;
    is_private || secrecy == Secrecy::OldLines
}

fn show_lines(old: &[u8], new: &str, hides_old: bool, lines_around: usize) -> String {
    let old = String::from_utf8_lossy(old);
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&*old, new);
    let mut shown = String::new();
    for hunk in diff
        .unified_diff()
        .context_radius(lines_around)
        .iter_hunks()
    {
        shown += &format!("{}\n", hunk.header());
        for line in hunk.iter_changes() {
            let text = if hides_old && line.tag() == ChangeTag::Delete {
                secret::MASK
            } else {
                line.value()
            };
            shown += &format!("{}{}\n", line.tag(), text.trim_end_matches('\n'));
        }
    }
    shown
}
