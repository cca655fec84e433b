//! Recent runs and their output, as `logs` shows them.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::{Format, indent, json_line, print, table};
use crate::state::{Log, RunLogs, show_time};
use crate::text::task_title;

const SHORT_COMMIT: usize = 12;

/// What only all the runs together can tell of a log.
#[derive(Default)]
pub struct Hindsight {
    plays_by_task: HashMap<String, HashSet<String>>,
    /// The runs in which each step has succeeded, oldest first.
    successes: HashMap<StepName, Vec<i64>>,
}

impl Hindsight {
    /// `runs` are in order.
    pub fn of(runs: &[RunLogs]) -> Self {
        let mut hindsight = Self::default();
        for run in runs {
            for log in &run.logs {
                let plays = hindsight.plays_by_task.entry(log.task.clone());
                plays.or_default().insert(log.play.clone());
                if matches!(log.outcome.as_str(), "changed" | "ran") {
                    let successes = hindsight.successes.entry(step_of(run, log));
                    successes.or_default().push(run.id);
                }
            }
        }
        hindsight
    }

    fn title(&self, log: &Log) -> String {
        let has_namesake = self.plays_by_task[&log.task].len() > 1;
        task_title(&log.play, &log.task, has_namesake)
    }

    /// For a failure: the first later run in which its step has succeeded.
    fn mended_in(&self, run: &RunLogs, log: &Log) -> Option<i64> {
        if !log.is_failure {
            return None;
        }
        let successes = self.successes.get(&step_of(run, log))?;
        successes.iter().copied().find(|id| *id > run.id)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct StepName {
    playbook: String,
    host: String,
    play: String,
    task: String,
}

fn step_of(run: &RunLogs, log: &Log) -> StepName {
    StepName {
        playbook: run.playbook.clone(),
        host: log.host.clone(),
        play: log.play.clone(),
        task: log.task.clone(),
    }
}

pub fn list(runs: &[RunLogs], format: Format) {
    if format == Format::Json {
        for run in runs {
            let fields = json!({
                "run": run.id,
                "started": show_time(run.time),
                "playbook": run.playbook,
                "command": run.command,
                "who": run.who,
                "commit": run.git_commit,
                "outcome": outcome(run),
            });
            json_line("run", fields);
        }
        return;
    }
    let titles = [
        "RUN", "STARTED", "WHO", "COMMIT", "PLAYBOOK", "COMMAND", "OUTCOME",
    ];
    let mut rows = vec![titles.map(String::from).to_vec()];
    for run in runs {
        rows.push(vec![
            run.id.to_string(),
            show_time(run.time),
            run.who.clone().unwrap_or("-".into()),
            short_commit(run).unwrap_or("-".into()),
            run.playbook.clone(),
            run.command.clone(),
            outcome(run).into(),
        ]);
    }
    print(&table(&rows));
}

fn outcome(run: &RunLogs) -> &str {
    run.outcome.as_deref().unwrap_or("unknown")
}

fn short_commit(run: &RunLogs) -> Option<String> {
    let commit = run.git_commit.as_ref()?;
    let mark = commit.trim_start_matches(|c: char| c.is_ascii_hexdigit());
    Some(format!("{}{mark}", commit.get(..SHORT_COMMIT)?))
}

pub fn show(run: &RunLogs, hindsight: &Hindsight, format: Format) {
    match format {
        Format::Json => show_as_json(run, hindsight),
        Format::Text => show_as_text(run, hindsight),
    }
}

fn show_as_json(run: &RunLogs, hindsight: &Hindsight) {
    for log in &run.logs {
        let fields = json!({
            "run": run.id,
            "started": show_time(run.time),
            "host": log.host,
            "play": log.play,
            "task": log.task,
            "outcome": log.outcome,
            "output": log.output,
            "reason": log.reason,
            "ended": log.ended.map(show_time),
            "seconds": log.seconds,
            "mended_in": hindsight.mended_in(run, log),
        });
        json_line("log", fields);
    }
}

fn show_as_text(run: &RunLogs, hindsight: &Hindsight) {
    let mut facts = vec![run.command.clone(), show_time(run.time)];
    facts.extend(run.who.iter().map(|who| format!("by {who}")));
    facts.extend(short_commit(run).map(|commit| format!("at {commit}")));
    facts.extend(run.outcome.clone());
    print(&format!("== run {}: {}\n", run.id, facts.join(", ")));
    for log in &run.logs {
        let mut ending = format!("{}: {}", log.outcome.replace('_', " "), log.reason);
        if let (Some(ended), Some(seconds)) = (log.ended, log.seconds) {
            ending += &format!(" [{}, {seconds:.1}s]", show_time(ended));
        }
        if let Some(later) = hindsight.mended_in(run, log) {
            ending += &format!(" (mended in run {later})");
        }
        let prefix = format!("{} ({}): ", log.host, hindsight.title(log));
        print(&(indent(&log.output, &prefix) + &indent(&ending, &prefix)));
    }
}
