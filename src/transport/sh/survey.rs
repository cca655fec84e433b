//! Words a survey as a probe and one script, and reads their answers.

use std::sync::Arc;

use super::call::Call;
use super::{probe, run, script};
use crate::digest::random_hex;
use crate::shell::interpreter;
use crate::shell::without_comments;
use crate::text::quote;
use crate::transport::capture::Captured;
use crate::transport::session::NoAnswer;
use crate::transport::survey::{Findings, LONGEST_REPLIES, Query, QueryBody, Reply, Survey};

pub struct WordedSurvey<'a> {
    survey: &'a Survey,
    /// A line that parts the replies.
    fence: String,
}

impl<'a> WordedSurvey<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        Self {
            survey,
            fence: random_hex(12),
        }
    }

    pub fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        if self.has_probe() {
            calls.push(probe::call(&self.survey.probe));
        }
        if !self.survey.queries.is_empty() {
            calls.push(run::own_script(self.script()));
        }
        calls
    }

    /// Listens to those calls.
    pub fn listener(&self) -> Captured {
        Captured::up_to(probe::longest_answer(&self.survey.probe) + LONGEST_REPLIES)
    }

    fn has_probe(&self) -> bool {
        !self.survey.probe.paths.is_empty() || self.survey.queries.is_empty()
    }

    fn script(&self) -> Vec<u8> {
        let queries = &self.survey.queries;
        let calls = queries.iter().filter_map(|query| match &query.body {
            QueryBody::Call(call) | QueryBody::Shared(call) => Some(call),
            QueryBody::Script(_) => None,
        });
        let mut text = script::definitions(calls);
        text.extend(without_comments(include_str!("survey.sh")).bytes());
        text.extend(format!("\nlf_fence={}\n", self.fence).bytes());
        for query in queries {
            text.push(b'(');
            if let QueryBody::Script(_) = query.body {
                text.extend(script::LEAVE_CLOSED_FOLDER.bytes());
            }
            text.extend(script::setting(&query.setting).bytes());
            text.extend(word_body(&query.body));
            text.extend(b") 2>\"$lf_said\"; lf_reply\n");
        }
        text
    }

    pub fn read(&self, captured: &Captured) -> Result<Findings, NoAnswer> {
        let outputs = captured.outputs()?;
        self.parse(outputs).ok_or_else(|| captured.failure())
    }

    /// `outputs` are those of its calls.
    fn parse(&self, outputs: &[Vec<u8>]) -> Option<Findings> {
        let mut outputs = outputs.iter();
        let mut findings = Findings::default();
        if self.has_probe() {
            findings.found = probe::parse(&self.survey.probe, outputs.next()?)?;
        }
        if self.survey.queries.is_empty() {
            return Some(findings);
        }
        let fence = format!("\n{}\n", self.fence);
        let mut rest = outputs.next()?.as_slice();
        let mut next_piece = || {
            let end = memchr::memmem::find(rest, fence.as_bytes())?;
            let piece = &rest[..end];
            rest = &rest[end + fence.len()..];
            Some(piece)
        };
        for query in &self.survey.queries {
            let reply = parse_reply(query, next_piece()?, next_piece()?)?;
            findings.replies.push(Arc::new(reply));
        }
        Some(findings)
    }
}

fn word_body(body: &QueryBody) -> Vec<u8> {
    match body {
        // Their output is parsed, so it must be in no other language.
        QueryBody::Call(call) | QueryBody::Shared(call) => {
            [b"export LC_ALL=C; ", &script::call(call)[..]].concat()
        }
        QueryBody::Script(text) => {
            let words = script::quote_all(&interpreter(text.as_bytes()));
            format!("lf_script {} {words}", quote(text)).into_bytes()
        }
    }
}

fn parse_reply(query: &Query, stdout: &[u8], ending: &[u8]) -> Option<Reply> {
    let ending = String::from_utf8_lossy(ending);
    let (status, complaint) = ending.split_once('\n')?;
    Some(Reply {
        status: status.parse().ok()?,
        stdout: stdout.to_vec(),
        complaint: complaint.trim_end().to_owned(),
        subjects: query.subjects(),
    })
}
