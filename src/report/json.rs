//! One versioned JSON event a line. Fields may be added; none is removed or changed.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::screen;
use super::summary::Summary;
use crate::run::{Event, Label, Outcome, Reporter};
use crate::text::printable;

const VERSION: u32 = 1;

pub struct Json {
    /// The run is of no use once nobody reads it.
    stops_unread: bool,
    buffer: String,
    summary: Summary,
    has_run: bool,
}

fn clean(value: Value) -> Value {
    match value {
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(clean).collect(),
        Value::Object(fields) => {
            // Our own words stay as they are, even if a secret happens to be part of one.
            let is_ours = |name: &str| matches!(name, "outcome" | "phase" | "stream");
            fields
                .into_iter()
                .map(|(name, value)| if is_ours(&name) { (name, value) } else { (name, clean(value)) })
                .collect()
        }
        value => value,
    }
}

fn line(event: &str, label: Option<Label>, fields: Value) -> String {
    let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
    let mut line = Map::from_iter([
        ("version".to_owned(), VERSION.into()),
        ("event".into(), event.into()),
        ("time".into(), time.into()),
    ]);
    for part in [json!(label), fields] {
        if let Value::Object(fields) = clean(part) {
            line.extend(fields);
        }
    }
    format!("{}\n", Value::from(line))
}

/// Prints an event that is no part of a run.
pub fn json_line(event: &str, fields: Value) {
    screen::write(&line(event, None, fields));
}

fn counts(counts: &BTreeMap<Outcome, usize>) -> Value {
    counts.iter().map(|(outcome, steps)| (outcome.name(), *steps)).collect()
}

impl Json {
    pub fn new(stops_unread: bool) -> Self {
        Self { stops_unread, buffer: String::new(), summary: Summary::default(), has_run: false }
    }
}

impl Reporter for Json {
    fn event(&mut self, event: &Event) {
        let text = match *event {
            Event::Begin { steps, is_destroy } => {
                self.has_run = true;
                line(
                    "run_started",
                    None,
                    json!({"phase": if is_destroy { "destroy" } else { "create" }, "steps": steps}),
                )
            }
            Event::Waiting { label, why } => line("waiting", Some(label), json!({"reason": why})),
            Event::Started { label, reason, command } => {
                line("step_started", Some(label), json!({"reason": reason, "command": command}))
            }
            Event::Output { label, stream, lines } => {
                lines.lines().map(|text| line("output", Some(label), json!({"stream": stream, "line": text}))).collect()
            }
            Event::Progress { label, sent, total } => {
                line("progress", Some(label), json!({"bytes": sent, "total": total}))
            }
            Event::Retrying { label, why, attempt, of } => {
                line("retrying", Some(label), json!({"reason": why, "attempt": attempt, "attempts": of}))
            }
            Event::Finished { label, finished } => {
                self.summary.add(label, finished);
                let fields = json!({
                    "outcome": finished.outcome.name(),
                    "reason": finished.reason,
                    "status": finished.status,
                    "item": finished.item,
                    "last_lines": finished.outcome.is_failure().then(|| finished.tail.lines().collect::<Vec<_>>()),
                    "diff": finished.diff,
                    "seconds": finished.duration.as_millis() as f64 / 1000.0,
                });
                line("step_finished", Some(label), fields)
            }
            Event::Notice(text) => line("notice", None, json!({"message": text})),
            Event::Timings(timings) => line("timings", None, json!(timings)),
            Event::End => String::new(),
        };
        self.buffer += &text;
        if self.buffer.len() > 1 << 20 || matches!(event, Event::End | Event::Notice(_)) {
            self.flush();
        }
    }

    fn flush(&mut self) -> bool {
        screen::write(&std::mem::take(&mut self.buffer)) || !self.stops_unread
    }

    fn conclude(&mut self) {
        let (totals, hosts) = (
            self.summary.totals(),
            self.summary.hosts.iter().map(|(host, own)| (host.clone(), counts(own))).collect::<Value>(),
        );
        let seconds = self.summary.started.elapsed().as_millis() as f64 / 1000.0;
        if self.has_run {
            json_line(
                "summary",
                json!({"ok": totals.keys().all(|outcome| outcome.passes()), "steps": counts(&totals), "hosts": hosts, "seconds": seconds}),
            );
        }
    }
}
