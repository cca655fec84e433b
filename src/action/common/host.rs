//! A host, as its answers to one built-in show it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::asking::{LARGEST_EDITED, read_call};
use super::{Thing, ThingKind};
use crate::diagnostic::{Error, Result, error};
use crate::digest::sha256;
use crate::transport::{Findings, Found, HostCall, Kind, QueryBody, Reply, Survey};

/// By path, what the earlier steps of a preview would have written.
pub type PreviewedFiles = HashMap<PathBuf, Arc<[u8]>>;

pub struct Host<'a> {
    pub survey: &'a Survey,
    pub findings: &'a Findings,
    pub owed: Owed,
    pub previewed: &'a PreviewedFiles,
}

/// What state says is to be done anew, although the host cannot show it. Each holds the reason.
pub enum Owed {
    Nothing,
    Reload(String),
    /// A restart, or a download.
    Redo(String),
}

/// A file that is to be edited.
pub struct HostFile {
    pub path: PathBuf,
    pub found: Found,
    /// Empty where it is missing.
    pub content: Arc<[u8]>,
}

impl HostFile {
    pub fn is_missing(&self) -> bool {
        self.found.kind == Kind::Missing
    }

    /// Refuses one that is missing, unless the task has `create`.
    pub fn require(&self, may_create: bool) -> Result<()> {
        if self.is_missing() && !may_create {
            return Err(
                error!("{} is missing", self.path.display()).hint("`create: true` makes it")
            );
        }
        Ok(())
    }
}

/// Each of these panics on what was not asked.
impl Host<'_> {
    /// Whether a survey asks for the content of a file.
    pub fn reads(survey: &Survey, path: &Path) -> bool {
        let asked = QueryBody::Call(read_call(path));
        survey.queries.iter().any(|query| query.body == asked)
    }

    pub fn at(&self, path: &Path) -> Result<&Found> {
        let mut paths = self.survey.probe.paths.iter();
        let position = paths.position(|probed| probed.path == path);
        let found = &self.findings.found[position.expect("the path was asked about")];
        if found.is_hidden {
            return Err(denied("look at", path));
        }
        Ok(found)
    }

    pub fn file(&self, path: &Path) -> Result<HostFile> {
        let mut found = self.at(path)?.clone();
        let content = match self.previewed.get(path) {
            Some(content) => {
                if found.kind == Kind::Missing {
                    found.mode = 0o644;
                }
                found.kind = Kind::File;
                content.clone()
            }
            None => self.content_of(path, &found)?,
        };
        if content.contains(&0) {
            return Err(error!("{} is not a text file", path.display()));
        }
        Ok(HostFile {
            path: path.to_owned(),
            found,
            content,
        })
    }

    fn content_of(&self, path: &Path, found: &Found) -> Result<Arc<[u8]>> {
        let shown = path.display();
        match found.kind {
            Kind::Missing => return Ok(Arc::default()),
            Kind::Unreadable => return Err(denied("read", path)),
            Kind::Folder | Kind::Special => return Err(error!("{shown} is not a regular file")),
            Kind::File if found.size > LARGEST_EDITED => {
                let limit = LARGEST_EDITED >> 20;
                return Err(error!(
                    "{shown} is larger than the {limit} MiB that can be edited"
                ));
            }
            Kind::File => {}
        }
        let asked = read_call(path);
        let content = &self.find_reply(|call| *call == asked)?.stdout;
        if sha256(content) != found.hash {
            return Err(error!("{shown} changed while it was being read"));
        }
        Ok(content[..].into())
    }

    /// An error has the last words of a function that failed.
    pub fn reply(&self, function: &str) -> Result<&Reply> {
        self.find_reply(|call| call.function == function)
    }

    pub fn text(&self, function: &str) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.reply(function)?.stdout))
    }

    /// What only the host can tell of a thing that was just made: a file's hash, or a user's id.
    pub fn content_of_thing(&self, thing: &Thing) -> Option<String> {
        match thing.kind {
            ThingKind::File => Some(self.at(Path::new(&thing.name)).ok()?.hash.clone()),
            ThingKind::User => Some(self.user(&thing.name).ok()??.uid),
            _ => None,
        }
    }

    fn find_reply(&self, is_it: impl Fn(&HostCall) -> bool) -> Result<&Reply> {
        let position = self
            .survey
            .queries
            .iter()
            .position(|query| match &query.body {
                QueryBody::Call(call) | QueryBody::Shared(call) => is_it(call),
                QueryBody::Script(_) => false,
            });
        reply_or_error(&self.findings.replies[position.expect("the function was called")])
    }
}

pub fn reply_or_error(reply: &Reply) -> Result<&Reply> {
    match (reply.status, reply.complaint.as_str()) {
        (0, _) => Ok(reply),
        (status, "") => Err(error!("its check ended with exit status {status}")),
        (_, complaint) => Err(Error::new(complaint)),
    }
}

fn denied(verb: &str, path: &Path) -> Error {
    error!("cannot {verb} {}: Permission denied", path.display())
        .hint("does the task need `become: true`?")
}

/// For an answer that lacks what its function always prints.
pub fn garbled() -> Error {
    error!("the host's answer is garbled")
}

/// The rest of the first line that starts with `label` and a space.
pub fn labelled<'a>(answer: &'a str, label: &str) -> Option<&'a str> {
    answer
        .lines()
        .find_map(|line| line.strip_prefix(label)?.strip_prefix(' '))
}
