//! The steps that must not go through SSM's Run Command.

use super::{Plan, Rendered, Step};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::playbook::Task;
use crate::secret;
use crate::template::{SECRETS, Template};

/// Each 45 KB of it takes a command of its own.
const LARGEST_FILE_THROUGH_SSM: u64 = 16 << 20;

impl Plan<'_> {
    /// For what rendering does not show before the run: a hook's secret, or a sensitive result.
    pub(super) fn refuse_later_secret_for_ssm(&self, step: Step) -> Result<()> {
        let task = self.task(step);
        if !task.connects() || !self.host_kind(step).is_ssm || self.has_late_condition(step) {
            return Ok(());
        }
        let mut sent: Vec<&Template> = task.action.templates();
        sent.extend(
            task.template_files
                .iter()
                .chain(&task.check)
                .chain(&task.unless),
        );
        sent.extend(task.environment.iter().map(|(_, value)| value));
        let names_secret = task.is_hook() && sent.iter().any(|it| task.reads(it, SECRETS));
        let mut producers = task
            .needs
            .iter()
            .map(|need| self.locate(step, need.producer));
        let reads_secret_result = producers.any(|it| self.task_by_id(it).sensitive)
            && sent.iter().any(|it| task.reads(it, "results"));
        if (names_secret || reads_secret_result) && !self.is_plainly_skipped(step) {
            return Err(logged_by_aws("this step holds a secret"));
        }
        Ok(())
    }
}

pub(super) fn refuse(task: &Task, rendered: &Rendered) -> Result<()> {
    if task.sensitive {
        return Err(logged_by_aws("this step is `sensitive`"));
    }
    let is_in_guard = rendered.guard.iter().any(|guard| {
        let creates = guard.creates.as_ref().map(|path| path.to_string_lossy());
        creates.is_some_and(|path| secret::is_in(&*path)) || guard.unless.iter().any(secret::is_in)
    });
    if is_in_guard || rendered.work.sends_secret() {
        return Err(logged_by_aws("this step holds a secret"));
    }
    if rendered.work.largest_file() > LARGEST_FILE_THROUGH_SSM {
        let limit = LARGEST_FILE_THROUGH_SSM >> 20;
        return Err(error!("`type: ssm` sends no file larger than {limit} MiB")
            .of_kind(Kind::Unsupported)
            .hint("have the host `download` it, or use `type: ssh` with `tunnel: ssm`"));
    }
    Ok(())
}

fn logged_by_aws(problem: &str) -> Error {
    error!("{problem}, and AWS logs all that goes through `type: ssm`")
        .of_kind(Kind::Unsupported)
        .hint("use `type: ssh` with `tunnel: ssm`, or have the host fetch the secret itself")
}
