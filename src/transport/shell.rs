//! The conversation with a host's long-lived shell: one line out, output and markers back.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use super::bytes::{Bytes, Payload};
use super::end::{End, Stop, parse_end};
use super::frames::{Frame, Frames};
use super::latch::{Interrupt, Level};
use super::request::{Library, Line, Operation, without_comments};
use super::wire::{Stream, Wire, attempt};
use crate::digest::random_hex;

/// Hears about each operation of a request in turn.
pub trait Listener {
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// `goes_on` says that the host has started the next operation.
    fn ended(&mut self, end: End, goes_on: bool);

    fn sent(&mut self, _bytes: u64, _of: u64) {}
}

pub struct Shell {
    wire: Box<dyn Wire>,
    frames: Frames,
    scratch: Option<String>,
    /// The login shell's state, then that of a shell under sudo inside it.
    loops: Vec<Loop>,
    outgoing: VecDeque<u8>,
    pub is_booting: bool,
    pub last_heard: Instant,
}

#[derive(Default)]
struct Loop {
    user: Option<String>,
    libraries: Vec<Library>,
    has_run: bool,
}

const ANSWER_PATIENCE: Duration = Duration::from_secs(60);
/// Time for TERM, and then KILL, to work.
const KILL_PATIENCE: Duration = Duration::from_secs(8);

pub fn boot_script() -> String {
    without_comments(include_str!("sh/boot.sh"))
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")
}

impl Shell {
    /// Waits for the hello of a loop that was started with `mark`.
    pub fn greet(wire: Box<dyn Wire>, mark: &str, scratch: Option<String>) -> io::Result<Self> {
        let frames = Frames::new(mark);
        let (loops, outgoing) = (vec![Loop::default()], VecDeque::new());
        let mut shell = Self { wire, frames, scratch, loops, outgoing, is_booting: false, last_heard: Instant::now() };
        shell.is_booting = shell.marker(ANSWER_PATIENCE, None)? == "hello booting";
        Ok(shell)
    }

    pub fn user(&self) -> Option<&str> {
        self.loops.last()?.user.as_deref()
    }

    /// Starts a line, with the definitions of `needed` that the current loop lacks.
    fn line(&mut self, needed: impl IntoIterator<Item = Library>) -> Line {
        let (mut line, is_login) = (Line::default(), self.loops.len() == 1);
        let Some(current) = self.loops.last_mut() else { return line };
        for library in std::iter::once(Library::Core).chain(needed) {
            if current.libraries.contains(&library) {
                continue;
            }
            if library == Library::Core {
                let scratch = self.scratch.as_deref().filter(|_| is_login).unwrap_or("");
                // A shell starts with the default IFS, whose last character is a line break.
                line.code(&format!("lf_nl=${{IFS#??}} lf_name=.landfall-{} lf_scratch=", random_hex(8)))
                    .suffix(scratch)
                    .code("; ");
            }
            line.code("eval").word(library.source()).code("; ");
            current.libraries.push(library);
        }
        line
    }

    /// The shell reads a byte at a time, so past some length a `dd` is cheaper. It makes a single
    /// read, which cannot pass the line's end, and the shell reads whatever that left.
    fn send_request(&mut self, line: &mut Line) {
        const WORTH_A_PROCESS: usize = 2000;
        if line.0.len() > WORTH_A_PROCESS {
            let read = format!("lf_start=$(dd bs={} count=1 2>/dev/null); IFS= read -r lf_line", line.0.len());
            self.send(Line::default().code(&read).code(r#" && eval "$lf_start$lf_line""#));
        }
        self.send(line);
    }

    fn send(&mut self, line: &mut Line) {
        self.outgoing.extend(line.code("\n").0.drain(..));
    }

    /// Writes and reads what can be without waiting. Returns whether anything moved.
    fn pump(&mut self) -> io::Result<bool> {
        let (mut moved, mut failure) = (false, None);
        while !self.outgoing.is_empty() {
            match attempt(self.wire.write(self.outgoing.as_slices().0)) {
                Ok(None | Some(0)) => break,
                Ok(Some(count)) => drop(self.outgoing.drain(..count)),
                Err(cause) => {
                    failure = Some(cause);
                    break;
                }
            }
            moved = true;
        }
        let (mut buffer, mut heard) = ([0; 32 << 10], false);
        for stream in [Stream::Stdout, Stream::Stderr] {
            match attempt(self.wire.read(stream, &mut buffer)) {
                Ok(None) => {}
                Ok(Some(0)) => failure = failure.or_else(|| Some(closed())),
                Ok(Some(_)) if self.frames.is_backed_up(stream) => {
                    return Err(io::Error::other("the host's answers are out of step"));
                }
                Ok(Some(count)) => {
                    self.frames.feed(stream, &buffer[..count]);
                    (heard, self.last_heard) = (true, Instant::now());
                }
                Err(cause) => failure = failure.or(Some(cause)),
            }
        }
        // A host's last words come before the news that it has gone.
        failure.filter(|_| !heard).map_or(Ok(moved || heard), Err)
    }

    /// The next frame, or `None` once `longest` has passed.
    fn frame(&mut self, longest: Duration) -> io::Result<Option<Frame>> {
        let started = Instant::now();
        loop {
            if let Some(frame) = self.frames.next() {
                return Ok(Some(frame));
            }
            if !self.pump()? {
                let Some(left) = longest.checked_sub(started.elapsed()) else { return Ok(None) };
                self.wire.wait(!self.outgoing.is_empty(), None, left)?;
            }
        }
    }

    /// Skips to the next marker. If none comes, what was skipped is likely the reason.
    fn marker(&mut self, patience: Duration, mut password: Option<&dyn Fn() -> Option<String>>) -> io::Result<String> {
        let (mut said, mut asked, mut started) = (Vec::new(), false, Instant::now());
        let cause = loop {
            match patience.checked_sub(started.elapsed()).map_or(Ok(None), |left| self.frame(left)) {
                Ok(Some(Frame::Marker(words))) => return Ok(words),
                Ok(Some(Frame::Output(_, bytes))) => {
                    said.extend(bytes);
                    said.drain(..said.len().saturating_sub(1000));
                }
                Ok(Some(Frame::PasswordPrompt)) => {
                    let problem = if asked {
                        "sudo refused the password: check `become_password`"
                    } else {
                        "sudo asks for a password: set `become_password` under `connection`"
                    };
                    let answer = password
                        .take()
                        .and_then(|ask| ask())
                        .ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, problem))?;
                    self.send(Line::default().code(answer.lines().next().unwrap_or("")));
                    (asked, started) = (true, Instant::now());
                }
                Ok(None) => break io::Error::new(io::ErrorKind::TimedOut, "the shell did not answer"),
                Err(cause) => break cause,
            }
        };
        match String::from_utf8_lossy(&said).trim() {
            "" => Err(cause),
            said => Err(io::Error::new(io::ErrorKind::InvalidData, said.replace('\n', "; "))),
        }
    }

    /// Whether the connection is not known to have closed. It costs no round trip.
    pub fn seems_open(&mut self) -> bool {
        self.pump().is_ok()
    }

    /// One round trip, which also cuts loose whatever still holds the commands' output.
    pub fn settle(&mut self, patience: Duration) -> io::Result<()> {
        let mut line = self.line([]);
        self.send(line.code("lf_retire; lf_say ready"));
        self.loops.last_mut().into_iter().for_each(|current| current.has_run = false);
        self.marker(patience, None).map(drop)
    }

    /// Leaves sudo, enters it, or both.
    pub fn switch_user(&mut self, user: Option<&str>, password: &dyn Fn() -> Option<String>) -> io::Result<()> {
        if self.user() == user {
            return Ok(());
        }
        if self.loops.len() > 1 {
            self.send(Line::default().code("exit 77"));
            self.loops.pop();
            self.marker(ANSWER_PATIENCE, None)?;
        }
        let Some(user) = user else { return Ok(()) };
        let mut line = self.line([]);
        self.send(line.code("lf_sudo").word(user).word(boot_script()));
        let refused = |problem| io::Error::new(io::ErrorKind::InvalidData, problem);
        match self.marker(ANSWER_PATIENCE, Some(password)) {
            Ok(words) if words.starts_with("hello") => {}
            Ok(_) => return Err(refused("sudo ended without starting a shell")),
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => return Err(refused("sudo did not answer")),
            Err(cause) => return Err(cause),
        }
        self.loops.push(Loop { user: Some(user.to_owned()), ..Loop::default() });
        Ok(())
    }

    /// Sends operations, and returns the payload that has to follow.
    fn request(&mut self, operations: &[&Operation]) -> io::Result<Vec<Bytes>> {
        let runs = operations.iter().any(|operation| matches!(operation, Operation::Run(_)));
        let watches = runs || operations.len() > 1;
        let mut line =
            self.line(operations.iter().map(|operation| operation.library()).chain(watches.then_some(Library::Run)));
        // The watcher has to know the scratch folder.
        line.code(if runs { "lf_scratch 2>/dev/null; " } else { "" });
        line.code(&format!("lf_begin {} {}; ", operations.len(), if watches { "watch" } else { "" }));
        let mut payload = Vec::new();
        for (index, operation) in operations.iter().enumerate() {
            payload = operation.encode(line.code(if index == 0 { "" } else { " && " }))?;
        }
        self.send_request(&mut line);
        self.loops.last_mut().into_iter().for_each(|current| current.has_run |= runs);
        Ok(payload)
    }

    /// Starts an operation whose end `has_ended` will report.
    pub fn start(&mut self, operation: &Operation) -> io::Result<()> {
        self.request(&[operation]).map(drop)
    }

    pub fn has_ended(&mut self, patience: Duration) -> io::Result<bool> {
        match self.marker(patience, None) {
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Gives the next command pipes that no earlier one can write to, at no extra round trip.
    fn isolate(&mut self) -> bool {
        let has_run = self.loops.last().is_some_and(|current| current.has_run);
        if has_run {
            self.send(Line::default().code("lf_retire; lf_say ready"));
        }
        has_run
    }

    /// Runs operations in order until one fails, in one round trip. `timeout` is for the last.
    /// After an error the shell is of no further use.
    pub fn exchange(
        &mut self,
        operations: &[&Operation],
        options: Exchange,
        listener: &mut dyn Listener,
    ) -> io::Result<()> {
        let mut is_stale = options.is_captured && self.isolate();
        let payload = self.request(operations)?;
        let (total, mut sent) = (payload.iter().map(Bytes::size).sum::<u64>(), 0);
        let mut payload = Payload::new(&payload);
        let (mut index, mut started, mut seen) = (0, Instant::now(), Level::Running);
        let mut stopped: Option<(Instant, Stop)> = None;
        loop {
            while let Some(frame) = self.frames.next() {
                match frame {
                    Frame::Marker(_) if is_stale => is_stale = false,
                    Frame::Output(stream, bytes) if !is_stale => listener.output(stream, &bytes),
                    Frame::Marker(words) => {
                        let (end, next) = parse_end(&words, operations[index], stopped.map(|(_, by)| by))?;
                        let goes_on = next == "more" && index + 1 < operations.len();
                        listener.ended(end, goes_on);
                        if !goes_on {
                            let failed_midway = total > 0 && !matches!(end, End::Exited { status: 0, .. });
                            return if failed_midway {
                                Err(closed())
                            } else if next == "lingers" {
                                self.settle(ANSWER_PATIENCE)
                            } else {
                                Ok(())
                            };
                        }
                        (index, started) = (index + 1, Instant::now());
                    }
                    _ => {}
                }
            }
            let level = options.interrupt.level();
            let left = options
                .timeout
                .filter(|_| index + 1 == operations.len())
                .map(|timeout| timeout.saturating_sub(started.elapsed()));
            if stopped.is_none() && (level == Level::Killing || left == Some(Duration::ZERO)) {
                stopped = Some((Instant::now(), if level == Level::Killing { Stop::Interrupt } else { Stop::Timeout }));
                if total == 0 {
                    self.send(Line::default().code("##"));
                }
            } else if level > seen && operations.len() > 1 && stopped.is_none() {
                self.send(Line::default().code("#"));
            }
            seen = level;
            match stopped {
                // A host installs nothing that it has not received whole.
                Some((_, by)) if sent < total => {
                    listener.ended(End::Stopped { by, has_failed: true, item: None }, false);
                    return Err(closed());
                }
                Some((since, _)) if since.elapsed() > KILL_PATIENCE => {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "it was told to stop, and gave no answer"));
                }
                _ => {}
            }
            if self.outgoing.is_empty() && sent < total {
                listener.sent(sent, total);
                sent += payload.fill(&mut self.outgoing)?;
            }
            if !self.pump()? {
                let longest = left.filter(|_| stopped.is_none()).unwrap_or(Duration::MAX).min(Duration::from_secs(1));
                self.wire.wait(!self.outgoing.is_empty(), options.interrupt.above(seen), longest)?;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub timeout: Option<Duration>,
    pub interrupt: &'a Interrupt,
    /// The first operation's output is a value, which nothing else may write into.
    pub is_captured: bool,
}
