//! The output of recent runs.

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

/// A run's id, command and time.
pub type Heading = (i64, String, i64);

impl Store {
    /// Oldest first.
    pub fn logs(&self, scope: &Scope) -> Result<Vec<(Heading, Log)>> {
        let query = "SELECT id, command, time, host, play, task, outcome, is_failure, output, reason FROM logs JOIN runs ON run = id WHERE scope = ?1 ORDER BY logs.rowid";
        self.database.rows(query, [scope.id], |row| {
            let log = Log {
                host: row.get(3)?,
                play: row.get(4)?,
                task: row.get(5)?,
                outcome: row.get(6)?,
                is_failure: row.get(7)?,
                output: row.get(8)?,
                reason: row.get(9)?,
            };
            Ok(((row.get(0)?, row.get(1)?, row.get(2)?), log))
        })
    }
}
