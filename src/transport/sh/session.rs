//! What a `Session` can do, in terms of requests to a shell.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::call::Call;
use super::exchange::exchange;
use super::link::Link;
use super::{probe, run, tree, write};
use crate::transport::endpoint::Endpoint;
use crate::transport::operation::{Guard, Operation};
use crate::transport::probe::{Found, Probe};
use crate::transport::session::{
    Attempt, BootId, Control, End, Listener, NoAnswer, Session, SessionState, Stream,
};
use crate::transport::ssh::Network;

pub struct ShellSession(Link);

impl ShellSession {
    pub fn new(endpoint: Endpoint, network: Arc<Network>) -> Self {
        Self(Link::new(endpoint, network))
    }

    fn exchange(
        &mut self,
        calls: &[Call],
        control: Control,
        listener: &mut dyn Listener,
    ) -> io::Result<()> {
        let shell = self.0.shell().ok_or(io::ErrorKind::NotConnected)?;
        let outcome = exchange(shell, calls, control, listener);
        if outcome.is_err() {
            self.0.close();
        }
        outcome
    }

    /// Keeps at most `limit` bytes of its stdout.
    fn ask(&mut self, call: Call, limit: usize, control: Control) -> Result<Captured, NoAnswer> {
        let mut answer = Captured {
            limit,
            ..Captured::default()
        };
        match self.exchange(&[call], control, &mut answer) {
            Err(cause) if answer.end.is_none() => Err(NoAnswer::Lost(cause)),
            _ => Ok(answer),
        }
    }
}

impl Session for ShellSession {
    fn state(&self) -> SessionState {
        self.0.state()
    }

    fn open(&mut self, user: Option<&str>) -> Attempt {
        self.0.open(user)
    }

    fn is_ready(&mut self, user: Option<&str>) -> bool {
        self.0.is_ready(user)
    }

    fn close(&mut self) {
        self.0.close();
    }

    fn perform(
        &mut self,
        operations: &[Operation],
        control: Control,
        listener: &mut dyn Listener,
    ) -> io::Result<()> {
        let mut calls = Vec::new();
        for operation in operations {
            calls.push(match operation {
                Operation::Run(command) => run::command(command),
                Operation::Upload(upload) => write::upload(upload)?,
                Operation::Tree(tree) => tree::call(tree)?,
            });
        }
        self.exchange(&calls, control, listener)
    }

    fn guard_holds(&mut self, guard: &Guard, control: Control) -> Result<bool, NoAnswer> {
        let answer = self.ask(run::guard(guard), 0, control)?;
        match answer.end {
            Some(End::Exited { status, .. }) => Ok(status == 0),
            _ => Err(answer.failure()),
        }
    }

    fn look(&mut self, probe: &Probe, control: Control) -> Result<Vec<Found>, NoAnswer> {
        let answer = self.ask(probe::call(probe), probe::longest_answer(probe), control)?;
        probe::parse(probe, answer.stdout()?).ok_or_else(|| answer.failure())
    }

    fn read(&mut self, path: &Path, limit: usize, control: Control) -> Result<Vec<u8>, NoAnswer> {
        let answer = self.ask(run::read_file(path), limit, control)?;
        Ok(answer.stdout()?.to_vec())
    }

    fn boot_id(&mut self, control: Control) -> Result<BootId, NoAnswer> {
        const LONGEST: usize = 256;
        let answer = self.ask(run::boot_id(), LONGEST, control)?;
        Ok(BootId(answer.stdout()?.to_vec()))
    }
}

#[derive(Default)]
struct Captured {
    end: Option<End>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    limit: usize,
}

impl Captured {
    fn stdout(&self) -> Result<&[u8], NoAnswer> {
        if self.end.is_some_and(End::is_success) {
            Ok(&self.stdout)
        } else {
            Err(self.failure())
        }
    }

    fn failure(&self) -> NoAnswer {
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
        let (kept, limit) = match stream {
            Stream::Stdout => (&mut self.stdout, self.limit),
            Stream::Stderr => (&mut self.stderr, LONGEST_STDERR),
        };
        kept.extend(bytes.iter().take(limit - kept.len()));
    }

    /// A question is one call.
    fn passed(&mut self) {}

    fn ended(&mut self, end: End) {
        self.end = Some(end);
    }
}
