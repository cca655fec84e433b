//! A whole state as one file, for backups and for moving between a folder and S3.

use std::io::Write;
use std::path::Path;

use super::Store;
use super::database::{self, Database, key_file_name};
use crate::diagnostic::{Error, Result, error};

/// SQLite reads only as many pages as its header counts, so the key can follow them.
const KEY_MARK: &[u8] = b"\nlandfall key: ";

impl Store {
    pub fn pull(&mut self, file: &Path) -> Result<()> {
        let content = [&self.database.image()?, KEY_MARK, self.database.key.as_bytes()].concat();
        let write = || {
            let mut written = tempfile::NamedTempFile::new_in(crate::text::folder_of(file))?;
            written.write_all(&content)?;
            written.persist(file).map_err(|failure| failure.error)?.sync_all()
        };
        write().map_err(|e| Error::io("write", file, e))
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.database.rows("SELECT 1 FROM hosts LIMIT 1", [], |_| Ok(()))?.is_empty())
    }

    fn latest_step(database: &Database) -> Result<Option<i64>> {
        Ok(database.rows("SELECT max(time) FROM steps", [], |row| row.get(0))?.pop().flatten())
    }

    /// Takes a pulled file, or a database with its key beside it.
    pub fn push(&mut self, file: &Path, force: bool) -> Result<()> {
        let mut content = std::fs::read(file).map_err(|e| Error::io("read", file, e))?;
        let pushed = match memchr::memmem::rfind(&content, KEY_MARK).filter(|at| content.len() - at < 128) {
            Some(at) => {
                let key = content.split_off(at).split_off(KEY_MARK.len());
                Database::from_image(content, file, |_| Ok(Some(key)))?
            }
            None => Database::open(file)?,
        };
        if !force && !self.is_empty()? {
            let runs = |database: &Database| {
                database.rows("SELECT seq FROM sqlite_sequence WHERE name = 'runs'", [], |row| row.get::<_, i64>(0))
            };
            let problem = match () {
                () if pushed.key != self.database.key => Some("has another history than"),
                () if Self::latest_step(&pushed)? < Self::latest_step(&self.database)?
                    || runs(&pushed)? < runs(&self.database)? =>
                {
                    Some("is older than")
                }
                () => None,
            };
            if let Some(problem) = problem {
                return Err(error!("{} {problem} the state that it would replace", file.display())
                    .hint("save that one with `state pull`, then pass --force"));
            }
        }
        let path = self.database.path.clone();
        let failed = |cause: &dyn std::fmt::Display| Error::io("replace", &path, cause);
        database::write_new(&path.with_file_name(key_file_name(&pushed.key)), pushed.key.as_bytes(), true)
            .map_err(|e| failed(&e))?;
        // SQLite copies nothing into an open transaction.
        self.database.commit()?;
        let backup = rusqlite::backup::Backup::new(&pushed.connection, &mut self.database.connection);
        backup
            .and_then(|backup| backup.run_to_completion(i32::MAX, std::time::Duration::from_millis(50), None))
            .map_err(|e| failed(&e))?;
        self.database.key.clone_from(&pushed.key);
        self.database.migrate()?;
        self.database.commit()
    }
}
