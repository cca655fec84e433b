//! Plain `host (task): line` output.

use super::summary::{Summary, show_timings};
use super::{LARGEST_BUFFER, indent, paint, screen, word};
use crate::run::{Event, Finished, Label, Outcome, Reporter};
use crate::text::printable;

pub struct Lines {
    running: RunningSteps,
    buffer: String,
    summary: Summary,
    has_run: bool,
}

#[derive(PartialEq)]
pub enum RunningSteps {
    Shown,
    /// A live display shows them.
    LeftOut,
}

const LAST_LINES: usize = 15;

pub fn prefix(label: Label) -> String {
    printable(&format!("{} ({}): ", label.host, label.title())).replace('\n', " ")
}

/// The outcome and its reason, and for a failure the last lines of `output`.
pub fn ending(finished: &Finished, output: &str) -> String {
    let explanation = printable(&finished.explanation());
    let (first, rest) = explanation.split_once('\n').unwrap_or((&explanation, ""));
    let mut shown = format!(
        "{}: {first}",
        paint(finished.outcome, word(finished.outcome))
    );
    if finished.duration.as_secs() > 0 {
        shown += &format!(" [{:.1}s]", finished.duration.as_secs_f32());
    }
    shown.push('\n');
    shown += &indent(rest, "  ");
    if finished.outcome.is_failure() {
        let lines: Vec<_> = output.lines().collect();
        let last_lines = &lines[lines.len().saturating_sub(LAST_LINES)..];
        shown += &indent(&printable(&last_lines.join("\n")), "  | ");
    }
    shown
}

impl Lines {
    pub fn new(running: RunningSteps) -> Self {
        Self {
            running,
            buffer: String::new(),
            summary: Summary::default(),
            has_run: false,
        }
    }

    fn say(&mut self, label: Label, text: &str) {
        if self.running == RunningSteps::Shown {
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
            Event::Waiting { label, why } => {
                self.say(label, &printable(&format!("waiting: {why}")))
            }
            Event::Started {
                label,
                command: Some(command),
                ..
            } => self.say(label, &indent(&printable(command), "$ ")),
            Event::Output { label, lasting, .. } => self.say(label, lasting),
            Event::Retrying {
                label,
                why,
                attempt,
                of,
            } => {
                self.buffer += &format!(
                    "{}{}; try {attempt} of {of}\n",
                    prefix(label),
                    printable(why)
                );
            }
            Event::Finished { label, finished } => {
                let is_news = match finished.outcome {
                    Outcome::Unchanged | Outcome::Cancelled => false,
                    Outcome::Blocked => self.summary.is_first_block(label, finished),
                    _ => true,
                };
                self.summary.add(label, finished);
                if is_news {
                    let unsaid = match self.running {
                        RunningSteps::Shown => &finished.unseen,
                        RunningSteps::LeftOut => &finished.tail,
                    };
                    self.buffer
                        .extend([prefix(label), ending(finished, unsaid)]);
                }
            }
            Event::CutShort => self.summary.is_cut_short = true,
            Event::Owed(afters) => self.summary.set_owed(afters),
            Event::Notice(text) => {
                self.flush();
                screen::notice(text);
            }
            Event::Timings(timings) => self.buffer += &show_timings(timings),
            Event::End => {
                self.flush();
            }
            Event::Started { .. }
            | Event::Progress { .. }
            | Event::TerraformPlan { .. }
            | Event::UnknownSteps => {}
        }
        if self.buffer.len() > LARGEST_BUFFER {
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
