//! One operation, worded for the host's shell. A request is a line of one or more of these.

use super::library::Library;
use super::line::Line;
use crate::transport::bytes::Bytes;

pub struct Call {
    pub line: Line,
    /// What the line calls.
    pub libraries: &'static [Library],
    /// Raw bytes that follow the line.
    pub payload: Vec<Bytes>,
}

impl Call {
    pub fn new(line: Line, libraries: &'static [Library]) -> Self {
        Self {
            line,
            libraries,
            payload: Vec::new(),
        }
    }

    pub fn is_command(&self) -> bool {
        self.libraries.contains(&Library::Run)
    }
}
