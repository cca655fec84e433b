//! An ad-hoc command's output: one block for the hosts that said the same, or lines as they come.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::summary::{Summary, show_timings};
use super::{View, indent, paint, screen, word};
use crate::run::{Event, Finished, Label, Outcome, Reporter};
use crate::text::{count, fold_names, natural_order, printable};
use crate::transport::Stream;

const MOST_FOR_A_HOST: usize = 4 << 20;
const MOST_IN_ALL: usize = 64 << 20;

#[derive(Default)]
pub struct Folded {
    is_streaming: bool,
    /// By step.
    running: HashMap<usize, Output>,
    /// Each with the hosts that said it.
    blocks: IndexMap<Block, Vec<String>>,
    bytes_held: usize,
    buffer: String,
    summary: Summary,
}

#[derive(Default)]
struct Output {
    stdout: String,
    stderr: String,
    is_cut_off: bool,
}

impl Output {
    fn len(&self) -> usize {
        self.stdout.len() + self.stderr.len()
    }

    fn into_text(self) -> String {
        let mut text = self.stdout;
        text += &self.stderr;
        if self.is_cut_off {
            text += "[the rest is cut off: --stream shows any amount]\n";
        }
        text
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Block {
    outcome: Outcome,
    /// Why it did not pass.
    problem: Option<String>,
    output: String,
}

impl Folded {
    pub fn new(view: View) -> Self {
        Self {
            is_streaming: view == View::Stream,
            ..Self::default()
        }
    }

    fn hold(&mut self, label: Label, stream: Stream, lines: &str) {
        let output = self.running.entry(label.id).or_default();
        if output.is_cut_off || output.len() > MOST_FOR_A_HOST || self.bytes_held > MOST_IN_ALL {
            output.is_cut_off = true;
            return;
        }
        match stream {
            Stream::Stdout => output.stdout += lines,
            Stream::Stderr => output.stderr += lines,
        }
        self.bytes_held += lines.len();
    }

    fn finish(&mut self, label: Label, finished: &Finished) {
        self.summary.add(label, finished);
        let outcome = finished.outcome;
        if self.is_streaming && outcome.passes() {
            return;
        }
        let output = self.running.remove(&label.id).unwrap_or_default();
        let size = output.len();
        let problem = if outcome.passes() {
            None
        } else {
            Some(finished.reason.clone())
        };
        let hosts = self
            .blocks
            .entry(Block {
                outcome,
                problem,
                output: output.into_text(),
            })
            .or_default();
        if !hosts.is_empty() {
            self.bytes_held -= size;
        }
        hosts.push(label.host.to_owned());
    }

    fn show_blocks(&mut self) {
        let mut blocks = std::mem::take(&mut self.blocks);
        for hosts in blocks.values_mut() {
            hosts.sort_by(|a, b| natural_order(a, b));
        }
        blocks.sort_by(|a, a_hosts, b, b_hosts| {
            a.outcome
                .cmp(&b.outcome)
                .then_with(|| natural_order(&a_hosts[0], &b_hosts[0]))
        });
        for (block, hosts) in blocks {
            let mut title = format!("== {}", fold_names(&hosts));
            if hosts.len() > 1 {
                title += &format!(" ({})", count(hosts.len(), "host"));
            }
            if let Some(problem) = &block.problem {
                title += &format!(": {}: {problem}", word(block.outcome));
            }
            screen::write(&format!(
                "{}\n{}",
                paint(block.outcome, printable(&title)),
                block.output
            ));
        }
    }
}

impl Reporter for Folded {
    fn event(&mut self, event: &Event) {
        match *event {
            Event::Output { label, lines, .. } if self.is_streaming => {
                self.buffer += &indent(lines, &printable(&format!("{}: ", label.host)));
            }
            Event::Output {
                label,
                stream,
                lines,
                ..
            } => self.hold(label, stream, lines),
            Event::Finished { label, finished } => self.finish(label, finished),
            Event::Notice(text) => screen::notice(text),
            Event::Timings(timings) => self.buffer += &show_timings(timings),
            _ => {}
        }
    }

    fn flush(&mut self) -> bool {
        screen::write(&std::mem::take(&mut self.buffer))
    }

    fn conclude(&mut self) {
        self.flush();
        self.show_blocks();
        if self.summary.has_passed() {
            return;
        }
        let mut counts = Vec::new();
        for (outcome, hosts) in self.summary.totals() {
            let word = if outcome.passes() {
                "ok".into()
            } else {
                word(outcome)
            };
            counts.push(format!("{hosts} {word}"));
        }
        screen::write(&format!("\n{}\n", counts.join(", ")));
    }
}
