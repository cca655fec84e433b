//! A plan: every step with its reason, in the playbook's order.

use indexmap::IndexMap;

use super::lines::ending;
use super::summary::Summary;
use super::{indent, paint, screen};
use crate::run::{Event, Outcome, Reporter};
use crate::text::{fold_names, natural_order, printable};

#[derive(Default)]
pub struct Preview {
    /// The hosts on which a task has the same fate, by the task and the words for that fate; with
    /// the first such step's place in the plan.
    alike: IndexMap<(String, String), (usize, Vec<u32>)>,
    summary: Summary,
    has_run: bool,
}

/// Up to this many hosts get a line each.
const MOST_UNFOLDED: usize = 8;

fn colour(diff: &str) -> String {
    let line = |line: &str| match line.chars().next() {
        Some('+') => paint(Outcome::Changed, line),
        Some('-') if !line.starts_with("--- ") => console::style(line).red().to_string(),
        _ => line.to_owned(),
    };
    indent(&printable(diff).lines().map(line).collect::<Vec<_>>().join("\n"), "    ")
}

impl Reporter for Preview {
    fn event(&mut self, event: &Event) {
        match *event {
            Event::Finished { label, finished } => {
                self.summary.add(label, finished);
                let fate = match finished.outcome {
                    Outcome::Unchanged | Outcome::KnownAfterApply | Outcome::WillRunAlways => {
                        format!("{}\n", paint(finished.outcome, &finished.reason))
                    }
                    Outcome::WillRun => {
                        format!("{}: {}\n", paint(finished.outcome, "will run"), printable(&finished.reason))
                    }
                    _ => ending(finished),
                };
                let fate = fate + &finished.diff.as_deref().map(colour).unwrap_or_default();
                let (first, hosts) = self
                    .alike
                    .entry((format!("{}\n{}", label.play, label.task), fate))
                    .or_insert((label.id, Vec::new()));
                *first = label.id.min(*first);
                hosts.extend(self.summary.hosts.get_index_of(label.host).map(|host| host as u32));
            }
            Event::Notice(text) => screen::notice(text),
            Event::End => {
                self.has_run = true;
                self.alike.sort_by_key(|_, (first, _)| *first);
                let mut shown = String::new();
                for ((task, fate), (_, hosts)) in self.alike.drain(..) {
                    let mut names: Vec<_> = hosts
                        .iter()
                        .filter_map(|host| self.summary.hosts.get_index(*host as usize))
                        .map(|(name, _)| name.clone())
                        .collect();
                    if names.len() > MOST_UNFOLDED {
                        names = vec![fold_names(&names)];
                    }
                    names.sort_by(|a, b| natural_order(a, b));
                    let task = task.split_once('\n').map_or("", |(_, task)| task);
                    shown.extend(names.iter().map(|name| printable(&format!("{name} ({task}): ")) + &fate));
                }
                screen::write(&shown);
            }
            _ => {}
        }
    }

    fn conclude(&mut self) {
        let totals = self.summary.totals();
        let has_work =
            totals.keys().any(|outcome| *outcome == Outcome::WillRun || outcome.is_failure() || !outcome.passes());
        if self.has_run {
            let counts = if totals.is_empty() { "no steps".into() } else { Summary::counts(&totals) };
            screen::write(&format!("\n{}: {counts}.\n", if has_work { "Plan" } else { "No changes" }));
        }
    }
}
