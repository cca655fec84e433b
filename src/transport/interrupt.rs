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

pub struct Interrupt {
    level: AtomicU8,
    /// One for each level above `Running`. They are written once and never read, so they stay
    /// readable for every poll.
    latches: [(UnixStream, UnixStream); 2],
}

impl Interrupt {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { level: AtomicU8::new(0), latches: [UnixStream::pair()?, UnixStream::pair()?] })
    }

    pub fn level(&self) -> Level {
        [Level::Running, Level::Draining, Level::Killing][usize::from(self.level.load(Ordering::SeqCst))]
    }

    pub fn raise(&self, level: Level) {
        let before = self.level.fetch_max(level as u8, Ordering::SeqCst);
        for passed in before..level as u8 {
            let mut writer = &self.latches[usize::from(passed)].0;
            let _ = writer.write(&[0]);
        }
    }

    /// Becomes readable when the level passes `seen`.
    pub(super) fn above(&self, seen: Level) -> Option<BorrowedFd<'_>> {
        self.latches.get(seen as usize).map(|(_, reader)| reader.as_fd())
    }
}
