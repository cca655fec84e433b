//! On a terminal: one bar for the run, and a line for each of the longest-running steps.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::lines::prefix;
use super::screen::BARS;
use crate::run::{Event, Label, Reporter};
use crate::text::printable;

pub struct Live {
    inner: Box<dyn Reporter>,
    overall: Option<ProgressBar>,
    lines: Vec<ProgressBar>,
    /// By step, the oldest first.
    running: IndexMap<usize, Running>,
    ended: u64,
    failed: usize,
    drawn: Instant,
}

struct Running {
    prefix: String,
    news: String,
    started: Instant,
}

const LONGEST_NEWS: usize = 300;
const MOST_LINES: usize = 8;
const FRAME: Duration = Duration::from_millis(80);

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template)
        .expect("the template is valid")
        .progress_chars("=> ");
    BARS.add(ProgressBar::new(length).with_style(style))
}

impl Live {
    pub fn new(inner: Box<dyn Reporter>) -> Self {
        Self {
            inner,
            overall: None,
            lines: Vec::new(),
            running: IndexMap::new(),
            ended: 0,
            failed: 0,
            drawn: Instant::now(),
        }
    }

    fn update(&mut self, label: Label, news: &str) {
        let new = || Running {
            prefix: prefix(label),
            news: String::new(),
            started: Instant::now(),
        };
        let running = self.running.entry(label.id).or_insert_with(new);
        running.news = news.chars().take(LONGEST_NEWS).collect();
    }

    fn draw(&mut self) {
        let Some(overall) = &self.overall else { return };
        let failed = if self.failed > 0 {
            format!(", {} failed", self.failed)
        } else {
            String::new()
        };
        overall.set_message(format!("{} running{failed}", self.running.len()));
        overall.set_position(self.ended);
        let wanted = self.running.len().min(MOST_LINES);
        for spare in self.lines.iter().skip(wanted) {
            BARS.remove(spare);
        }
        self.lines
            .resize_with(wanted, || bar(0, "{spinner:.cyan} {wide_msg}"));
        for (line, running) in self.lines.iter().zip(self.running.values()) {
            let seconds = running.started.elapsed().as_secs();
            let news = printable(&running.news).replace(['\t', '\n'], " ");
            line.set_message(format!("{seconds:>3}s {}{news}", running.prefix));
            line.tick();
        }
    }
}

impl Reporter for Live {
    fn event(&mut self, event: &Event) {
        match *event {
            Event::Begin { steps, .. } => {
                self.overall = Some(bar(
                    steps as u64,
                    "[{bar:30.cyan}] {pos}/{len} steps, {msg}, {elapsed}",
                ));
                self.ended = 0;
            }
            Event::Waiting { label, why } => self.update(label, &format!("waiting: {why}")),
            Event::Started {
                label,
                reason,
                command,
            } => self.update(label, command.unwrap_or(reason)),
            Event::Output { label, lines, .. } => {
                self.update(label, lines.lines().next_back().unwrap_or(""))
            }
            Event::Progress { label, sent, total } => self.update(
                label,
                &format!("{} of {}", HumanBytes(sent), HumanBytes(total)),
            ),
            Event::Retrying { label, .. } => self.update(label, "waiting to try again"),
            Event::Finished { label, finished } => {
                self.running.shift_remove(&label.id);
                if !label.has_next_item {
                    self.ended += 1;
                }
                if finished.outcome.is_failure() {
                    self.failed += 1;
                }
            }
            Event::End => {
                for bar in self.lines.drain(..).chain(self.overall.take()) {
                    bar.finish_and_clear();
                    BARS.remove(&bar);
                }
            }
            Event::CutShort
            | Event::Owed(_)
            | Event::TerraformPlan { .. }
            | Event::UnknownSteps
            | Event::Notice(_)
            | Event::Timings(_) => {}
        }
        self.inner.event(event);
    }

    fn flush(&mut self) -> bool {
        if self.drawn.elapsed() < FRAME {
            return true;
        }
        self.drawn = Instant::now();
        self.draw();
        self.inner.flush()
    }

    fn conclude(&mut self) {
        self.inner.conclude();
    }
}
