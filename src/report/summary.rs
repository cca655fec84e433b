//! The end of a run: what happened on each host, with like hosts folded together.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::time::Instant;

use indexmap::IndexMap;

use super::{paint, word};
use crate::run::{Finished, Label, Outcome, Timings};
use crate::text::{count, fold_names, printable};

pub struct Summary {
    pub hosts: IndexMap<String, BTreeMap<Outcome, usize>>,
    /// The hosts on which a task went wrong in the same way.
    problems: IndexMap<(Outcome, String, String), Vec<String>>,
    /// The hosts that something has stopped in this run.
    pub stopped: HashSet<String>,
    pub started: Instant,
}

impl Default for Summary {
    fn default() -> Self {
        Self { hosts: IndexMap::new(), problems: IndexMap::new(), stopped: HashSet::new(), started: Instant::now() }
    }
}

const MOST_PROBLEMS: usize = 20;

impl Summary {
    /// Returns whether this is the first thing to stop the host.
    pub fn add(&mut self, label: Label, finished: &Finished) -> bool {
        if !self.hosts.contains_key(label.host) {
            self.hosts.insert(label.host.to_owned(), BTreeMap::new());
        }
        let counts = &mut self.hosts[label.host];
        let is_first_stop = !finished.outcome.passes() && self.stopped.insert(label.host.to_owned());
        *counts.entry(finished.outcome).or_default() += 1;
        if finished.outcome.is_failure() || (is_first_stop && finished.outcome == Outcome::Blocked) {
            // Without the host's own name and address, like failures read alike.
            let explanation = finished.explanation();
            let first = explanation.lines().next().unwrap_or("");
            let why = first
                .split_once("): ")
                .filter(|_| finished.outcome == Outcome::Unreachable)
                .map_or(first, |(_, why)| why);
            self.problems
                .entry((finished.outcome, label.task.to_owned(), why.to_owned()))
                .or_default()
                .push(label.host.to_owned());
        }
        is_first_stop
    }

    pub fn totals(&self) -> BTreeMap<Outcome, usize> {
        let mut totals = BTreeMap::new();
        self.hosts.values().flatten().for_each(|(outcome, steps)| *totals.entry(*outcome).or_default() += steps);
        totals
    }

    pub fn counts(counts: &BTreeMap<Outcome, usize>) -> String {
        counts
            .iter()
            .map(|(outcome, steps)| paint(*outcome, format!("{steps} {}", word(*outcome))))
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn show(&self) -> String {
        let mut alike = IndexMap::<_, Vec<&str>>::new();
        self.hosts.iter().for_each(|(host, counts)| alike.entry(counts).or_default().push(host));
        let mut rows: Vec<_> =
            alike.iter().map(|(counts, hosts)| (printable(&fold_names(hosts)), Self::counts(counts))).collect();
        rows.sort_by(|a, b| crate::text::natural_order(&a.0, &b.0));
        let width = rows.iter().map(|(hosts, _)| hosts.chars().count()).max().unwrap_or(0).min(40);
        let mut shown = String::from("\n");
        rows.iter().for_each(|(hosts, counts)| _ = writeln!(shown, "{hosts:width$}  {counts}"));
        for ((outcome, task, why), hosts) in self.problems.iter().take(MOST_PROBLEMS) {
            let _ = writeln!(
                shown,
                "{} {}",
                paint(*outcome, format!("{}:", word(*outcome))),
                printable(&format!("{} ({task}): {why}", fold_names(hosts)))
            );
        }
        if self.problems.len() > MOST_PROBLEMS {
            let _ = writeln!(shown, "and {} more: see `landfall logs --failed`", self.problems.len() - MOST_PROBLEMS);
        }
        let totals = self.totals();
        let verdict = if totals.keys().all(|outcome| outcome.passes()) { "Done" } else { "Not done" };
        let changed = totals.get(&Outcome::Changed).copied().unwrap_or(0);
        let _ = writeln!(
            shown,
            "{verdict}: {changed} changed, on {}, in {:.1}s.",
            count(self.hosts.len(), "host"),
            self.started.elapsed().as_secs_f32()
        );
        shown
    }
}

pub fn timings(timings: &Timings) -> String {
    let mut shown = String::new();
    for (title, steps) in [("Slowest steps", &timings.slowest), ("Critical path", &timings.critical_path)] {
        let _ = writeln!(shown, "\n{title} (seconds taken, and at what second it started)");
        steps.iter().for_each(|step| {
            _ = writeln!(shown, "{:8.2} {:8.2}  {} ({})", step.seconds, step.start, step.host, step.task)
        });
    }
    printable(&shown)
}
