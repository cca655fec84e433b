//! Recent runs, and their output.

use std::collections::BTreeMap;

use super::{Scope, Store};
use crate::diagnostic::Result;

pub struct Log {
    pub host: String,
    pub play: String,
    pub task: String,
    pub outcome: String,
    pub is_failure: bool,
    pub output: String,
    pub reason: String,
    /// An older release noted neither.
    pub ended: Option<i64>,
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy)]
pub enum RunOutcome {
    Done,
    Failed,
    Interrupted,
}

impl RunOutcome {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

pub struct RunLogs {
    pub id: i64,
    pub playbook: String,
    pub command: String,
    pub time: i64,
    pub who: Option<String>,
    pub git_commit: Option<String>,
    /// `None` if it has not ended, was killed, or is an older release's.
    pub outcome: Option<String>,
    pub logs: Vec<Log>,
}

impl Store {
    /// Oldest first.
    pub fn logs(&self, scope: &Scope) -> Result<Vec<RunLogs>> {
        let mut runs = BTreeMap::new();
        let query = "SELECT id, command, time, who, git_commit, outcome FROM runs WHERE scope = ?1";
        self.database.rows(query, [scope.id], |row| {
            let run = RunLogs {
                id: row.get(0)?,
                playbook: scope.playbook.clone(),
                command: row.get(1)?,
                time: row.get(2)?,
                who: row.get(3)?,
                git_commit: row.get(4)?,
                outcome: row.get(5)?,
                logs: Vec::new(),
            };
            runs.insert(run.id, run);
            Ok(())
        })?;
        let query =
            "SELECT run, host, play, task, outcome, is_failure, output, reason, ended, seconds
            FROM logs WHERE run IN (SELECT id FROM runs WHERE scope = ?1) ORDER BY rowid";
        self.database.rows(query, [scope.id], |row| {
            // A run may have begun since the first query.
            if let Some(run) = runs.get_mut(&row.get(0)?) {
                run.logs.push(Log {
                    host: row.get(1)?,
                    play: row.get(2)?,
                    task: row.get(3)?,
                    outcome: row.get(4)?,
                    is_failure: row.get(5)?,
                    output: row.get(6)?,
                    reason: row.get(7)?,
                    ended: row.get(8)?,
                    seconds: row.get(9)?,
                });
            }
            Ok(())
        })?;
        Ok(runs.into_values().collect())
    }
}
