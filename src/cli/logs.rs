//! `landfall logs`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{JsonFlag, SelectionFlags, load_project};
use crate::diagnostic::Result;
use crate::inventory::{Absent, Host, Inventory, Pattern};
use crate::playbook::is_meant_by;
use crate::report;
use crate::state::Log;
use crate::workflow::Exit;

/// Show the output of recent runs
#[derive(Args)]
#[command(
    after_help = "Example:\n  landfall logs --failed\n  landfall logs --host web-1 --task join"
)]
pub struct Logs {
    /// Only this playbook's
    playbook: Option<PathBuf>,
    /// Only these hosts'
    #[arg(long, value_name = "PATTERN")]
    host: Option<String>,
    /// Only this task's
    #[arg(long)]
    task: Option<String>,
    /// Only failures
    #[arg(long, alias = "failures")]
    failed: bool,
    /// Only the last N runs that match
    #[arg(long, value_name = "N")]
    runs: Option<usize>,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    json: JsonFlag,
}

impl Logs {
    pub fn run(self) -> Result<Exit> {
        let project = load_project(&[&self.selection], Absent::IsExpected)?;
        let store = project.read_state()?;
        let mut patterns = Vec::new();
        for written in self.host.iter().chain(&project.options.limit) {
            patterns.push(project.inventory.pattern(written)?);
        }

        let mut runs = Vec::new();
        for scope in project.chosen_scopes(&store, self.playbook.as_deref())? {
            runs.extend(store.logs(&scope)?);
        }
        for run in &mut runs {
            run.logs.retain(|log| {
                self.wants(log) && is_named(&log.host, &patterns, &project.inventory)
            });
        }
        runs.retain(|run| !run.logs.is_empty());
        runs.sort_by_key(|run| run.id);
        if let Some(last) = self.runs {
            runs.drain(..runs.len().saturating_sub(last));
        }

        for run in &runs {
            report::state::logs(run, self.json.format());
        }
        if runs.is_empty() {
            report::notice("no logs match");
        }
        Ok(Exit::Done)
    }

    fn wants(&self, log: &Log) -> bool {
        let task = self.task.as_ref();
        task.is_none_or(|task| is_meant_by(&log.task, task)) && (log.is_failure || !self.failed)
    }
}

fn is_named(name: &str, patterns: &[Pattern], inventory: &Inventory) -> bool {
    let departed = Host {
        name: name.to_owned(),
        ..Host::default()
    };
    let host = inventory
        .position(name)
        .map_or(&departed, |position| &inventory.hosts[position]);
    patterns.iter().all(|pattern| pattern.matches(host))
}
