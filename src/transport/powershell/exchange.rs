//! One request, from its first line to its end.

use std::io;
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::frame::{Ending, Frame, Status};
use super::outgoing::Outgoing;
use super::request::Piece;
use crate::transport::interrupt::Level;
use crate::transport::session::{
    Control, End, LONGEST_SLEEP, Stop, Stream, due_stop, has_ignored_stop,
};
use crate::transport::wire::ignored_stop;

/// A `kill` has to wait behind this much.
const MOST_UNSENT: usize = 256 << 10;

/// What happens before a request's end.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Output(Stream, &'a [u8]),
    Reply(i32),
    Sent { bytes: u64, total: u64 },
}

pub struct Outcome {
    pub end: End,
    /// Where in its script it has failed.
    pub line: Option<usize>,
}

struct Exchange<'a> {
    channel: &'a mut Channel,
    control: Control<'a>,
    started: Instant,
    /// `None` once the request's last line is on its way.
    outgoing: Option<Outgoing<'a>>,
    stop: Option<(Stop, Instant)>,
    /// A source could not be read, so the host has been told to give up.
    bad_source: Option<io::Error>,
}

/// After an error the channel is of no further use.
pub fn exchange(
    channel: &mut Channel,
    pieces: &[Piece],
    control: Control,
    hear: &mut dyn FnMut(Event),
) -> io::Result<Outcome> {
    channel.send("begin");
    let mut exchange = Exchange {
        channel,
        control,
        started: Instant::now(),
        outgoing: Some(Outgoing::new(pieces)),
        stop: None,
        bad_source: None,
    };
    loop {
        while let Some(frame) = exchange.channel.next_frame() {
            match frame {
                Frame::Output(stream, bytes) => hear(Event::Output(stream, &bytes)),
                Frame::Reply(status) => hear(Event::Reply(status)),
                Frame::End(ending) => return exchange.finish(&ending),
            }
        }
        exchange.heed_stops()?;
        exchange.send_more(hear);
        if !exchange.channel.pump()? {
            exchange.wait()?;
        }
    }
}

impl Exchange<'_> {
    fn send_more(&mut self, hear: &mut dyn FnMut(Event)) {
        while self.channel.unsent() < MOST_UNSENT
            && let Some(outgoing) = &mut self.outgoing
        {
            match outgoing.next_line() {
                Ok(Some(line)) => {
                    self.channel.send(&line);
                    if outgoing.total > MOST_UNSENT as u64 {
                        hear(Event::Sent {
                            bytes: outgoing.sent,
                            total: outgoing.total,
                        });
                    }
                }
                Ok(None) => self.end_request(),
                Err(cause) => {
                    self.bad_source = Some(cause);
                    self.end_request();
                }
            }
        }
    }

    /// The host then discards the files that it has not been told to install.
    fn end_request(&mut self) {
        self.outgoing = None;
        self.channel.send("end");
    }

    fn time_left(&self) -> Option<Duration> {
        self.control.time_left(self.started)
    }

    /// Passes an interrupt or a timeout on to the host.
    fn heed_stops(&mut self) -> io::Result<()> {
        if let Some((_, told)) = self.stop {
            if has_ignored_stop(told, self.channel.last_heard, self.channel.delay()) {
                return Err(ignored_stop());
            }
            return Ok(());
        }
        let Some(by) = due_stop(self.control.interrupt.level(), self.time_left()) else {
            return Ok(());
        };
        self.stop = Some((by, Instant::now()));
        self.channel.send("kill");
        if self.outgoing.is_some() {
            // So that a request that is cut short cannot pass for one that has succeeded.
            self.channel.send("do lf_heed_stop");
            self.end_request();
        }
        Ok(())
    }

    fn wait(&mut self) -> io::Result<()> {
        if self.stop.is_some() {
            return self.channel.wait(None, LONGEST_SLEEP);
        }
        let longest = self.time_left().unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP);
        self.channel
            .wait(self.control.interrupt.above(Level::Draining), longest)
    }

    fn finish(self, ending: &Ending) -> io::Result<Outcome> {
        if let Some(cause) = self.bad_source {
            return Err(cause);
        }
        let item = ending.item;
        let end = match (ending.status, self.stop) {
            (Status::Exists, _) => End::Exists,
            (Status::Invalid, _) => End::Invalid,
            (Status::Exited(status), Some((by, _))) if ending.has_stopped => End::Stopped {
                by,
                has_failed: status != 0,
                item,
            },
            (Status::Exited(status), _) => End::Exited { status, item },
        };
        Ok(Outcome {
            end,
            line: ending.line,
        })
    }
}
