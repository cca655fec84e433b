//! The raw bytes that follow a request, a chunk at a time.

use std::collections::VecDeque;
use std::io::{self, Read};

use crate::transport::bytes::Bytes;

const CHUNK: usize = 256 << 10;

pub struct Payload<'a> {
    parts: std::slice::Iter<'a, Bytes>,
    current: Box<dyn Read + 'a>,
    pub sent: u64,
    pub total: u64,
}

impl<'a> Payload<'a> {
    pub fn new(parts: &'a [Bytes]) -> Self {
        Self {
            parts: parts.iter(),
            current: Box::new(io::empty()),
            sent: 0,
            total: parts.iter().map(Bytes::size).sum(),
        }
    }

    pub fn has_more(&self) -> bool {
        self.sent < self.total
    }

    /// Puts the next chunk into `outgoing`, which is empty.
    pub fn fill(&mut self, outgoing: &mut VecDeque<u8>) -> io::Result<()> {
        let mut chunk = Vec::from(std::mem::take(outgoing));
        chunk.reserve(CHUNK);
        while chunk.len() < CHUNK {
            let room = (CHUNK - chunk.len()) as u64;
            if self.current.by_ref().take(room).read_to_end(&mut chunk)? == 0 {
                let Some(part) = self.parts.next() else { break };
                self.current = part.open()?;
            }
        }
        if chunk.is_empty() {
            return Err(io::Error::other(
                "a source file shrank while it was being sent",
            ));
        }
        self.sent += chunk.len() as u64;
        *outgoing = chunk.into();
        Ok(())
    }
}
