//! One versioned JSON event a line. Fields may be added; none is removed or changed.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::summary::{Counts, Summary};
use super::{LARGEST_BUFFER, View, screen};
use crate::run::{Event, Finished, Label, Reporter};
use crate::text::printable;
use crate::transport::Stream;

const VERSION: u32 = 1;

pub struct Json {
    /// The run is of no use once nobody reads it.
    stops_unread: bool,
    buffer: String,
    summary: Summary,
    owed: Vec<Value>,
    has_run: bool,
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text),
        Value::Array(items) => {
            for item in items {
                make_printable(item);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                // Our own words stay as they are, even if a secret happens to be part of one.
                if !matches!(name.as_str(), "outcome" | "phase" | "stream") {
                    make_printable(field);
                }
            }
        }
        _ => {}
    }
}

fn line(event: &str, label: Option<Label>, fields: Value) -> String {
    let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
    let mut line = Map::from_iter([
        ("version".to_owned(), VERSION.into()),
        ("event".into(), event.into()),
        ("time".into(), time.into()),
    ]);
    for mut part in [json!(label), fields] {
        make_printable(&mut part);
        if let Value::Object(fields) = part {
            line.extend(fields);
        }
    }
    format!("{}\n", Value::from(line))
}

/// They can come by the million, so what they share is written once.
fn output_lines(label: Label, stream: Stream, lines: &str) -> String {
    let shared = line("output", Some(label), json!({"stream": stream}));
    let start = shared.trim_end().trim_end_matches('}');
    let mut events = String::new();
    for text in printable(lines).lines() {
        events.extend([start, ",\"line\":", &Value::from(text).to_string(), "}\n"]);
    }
    events
}

/// Prints an event that is no part of a run.
pub fn json_line(event: &str, fields: Value) {
    screen::write(&line(event, None, fields));
}

fn counts(counts: &Counts) -> Value {
    counts
        .iter()
        .map(|(outcome, steps)| (outcome.name(), *steps))
        .collect()
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

fn ending(finished: &Finished) -> Value {
    let last_lines: Option<Vec<_>> = if finished.outcome.is_failure() {
        Some(finished.tail.lines().collect())
    } else {
        None
    };
    json!({
        "outcome": finished.outcome.name(),
        "reason": finished.reason,
        "status": finished.exit_status,
        "item": finished.item,
        "delegated_to": finished.delegate,
        "last_lines": last_lines,
        "diff": finished.diff,
        "seconds": seconds(finished.duration),
    })
}

impl Json {
    pub fn new(view: View) -> Self {
        let stops_unread = matches!(view, View::Folded | View::Stream);
        Self {
            stops_unread,
            buffer: String::new(),
            summary: Summary::default(),
            owed: Vec::new(),
            has_run: false,
        }
    }
}

impl Reporter for Json {
    fn event(&mut self, event: &Event) {
        let text = match *event {
            Event::Begin { steps, phase } => {
                self.has_run = true;
                line("run_started", None, json!({"phase": phase, "steps": steps}))
            }
            Event::Waiting { label, why } => line("waiting", Some(label), json!({"reason": why})),
            Event::Started {
                label,
                reason,
                command,
            } => line(
                "step_started",
                Some(label),
                json!({"reason": reason, "command": command}),
            ),
            Event::Output {
                label,
                stream,
                lines,
                ..
            } => output_lines(label, stream, lines),
            Event::Progress { label, sent, total } => line(
                "progress",
                Some(label),
                json!({"bytes": sent, "total": total}),
            ),
            Event::Retrying {
                label,
                why,
                attempt,
                of,
            } => line(
                "retrying",
                Some(label),
                json!({"reason": why, "attempt": attempt, "attempts": of}),
            ),
            Event::Finished { label, finished } => {
                self.summary.add(label, finished);
                line("step_finished", Some(label), ending(finished))
            }
            Event::CutShort => {
                self.summary.is_cut_short = true;
                String::new()
            }
            Event::Owed(afters) => {
                self.owed = afters.iter().map(|label| json!(label)).collect();
                String::new()
            }
            Event::Notice(text) => line("notice", None, json!({"message": text})),
            Event::Timings(timings) => line("timings", None, json!(timings)),
            Event::TerraformPlan { has_work } => {
                self.has_run = true;
                line("terraform_plan", None, json!({"has_changes": has_work}))
            }
            Event::UnknownSteps => line("unknown_steps", None, json!({})),
            Event::End => String::new(),
        };
        self.buffer += &text;
        let is_followed_by_other_output = matches!(
            event,
            Event::End | Event::Notice(_) | Event::TerraformPlan { .. } | Event::UnknownSteps
        );
        if self.buffer.len() > LARGEST_BUFFER || is_followed_by_other_output {
            self.flush();
        }
    }

    fn flush(&mut self) -> bool {
        screen::write(&std::mem::take(&mut self.buffer)) || !self.stops_unread
    }

    fn conclude(&mut self) {
        if !self.has_run {
            return;
        }
        let summary = &self.summary;
        let hosts: Value = summary
            .hosts
            .iter()
            .map(|(host, own)| (host.clone(), counts(own)))
            .collect();
        let fields = json!({
            "ok": summary.has_passed(),
            "steps": counts(&summary.totals()),
            "hosts": hosts,
            "owed": self.owed,
            "seconds": seconds(summary.started.elapsed()),
        });
        json_line("summary", fields);
    }
}
