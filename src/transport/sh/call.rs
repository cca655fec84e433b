//! One operation, worded for the host's shell.

use super::library::Library;
use super::line::Line;
use crate::transport::bytes::Bytes;

pub struct Request {
    pub line: Line,
    /// What the line calls.
    pub library: Library,
    /// Raw bytes that follow the line.
    pub payload: Vec<Bytes>,
}

impl Request {
    pub fn new(line: Line, library: Library) -> Self {
        Self {
            line,
            library,
            payload: Vec::new(),
        }
    }

    pub fn is_command(&self) -> bool {
        self.library == Library::Run
    }
}
