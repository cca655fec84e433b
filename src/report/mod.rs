//! Events to a live terminal, to plain lines or to JSON; and everything else that is printed.

mod folded;
pub mod going;
pub mod graph;
pub mod inventory;
mod json;
mod lines;
mod live;
mod preview;
mod screen;
pub mod ssh_config;
pub mod state;
mod summary;

use crate::run::{Outcome, Reporter};
pub use json::json_line;
pub use screen::{ask_secret, can_ask, complain, confirm, lost_output, notice, print, print_json, table};

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// Steps as they run, then a summary.
    Steps,
    Preview,
    /// An ad-hoc command's output, with like hosts in one block.
    Folded,
    /// An ad-hoc command's output as it comes.
    Stream,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

pub fn reporter(view: View, format: Format) -> Box<dyn Reporter> {
    let is_live = screen::is_live();
    let inner: Box<dyn Reporter> = match view {
        _ if format == Format::Json => return Box::new(json::Json::new(matches!(view, View::Folded | View::Stream))),
        View::Steps => Box::new(lines::Lines::new(!is_live)),
        View::Preview => Box::new(preview::Preview::default()),
        View::Folded | View::Stream => Box::new(folded::Folded::new(view == View::Stream)),
    };
    if is_live && view != View::Stream { Box::new(live::Live::new(inner)) } else { inner }
}

fn word(outcome: Outcome) -> String {
    match outcome {
        Outcome::Ignored => "failed (continuing)".into(),
        _ => outcome.name().replace('_', " "),
    }
}

/// `text` in the colour of an outcome.
fn paint(outcome: Outcome, text: impl std::fmt::Display) -> String {
    let style = console::Style::new();
    let style = match outcome {
        Outcome::Changed | Outcome::Ran | Outcome::Adopted | Outcome::WillRun => style.green(),
        Outcome::Unchanged | Outcome::Skipped | Outcome::WillRunAlways => style.dim(),
        Outcome::Ignored | Outcome::KnownAfterApply | Outcome::Blocked | Outcome::Cancelled => style.yellow(),
        _ => style.red().bold(),
    };
    style.apply_to(text).to_string()
}

fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}\n")).collect()
}
