//! The hosts in state that a `state` command is about.

use std::path::Path;

use super::project::Project;
use crate::diagnostic::{Error, Result, error};
use crate::inventory::{Host, Pattern};

/// Those that a pattern names, within `--limit`.
pub struct Selection<'a> {
    pub written: &'a str,
    pub(super) pattern: Pattern,
    limit: Option<Pattern>,
    /// Only in its records.
    pub playbook: Option<&'a Path>,
}

impl<'a> Selection<'a> {
    pub fn new(project: &Project, written: &'a str, playbook: Option<&'a Path>) -> Result<Self> {
        Ok(Self {
            written,
            pattern: Pattern::parse(written)?,
            limit: project.limit()?,
            playbook,
        })
    }

    pub(super) fn is_in_limit(&self, host: &Host) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.matches(host))
    }

    pub(super) fn matches(&self, host: &Host) -> bool {
        self.pattern.matches(host) && self.is_in_limit(host)
    }

    /// For one that has matched none of `known`, the hosts in state.
    pub(super) fn unknown_among(&self, known: &[Host]) -> Error {
        let names = known.iter().map(|host| &host.name);
        error!("the state knows no host `{}`", self.written).suggest(self.written, names)
    }

    /// `known` are the hosts in state.
    pub(super) fn check(&self, known: &[Host], project: &Project) -> Result<()> {
        self.pattern.refuse_ambiguity(known.iter())?;
        let Some(limit) = &self.limit else {
            return Ok(());
        };
        limit
            .check(known.iter(), project.inventory.groups.keys())
            .map_err(|failure| failure.context("--limit"))
    }
}
