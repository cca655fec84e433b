//! Words a survey as one request, and reads its replies.

use std::sync::Arc;

use super::exchange::Event;
use super::operation::{Mode, run};
use super::request::{LOOP, Request};
use crate::transport::probe::{Found, Kind};
use crate::transport::session::Stream;
use crate::transport::survey::{Findings, LONGEST_REPLIES, Query, QueryBody, Reply, Survey};

#[derive(Default)]
pub struct Answers {
    whole: Vec<Answer>,
    current: Answer,
    bytes_heard: usize,
}

/// What one `ask` printed, and how it ended.
#[derive(Default)]
struct Answer {
    status: i32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

pub fn word(survey: &Survey) -> Request {
    let mut request = Request::default();
    let mut probe = LOOP.call("lf_probe");
    for probed in &survey.probe.paths {
        probe = probe.path(&probed.path).flag(probed.wants_hash);
    }
    request.ask(&probe);
    for query in &survey.queries {
        request.set(&query.setting);
        match &query.body {
            QueryBody::Call(call) | QueryBody::Shared(call) => request.ask(call),
            QueryBody::Script(text) => request.ask(&run(query.setting.shell, Mode::Check, text)),
        }
    }
    request
}

impl Answers {
    pub fn hear(&mut self, event: Event) {
        if self.bytes_heard > LONGEST_REPLIES {
            return;
        }
        match event {
            Event::Output(stream, bytes) => {
                self.bytes_heard += bytes.len();
                match stream {
                    Stream::Stdout => self.current.stdout.extend(bytes),
                    Stream::Stderr => self.current.stderr.extend(bytes),
                }
            }
            Event::Reply(status) => {
                self.current.status = status;
                self.whole.push(std::mem::take(&mut self.current));
            }
            Event::Sent { .. } => {}
        }
    }

    /// `None` where they do not fit the survey.
    pub fn read(self, survey: &Survey) -> Option<Findings> {
        let mut answers = self.whole.into_iter();
        let probed = answers.next()?;
        let mut findings = Findings::default();
        for line in str::from_utf8(&probed.stdout).ok()?.lines() {
            findings.found.push(parse_found(line)?);
        }
        if findings.found.len() != survey.probe.paths.len() || answers.len() != survey.queries.len()
        {
            return None;
        }
        for (query, answer) in survey.queries.iter().zip(answers) {
            findings.replies.push(Arc::new(reply(query, answer)));
        }
        Some(findings)
    }
}

fn parse_found(line: &str) -> Option<Found> {
    let [kind, link, size, hash] = Vec::from_iter(line.split(' '))[..] else {
        return None;
    };
    Some(Found {
        kind: match kind {
            "missing" | "hidden" => Kind::Missing,
            "folder" => Kind::Folder,
            "file" => Kind::File,
            "unreadable" => Kind::Unreadable,
            _ => return None,
        },
        is_link: link == "link",
        is_hidden: kind == "hidden",
        size: size.parse().ok()?,
        hash: hash.trim_start_matches('-').to_owned(),
        ..Found::default()
    })
}

fn reply(query: &Query, answer: Answer) -> Reply {
    const LAST_LINES: usize = 15;
    let mut said = answer.stderr;
    if matches!(query.body, QueryBody::Script(_)) {
        said.splice(..0, answer.stdout.iter().copied());
    }
    let said = String::from_utf8_lossy(&said);
    let lines = Vec::from_iter(said.trim_end().lines());
    Reply {
        status: answer.status,
        complaint: lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"),
        stdout: answer.stdout,
        subjects: query.subjects(),
    }
}
