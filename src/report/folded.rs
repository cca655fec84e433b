//! An ad-hoc command's output: one block for the hosts that said the same, or lines as they come.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::summary::{self, Summary};
use super::{indent, paint, screen, word};
use crate::run::{Event, Outcome, Reporter};
use crate::text::{count, fold_names, natural_order, printable};

pub struct Folded {
    is_streaming: bool,
    /// The stdout and stderr of the hosts that are still running, and whether some was dropped.
    running: HashMap<usize, ([String; 2], bool)>,
    /// Hosts by their outcome, its reason and their output.
    blocks: IndexMap<(Outcome, String, String), Vec<String>>,
    held: usize,
    buffer: String,
    summary: Summary,
}

const MOST_FOR_A_HOST: usize = 4 << 20;
const MOST_IN_ALL: usize = 64 << 20;

impl Folded {
    pub fn new(is_streaming: bool) -> Self {
        Self {
            is_streaming,
            running: HashMap::new(),
            blocks: IndexMap::new(),
            held: 0,
            buffer: String::new(),
            summary: Summary::default(),
        }
    }

    fn show_blocks(&mut self) {
        self.blocks.values_mut().for_each(|hosts| hosts.sort_by(|a, b| natural_order(a, b)));
        self.blocks
            .sort_by(|a, a_hosts, b, b_hosts| a.0.cmp(&b.0).then_with(|| natural_order(&a_hosts[0], &b_hosts[0])));
        for ((outcome, reason, output), hosts) in std::mem::take(&mut self.blocks) {
            let number = if hosts.len() > 1 { format!(" ({})", count(hosts.len(), "host")) } else { String::new() };
            let fate = if outcome.passes() { String::new() } else { format!(": {}: {reason}", word(outcome)) };
            let title = paint(outcome, printable(&format!("== {}{number}{fate}", fold_names(&hosts))));
            screen::write(&format!("{title}\n{output}"));
        }
    }
}

impl Reporter for Folded {
    fn event(&mut self, event: &Event) {
        match *event {
            Event::Output { label, lines, .. } if self.is_streaming => {
                self.buffer += &indent(lines, &printable(&format!("{}: ", label.host)))
            }
            Event::Output { label, stream, lines } => {
                let (streams, is_cut) = self.running.entry(label.id).or_default();
                *is_cut |= streams[0].len() + streams[1].len() > MOST_FOR_A_HOST || self.held > MOST_IN_ALL;
                if !*is_cut {
                    streams[stream as usize] += lines;
                    self.held += lines.len();
                }
            }
            Event::Finished { label, finished } => {
                self.summary.add(label, finished);
                let (streams, is_cut) = self.running.remove(&label.id).unwrap_or_default();
                let (output, reason) =
                    (streams.concat(), if finished.outcome.passes() { String::new() } else { finished.reason.clone() });
                let size = output.len();
                let output = output + if is_cut { "[the rest is cut off: --stream shows any amount]\n" } else { "" };
                if !self.is_streaming || !finished.outcome.passes() {
                    let hosts = self.blocks.entry((finished.outcome, reason, output)).or_default();
                    self.held -= if hosts.is_empty() { 0 } else { size };
                    hosts.push(label.host.to_owned());
                }
            }
            Event::Notice(text) => screen::notice(text),
            Event::Timings(timings) => self.buffer += &summary::timings(timings),
            _ => {}
        }
    }

    fn flush(&mut self) -> bool {
        screen::write(&std::mem::take(&mut self.buffer))
    }

    fn conclude(&mut self) {
        self.flush();
        self.show_blocks();
        let totals = self.summary.totals();
        if totals.keys().any(|outcome| !outcome.passes()) {
            let counts = totals.iter().map(|(outcome, hosts)| {
                format!("{hosts} {}", if outcome.passes() { "ok".into() } else { word(*outcome) })
            });
            screen::write(&format!("\n{}\n", counts.collect::<Vec<_>>().join(", ")));
        }
    }
}
