//! Plain `host (task): line` output.

use std::fmt::Write;

use super::summary::{self, Summary};
use super::{indent, paint, screen, word};
use crate::run::{Event, Finished, Label, Outcome, Reporter};
use crate::text::printable;

pub struct Lines {
    /// Whether running steps are shown, which under a live display is the bars' job.
    is_complete: bool,
    buffer: String,
    summary: Summary,
    has_run: bool,
}

const LAST_LINES: usize = 15;

pub fn prefix(label: Label) -> String {
    printable(&format!("{} ({}): ", label.host, label.task)).replace('\n', " ")
}

/// The outcome and its reason, and for a failure the last lines of output.
pub fn ending(finished: &Finished) -> String {
    let explanation = printable(&finished.explanation());
    let (first, rest) = explanation.split_once('\n').unwrap_or((&explanation, ""));
    let took = if finished.duration.as_secs() > 0 {
        format!(" [{:.1}s]", finished.duration.as_secs_f32())
    } else {
        String::new()
    };
    let mut shown =
        format!("{}: {first}{took}\n{}", paint(finished.outcome, word(finished.outcome)), indent(rest, "  "));
    if finished.outcome.is_failure() {
        let lines: Vec<_> = finished.tail.lines().collect();
        shown += &indent(&printable(&lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")), "  | ");
    }
    shown
}

impl Lines {
    pub fn new(is_complete: bool) -> Self {
        Self { is_complete, buffer: String::new(), summary: Summary::default(), has_run: false }
    }

    fn say(&mut self, label: Label, text: &str) {
        if self.is_complete {
            self.buffer += &indent(text, &prefix(label));
        }
    }
}

impl Reporter for Lines {
    fn event(&mut self, event: &Event) {
        match *event {
            Event::Begin { .. } => {
                self.has_run = true;
                self.summary.stopped.clear();
            }
            Event::Waiting { label, why } => self.say(label, &printable(&format!("waiting: {why}"))),
            Event::Started { label, command: Some(command), .. } => self.say(label, &indent(&printable(command), "$ ")),
            Event::Output { label, lines, .. } => self.say(label, lines),
            Event::Retrying { label, why, attempt, of } => {
                _ = writeln!(self.buffer, "{}{}; try {attempt} of {of}", prefix(label), printable(why))
            }
            Event::Finished { label, finished } => {
                let is_first_stop = self.summary.add(label, finished);
                let is_news = match finished.outcome {
                    Outcome::Unchanged | Outcome::Cancelled => false,
                    Outcome::Blocked => is_first_stop,
                    _ => true,
                };
                if is_news {
                    self.buffer.extend([prefix(label), ending(finished)]);
                }
            }
            Event::Notice(text) => {
                self.flush();
                screen::notice(text);
            }
            Event::Timings(timings) => self.buffer += &summary::timings(timings),
            Event::End => _ = self.flush(),
            Event::Started { .. } | Event::Progress { .. } => {}
        }
        if self.buffer.len() > 1 << 20 {
            self.flush();
        }
    }

    /// An apply goes on even when nobody reads about it.
    fn flush(&mut self) -> bool {
        screen::write(&std::mem::take(&mut self.buffer));
        true
    }

    fn conclude(&mut self) {
        if self.has_run {
            screen::write(&self.summary.show());
        }
    }
}
