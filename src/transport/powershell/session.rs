//! What a `Session` can do, in terms of requests to the loop.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::channel::Channel;
use super::exchange::{Event, Outcome, exchange};
use super::frame::{Frame, Status};
use super::request::{self, LOOP, Request};
use super::survey::Answers;
use super::{library, operation, survey};
use crate::connection::Platform;
use crate::shell::without_comments;
use crate::transport::capture::Captured;
use crate::transport::interrupt::Level;
use crate::transport::operation::{Guard, Operation};
use crate::transport::session::{
    ANSWER_PATIENCE, BootId, Control, End, Listener, NoAnswer, PING_PATIENCE, Session, Sudo,
    Switch, TRUSTED_IDLE,
};
use crate::transport::survey::{Findings, Survey};
use crate::transport::wire::{Wire, no_answer};

pub struct PowerShellSession {
    channel: Channel,
    /// The `.ps1` files that the loop has been sent.
    defined: Vec<&'static str>,
    is_lost: bool,
}

impl PowerShellSession {
    /// `wire` leads to what `boot_command` has started. `scratch` is the user's folder for scripts.
    pub fn greet(wire: Box<dyn Wire>, scratch: Option<String>) -> io::Result<Self> {
        let mut session = Self {
            channel: Channel::new(wire),
            defined: Vec::new(),
            is_lost: false,
        };
        session.channel.send(&library::first_line());
        let start = request::line("do", &LOOP.call("lf_start").optional(scratch));
        let Err(cause) = session.round_trip(&[&start], ANSWER_PATIENCE) else {
            return Ok(session);
        };
        match session.channel.noise() {
            said if said.is_empty() => Err(cause),
            said => Err(io::Error::new(io::ErrorKind::InvalidData, said)),
        }
    }

    /// For a request that nothing cuts short, and that prints only why it has failed.
    fn round_trip(&mut self, lines: &[&str], patience: Duration) -> io::Result<()> {
        let deadline = Instant::now() + patience + self.channel.delay();
        for line in [&["begin"], lines, &["end"]].concat() {
            self.channel.send(line);
        }
        let mut said = String::new();
        loop {
            match self.channel.next_frame() {
                Some(Frame::End(ending)) if ending.status == Status::Exited(0) => return Ok(()),
                Some(Frame::End(_)) => {
                    return Err(io::Error::new(io::ErrorKind::InvalidData, said));
                }
                Some(Frame::Output(_, bytes)) => {
                    said = String::from_utf8_lossy(&bytes).trim().into()
                }
                Some(Frame::Reply(_)) => {}
                None => {
                    let left = deadline
                        .checked_duration_since(Instant::now())
                        .ok_or_else(no_answer)?;
                    if !self.channel.pump()? {
                        self.channel.wait(None, left)?;
                    }
                }
            }
        }
    }

    fn exchange(
        &mut self,
        request: &Request,
        control: Control,
        hear: &mut dyn FnMut(Event),
    ) -> io::Result<Outcome> {
        if self.is_lost {
            return Err(io::ErrorKind::NotConnected.into());
        }
        for source in &request.sources {
            if !self.defined.contains(source) {
                self.defined.push(source);
                let encoded = BASE64_STANDARD.encode(without_comments(source));
                self.channel.send(&format!("define {encoded}"));
            }
        }
        let outcome = exchange(&mut self.channel, &request.pieces, control, hear);
        self.is_lost = outcome.is_err();
        outcome
    }

    fn perform_one(
        &mut self,
        operation: &Operation,
        control: Control,
        listener: &mut dyn Listener,
    ) -> io::Result<End> {
        let mut request = Request::default();
        operation::word(operation, &mut request);
        let outcome = self.exchange(&request, control, &mut |event| tell(listener, event))?;
        let End::Exited { status, item: None } = outcome.end else {
            return Ok(outcome.end);
        };
        let item = outcome
            .line
            .and_then(|line| operation::item_at_line(operation, line));
        Ok(End::Exited { status, item })
    }

    /// Keeps the first `limit` bytes of its stdout.
    fn ask(
        &mut self,
        request: &Request,
        limit: usize,
        control: Control,
    ) -> Result<Captured, NoAnswer> {
        let mut answer = Captured::up_to(limit);
        let outcome = self.exchange(request, control, &mut |event| tell(&mut answer, event));
        answer.ended(outcome.map_err(NoAnswer::Lost)?.end);
        Ok(answer)
    }

    fn is_fresh(&self) -> bool {
        self.channel.last_heard.elapsed() < TRUSTED_IDLE
    }
}

fn tell(listener: &mut dyn Listener, event: Event) {
    match event {
        Event::Output(stream, bytes) => listener.output(stream, bytes),
        Event::Sent { bytes, total } => listener.sent(bytes, total),
        Event::Reply(_) => {}
    }
}

impl Session for PowerShellSession {
    fn platform(&self) -> Platform {
        Platform::Windows
    }

    fn is_lost(&self) -> bool {
        self.is_lost
    }

    fn is_ready(&mut self, _: Option<&str>) -> bool {
        self.is_fresh() && self.channel.pump().is_ok()
    }

    fn is_alive(&mut self) -> bool {
        self.channel.pump().is_ok()
            && (self.is_fresh() || self.round_trip(&[], PING_PATIENCE).is_ok())
    }

    /// `become` is refused before a step gets here.
    fn switch_user(&mut self, _: Option<&str>, _: Sudo) -> io::Result<Switch> {
        Ok(Switch::Done)
    }

    /// Each operation is a request of its own: beside starting a process, a round trip is cheap.
    fn perform(
        &mut self,
        operations: &[Operation],
        _: Option<&Survey>,
        control: Control,
        listener: &mut dyn Listener,
    ) -> io::Result<Option<Findings>> {
        for (position, one) in operations.iter().enumerate() {
            let is_last = position + 1 == operations.len();
            let timeout = if is_last { control.timeout } else { None };
            let end = self.perform_one(one, Control { timeout, ..control }, listener)?;
            if is_last || !end.is_success() || control.interrupt.level() > Level::Running {
                listener.ended(end);
                break;
            }
            listener.passed();
        }
        Ok(None)
    }

    fn guard_holds(&mut self, guard: &Guard, control: Control) -> Result<bool, NoAnswer> {
        self.ask(&operation::guard(guard), 0, control)?
            .has_succeeded()
    }

    fn survey(&mut self, survey: &Survey, control: Control) -> Result<Findings, NoAnswer> {
        let mut answers = Answers::default();
        // For why it has failed, if it does.
        let mut whole = Captured::up_to(0);
        let outcome = self.exchange(&survey::word(survey), control, &mut |event| {
            answers.hear(event);
            tell(&mut whole, event);
        });
        whole.ended(outcome.map_err(NoAnswer::Lost)?.end);
        whole.outputs()?;
        answers.read(survey).ok_or_else(|| whole.failure())
    }

    fn read(&mut self, path: &Path, limit: usize, control: Control) -> Result<Vec<u8>, NoAnswer> {
        let call = LOOP.call("lf_read").path(path).text(limit.to_string());
        Ok(self.ask(&call.into(), limit, control)?.outputs()?.concat())
    }

    fn boot_id(&mut self, control: Control) -> Result<BootId, NoAnswer> {
        let answer = self.ask(&LOOP.call("lf_boot_id").into(), BootId::LONGEST, control)?;
        Ok(BootId(answer.outputs()?.concat()))
    }
}
