//! The output of recent runs.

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
}

pub struct RunLogs {
    pub id: i64,
    pub command: String,
    pub time: i64,
    pub logs: Vec<Log>,
}

impl Store {
    /// Oldest first.
    pub fn logs(&self, scope: &Scope) -> Result<Vec<RunLogs>> {
        let query =
            "SELECT id, command, time, host, play, task, outcome, is_failure, output, reason
            FROM logs JOIN runs ON run = id WHERE scope = ?1 ORDER BY logs.rowid";
        let mut runs = BTreeMap::new();
        self.database.rows(query, [scope.id], |row| {
            let run = RunLogs {
                id: row.get(0)?,
                command: row.get(1)?,
                time: row.get(2)?,
                logs: Vec::new(),
            };
            runs.entry(run.id).or_insert(run).logs.push(Log {
                host: row.get(3)?,
                play: row.get(4)?,
                task: row.get(5)?,
                outcome: row.get(6)?,
                is_failure: row.get(7)?,
                output: row.get(8)?,
                reason: row.get(9)?,
            });
            Ok(())
        })?;
        Ok(runs.into_values().collect())
    }
}
