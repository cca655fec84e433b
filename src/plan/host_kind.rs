//! Which kind of host a step runs on, and what that kind cannot do.

use super::{Plan, Rendered, Step};
use crate::connection::{Connection, Key, Platform};
use crate::diagnostic::{Error, Kind, Result, error};
use crate::lifecycle::HostId;
use crate::playbook::Task;
use crate::secret;
use crate::shell::Shell;
use crate::template::{Quoting, SECRETS, Template, Value, quote_for};

/// Each 45 KB of it takes a command of its own.
const LARGEST_FILE_THROUGH_SSM: u64 = 16 << 20;

#[derive(Clone, Copy, Default)]
pub struct HostKind {
    pub platform: Platform,
    pub is_ssm: bool,
}

impl HostKind {
    /// The one in which the task's values are quoted.
    pub fn shell_of(self, task: &Task) -> Shell {
        task.action.shell().unwrap_or(self.platform.shell())
    }
}

impl Plan<'_> {
    /// It is needed in order to render the step, which will report what is wrong with its keys.
    pub(super) fn host_kind(&self, step: Step) -> HostKind {
        let task = self.task(step);
        if task.action.runs_locally() {
            return HostKind::default();
        }
        let target = self.target(step).unwrap_or(step.host);
        // Until its banner says otherwise, a host is taken for what its task is written for.
        let guess = match task.action.shell() {
            Some(_) => Platform::Windows,
            None => Platform::Unix,
        };
        self.kind_of(target, &self.settings_of_kind(step), guess)
    }

    /// Until this is dropped, `| quote` follows the step's shell.
    pub(super) fn quoting(&self, step: Step) -> Quoting {
        quote_for(self.host_kind(step).shell_of(self.task(step)))
    }

    /// `overlay` holds the settings of a play and a task.
    pub(super) fn kind_of(&self, host: HostId, overlay: &Connection, guess: Platform) -> HostKind {
        let host = &self.context.fleet[host];
        let connection = host.connection.merged(overlay);
        let platform = connection.platform().or(host.platform_by_banner());
        HostKind {
            platform: platform.unwrap_or(guess),
            is_ssm: connection.is_ssm(),
        }
    }

    fn settings_of_kind(&self, step: Step) -> Connection {
        let mut overlay = Connection::default();
        for settings in &self.task(step).connection {
            let keys = Vec::from_iter(settings.templates_of(&[Key::Type, Key::TargetPlatform]));
            if !keys.is_empty()
                && let Ok(scope) = self.lenient_scope(step, &Value::UNDEFINED)
                && let Ok(nearer) =
                    settings.render_only(&scope, &|it| it.is_among(keys.iter().copied()))
            {
                overlay = overlay.merged(&nearer);
            }
        }
        overlay
    }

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

/// What can be told before it is rendered.
pub(super) fn refuse_action(task: &Task, kind: HostKind) -> Result<()> {
    let problem = match kind.platform {
        Platform::Windows if !task.action.works_on_windows() => {
            let actions = task.spec.actions();
            let written = actions.iter().find(|action| action.keys.is_some());
            error!(
                "`{}` does not work on Windows",
                written.map_or("", |it| it.name)
            )
            .hint("use a `remote-exec` with a `check`, or keep the task from these hosts")
        }
        Platform::Unix if task.action.shell().is_some() => {
            error!("`shell` is for Windows, and this host is not")
                .hint("start a script with a #! line, or set `target_platform: windows`")
        }
        _ => return Ok(()),
    };
    Err(problem.of_kind(Kind::Unsupported))
}

pub(super) fn refuse_rendered(task: &Task, rendered: &Rendered, kind: HostKind) -> Result<()> {
    if !task.connects() {
        return Ok(());
    }
    if kind.platform == Platform::Windows && rendered.sudo.is_some() {
        return Err(error!("`become` does not work on Windows")
            .of_kind(Kind::Unsupported)
            .hint("log in as an administrator, and set `become: false` for these hosts"));
    }
    if kind.is_ssm {
        refuse_for_ssm(task, rendered)?;
    }
    Ok(())
}

fn refuse_for_ssm(task: &Task, rendered: &Rendered) -> Result<()> {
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
