//! The output of recent runs.

use std::time::{Duration, Instant};

use rusqlite::params;

use super::database::json;
use super::{SavedResult, Scope, Store};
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
    began: i64,
    /// When a secret was first learned that what is stored has not been searched for.
    unscrubbed: Option<Instant>,
    /// The tasks whose results had to be dropped.
    revealing: Vec<String>,
}

/// A run's id, command and time.
pub type Heading = (i64, String, i64);

impl Store {
    pub fn begin_run(&mut self, scope: &Scope, command: &str) {
        self.run.get_or_insert_with(|| Run {
            scope: scope.id,
            command: command.into(),
            id: None,
            bytes: 0,
            began: super::now(),
            unscrubbed: None,
            revealing: Vec::new(),
        });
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

    /// A step may print a value that only a later one shows to be secret.
    pub fn note_new_secret(&mut self) {
        self.run.iter_mut().for_each(|run| _ = run.unscrubbed.get_or_insert_with(Instant::now));
    }

    /// Not for each secret, since every host may add one.
    pub(super) fn scrub_now_and_then(&mut self) -> Result<()> {
        let since = self.run.as_ref().and_then(|run| run.unscrubbed);
        if since.is_some_and(|since| since.elapsed() > Duration::from_secs(1)) { self.scrub() } else { Ok(()) }
    }

    fn scrub(&mut self) -> Result<()> {
        let Some(Run { id: run, scope, began, unscrubbed: unscrubbed @ Some(_), revealing, .. }) = &mut self.run else {
            return Ok(());
        };
        *unscrubbed = None;
        let query = "SELECT host, play, task, result FROM steps JOIN hosts ON host = id WHERE scope = ?1 AND time >= ?2 AND result IS NOT NULL";
        let results: Vec<(i64, String, String, SavedResult)> = self
            .database
            .rows(query, [*scope, *began], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, json(row, 3)?)))?;
        for (host, play, task, _) in results
            .into_iter()
            .filter(|(.., result)| secret::without(result.value.clone()).as_ref() != Some(&result.value))
        {
            self.database.execute(
                "UPDATE steps SET result = NULL WHERE host = ?1 AND play = ?2 AND task = ?3",
                params![host, play, task],
            )?;
            revealing.push(task);
        }
        let logs = self.database.rows("SELECT rowid, output FROM logs WHERE run = ?1", [*run], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?))
        })?;
        let mut logs = logs.iter().filter(|(_, output)| secret::is_in(output));
        logs.try_for_each(|(row, output)| {
            self.database
                .execute("UPDATE logs SET output = ?2 WHERE rowid = ?1", params![row, secret::mask(output)])
                .map(drop)
        })
    }

    /// Returns the tasks whose results held a secret.
    pub(super) fn end_run(&mut self) -> Result<Vec<String>> {
        self.scrub()?;
        let Some(Run { id: Some(run), revealing, .. }) = self.run.take() else { return Ok(Vec::new()) };
        let prune = "DELETE FROM runs WHERE id < ?1 AND (id <= ?1 - ?2 OR id IN (
            SELECT run FROM (SELECT run, sum(sum(length(output) + 100)) OVER (ORDER BY run DESC) AS bytes FROM logs GROUP BY run) WHERE bytes > ?3))";
        self.database.execute(prune, [run, KEPT_RUNS, KEPT_BYTES]).map(|_| revealing)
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
