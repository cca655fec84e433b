//! What an action comes to on one host.

use super::{Change, Delivery};
use crate::transport::{Body, Command, Operation};
use crate::{secret, shell};

pub enum Work {
    Command(CommandWork),
    Delivery(Delivery),
}

pub struct CommandWork {
    pub command: Command,
    pub(in crate::action) label: Label,
}

/// What landfall says of a command.
pub(in crate::action) enum Label {
    None,
    /// It is shown when it starts.
    Shown(String),
    /// The names of its scripts, to tell which one failed.
    Scripts(Vec<String>),
    /// A failure quotes the statement that failed.
    Statements,
}

impl Work {
    /// Whether it can travel along with other steps.
    pub fn is_small(&self) -> bool {
        match self {
            Self::Command(_) => true,
            Self::Delivery(delivery) => delivery.is_one_small_file(),
        }
    }

    /// `changes` is what differs on the host, or `None` if the host was not asked.
    pub fn operation(&self, changes: Option<Vec<Change>>) -> Operation {
        match (self, changes) {
            (Self::Command(work), _) => Operation::Run(work.command.clone()),
            (Self::Delivery(delivery), Some(changes)) => delivery.operation(changes),
            (Self::Delivery(delivery), None) => delivery
                .if_absent()
                .expect("only a small file is sent unasked"),
        }
    }

    pub fn shown_command(&self) -> Option<&str> {
        match self {
            Self::Command(CommandWork {
                label: Label::Shown(command),
                ..
            }) => Some(command),
            _ => None,
        }
    }

    /// Of the inline item or the script that failed.
    pub fn name_of_item(&self, index: usize) -> Option<String> {
        let Self::Command(work) = self else {
            return None;
        };
        match (&work.label, &work.command.body) {
            (Label::Scripts(names), _) => names.get(index).cloned(),
            (Label::Statements, Body::Inline(items)) => name_of_statement(items, index),
            _ => None,
        }
    }
}

/// Its number and its first line. `start` is the item at which it starts.
fn name_of_statement(items: &[String], start: usize) -> Option<String> {
    const LONGEST: usize = 200;
    let statement = shell::statements(items)
        .into_iter()
        .find(|range| range.start == start)?;
    let text = items[statement].join("\n");
    let text = secret::mask(&text);
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with("#!");
    let mut lines = text.lines().map(str::trim).filter(is_code);
    let first: String = lines.next()?.chars().take(LONGEST).collect();
    let more = if lines.next().is_some() { " ..." } else { "" };
    Some(format!("item {} `{first}{more}`", start + 1))
}
