//! Lines to the loop, and frames from it.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use super::frame::Frame;
use crate::transport::session::Stream;
use crate::transport::wire::{self, Awaited, Wire, garbled};

/// Far above the most that the loop prints on one.
const LONGEST_LINE: usize = 128 << 20;
const KEPT_NOISE: usize = 1000;

pub struct Channel {
    wire: Box<dyn Wire>,
    outgoing: VecDeque<u8>,
    incoming: Incoming,
    pub last_heard: Instant,
}

#[derive(Default)]
struct Incoming {
    /// The start of a line.
    partial: Vec<u8>,
    frames: VecDeque<Frame>,
    /// The last of what was no frame, which may say why there is no loop.
    noise: Vec<u8>,
}

impl Channel {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self {
            wire,
            outgoing: VecDeque::new(),
            incoming: Incoming::default(),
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

    pub fn next_frame(&mut self) -> Option<Frame> {
        self.incoming.frames.pop_front()
    }

    pub fn delay(&self) -> Duration {
        self.wire.delay()
    }

    pub fn noise(&self) -> String {
        let noise = String::from_utf8_lossy(&self.incoming.noise);
        noise.trim().replace(['\r', '\n'], " ")
    }

    /// Writes and reads what can be without waiting. Returns whether anything moved.
    pub fn pump(&mut self) -> io::Result<bool> {
        wire::pump(&mut *self.wire, &mut self.outgoing, |stream, bytes| {
            self.last_heard = Instant::now();
            match stream {
                Stream::Stdout => self.incoming.take(bytes)?,
                Stream::Stderr => self.incoming.note_noise(bytes),
            }
            Ok(())
        })
    }

    /// Sleeps until the host can be written to or has spoken, or `wake` is readable.
    pub fn wait(&mut self, wake: Option<BorrowedFd>, longest: Duration) -> io::Result<()> {
        self.wire
            .wait(Awaited::given(&self.outgoing), wake, longest)
    }
}

impl Incoming {
    fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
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
}
