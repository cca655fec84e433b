//! Words a survey as one request, and reads its replies.

use std::sync::Arc;

use super::operation::{Judging, run};
use super::request::{LOOP, Request};
use crate::transport::probe::{Found, Kind};
use crate::transport::survey::{Findings, Query, QueryBody, Reply, Survey};

/// What one `ask` printed, and how it ended.
#[derive(Default)]
pub struct Answer {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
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
            QueryBody::Script(text) => {
                request.ask(&run(query.setting.shell, Judging::AsCheck, text))
            }
        }
    }
    request
}

/// `None` where the answers do not fit the survey.
pub fn read(survey: &Survey, answers: Vec<Answer>) -> Option<Findings> {
    let mut answers = answers.into_iter();
    let probed = answers.next().filter(|answer| answer.status == 0)?;
    let mut findings = Findings::default();
    for line in str::from_utf8(&probed.stdout).ok()?.lines() {
        findings.found.push(parse_found(line)?);
    }
    if findings.found.len() != survey.probe.paths.len() || answers.len() != survey.queries.len() {
        return None;
    }
    for (query, answer) in survey.queries.iter().zip(answers) {
        findings.replies.push(Arc::new(reply(query, answer)));
    }
    Some(findings)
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
