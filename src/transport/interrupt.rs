//! A request to stop, which wakes every thread that is waiting on a host.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU8, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Running,
    /// Start nothing new.
    Draining,
    /// Stop what is running.
    Killing,
}

const LEVELS: [Level; 3] = [Level::Running, Level::Draining, Level::Killing];

pub struct Interrupt {
    level: AtomicU8,
    draining: Latch,
    killing: Latch,
}

/// Written once and never read, so that it stays readable for every poll.
struct Latch {
    writer: UnixStream,
    reader: UnixStream,
}

impl Latch {
    fn new() -> std::io::Result<Self> {
        let (writer, reader) = UnixStream::pair()?;
        Ok(Self { writer, reader })
    }

    fn set(&self) {
        let _ = (&self.writer).write(&[0]);
    }
}

impl Interrupt {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {
            level: AtomicU8::new(Level::Running as u8),
            draining: Latch::new()?,
            killing: Latch::new()?,
        })
    }

    pub fn level(&self) -> Level {
        LEVELS[self.level.load(Ordering::SeqCst) as usize]
    }

    pub fn raise(&self, level: Level) {
        let before = LEVELS[self.level.fetch_max(level as u8, Ordering::SeqCst) as usize];
        if before < Level::Draining && level >= Level::Draining {
            self.draining.set();
        }
        if before < Level::Killing && level >= Level::Killing {
            self.killing.set();
        }
    }

    /// Becomes readable when the level passes `seen`.
    pub(super) fn above(&self, seen: Level) -> Option<BorrowedFd<'_>> {
        match seen {
            Level::Running => Some(self.draining.reader.as_fd()),
            Level::Draining => Some(self.killing.reader.as_fd()),
            Level::Killing => None,
        }
    }
}
