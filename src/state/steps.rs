//! What each task last did on each host.

use rusqlite::params;

use super::database::{json, to_json};
use super::{Scope, Store};
use crate::diagnostic::Result;

#[derive(Clone)]
pub struct Record {
    pub status: Status,
    pub fingerprint: Box<str>,
    /// When it last started, and last set off the tasks below it, by a counter of the host's steps.
    pub ran: u32,
    pub changed: u32,
    pub result: Option<Box<SavedResult>>,
    pub time: i64,
}

/// With its name, by which a hook finds it even if its task has been renamed.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct SavedResult {
    pub name: String,
    pub value: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// Started, with no recorded end.
    Unknown,
    Done,
    Failed,
    /// `creates` or `unless` found nothing to do.
    Skipped,
    Tainted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Tainted => "tainted",
        }
    }

    fn named(name: &str) -> Self {
        [Self::Done, Self::Failed, Self::Skipped, Self::Tainted]
            .into_iter()
            .find(|status| status.name() == name)
            .unwrap_or(Self::Unknown)
    }
}

impl Store {
    /// Calls `each` with the host's row, the play, the task and the record.
    pub fn records(&self, scope: &Scope, mut each: impl FnMut(i64, &str, &str, Record)) -> Result<()> {
        let query = "SELECT host, play, task, status, fingerprint, ran, changed, result, time FROM steps JOIN hosts ON host = id WHERE scope = ?1";
        let read = |row: &rusqlite::Row| {
            let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str()?);
            let record = Record {
                status: Status::named(text(3)?),
                fingerprint: text(4)?.into(),
                ran: row.get(5)?,
                changed: row.get(6)?,
                result: json(row, 7)?,
                time: row.get(8)?,
            };
            each(row.get(0)?, text(1)?, text(2)?, record);
            Ok(())
        };
        self.database.rows(query, [scope.id], read).map(drop)
    }

    pub fn save_record(&mut self, host: i64, play: &str, task: &str, record: Option<&Record>) -> Result<()> {
        let Some(Record { status, fingerprint, ran, changed, result, .. }) = record else {
            return self
                .database
                .execute("DELETE FROM steps WHERE host = ?1 AND play = ?2 AND task = ?3", params![host, play, task])
                .map(drop);
        };
        let values = params![
            host,
            play,
            task,
            status.name(),
            &**fingerprint,
            ran,
            changed,
            result.as_ref().map(to_json),
            super::now()
        ];
        self.database
            .execute("INSERT OR REPLACE INTO steps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)", values)
            .map(drop)
    }

    pub fn clear_records(&mut self, host: i64) -> Result<()> {
        self.database.execute("DELETE FROM steps WHERE host = ?1", [host]).map(drop)
    }
}
