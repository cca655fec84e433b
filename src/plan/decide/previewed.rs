//! What the steps of a preview would have done to one host so far, which its checks cannot see.

use std::path::Path;

use super::Verdict;
use crate::action::{Difference, Host, Owed, PreviewedFiles, Reach, Work};
use crate::diagnostic::{Error, Result};
use crate::plan::rerun::Reason;
use crate::playbook::Task;
use crate::transport::{Bytes, Findings, Kind, Survey};

/// It stays empty in a real run.
#[derive(Default)]
pub(super) struct Previewed {
    activity: Activity,
    /// The files whose new content is known.
    files: PreviewedFiles,
    reaches: Vec<Reach>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    #[default]
    Nothing,
    /// Only what runs at every apply.
    Routine,
    Change,
    /// A change that may make anything.
    UnboundedChange,
}

impl Previewed {
    pub fn add_routine(&mut self) {
        self.activity = self.activity.max(Activity::Routine);
    }

    pub fn add_unbounded_change(&mut self) {
        self.activity = Activity::UnboundedChange;
    }

    pub fn add_change(&mut self, difference: &Difference) {
        self.activity = self.activity.max(Activity::Change);
        match difference {
            Difference::Nothing => {}
            Difference::Unknown | Difference::CheckFails(_) => self.add_unbounded_change(),
            Difference::Files(changes) => {
                for change in changes {
                    if let Some(Bytes::Memory(content)) = &change.content {
                        self.files.insert(change.path.clone(), content.clone());
                    }
                    self.reaches.push(Reach::Path(change.path.clone()));
                }
            }
            Difference::Mend(mend) => {
                for edit in &mend.edits {
                    self.files.insert(edit.old.path.clone(), edit.new.clone());
                    self.reaches.push(Reach::Path(edit.old.path.clone()));
                }
                for reach in &mend.reaches {
                    self.add_reach(reach);
                }
            }
        }
    }

    fn add_reach(&mut self, reach: &Reach) {
        match reach {
            Reach::Anything => return self.add_unbounded_change(),
            Reach::Path(path) | Reach::Tree(path) => {
                self.files.retain(|file, _| !file.starts_with(path));
            }
        }
        self.reaches.push(reach.clone());
    }

    /// For a step that may or may not run. After a change, a command may well.
    pub fn add_uncertain(&mut self, task: &Task) {
        if task.is_command() && self.activity >= Activity::Change {
            self.add_unbounded_change();
        } else {
            self.add_routine();
        }
    }

    /// The verdict on a checked step, where these steps may make its host other than it was `found`.
    pub fn overrule(
        &self,
        task: &Task,
        work: &Work,
        host: &Host,
        found: &Result<Difference>,
    ) -> Option<Verdict> {
        if self.activity == Activity::Nothing {
            return None;
        }
        let Work::BuiltIn(work) = work else {
            // There is no telling what a user's check looks at.
            return match found {
                _ if self.activity < Activity::Change => None,
                Ok(Difference::Nothing) => Some(Verdict::KnownAfterApply),
                _ => Some(Verdict::LacksNow(Error::new(Reason::CheckFails))),
            };
        };
        if matches!(host.owed, Owed::Nothing) && self.has_touched(host.survey, host.findings) {
            return Some(Verdict::KnownAfterApply);
        }
        let is_unknown = match found {
            Err(failure) => return Some(Verdict::LacksNow(failure.clone())),
            Ok(Difference::Nothing) => {
                work.wanted.is_absence() && self.activity == Activity::UnboundedChange
            }
            Ok(_) => task.action.only_waits(),
        };
        is_unknown.then_some(Verdict::KnownAfterApply)
    }

    pub fn files(&self) -> &PreviewedFiles {
        &self.files
    }

    /// Whether a built-in has removed or replaced this path, or a folder above it.
    pub fn has_replaced(&self, path: &Path) -> bool {
        let mut reaches = self.reaches.iter();
        reaches.any(|reach| matches!(reach, Reach::Tree(root) if path.starts_with(root)))
    }

    /// Whether a path of the survey will be other than it was found, in a way that is not known.
    fn has_touched(&self, survey: &Survey, findings: &Findings) -> bool {
        for (probed, found) in survey.probe.paths.iter().zip(&findings.found) {
            let path = &probed.path;
            let is_known = self.files.contains_key(path) && Host::reads(survey, path);
            if !is_known
                && self
                    .reaches
                    .iter()
                    .any(|reach| touches(reach, path, found.kind))
            {
                return true;
            }
        }
        false
    }
}

fn touches(reach: &Reach, path: &Path, found: Kind) -> bool {
    let makes_it_as_parent = |inner: &Path| found == Kind::Missing && inner.starts_with(path);
    match reach {
        Reach::Path(changed) => changed == path || makes_it_as_parent(changed),
        Reach::Tree(root) => path.starts_with(root) || makes_it_as_parent(root),
        Reach::Anything => false,
    }
}
