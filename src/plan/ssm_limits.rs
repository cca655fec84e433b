//! The steps that must not go through SSM's Run Command.

use super::{Plan, Rendered, Step};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::playbook::Task;
use crate::secret;
use crate::template::{SECRETS, Template};

/// Each 45 KB of it takes a command of its own.
const LARGEST_FILE_THROUGH_SSM: u64 = 16 << 20;

impl Plan<'_> {
    /// Rendering does not show these before the run: a hook's secret, or a sensitive result.
    pub(super) fn refuse_later_secret_for_ssm(&self, step: Step) -> Result<()> {
        let task = self.task(step);
        if !task.connects() || !self.host_kind(step).is_ssm || self.has_late_condition(step) {
            return Ok(());
        }
        let mut producers = task
            .needs
            .iter()
            .map(|need| self.locate(step, need.producer));
        let has_sensitive_producer = producers.any(|it| self.task_by_id(it).sensitive);
        let sends_secret =
            sends(task, SECRETS) || (has_sensitive_producer && sends(task, "results"));
        if sends_secret && !self.is_plainly_skipped(step) {
            return Err(logged_by_aws("this step holds a secret"));
        }
        Ok(())
    }
}

/// Whether a template of what goes to the host reads that name. A secret may be too short to be
/// recognised by its value.
fn sends(task: &Task, root: &str) -> bool {
    let mut sent: Vec<&Template> = task.action.templates();
    sent.extend(&task.template_files);
    sent.extend(
        [&task.check, &task.unless, &task.creates]
            .into_iter()
            .flatten(),
    );
    sent.extend(task.environment.iter().map(|(_, value)| value));
    sent.extend(task.sudo.iter().map(|sudo| &sudo.user));
    sent.iter().any(|template| task.reads(template, root))
}

pub(super) fn refuse(task: &Task, rendered: &Rendered) -> Result<()> {
    if task.sensitive {
        return Err(logged_by_aws("this step is `sensitive`"));
    }
    let is_in_sudo = task
        .sudo
        .iter()
        .zip(&rendered.sudo)
        .any(|(sudo, user)| secret::is_inserted_in(user, sudo.user.source()));
    let is_in_guard = rendered.guard.iter().any(|guard| {
        guard.creates.iter().any(secret::is_in_path) || guard.unless.iter().any(secret::is_in)
    });
    if sends(task, SECRETS) || is_in_sudo || is_in_guard || rendered.work.sends_secret() {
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
