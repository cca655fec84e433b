//! The thread that owns a bastion's session, and moves bytes between its channels and a socket
//! pair for each host. A session shared between threads corrupts its stream.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use ssh2::{Channel, ErrorCode};

use super::client::{Client, would_block};
use super::tunnel::Opening;
use crate::transport::cache::lock;
use crate::transport::refusal::Refusal;
use crate::transport::wire::{attempt, poll};

pub type Queue = Arc<Mutex<VecDeque<Opening>>>;

/// Dropping it ends the pump.
pub struct PumpHandle {
    health: Arc<Mutex<Health>>,
    waker: UnixStream,
}

enum Health {
    Free,
    Opening(Instant),
    Ended,
}

struct Pump {
    // Before the channels, which must be dropped after it.
    client: Client,
    pipes: Vec<Pipe>,
    opening: Option<Opening>,
    queue: Queue,
    health: Arc<Mutex<Health>>,
    wake: UnixStream,
}

struct Pipe {
    channel: Channel,
    /// `None` once either end has closed, while the channel's own closing completes.
    socket: Option<UnixStream>,
    /// On its way to the host.
    up: Vec<u8>,
    /// On its way from the host.
    down: Vec<u8>,
}

const STUCK: Duration = Duration::from_secs(2);
const CHUNK: usize = 32_000;
/// Nothing reads an unused session, so the server may drop it unnoticed.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const CHANNEL_FAILURE: ErrorCode = ErrorCode::Session(-21);

impl PumpHandle {
    pub fn start(client: Client, queue: Queue) -> io::Result<Self> {
        let (waker, wake) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        wake.set_nonblocking(true)?;
        let health = Arc::new(Mutex::new(Health::Free));
        let mut pump = Pump {
            client,
            pipes: Vec::new(),
            opening: None,
            queue,
            health: health.clone(),
            wake,
        };
        std::thread::Builder::new()
            .name("bastion".into())
            .spawn(move || {
                // Each host behind it notices the end for itself, and reconnects.
                let _ = pump.run();
                *lock(&pump.health) = Health::Ended;
            })?;
        Ok(Self { health, waker })
    }

    pub fn wake(&mut self) {
        let _ = self.waker.write(&[0]);
    }

    pub fn has_ended(&self) -> bool {
        matches!(*lock(&self.health), Health::Ended)
    }

    pub fn is_stuck(&self) -> bool {
        matches!(*lock(&self.health), Health::Opening(since) if since.elapsed() > STUCK)
    }
}

impl Pump {
    fn run(&mut self) -> io::Result<()> {
        while attempt(self.wake.read(&mut [0; 256]))? != Some(0) {
            let mut moved = false;
            for pipe in &mut self.pipes {
                moved |= pipe.transfer()?;
            }
            // Dropping a channel that is not yet closed could leave half a packet sent.
            self.pipes.retain_mut(|pipe| !pipe.finish_closing());
            if self.open()? || moved {
                self.client.last_heard = Instant::now();
            } else if self.pipes.is_empty() && self.opening.is_none() {
                let ready = poll(&[(self.wake.as_fd(), PollFlags::IN)], LONGEST_IDLE);
                if ready[0].is_empty() {
                    break;
                }
                self.client.last_heard = Instant::now();
            } else {
                self.sleep()?;
            }
        }
        Ok(())
    }

    fn sleep(&mut self) -> io::Result<()> {
        if !self.client.is_sending() && self.pipes.iter().any(Pipe::can_go_on) {
            return Ok(());
        }
        let mut watched = vec![(self.wake.as_fd(), PollFlags::IN)];
        for pipe in &self.pipes {
            let mut flags = PollFlags::empty();
            flags.set(PollFlags::IN, pipe.up.is_empty());
            flags.set(PollFlags::OUT, !pipe.down.is_empty());
            if let Some(socket) = &pipe.socket
                && !flags.is_empty()
            {
                watched.push((socket.as_fd(), flags));
            }
        }
        self.client.wait(&watched, Duration::from_millis(250));
        self.client.check_alive()
    }

    /// Goes on with the channel being opened, or starts on the next. Returns whether one ended.
    fn open(&mut self) -> io::Result<bool> {
        if self.opening.is_none() {
            self.opening =
                std::iter::from_fn(|| lock(&self.queue).pop_front()).find(Opening::is_wanted);
            *lock(&self.health) = if self.opening.is_some() {
                Health::Opening(Instant::now())
            } else {
                Health::Free
            };
        }
        let Some(Opening {
            host, port, reply, ..
        }) = &self.opening
        else {
            return Ok(false);
        };
        let answer = match self.client.session.channel_direct_tcpip(host, *port, None) {
            Ok(channel) => {
                let (ours, theirs) = UnixStream::pair()?;
                ours.set_nonblocking(true)?;
                self.pipes.push(Pipe {
                    channel,
                    socket: Some(ours),
                    up: Vec::new(),
                    down: Vec::new(),
                });
                Ok(theirs)
            }
            Err(cause) if would_block(&cause) => return Ok(false),
            Err(cause) if cause.code() != CHANNEL_FAILURE => return Err(cause.into()),
            Err(cause) if cause.message().contains("prohibited") => Err(Refusal::fatal(
                "the bastion does not allow forwarding to it",
                "check AllowTcpForwarding and PermitOpen in the bastion's sshd_config",
            )),
            Err(_) => Err(Refusal::not_up("the bastion cannot connect to it")),
        };
        let _ = reply.send(answer);
        self.opening = None;
        Ok(true)
    }
}

impl Pipe {
    /// Whether another channel's call has taken in something for this one.
    fn can_go_on(&self) -> bool {
        let has_data = self.down.is_empty() && self.channel.read_window().available > 0;
        let has_room = !self.up.is_empty() && self.channel.write_window().remaining > 0;
        self.socket.is_some() && (has_data || has_room)
    }

    /// Goes on closing the channel of a pipe that is over. Returns whether it is closed.
    fn finish_closing(&mut self) -> bool {
        if self.socket.is_some() {
            return false;
        }
        !self.channel.close().is_err_and(|cause| would_block(&cause))
    }

    /// Returns whether anything moved. An error is the whole session's.
    fn transfer(&mut self) -> io::Result<bool> {
        let Some(socket) = &mut self.socket else {
            return Ok(false);
        };
        let mut buffer = [0; CHUNK];
        let mut moved = false;
        let mut is_over = false;
        if self.up.is_empty() {
            match attempt(socket.read(&mut buffer)) {
                Ok(None) => {}
                Ok(Some(0)) | Err(_) => is_over = true,
                Ok(Some(count)) => self.up.extend_from_slice(&buffer[..count]),
            }
        }
        if !self.up.is_empty() {
            let count = match attempt(self.channel.write(&self.up)) {
                Ok(count) => count.unwrap_or(0),
                // A channel that the far end has closed takes nothing more.
                Err(_) => self.up.len(),
            };
            self.up.drain(..count);
            moved |= count > 0;
        }
        // Even with no room, a read takes in the session's packets.
        let room = if self.down.is_empty() { CHUNK } else { 0 };
        let count = attempt(self.channel.read(&mut buffer[..room]))?;
        is_over |= room > 0 && count == Some(0) && self.channel.eof();
        self.down.extend_from_slice(&buffer[..count.unwrap_or(0)]);
        if !self.down.is_empty() {
            match attempt(socket.write(&self.down)) {
                Ok(None | Some(0)) => {}
                Ok(Some(count)) => {
                    self.down.drain(..count);
                    moved = true;
                }
                Err(_) => is_over = true,
            }
        }
        if is_over && (self.up.is_empty() || self.channel.eof()) {
            self.socket = None;
        }
        Ok(moved)
    }
}
