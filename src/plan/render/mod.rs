//! Renders a task for one host, and fingerprints what it would do.

mod command;
mod file;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Delivery, Plan, Step};
use crate::connection::{self, Connection};
use crate::diagnostic::{Result, error};
use crate::digest::Key;
use crate::lifecycle::HostId;
use crate::playbook::{Action, Folder, Task};
use crate::template::{Template, Value};
use crate::text::parse_duration;
use crate::transport::{Body, Command, Guard, Setting, remote_path};

/// Stands for text that is not known, where only the rest of a step is of interest.
pub(super) const PLACEHOLDER: &str = "unknown";

pub struct Rendered {
    /// The host on which it runs, and the settings that its play and task lay over that one's.
    pub target: HostId,
    pub connection: Connection,
    /// It is a `local-exec`, and runs on this machine.
    pub is_local: bool,
    pub sudo: Option<String>,
    pub work: Work,
    pub guard: Option<Guard>,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub delay: Duration,
    is_shown: bool,
    pub(super) parts: Vec<Part>,
}

impl Rendered {
    /// Whether both run on one host, with one login, and as one user.
    pub fn shares_session_with(&self, other: &Self) -> bool {
        self.target == other.target && self.connection == other.connection && self.sudo == other.sudo
    }

    /// The command of a `local-exec` that is not quiet.
    pub fn shown_command(&self) -> Option<&str> {
        let Work::Command(Command { body: Body::Inline(words) | Body::Arguments(words), .. }, _) = &self.work else {
            return None;
        };
        if self.is_shown { words.last().map(String::as_str) } else { None }
    }

    /// Of the inline item or the script that failed.
    pub fn name_of_item(&self, index: usize) -> Option<String> {
        let (Work::Command(command, scripts), false) = (&self.work, self.is_local) else { return None };
        scripts.get(index).cloned().or_else(|| {
            let Body::Inline(items) = &command.body else { return None };
            let statement = crate::shell::statements(items).into_iter().find(|range| range.start == index)?;
            let text = crate::secret::mask(&items[statement].join("\n")).into_owned();
            let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("#!"));
            let first: String = lines.next()?.chars().take(200).collect();
            Some(format!("item {} `{first}{}`", index + 1, if lines.next().is_some() { " ..." } else { "" }))
        })
    }
}

impl Work {
    /// Whether it can travel along with other steps.
    pub fn is_small(&self) -> bool {
        match self {
            Self::Command(..) => true,
            Self::Delivery(delivery) => delivery.if_absent().is_some(),
        }
    }
}

/// One part of a step's fingerprint.
pub(super) struct Part {
    /// As in "the command changed".
    pub name: String,
    pub digest: String,
}

impl Part {
    pub fn empty(name: &str) -> Self {
        Self { name: name.into(), digest: "-".into() }
    }
}

pub enum Work {
    /// With the names of its scripts, if it has any.
    Command(Command, Vec<String>),
    Delivery(Delivery),
}

pub(super) struct Renderer<'a> {
    pub plan: &'a Plan<'a>,
    /// Without one nothing is fingerprinted, which is all that checking needs.
    pub key: Option<Key>,
}

/// One step, while it is being rendered.
struct Rendering<'a> {
    plan: &'a Plan<'a>,
    key: Option<&'a Key>,
    step: Step,
    task: &'a Task,
    folder: &'a Folder,
    scope: &'a Value,
    is_wanted: &'a dyn Fn(&Template) -> bool,
    parts: Vec<Part>,
}

impl Renderer<'_> {
    /// `None` where its `if` is false.
    pub fn render(&self, step: Step, scope: &Value) -> Result<Option<Rendered>> {
        self.render_only(step, scope, &|_| true)
    }

    /// A template that is not wanted is left out if its key is optional, and else gives a placeholder.
    pub fn render_only(
        &self,
        step: Step,
        scope: &Value,
        is_wanted: &dyn Fn(&Template) -> bool,
    ) -> Result<Option<Rendered>> {
        let plan = self.plan;
        let (task, folder) = (plan.task(step), &plan.plays[step.play].playbook.folder);
        Rendering { plan, key: self.key.as_ref(), step, task, folder, scope, is_wanted, parts: Vec::new() }.render()
    }
}

impl Rendering<'_> {
    fn render(mut self) -> Result<Option<Rendered>> {
        let task = self.task;
        if let Some(condition) = self.wanted(&task.condition)
            && !condition.is_true(self.scope)?
        {
            return Ok(None);
        }
        let environment = self.environment()?;
        self.triggers()?;
        let mut work = match &task.action {
            Action::File(file) => Work::Delivery(self.delivery(file)?),
            Action::Remote(remote) => self.remote(remote)?,
            Action::Local(local) => self.local(local)?,
        };
        let target = self.plan.target(self.step)?;
        if task.delegate_to.is_some() {
            let host = &self.plan.context.fleet[target];
            self.add_part("the host that it is delegated to", [host.id.as_ref().unwrap_or(&host.name)]);
        }
        let mut guard = self.guard()?;
        if let Work::Command(command, _) = &mut work {
            command.setting.environment = environment;
            if let Some(guard) = &mut guard {
                guard.setting = command.setting.clone();
            }
        }
        let [of_play, of_task] = task.connection.each_ref().map(|block| block.render_only(self.scope, self.is_wanted));
        Ok(Some(Rendered {
            target,
            connection: of_play?.merged(&of_task?),
            is_local: task.is_local(),
            sudo: self.sudo(target)?,
            work,
            guard,
            timeout: self.parse(&task.timeout, parse_duration)?.filter(|timeout| !timeout.is_zero()),
            retries: self.parse(&task.retries, parse_retries)?.unwrap_or(0),
            delay: self.parse(&task.delay, parse_duration)?.unwrap_or(Duration::from_secs(1)),
            is_shown: matches!(&task.action, Action::Local(local) if !local.quiet) && !task.sensitive,
            parts: self.parts,
        }))
    }

    fn environment(&mut self) -> Result<Vec<(String, String)>> {
        let mut environment = Vec::new();
        for (name, value) in &self.task.environment {
            environment.push((name.clone(), self.text(value)?));
        }
        let mut sorted: Vec<_> = environment.iter().collect();
        sorted.sort();
        self.add_part("the environment", sorted.into_iter().flat_map(|(name, value)| [name, value]));
        Ok(environment)
    }

    fn triggers(&mut self) -> Result<()> {
        let triggers = self.task.triggers.as_ref().filter(|data| data.templates().into_iter().all(self.is_wanted));
        let rendered = triggers.map(|data| data.render(self.scope)).transpose()?;
        self.add_part("triggers", rendered.as_ref().map(canonical));
        Ok(())
    }

    fn guard(&self) -> Result<Option<Guard>> {
        let locate = |written: String| -> PathBuf {
            if self.task.is_local() { self.folder.resolve(&written) } else { remote_path(&written) }
        };
        let creates = self.wanted(&self.task.creates).map(|creates| self.path(creates)).transpose()?;
        let unless = self.wanted(&self.task.unless).map(|unless| self.text(unless)).transpose()?;
        if creates.is_none() && unless.is_none() {
            return Ok(None);
        }
        Ok(Some(Guard { creates: creates.map(locate), unless, setting: Setting::default() }))
    }

    fn sudo(&self, target: HostId) -> Result<Option<String>> {
        let Some(sudo) = self.task.sudo.as_ref().filter(|sudo| (self.is_wanted)(&sudo.user)) else { return Ok(None) };
        // A play's `become` is meant for its hosts, and never for this machine.
        if sudo.is_inherited && self.runs_on_this_machine(target) {
            return Ok(None);
        }
        sudo.user.parse(self.scope, |user| account(user, "become_user")).map(Some)
    }

    /// An inventory's own `localhost` counts where a step is delegated to it, and not as a play's host.
    fn runs_on_this_machine(&self, target: HostId) -> bool {
        let host = &self.plan.context.fleet[target];
        let is_bare_local = host.connection.is_local() && host.connection.get(connection::Key::Home).is_none();
        self.task.is_local() || host.is_builtin() || (target != self.step.host && is_bare_local)
    }

    fn add_part<P: AsRef<[u8]>>(&mut self, name: &str, content: impl IntoIterator<Item = P>) {
        let Some(key) = self.key else { return };
        let mut content = content.into_iter().peekable();
        self.parts.push(match content.peek() {
            Some(_) => Part { name: name.into(), digest: key.fingerprint(content) },
            None => Part::empty(name),
        });
    }

    fn wanted<'t>(&self, template: &'t Option<Template>) -> Option<&'t Template> {
        template.as_ref().filter(|template| (self.is_wanted)(template))
    }

    fn parse<T>(&self, template: &Option<Template>, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.wanted(template).map(|template| template.parse(self.scope, parse)).transpose()
    }

    /// `None` also where it is null or empty.
    fn optional(&self, template: &Option<Template>) -> Result<Option<String>> {
        self.wanted(template).map_or(Ok(None), |template| template.optional(self.scope))
    }

    fn text(&self, template: &Template) -> Result<String> {
        if !(self.is_wanted)(template) {
            return Ok(PLACEHOLDER.into());
        }
        without_nul(template.render(self.scope)?.into_owned(), template)
    }

    fn path(&self, template: &Template) -> Result<String> {
        let path = self.text(template)?;
        if path.trim().is_empty() {
            return Err(error!("this path is empty").at(template.place()));
        }
        Ok(path)
    }
}

/// In a shell or an environment, a NUL would silently end the text.
fn without_nul(text: String, template: &Template) -> Result<String> {
    if text.contains('\0') {
        return Err(error!("this text holds a NUL character").at(template.place()));
    }
    Ok(text)
}

fn parse_retries(text: &str) -> Result<u32> {
    text.trim().parse().map_err(|_| error!("`retries` takes a whole number, not `{text}`"))
}

/// The same text whatever order a map's keys are written in.
fn canonical(value: &Value) -> String {
    let mut json = crate::template::to_json(value);
    json.sort_all_objects();
    json.to_string()
}

fn file_name(written: &str) -> String {
    Path::new(written).file_name().map_or(written.into(), |name| name.to_string_lossy().into_owned())
}

fn account(name: &str, key: &str) -> Result<String> {
    if name.is_empty() || name.starts_with('-') || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(error!("`{name}` is not a valid `{key}`"));
    }
    Ok(name.to_owned())
}
