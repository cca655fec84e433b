//! What a step's end means: its record, its result, a retry, or a wait for a reboot.

use std::io;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::dispatcher::Dispatcher;
use super::output::{Collector, LARGEST_RESULT};
use super::{Event, Finished, Outcome};
use crate::plan::{Effect, Registered, Rendered, Step, Work};
use crate::playbook::{Policy, When};
use crate::schedule::StepId;
use crate::secret;
use crate::state::{Record, SavedResult, Status};
use crate::transport::{BadSource, End, Stop};

const REBOOT_PATIENCE: Duration = Duration::from_secs(600);

impl Dispatcher<'_> {
    /// The step succeeded, and the host has gone on to its follower.
    pub(super) fn passed(&mut self, id: StepId, collector: Collector) {
        let Some(next) = self.entry(id).follower.take() else { return };
        let finished = self.settle(
            id,
            Status::Done,
            None,
            Finished { status: Some(0), tail: collector.tail, ..Finished::new(Outcome::Changed, "") },
        );
        self.conclude(id, finished);
        self.begin_follower(id, next);
        self.announce(next);
    }

    pub(super) fn ended(&mut self, id: StepId, end: io::Result<End>, mut collector: Collector) {
        let (step, follower) = (self.step(id), self.entry(id).follower.take());
        let task = self.plan.task(step);
        let Some(rendered) = self.entry(id).due.as_ref().map(|due| due.rendered.clone()) else { return };
        if end.is_ok() {
            self.take_back(follower);
        } else {
            self.abandon(follower);
        }
        let result = self.result(id, &end, &mut collector);
        let tail = std::mem::take(&mut collector.tail);
        let is_once = task.policy == Policy::Once;
        let (status, finished) = match end {
            Ok(End::Exists) => {
                self.take_back(Some(id));
                self.decider.note_existing(step);
                return self.advance(id);
            }
            // A host that shuts down ends the command by a signal, or takes the connection along.
            Err(_) | Ok(End::Exited { status: 0 | 129.., .. }) if task.reboots() => {
                let active = self.entry(id);
                (active.rebooted, active.tail) =
                    (Some(Instant::now() + rendered.timeout.unwrap_or(REBOOT_PATIENCE)), tail);
                return self.wait(id, Duration::from_millis(500), "rebooting".into());
            }
            Err(cause) if task.is_file() && BadSource::is_cause_of(&cause) => {
                (Status::Failed, Finished::new(Outcome::Failed, format!("{cause}; the host keeps what it had")))
            }
            Err(cause) => {
                let was_stopped = cause.kind() == io::ErrorKind::TimedOut;
                let hint =
                    if task.is_file() || was_stopped { "" } else { "; if it reboots the host, set `reboot: true`" };
                (
                    Status::Unknown,
                    Finished::new(
                        Outcome::Unknown,
                        format!("the connection was lost before the step's end was heard ({cause}){hint}"),
                    ),
                )
            }
            Ok(End::Stopped { by, has_failed, item }) => {
                (if has_failed { Status::Failed } else { Status::Unknown }, stopped(by, item, &rendered))
            }
            Ok(End::Exited { status: 0, .. }) => {
                match result.as_ref().err().cloned().or_else(|| self.unmade_product(step)) {
                    // The command did succeed, and must not run again for the sake of its result.
                    Some(problem) if is_once => (Status::Done, Finished::new(Outcome::Failed, problem)),
                    Some(problem) => (Status::Failed, Finished::new(Outcome::Failed, problem)),
                    None => (Status::Done, Finished { status: Some(0), ..Finished::new(Outcome::Changed, "") }),
                }
            }
            Ok(End::Exited { status, item }) => {
                let reason = match status {
                    _ if task.is_file() => "the file could not be written".into(),
                    129..=192 => format!("exit status {status} (killed by signal {})", status - 128),
                    _ => format!("exit status {status}"),
                };
                (
                    Status::Failed,
                    Finished {
                        status: Some(status),
                        item: name_item(&rendered, item),
                        ..Finished::new(Outcome::Failed, reason)
                    },
                )
            }
        };
        let finished = Finished { tail, item: finished.item.filter(|_| !task.sensitive), ..finished };
        let may_repeat = status == Status::Failed || (status == Status::Unknown && !is_once);
        if may_repeat && self.entry(id).tries < rendered.retries && !self.runner.signals.is_stopping() {
            return self.retry(id, status, finished, &rendered);
        }
        self.complete(id, status, result.ok().flatten(), finished);
    }

    fn unmade_product(&self, step: Step) -> Option<String> {
        let missing = self.plan.declared_products(step).into_iter().find(|path| !path.exists())?;
        Some(format!("it did not make {}, which `produces` lists", missing.display()))
    }

    /// Steps that were sent ahead on a connection since lost stay unknown in state.
    fn abandon(&mut self, mut next: Option<StepId>) {
        while let Some(id) = next {
            next = self.active.remove(&id).and_then(|active| active.follower);
        }
    }

    fn retry(&mut self, id: StepId, status: Status, finished: Finished, rendered: &Rendered) {
        let why = self.settle(id, status, None, finished).explanation();
        let active = self.entry(id);
        active.tries += 1;
        // A file is compared with the host afresh.
        active.due.take_if(|due| matches!(due.rendered.work, Work::Delivery(_)));
        let attempt = active.tries + 1;
        self.emit(&Event::Retrying {
            label: self.label(id),
            why: &why,
            attempt,
            of: rendered.retries.saturating_add(1),
        });
        self.park(id, rendered.delay);
    }

    /// The value to register. A sensitive step's output becomes a secret here.
    fn result(
        &mut self,
        id: StepId,
        end: &io::Result<End>,
        collector: &mut Collector,
    ) -> Result<Option<Value>, String> {
        let task = self.plan.task(self.step(id));
        if let Some(cause) = &collector.sink_failure {
            return Err(format!("cannot save what the host sent: {cause}"));
        }
        let [stdout, stderr] = collector.captured.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let status = if let Ok(End::Exited { status, .. }) = end { Some(*status) } else { None };
        if collector.is_hidden && task.register.is_some() {
            [&stdout, &stderr]
                .into_iter()
                .take(if status == Some(0) { 2 } else { 1 })
                .for_each(|text| secret::add(text));
        }
        // Without its errors, a sensitive step that fails could not be diagnosed.
        if collector.is_hidden && status != Some(0) && !stderr.is_empty() {
            let hidden = stdout
                .lines()
                .map(str::trim)
                .filter(|line| line.len() > 3)
                .take(1000)
                .fold(stderr.clone(), |text, line| text.replace(line, secret::MASK));
            collector.lines(hidden.as_bytes());
        }
        let (Some(name), Some(status)) = (&task.register, status) else { return Ok(None) };
        if collector.has_overflowed {
            return Err(format!("the output is larger than the {} MiB that `register` takes", LARGEST_RESULT >> 20));
        }
        if !task.sensitive && (secret::is_in(&stdout) || secret::is_in(&stderr)) {
            return Err(format!(
                "`results.{name}` holds a secret, so the task must have `sensitive: true` and `run: always`"
            ));
        }
        let chomp = |text: &str| {
            text.strip_suffix('\n').map_or(text, |line| line.strip_suffix('\r').unwrap_or(line)).to_owned()
        };
        Ok(Some(json!({"stdout": chomp(&stdout), "stderr": chomp(&stderr), "status": status})))
    }

    /// Records the end of a step that was started, and words a success.
    fn settle(&mut self, id: StepId, status: Status, result: Option<Value>, mut finished: Finished) -> Finished {
        let step = self.step(id);
        self.local_files.end(id);
        let known = result.as_ref().map(crate::template::Value::from_serialize);
        self.register(step, known.map_or(Registered::Missing, Registered::Known));
        let replaced = std::mem::take(&mut self.entry(id).replaced);
        let Some(due) = self.active.get(&id).and_then(|active| active.due.as_ref()) else { return finished };
        let (effect, holds_secret) = (due.effect, due.stamp.holds_secret);
        self.decider.note_end(&due.rendered);
        if finished.outcome.passes() {
            finished.outcome = if effect.is_change() { Outcome::Changed } else { Outcome::Ran };
            finished.reason = due.reason.to_string();
        }
        // It has failed as it did before. With the records from before its start, it sets off nothing.
        if status == Status::Failed && effect == Effect::Retry {
            self.restore(replaced);
        }
        if let Some(mut record) = self.decider.records.get(step).cloned() {
            record.status = status;
            record.time = crate::state::now();
            if status == Status::Done {
                record.holds_secret = holds_secret;
            }
            self.record_end(step, record, result);
        }
        finished
    }

    fn record_end(&mut self, step: Step, mut record: Record, result: Option<Value>) {
        let task = self.plan.task(step);
        // If its end were lost, a hook would run twice, and a `run: once` step would need the user.
        self.must_flush |= task.when == When::Destroy || task.policy == Policy::Once;
        let passes = record.status == Status::Done || (task.may_fail && result.is_some());
        // Hooks may still need the last good result of a task that now fails.
        if !passes {
            self.record(step, Some(record));
            return;
        }
        record.result = match (&task.register, result) {
            (Some(name), Some(value)) if !task.sensitive => Some(Box::new(SavedResult { name: name.clone(), value })),
            _ => None,
        };
        // The result of a step that runs once cannot be had again, so it must not wait.
        if record.result.is_some() && task.policy != Policy::Once && !self.plan.is_destroy {
            self.record_with_result(step, record);
        } else {
            self.record(step, Some(record));
        }
    }

    pub(super) fn complete(&mut self, id: StepId, status: Status, result: Option<Value>, finished: Finished) {
        let finished = self.settle(id, status, result, finished);
        self.finish(id, finished);
    }
}

fn stopped(by: Stop, item: Option<usize>, rendered: &Rendered) -> Finished {
    if by == Stop::Interrupt {
        return Finished::new(Outcome::Interrupted, "stopped");
    }
    let reason = format!("timed out after {}", humantime::format_duration(rendered.timeout.unwrap_or_default()));
    Finished { item: name_item(rendered, item), ..Finished::new(Outcome::TimedOut, reason) }
}

fn name_item(rendered: &Rendered, item: Option<usize>) -> Option<String> {
    let (Work::Command(command, scripts), false) = (&rendered.work, rendered.is_local) else { return None };
    let index = item?;
    scripts.get(index).cloned().or_else(|| {
        let crate::transport::Body::Inline(items) = &command.body else { return None };
        let statement = crate::shell::statements(items).into_iter().find(|range| range.start == index)?;
        let text = secret::mask(&items[statement].join("\n")).into_owned();
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("#!"));
        let first: String = lines.next()?.chars().take(200).collect();
        Some(format!("item {} `{first}{}`", index + 1, if lines.next().is_some() { " ..." } else { "" }))
    })
}
