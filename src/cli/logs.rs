//! `landfall logs`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Exit;
use super::flags::Flags;
use super::project::Project;
use crate::diagnostic::Result;
use crate::inventory::{Absent, Host};
use crate::report;
use crate::state::{Store, show_time};

/// Show the output of recent runs
#[derive(Args)]
#[command(after_help = "Example:\n  landfall logs --failed\n  landfall logs --host web-1 --task join")]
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
    flags: Flags,
}

impl Logs {
    pub fn run(self) -> Result<Exit> {
        let project = Project::load(&self.flags, Absent::IsExpected)?;
        let (store, inventory) = (Store::read(&project.location()?)?, &project.inventory);
        let patterns = self.host.iter().chain(&self.flags.limit).map(|text| inventory.pattern(text));
        let patterns = patterns.collect::<Result<Vec<_>>>()?;
        let is_chosen = |name: &str| {
            let departed = Host { name: name.to_owned(), ..Host::default() };
            let host = inventory.position(name).map_or(&departed, |index| &inventory.hosts[index]);
            patterns.iter().all(|pattern| pattern.matches(host))
        };
        let mut logs = Vec::new();
        for scope in project.scopes(&store, self.playbook.as_deref())? {
            logs.extend(store.logs(&scope)?);
        }
        logs.retain(|(_, log)| {
            is_chosen(&log.host)
                && self.task.as_ref().is_none_or(|task| *task == log.task)
                && (log.is_failure || !self.failed)
        });
        logs.sort_by_key(|((run, ..), _)| *run);
        let runs: Vec<_> = logs.chunk_by(|a, b| a.0 == b.0).collect();
        let runs = &runs[runs.len().saturating_sub(self.runs.unwrap_or(usize::MAX))..];
        let mut titled = HashSet::new();
        for ((run, command, time), log) in runs.iter().copied().flatten() {
            if self.flags.json {
                let fields = json!({"run": run, "started": show_time(*time), "host": log.host, "play": log.play, "task": log.task, "outcome": log.outcome, "output": log.output, "reason": log.reason});
                report::json_line("log", fields);
                continue;
            }
            let title = if titled.insert(run) {
                format!("== run {run}: {command}, {}\n", show_time(*time))
            } else {
                String::new()
            };
            let ending = format!("{}: {}", log.outcome.replace('_', " "), log.reason);
            report::print(
                &(title
                    + &log
                        .output
                        .lines()
                        .chain(ending.lines())
                        .map(|line| format!("{} ({}): {line}\n", log.host, log.task))
                        .collect::<String>()),
            );
        }
        if runs.is_empty() {
            report::notice("no logs match");
        }
        Ok(Exit::Done)
    }
}
