//! Makes a result of what a step printed. A sensitive step's output becomes a secret here.

use serde_json::{Value, json};

use super::output::{Collector, LARGEST_RESULT};
use crate::playbook::Task;
use crate::secret;
use crate::transport::Stream;

/// The value to register, if the task has `register` and the host gave an `exit_status`.
pub fn take(
    task: &Task,
    exit_status: Option<i32>,
    collector: &mut Collector,
) -> Result<Option<Value>, String> {
    if let Some(cause) = &collector.sink_failure {
        return Err(format!("cannot save what the host sent: {cause}"));
    }
    let stdout = collector.captured(Stream::Stdout);
    let stderr = collector.captured(Stream::Stderr);
    let has_succeeded = exit_status == Some(0);
    if task.reveals_secret() {
        secret::add(&stdout);
        if has_succeeded {
            secret::add(&stderr);
        }
    }
    // Without its errors, a sensitive step that fails could not be diagnosed.
    if task.hides_output() && !has_succeeded && !stderr.is_empty() {
        collector.lines(without_lines_of(&stdout, stderr.clone()).as_bytes());
    }

    let (Some(name), Some(status)) = (&task.register, exit_status) else {
        return Ok(None);
    };
    if collector.has_overflowed {
        return Err(format!(
            "the output is larger than the {} MiB that `register` takes",
            LARGEST_RESULT >> 20
        ));
    }
    if !task.sensitive && (secret::is_in(&stdout) || secret::is_in(&stderr)) {
        return Err(format!(
            "`results.{name}` holds a secret, \
             so the task must have `sensitive: true` and `run: always`"
        ));
    }
    Ok(Some(
        json!({"stdout": chomp(&stdout), "stderr": chomp(&stderr), "status": status}),
    ))
}

fn without_lines_of(stdout: &str, mut stderr: String) -> String {
    const MOST_LINES: usize = 1000;
    let telling_lines = stdout.lines().map(str::trim).filter(|line| line.len() > 3);
    for line in telling_lines.take(MOST_LINES) {
        stderr = stderr.replace(line, secret::MASK);
    }
    stderr
}

fn chomp(text: &str) -> &str {
    text.strip_suffix("\r\n")
        .or(text.strip_suffix('\n'))
        .unwrap_or(text)
}
