//! Showing the user what a command is about to do, and asking.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Invocation, RunOptions};
use crate::action::ThingKey;
use crate::diagnostic::Result;
use crate::report::{self, Diversion, Format, Listing, View};
use crate::run::{Diffs, Event, Mode};
use crate::text::printable;

/// What a preview before a question has found.
pub struct Review {
    pub may_have_work: bool,
    pub listed: HashSet<AtStake>,
}

/// What cannot be undone, and so needs a question. Each is with the name of its host.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum AtStake {
    Hooks(String),
    /// With the parts of the thing's key.
    Pruning(String, Vec<String>),
}

impl AtStake {
    pub fn pruning(host: &str, thing: &ThingKey) -> Self {
        let mut parts = vec![thing.to_string(), thing.name.clone(), thing.part.clone()];
        parts.extend(thing.login.iter().chain(&thing.route).cloned());
        Self::Pruning(host.to_owned(), parts)
    }
}

impl Invocation {
    /// A preview on a copy of state, for the user to approve. It is always text.
    pub fn begin_review(&mut self) -> Result<Self> {
        let options = RunOptions {
            forks: self.options.forks,
            fail_fast: false,
            timings: false,
            format: Format::Text,
        };
        let store = self.store.scratch_copy()?;
        let mode = Mode::Preview(Diffs::Hidden);
        let view = View::Preview(Listing::Work);
        Ok(Self {
            warnings: self.warnings.clone(),
            _diversion: (self.format == Format::Json).then(Diversion::begin),
            ..Self::new(store, self.signals.clone(), options, mode, view)
        })
    }

    pub fn end_review(&mut self, mut preview: Self) -> Review {
        preview.reporter.conclude();
        self.warnings = preview.warnings;
        Review {
            may_have_work: preview.has_work || preview.has_failed,
            listed: preview.listed,
        }
    }

    pub fn tell_of_terraform(&mut self, has_work: bool) {
        self.has_work |= has_work;
        self.reporter.event(&Event::TerraformPlan { has_work });
    }

    pub fn tell_of_unknown_steps(&mut self) {
        self.reporter.event(&Event::UnknownSteps);
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        self.confirm_in_root(question, None)
    }

    pub fn confirm_in_root(&self, question: &str, root: Option<&str>) -> Result<()> {
        let question = match (&self.workspace, root) {
            (Some(workspace), Some(root)) => {
                format!("Workspace {workspace}, root {root}. {question}")
            }
            (Some(workspace), None) => format!("Workspace {workspace}. {question}"),
            (None, _) => question.to_owned(),
        };
        report::confirm(&printable(&question), &|| self.signals.has_come())
    }

    /// Unless the user has approved all of these already.
    pub fn confirm_unless_approved(&self, question: &str, at_stake: &[AtStake]) -> Result<()> {
        if at_stake.iter().all(|it| self.approved.contains(it)) {
            return Ok(());
        }
        self.confirm(question)
    }
}
