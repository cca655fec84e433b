//! The output of recent runs.

use rusqlite::params;

use super::{Scope, Store};
use crate::diagnostic::Result;
use crate::secret;

const KEPT_RUNS: i64 = 20;
const KEPT_BYTES: i64 = 8 << 20;

pub struct Log {
    pub host: String,
    pub play: String,
    pub task: String,
    pub outcome: String,
    pub is_failure: bool,
    pub output: String,
    pub reason: String,
}

pub(super) struct Run {
    scope: i64,
    command: String,
    /// A run is stored with its first log, so that idle ones push out nothing.
    id: Option<i64>,
    bytes: i64,
}

/// A run's id, command and time.
pub type Heading = (i64, String, i64);

impl Store {
    pub fn begin_run(&mut self, scope: &Scope, command: &str) {
        self.run.get_or_insert_with(|| Run { scope: scope.id, command: command.into(), id: None, bytes: 0 });
    }

    /// Past the limit only failures are added, up to twice the limit.
    pub fn log(&mut self, log: &Log) -> Result<()> {
        let Some(run) = self.run.as_mut().filter(|run| run.bytes < KEPT_BYTES * (1 + i64::from(log.is_failure))) else {
            return Ok(());
        };
        let begin = || {
            self.database.insert(
                "INSERT INTO runs (scope, command, time) VALUES (?1, ?2, ?3)",
                params![run.scope, run.command, super::now()],
            )
        };
        run.id = Some(run.id.map_or_else(begin, Ok)?);
        run.bytes += log.output.len() as i64 + 100;
        let values = params![run.id, log.host, log.play, log.task, log.outcome, log.is_failure, log.output, log.reason];
        self.database.execute("INSERT INTO logs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", values).map(drop)
    }

    /// Masks again, since a step may print a value that only a later one shows to be secret.
    pub fn mask_logs(&mut self) -> Result<()> {
        let Some(run) = self.run.as_ref().and_then(|run| run.id) else { return Ok(()) };
        let logs = self.database.rows("SELECT rowid, output FROM logs WHERE run = ?1", [run], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?))
        })?;
        let mut revealing = logs.iter().filter(|(_, output)| secret::is_in(output));
        revealing.try_for_each(|(row, output)| {
            self.database
                .execute("UPDATE logs SET output = ?2 WHERE rowid = ?1", params![row, secret::mask(output)])
                .map(drop)
        })
    }

    pub(super) fn end_run(&mut self) -> Result<()> {
        self.mask_logs()?;
        let Some(run) = self.run.take().and_then(|run| run.id) else { return Ok(()) };
        let prune = "DELETE FROM runs WHERE id < ?1 AND (id <= ?1 - ?2 OR id IN (
            SELECT run FROM (SELECT run, sum(sum(length(output) + 100)) OVER (ORDER BY run DESC) AS bytes FROM logs GROUP BY run) WHERE bytes > ?3))";
        self.database.execute(prune, [run, KEPT_RUNS, KEPT_BYTES]).map(drop)
    }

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
