//! What a pool thread does with a link. It decides nothing and records nothing.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use super::output::Collector;
use super::pool::Door;
use crate::schedule::StepId;
use crate::transport::{Attempt, End, Exchange, Interrupt, Link, Listener, Network, Operation, Stream};

pub struct Job {
    pub step: StepId,
    pub door: Door,
    pub link: Link,
    pub sudo: Option<String>,
    pub timeout: Option<Duration>,
    pub errand: Errand,
}

pub enum Errand {
    Open,
    /// Operations that change nothing, each with the most output to keep.
    Ask(Vec<(Operation, usize)>),
    /// Steps that have been recorded as started, for a link that is open.
    Perform(Vec<(StepId, Operation, Collector)>),
}

pub enum Message {
    Lines(StepId, Stream, String),
    Sent(StepId, u64, u64),
    /// The step succeeded, and the host has started the next of its batch.
    Passed(StepId, Box<Collector>),
    Returned(StepId, Door, Box<Link>, Reply),
}

pub enum Reply {
    Attempted(Attempt),
    Answered(io::Result<Vec<Answer>>),
    /// Of the last step that the host started. An error means that its end is unknown.
    Ended(io::Result<End>, Box<Collector>),
}

#[derive(Default)]
pub struct Answer {
    pub end: Option<End>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    limit: usize,
}

impl Answer {
    pub fn has_succeeded(&self) -> bool {
        matches!(self.end, Some(End::Exited { status: 0, .. }))
    }
}

impl Listener for Answer {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let (kept, limit) =
            if stream == Stream::Stdout { (&mut self.stdout, self.limit) } else { (&mut self.stderr, 4096) };
        kept.extend(bytes.iter().take(limit - kept.len()));
    }

    fn ended(&mut self, end: End, _: bool) {
        self.end = Some(end);
    }
}

struct Batch<'a> {
    /// The first is running.
    steps: VecDeque<(StepId, Collector)>,
    end: Option<End>,
    messages: &'a SyncSender<Message>,
    last_progress: Option<Instant>,
}

impl Batch<'_> {
    fn flush(&mut self) {
        let (step, collector) = &mut self.steps[0];
        for stream in [Stream::Stdout, Stream::Stderr] {
            let _ = collector.flush(stream).map(|lines| self.messages.send(Message::Lines(*step, stream, lines)));
        }
    }
}

impl Listener for Batch<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let (step, collector) = &mut self.steps[0];
        let _ = collector.take(stream, bytes).map(|lines| self.messages.send(Message::Lines(*step, stream, lines)));
    }

    fn ended(&mut self, end: End, goes_on: bool) {
        self.flush();
        match self.steps.pop_front_if(|_| goes_on) {
            Some((step, collector)) => _ = self.messages.send(Message::Passed(step, Box::new(collector))),
            None => self.end = Some(end),
        }
    }

    fn sent(&mut self, bytes: u64, of: u64) {
        if self.last_progress.is_none_or(|last| last.elapsed() > Duration::from_millis(100)) {
            self.last_progress = Some(Instant::now());
            let _ = self.messages.send(Message::Sent(self.steps[0].0, bytes, of));
        }
    }
}

impl Job {
    pub fn run(self, network: &Network, interrupt: &Interrupt, messages: &SyncSender<Message>) {
        let Self { mut step, door, mut link, sudo, timeout, errand } = self;
        let options = |is_captured| Exchange { timeout, interrupt, is_captured };
        let reply = match errand {
            Errand::Open => Reply::Attempted(link.open(network, sudo.as_deref())),
            Errand::Ask(questions) => match link.open(network, sudo.as_deref()) {
                Attempt::Ready => {
                    let ask = |(operation, limit): &(Operation, usize)| {
                        let mut answer = Answer { limit: *limit, ..Answer::default() };
                        let outcome = link.exchange(&[operation], options(false), &mut answer);
                        if answer.end.is_some() { Ok(answer) } else { outcome.map(|()| answer) }
                    };
                    Reply::Answered(questions.iter().map(ask).collect())
                }
                attempt => Reply::Attempted(attempt),
            },
            Errand::Perform(orders) => {
                let (operations, steps): (Vec<_>, VecDeque<_>) =
                    orders.into_iter().map(|(step, operation, collector)| (operation, (step, collector))).unzip();
                let options = options(steps[0].1.captures || steps[0].1.sink.is_some());
                let mut batch = Batch { steps, end: None, messages, last_progress: None };
                let outcome = link.exchange(&operations.iter().collect::<Vec<_>>(), options, &mut batch);
                batch.flush();
                let end = batch
                    .end
                    .ok_or_else(|| outcome.err().unwrap_or_else(|| io::Error::other("the host gave no exit status")));
                let (last, collector) =
                    batch.steps.swap_remove_front(0).expect("the last step of a batch is never passed on");
                step = last;
                Reply::Ended(end, Box::new(collector))
            }
        };
        let _ = messages.send(Message::Returned(step, door, Box::new(link), reply));
    }
}
