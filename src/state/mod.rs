//! What has been done: an SQLite database in a folder, or a working copy of one kept in S3.

mod database;
mod fingerprint;
mod hooks;
mod hosts;
mod journal;
mod lock;
mod logs;
mod pins;
mod remote;
mod removals;
mod s3;
mod steps;
mod transfer;
mod working_copy;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostic::{Result, error};
use crate::digest::Key;
use database::Database;
pub use fingerprint::SavedFingerprint;
pub use hooks::{SavedHooks, SavedLogin, SavedPlay, SavedTask};
pub use hosts::{Description, HostEntry, SavedHost, Scope};
use journal::Journal;
pub use logs::{Log, RunLogs};
pub use pins::Pin;
use remote::Remote;
pub use removals::Removal;
pub use steps::{History, HoldsSecret, Record, SavedResult, Status};
pub use transfer::Overwrite;

#[derive(Clone)]
pub struct Location {
    /// Where a local state is, and where the working copy of a remote one is kept.
    pub folder: PathBuf,
    /// `s3://BUCKET/PREFIX`.
    pub url: Option<String>,
    pub workspace: String,
}

impl Location {
    /// `state.db`, or `state-staging.db` in the workspace `staging`.
    fn file_name(&self, stem: &str, extension: &str) -> String {
        let escape = |c: char| {
            if c.is_ascii_alphanumeric() || "-_".contains(c) { c.to_string() } else { format!("+{:x}", u32::from(c)) }
        };
        match self.workspace.as_str() {
            "default" => format!("{stem}.{extension}"),
            workspace => format!("{stem}-{}.{extension}", workspace.chars().map(escape).collect::<String>()),
        }
    }

    fn database_in(&self, folder: &Path) -> PathBuf {
        folder.join(self.file_name("state", "db"))
    }
}

/// How to wait for another writer.
pub struct Locking<'a> {
    pub command: &'a str,
    pub timeout: Duration,
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub notify: &'a dyn Fn(String),
}

pub struct Store {
    database: Database,
    remote: Option<Remote>,
    /// The state in S3, for an ad-hoc command that keeps its own new pins locally.
    shared: Option<Box<Store>>,
    journal: Journal,
    _lock: Option<std::fs::File>,
}

impl Store {
    fn new(database: Database) -> Self {
        Self { database, remote: None, shared: None, journal: Journal::default(), _lock: None }
    }

    /// Takes no lock and changes nothing.
    pub fn read(location: &Location) -> Result<Self> {
        let path = location.database_in(&location.folder);
        let mut database = match &location.url {
            Some(url) => remote::read(url, location)?,
            None if database::exists(&path)? => Database::open(&path)?,
            None => Database::in_memory()?,
        };
        // An older format stays as it is, so that looking at a state shuts out no older landfall.
        Ok(Self::new(if database.is_current()? { database } else { database.scratch_copy()? }))
    }

    /// For a preview: what is written to it from now on is not kept.
    pub fn detach(&mut self) -> Result<()> {
        self.database = self.database.scratch_copy()?;
        Ok(())
    }

    /// Takes no lock, and may write host keys and nothing else.
    pub fn for_pins(location: &Location) -> Result<Self> {
        let shared = if location.url.is_some() { Some(Box::new(Self::read(location)?)) } else { None };
        database::prepare_folder(&location.folder)?;
        Ok(Self { shared, ..Self::new(Database::open_or_create(&location.database_in(&location.folder))?) })
    }

    pub fn write(location: &Location, locking: &Locking) -> Result<Self> {
        let store = if let Some(url) = &location.url {
            let (remote, database) = Remote::check_out(url, location, locking)?;
            Self { remote: Some(remote), ..Self::new(database) }
        } else {
            database::prepare_folder(&location.folder)?;
            let lock = lock::take_local(&location.folder.join(location.file_name("lock", "json")), locking)?;
            Self { _lock: Some(lock), ..Self::new(Database::open_or_create(&location.database_in(&location.folder))?) }
        };
        store.database.migrate()?;
        Ok(store)
    }

    /// Clears the lock that a dead run left in S3. A local lock ends with its process.
    pub fn unlock(location: &Location, id: &str) -> Result<()> {
        match &location.url {
            Some(url) => lock::clear_remote(&s3::Bucket::open(url)?, &location.file_name("lock", "json"), id),
            None => Err(error!("a local state needs no unlocking: its lock ends with the run that holds it")),
        }
    }

    pub fn key(&self) -> Key {
        Key::new(self.database.key.clone())
    }

    /// Makes what was written survive the death of this process, and now and then of this machine.
    pub fn commit(&mut self) -> Result<()> {
        self.scrub_new_secrets()?;
        self.database.commit()?;
        match &mut self.remote {
            Some(remote) if remote.is_due() => remote.save(&mut self.database),
            _ => Ok(()),
        }
    }

    /// Makes what was written survive the loss of this machine.
    pub fn flush(&mut self) -> Result<()> {
        self.scrub_new_secrets()?;
        self.database.commit()?;
        match &mut self.remote {
            Some(remote) => remote.save(&mut self.database),
            None => self.database.flush(),
        }
    }

    pub fn close(mut self) -> Result<()> {
        let revealing = self.end_runs()?;
        self.database.roll_back_if_unchanged()?;
        self.database.commit()?;
        self.remote.take().map_or(Ok(()), |remote| remote.check_in(self.database))?;
        revealing.first().map_or(Ok(()), |task| {
            Err(error!("the result of `{task}` turned out to hold a secret, so it was not kept")
                .hint("give that task `sensitive: true` and `run: always`"))
        })
    }
}

pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

pub fn show_time(seconds: i64) -> String {
    const YEAR_9999: i64 = 253_370_764_800;
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, YEAR_9999) as u64))
        .to_string()
}
