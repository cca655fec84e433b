//! Lines to the loop, and frames from it.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use super::frame::Frame;
use crate::transport::session::Stream;
use crate::transport::wire::{Awaited, Wire, attempt, closed, garbled, write_what_fits};

/// Far above the most that the loop prints on one.
const LONGEST_LINE: usize = 128 << 20;
const KEPT_NOISE: usize = 1000;

pub struct Channel {
    wire: Box<dyn Wire>,
    outgoing: VecDeque<u8>,
    /// The start of a line.
    partial: Vec<u8>,
    pub frames: VecDeque<Frame>,
    /// The last of what was no frame, which may say why there is no loop.
    noise: Vec<u8>,
    pub last_heard: Instant,
}

impl Channel {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self {
            wire,
            outgoing: VecDeque::new(),
            partial: Vec::new(),
            frames: VecDeque::new(),
            noise: Vec::new(),
            last_heard: Instant::now(),
        }
    }

    pub fn send(&mut self, line: &str) {
        self.outgoing.extend(line.as_bytes());
        self.outgoing.push_back(b'\n');
    }

    pub fn unsent(&self) -> usize {
        self.outgoing.len()
    }

    pub fn delay(&self) -> Duration {
        self.wire.delay()
    }

    pub fn noise(&self) -> String {
        String::from_utf8_lossy(&self.noise)
            .trim()
            .replace(['\r', '\n'], " ")
    }

    /// Writes and reads what can be without waiting. Returns whether anything moved.
    pub fn pump(&mut self) -> io::Result<bool> {
        let unsent = self.outgoing.len();
        let mut failure = write_what_fits(&mut *self.wire, &mut self.outgoing).err();
        let mut buffer = [0; 32 << 10];
        let mut has_heard = false;
        for stream in [Stream::Stdout, Stream::Stderr] {
            match attempt(self.wire.read(stream, &mut buffer)) {
                Ok(None) => {}
                Ok(Some(0)) => failure = failure.or_else(|| Some(closed())),
                Ok(Some(count)) => {
                    has_heard = true;
                    match stream {
                        Stream::Stdout => self.take(&buffer[..count])?,
                        Stream::Stderr => self.note_noise(&buffer[..count]),
                    }
                }
                Err(cause) => failure = failure.or(Some(cause)),
            }
        }
        match failure {
            // A host's last words come before the news that it has gone.
            Some(failure) if !has_heard => Err(failure),
            _ => Ok(has_heard || self.outgoing.len() < unsent),
        }
    }

    fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.last_heard = Instant::now();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial);
                match Frame::parse(&line)? {
                    Some(frame) => self.frames.push_back(frame),
                    None => self.note_noise(&line),
                }
            }
        }
        if self.partial.len() > LONGEST_LINE {
            return Err(garbled());
        }
        Ok(())
    }

    fn note_noise(&mut self, bytes: &[u8]) {
        self.noise.extend_from_slice(bytes);
        self.noise
            .drain(..self.noise.len().saturating_sub(KEPT_NOISE));
    }

    /// Sleeps until the host can be written to or has spoken, or `wake` is readable.
    pub fn wait(&mut self, wake: Option<BorrowedFd>, longest: Duration) -> io::Result<()> {
        self.wire
            .wait(Awaited::given(&self.outgoing), wake, longest)
    }
}
