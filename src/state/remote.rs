//! A state in S3: locked, worked on as a local copy, and saved over only the version that was read.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::database::{self, Database, key_file_name};
use super::s3::{Bucket, Put};
use super::{Location, Locking, lock};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::digest::sha256;

pub struct Remote {
    bucket: Bucket,
    name: String,
    /// The lock's name and id, while we hold it.
    lock: Option<(String, String)>,
    /// Holds the tag that the working copy builds on, for as long as the copy may be ahead of it.
    base_file: PathBuf,
    tag: Option<String>,
    /// The hash of a write whose answer never came.
    in_doubt: Option<String>,
    saved_changes: Option<u64>,
    next_save: Instant,
}

const SAVE_INTERVAL: Duration = Duration::from_secs(1);

pub fn read(url: &str, location: &Location) -> Result<Database> {
    Ok(fetch(&Bucket::open(url)?, &location.file_name("state", "db"))?.0)
}

fn fetch(bucket: &Bucket, name: &str) -> Result<(Database, Option<String>)> {
    let Some(object) = bucket.get(name)? else { return Ok((Database::in_memory()?, None)) };
    let key = |name: &str| Ok(bucket.get(name)?.map(|key| key.content));
    Ok((Database::from_image(object.content, Path::new(&format!("{}/{name}", bucket.url)), key)?, Some(object.tag)))
}

impl Remote {
    pub fn check_out(url: &str, location: &Location, locking: &Locking) -> Result<(Self, Database)> {
        let (bucket, lock_name) = (Bucket::open(url)?, location.file_name("lock", "json"));
        let folder = location.folder.join(format!("s3-{}", &sha256(bucket.url.as_bytes())[..12]));
        database::prepare_folder(&folder)?;
        let id = lock::take_remote(&bucket, &lock_name, locking)?;
        let mut remote = Self {
            bucket,
            name: location.file_name("state", "db"),
            lock: Some((lock_name, id)),
            base_file: folder.join(location.file_name("base", "txt")),
            tag: None,
            in_doubt: None,
            saved_changes: None,
            next_save: Instant::now(),
        };
        let (mut stored, tag) = fetch(&remote.bucket, &remote.name)?;
        let (path, base) = (location.database_in(&folder), std::fs::read_to_string(&remote.base_file).ok());
        if path.exists() && base.as_deref() == Some(tag.as_deref().unwrap_or("")) {
            (locking.notify)(format!(
                "going on from {}, which an earlier run here did not get to save",
                path.display()
            ));
        } else {
            if path.exists() {
                let aside = path.with_extension(format!("db.{}", super::now()));
                // Opening and closing folds its log into the one file.
                drop(Database::open(&path));
                std::fs::rename(&path, &aside).map_err(|e| Error::io("move", &path, e))?;
                (locking.notify)(format!(
                    "{url} has changed since an earlier run here left an unsaved copy, which is kept as {}",
                    aside.display()
                ));
            }
            let _ = std::fs::remove_file(database::log_of(&path));
            stored.copy_to(&path)?;
        }
        remote.set_tag(tag)?;
        Ok((remote, Database::open(&path)?))
    }

    fn set_tag(&mut self, tag: Option<String>) -> Result<()> {
        self.tag = tag;
        std::fs::write(&self.base_file, self.tag.as_deref().unwrap_or(""))
            .map_err(|e| Error::io("write", &self.base_file, e))
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    pub fn save(&mut self, database: &mut Database) -> Result<()> {
        let (started, changes) = (Instant::now(), Some(database.connection.total_changes()));
        if self.saved_changes == changes {
            return Ok(());
        }
        let outcome = self.upload(database);
        // Saving holds up the run, so a slow store gets a tenth of the time at most.
        self.next_save = Instant::now() + SAVE_INTERVAL.max(started.elapsed() * 10);
        outcome.map_err(|failure| {
            let hint = format!(
                "nothing is lost: the state is kept in {}, and the next run from this folder goes on from it",
                database.path.display()
            );
            failure.context("the state was not saved").hint(hint)
        })?;
        self.saved_changes = changes;
        Ok(())
    }

    fn upload(&mut self, database: &mut Database) -> Result<()> {
        if self.saved_changes.is_none() {
            self.bucket.put(&key_file_name(&database.key), database.key.clone().into_bytes(), None)?;
        }
        let image = database.image()?;
        let ours = [self.in_doubt.replace(sha256(&image)), self.in_doubt.clone()];
        let mut outcome = self.bucket.put(&self.name, image.clone(), self.tag.as_deref())?;
        if matches!(outcome, Put::Conflict)
            && let Some(stored) =
                self.bucket.get(&self.name)?.filter(|stored| ours.contains(&Some(sha256(&stored.content))))
        {
            outcome = self.bucket.put(&self.name, image, Some(&stored.tag))?;
        }
        self.in_doubt = None;
        match outcome {
            Put::Stored(tag) => self.set_tag(Some(tag)),
            Put::Conflict => {
                Err(error!("somebody else has changed {} during this run, and it is not overwritten", self.bucket.url))
            }
        }
    }

    pub fn check_in(mut self, mut database: Database) -> Result<()> {
        let saved = self.save(&mut database);
        let path = database.path.clone();
        drop(database);
        if saved.is_ok() {
            let _ = std::fs::remove_file(path).and_then(|()| std::fs::remove_file(&self.base_file));
        }
        let Some((name, id)) = self.lock.take() else { return saved };
        let unlock = format!("the lock is still held: clear it with `landfall state unlock {id}`");
        match (saved, lock::clear_remote(&self.bucket, &name, &id)) {
            (Ok(()), unlocked) => unlocked.map_err(|failure| failure.hint(unlock)),
            (Err(mut failure), Err(cause)) if cause.kind == Kind::Io => {
                failure.message += &format!("\n{unlock}");
                Err(failure)
            }
            (unsaved, _) => unsaved,
        }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if let Some((name, id)) = self.lock.take() {
            let _ = lock::clear_remote(&self.bucket, &name, &id);
        }
    }
}
