//! The content of a file that is to be sent.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone)]
pub enum Bytes {
    Memory(Arc<[u8]>),
    /// Too large to keep.
    Disk(Arc<DiskFile>),
}

pub struct DiskFile {
    pub path: PathBuf,
    pub version: Version,
}

/// Differs after any write to a file, even one that keeps its size and sets its time back.
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Version {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Reading the source failed, as opposed to the connection.
#[derive(Debug)]
pub struct BadSource(String);

impl std::fmt::Display for BadSource {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadSource {}

impl BadSource {
    pub fn is_cause_of(failure: &io::Error) -> bool {
        failure.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl Bytes {
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk(file) => file.version.size,
        }
    }

    /// A file that is too large to keep is not searched.
    pub fn holds_secret(&self) -> bool {
        matches!(self, Self::Memory(bytes) if crate::secret::is_in(bytes))
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::Memory(bytes) => Ok(Box::new(&bytes[..])),
            Self::Disk(source) => source.open().map(|reader| Box::new(reader) as _),
        }
    }
}

impl DiskFile {
    pub fn open(&self) -> io::Result<impl Read> {
        let file = File::open(&self.path).map_err(|cause| self.failure(cause))?;
        Ok(Unchanged {
            source: self,
            rest: file.take(self.version.size),
        })
    }

    fn failure(&self, cause: impl std::fmt::Display) -> io::Error {
        io::Error::other(BadSource(format!(
            "cannot read {}: {cause}",
            self.path.display()
        )))
    }
}

/// Withholds the last bytes of a file that has changed, so that no host gets a whole torn one.
struct Unchanged<'a> {
    source: &'a DiskFile,
    rest: io::Take<File>,
}

impl Read for Unchanged<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .rest
            .read(buffer)
            .map_err(|cause| self.source.failure(cause))?;
        let is_at_end = count == 0 || self.rest.limit() == 0;
        if is_at_end && Version::of(&self.rest.get_ref().metadata()?) != self.source.version {
            return Err(self.source.failure("it changed while it was being read"));
        }
        Ok(count)
    }
}
