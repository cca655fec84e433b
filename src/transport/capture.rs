//! Keeps what a host answers to a question.

use super::session::{End, Listener, NoAnswer, Stream};

pub struct Captured {
    pub end: Option<End>,
    /// The stdout of each call so far.
    outputs: Vec<Vec<u8>>,
    stderr: Vec<u8>,
    limit: usize,
}

impl Captured {
    /// Keeps at most `limit` bytes of each call's stdout.
    pub fn up_to(limit: usize) -> Self {
        Self {
            end: None,
            outputs: vec![Vec::new()],
            stderr: Vec::new(),
            limit,
        }
    }

    pub fn outputs(&self) -> Result<&[Vec<u8>], NoAnswer> {
        if self.end.is_some_and(End::is_success) {
            Ok(&self.outputs)
        } else {
            Err(self.failure())
        }
    }

    /// An error means that it did not end by itself.
    pub fn has_succeeded(&self) -> Result<bool, NoAnswer> {
        match self.end {
            Some(End::Exited { status, .. }) => Ok(status == 0),
            _ => Err(self.failure()),
        }
    }

    pub fn failure(&self) -> NoAnswer {
        let stopped_by = match self.end {
            Some(End::Stopped { by, .. }) => Some(by),
            _ => None,
        };
        NoAnswer::Failed {
            stopped_by,
            stderr: String::from_utf8_lossy(&self.stderr).into_owned(),
        }
    }
}

impl Listener for Captured {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        const LONGEST_STDERR: usize = 4096;
        let (kept, limit) = match (stream, self.outputs.last_mut()) {
            (Stream::Stdout, Some(stdout)) => (stdout, self.limit),
            _ => (&mut self.stderr, LONGEST_STDERR),
        };
        kept.extend(bytes.iter().take(limit - kept.len()));
    }

    fn passed(&mut self) {
        self.outputs.push(Vec::new());
    }

    fn ended(&mut self, end: End) {
        self.end = Some(end);
    }

    fn is_one_question(&self) -> bool {
        true
    }
}
