//! A wire for a host that is reached by calls, and not by a stream. A task in the background relays
//! between those calls and a pair of sockets.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use rustix::event::PollFlags;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::refusal::Refusal;
use super::session::Stream;
use super::wire::{Awaited, Wire, poll};

const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

/// One for all hosts, since their tasks mostly wait.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().enable_all().build());

/// A shell that has been started on a host.
pub trait Relay: Send + 'static {
    /// As `Wire::delay`.
    const DELAY: Duration;

    /// Until the shell ends. It is dropped midway if the wire is.
    fn carry(&mut self, streams: &mut Streams) -> impl Future<Output = Result<(), Refusal>> + Send;

    /// Ends the shell, and what it runs.
    fn close(self) -> impl Future<Output = ()> + Send;
}

/// The relay's ends of the sockets.
pub struct Streams {
    /// It reads as the shell's stdin, and takes its stdout.
    pub stdio: tokio::net::UnixStream,
    pub stderr: tokio::net::UnixStream,
    pub demand: Demand,
}

/// Whether the session is waiting on its wire.
#[derive(Clone, Default)]
pub struct Demand(Arc<AtomicBool>);

impl Demand {
    pub fn is_waiting(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A relay that is yet to reach its host.
pub struct Starting(RelayWire);

pub enum Started {
    Up(RelayWire),
    NotYet(Starting),
}

pub struct RelayWire {
    stdio: UnixStream,
    stderr: UnixStream,
    demand: Demand,
    delay: Duration,
    /// Why the relay has ended, if not with its shell.
    failure: Arc<OnceLock<Refusal>>,
    /// It says how the start went, and is disconnected once the task is over.
    news: Receiver<Result<(), Refusal>>,
    /// Dropping it ends the task.
    hold: Option<oneshot::Sender<()>>,
    has_started: bool,
}

impl Starting {
    pub fn new<R: Relay>(
        start: impl Future<Output = Result<R, Refusal>> + Send + 'static,
    ) -> io::Result<Self> {
        let runtime = RUNTIME.as_ref().map_err(io::Error::other)?;
        let _inside = runtime.enter();
        let (stdio, their_stdio) = socket_pair()?;
        let (stderr, their_stderr) = socket_pair()?;
        let (tell, news) = channel();
        let (hold, dropped) = oneshot::channel();
        let wire = RelayWire {
            stdio,
            stderr,
            demand: Demand::default(),
            delay: R::DELAY,
            failure: Arc::default(),
            news,
            hold: Some(hold),
            has_started: false,
        };
        let mut streams = Streams {
            stdio: their_stdio,
            stderr: their_stderr,
            demand: wire.demand.clone(),
        };
        let failure = wire.failure.clone();
        runtime.spawn(async move {
            let mut relay = match start.await {
                Ok(relay) => relay,
                Err(refusal) => {
                    let _ = tell.send(Err(refusal));
                    return;
                }
            };
            let _ = tell.send(Ok(()));
            tokio::select! {
                outcome = relay.carry(&mut streams) => {
                    if let Err(refusal) = outcome {
                        failure.get_or_init(|| refusal);
                    }
                }
                _ = dropped => {}
            }
            drop(streams);
            relay.close().await;
        });
        Ok(Self(wire))
    }

    pub fn wait(mut self, patience: Duration) -> Result<Started, Refusal> {
        match self.0.news.recv_timeout(patience) {
            Ok(outcome) => outcome?,
            Err(RecvTimeoutError::Timeout) => return Ok(Started::NotYet(self)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Refusal::not_up("the attempt broke off"));
            }
        }
        self.0.has_started = true;
        Ok(Started::Up(self.0))
    }
}

fn socket_pair() -> io::Result<(UnixStream, tokio::net::UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    theirs.set_nonblocking(true)?;
    Ok((ours, tokio::net::UnixStream::from_std(theirs)?))
}

impl RelayWire {
    /// Once the relay has failed, its sockets only say that they are closed.
    fn explain(&self, outcome: io::Result<usize>) -> io::Result<usize> {
        let is_closed = match &outcome {
            Ok(count) => *count == 0,
            Err(cause) => cause.kind() != io::ErrorKind::WouldBlock,
        };
        match self.failure.get() {
            Some(refusal) if is_closed => Err(io::Error::new(
                io::ErrorKind::ConnectionAborted,
                refusal.problem.clone(),
            )),
            _ => outcome,
        }
    }
}

impl Wire for RelayWire {
    fn read(&mut self, stream: Stream, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = match stream {
            Stream::Stdout => self.stdio.read(buffer),
            Stream::Stderr => self.stderr.read(buffer),
        };
        self.explain(outcome)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = self.stdio.write(bytes);
        self.explain(outcome)
    }

    fn wait(
        &mut self,
        awaited: Awaited,
        wake: Option<BorrowedFd>,
        longest: Duration,
    ) -> io::Result<()> {
        let stdio_flags = match awaited {
            Awaited::Output => PollFlags::IN,
            Awaited::OutputOrRoomToWrite => PollFlags::IN | PollFlags::OUT,
        };
        let mut watched = vec![
            (self.stdio.as_fd(), stdio_flags),
            (self.stderr.as_fd(), PollFlags::IN),
        ];
        watched.extend(wake.map(|wake| (wake, PollFlags::IN)));
        self.demand.0.store(true, Ordering::Relaxed);
        poll(&watched, longest);
        self.demand.0.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn delay(&self) -> Duration {
        self.delay
    }
}

/// It waits for the task, or the process might end before the host has been told.
impl Drop for RelayWire {
    fn drop(&mut self) {
        self.hold = None;
        if self.has_started {
            let _ = self.news.recv_timeout(CLOSING_PATIENCE);
        }
    }
}
