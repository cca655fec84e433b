//! Renders a task for one host, and fingerprints what it would do.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::sources::{self, Item, Use};
use super::{Delivery, Plan, Step};
use crate::connection::{self, Connection};
use crate::diagnostic::{Error, Result, error};
use crate::digest::Key;
use crate::playbook::{Action, Content, FileAction, LocalAction, RemoteAction, Run, Script};
use crate::template::{ShellScript, Template, Value};
use crate::text::{self, parse_duration};
use crate::transport::{Body, Bytes, Command, EntryKind, remote_name, remote_path};

pub struct Rendered {
    /// The member on which it runs, and the settings that its play and task lay over that one's.
    pub target: usize,
    pub connection: Connection,
    /// It is a `local-exec`, and runs on this machine.
    pub is_local: bool,
    pub sudo: Option<String>,
    pub work: Work,
    /// Succeeds where `creates` or `unless` finds nothing to do.
    pub guard: Option<Command>,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub delay: Duration,
    /// What a change to each part is called, and its keyed digest.
    pub(super) parts: Vec<(String, String)>,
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

fn optional(template: &Option<Template>, scope: &Value) -> Result<Option<String>> {
    template.as_ref().map_or(Ok(None), |template| template.optional(scope))
}

/// Text for a shell or an environment, where a NUL would silently end it.
fn without_nul(text: String, template: &Template) -> Result<String> {
    if text.contains('\0') {
        return Err(error!("this text holds a NUL character").at(template.place()));
    }
    Ok(text)
}

fn line(template: &Template, scope: &Value) -> Result<String> {
    without_nul(template.render(scope)?.into_owned(), template)
}

fn inline(items: &[Template], scope: &Value) -> Result<Vec<String>> {
    let mut script = ShellScript::default();
    let mut lines = Vec::new();
    for item in items {
        lines.push(without_nul(script.add(item, scope)?, item)?);
    }
    script.check()?;
    Ok(lines)
}

fn path(template: &Template, scope: &Value) -> Result<String> {
    Some(line(template, scope)?)
        .filter(|path| !path.trim().is_empty())
        .ok_or_else(|| error!("this path is empty").at(template.place()))
}

impl Renderer<'_> {
    /// `None` where its `if` is false.
    pub fn render(&self, step: Step, scope: &Value) -> Result<Option<Rendered>> {
        let (plan, task) = (self.plan, self.plan.task(step));
        if !task.condition.as_ref().map_or(Ok(true), |condition| condition.is_true(scope))? {
            return Ok(None);
        }
        let folder = &plan.plays[step.play].playbook.folder;
        let environment = task
            .environment
            .iter()
            .map(|(name, value)| Ok((name.clone(), line(value, scope)?)))
            .collect::<Result<Vec<_>>>()?;
        let triggers = task.triggers.as_ref().map(|triggers| triggers.render(scope)).transpose()?;
        let mut sorted: Vec<_> = environment.iter().collect();
        sorted.sort();
        let mut parts = Vec::new();
        self.part(&mut parts, "the environment", sorted.into_iter().flat_map(|(name, value)| [name, value]));
        self.part(&mut parts, "triggers", triggers.map(|triggers| canonical(&triggers)));
        let mut work = match &task.action {
            Action::File(file) => Work::Delivery(self.delivery(step, file, folder, scope, &mut parts)?),
            Action::Remote(remote) => self.remote(remote, folder, scope, &mut parts)?,
            Action::Local(local) => self.local(local, folder, scope, &mut parts)?,
        };
        let target = plan.target(step)?;
        if task.delegate_to.is_some() {
            let host = &plan.context.roster.members[target].host;
            self.part(&mut parts, "the host that it is delegated to", [host.id.as_ref().unwrap_or(&host.name)]);
        }
        let locate =
            |written: String| if task.is_local() { text::resolve(folder, &written) } else { remote_path(&written) };
        let creates = task.creates.as_ref().map(|creates| path(creates, scope)).transpose()?.map(locate);
        let unless = task.unless.as_ref().map(|unless| line(unless, scope)).transpose()?;
        let mut guard = Command::guard(creates, unless);
        if let Work::Command(command, _) = &mut work {
            command.environment = environment;
            if let Some(guard) = &mut guard {
                guard.environment.clone_from(&command.environment);
                guard.working_dir.clone_from(&command.working_dir);
            }
        }
        let duration = |template: &Option<Template>| {
            template.as_ref().map(|template| template.parse(scope, parse_duration)).transpose()
        };
        let count =
            |text: &str| text.trim().parse().map_err(|_| error!("`retries` takes a whole number, not `{text}`"));
        let sudo = task.sudo.as_ref().filter(|_| !(task.inherits_sudo && self.is_this_machine(step, target)));
        Ok(Some(Rendered {
            target,
            connection: task.connection[0].render(scope)?.merged(&task.connection[1].render(scope)?),
            is_local: task.is_local(),
            sudo: sudo.map(|user| user.parse(scope, |user| account(user, "become_user"))).transpose()?,
            work,
            guard,
            timeout: duration(&task.timeout)?.filter(|timeout| !timeout.is_zero()),
            retries: task.retries.as_ref().map_or(Ok(0), |retries| retries.parse(scope, count))?,
            delay: duration(&task.delay)?.unwrap_or(Duration::from_secs(1)),
            parts,
        }))
    }

    /// An inventory's own `localhost` counts where a step is delegated to it, and not as a play's host.
    fn is_this_machine(&self, step: Step, target: usize) -> bool {
        let host = &self.plan.context.roster.members[target].host;
        let is_bare_local = host.connection.is_local() && host.connection.get(connection::Key::Home).is_none();
        host.is_builtin() || (target != step.member && is_bare_local)
    }

    fn part<P: AsRef<[u8]>>(
        &self,
        parts: &mut Vec<(String, String)>,
        name: &str,
        content: impl IntoIterator<Item = P>,
    ) {
        if let Some(key) = &self.key {
            let mut content = content.into_iter().peekable();
            parts.push((name.to_owned(), if content.peek().is_some() { key.fingerprint(content) } else { "-".into() }));
        }
    }

    fn remote(
        &self,
        remote: &RemoteAction,
        folder: &Path,
        scope: &Value,
        parts: &mut Vec<(String, String)>,
    ) -> Result<Work> {
        let working_dir = optional(&remote.working_dir, scope)?.map(|folder| remote_path(&folder));
        self.part(parts, "working_dir", working_dir.iter().map(|folder| folder.as_os_str().as_encoded_bytes()));
        let (body, names) = match &remote.script {
            Script::Inline(items) => {
                let items = inline(items, scope)?;
                self.part(parts, "the command", &items);
                (Body::Inline(items), Vec::new())
            }
            Script::Files(paths) => {
                let (mut scripts, mut names) = (Vec::new(), Vec::new());
                for template in paths {
                    let written = path(template, scope)?;
                    let script = self
                        .script(&text::resolve(folder, &written), remote.is_template, scope)
                        .map_err(|e| e.at(template.place()))?;
                    names.push(file_name(&written));
                    self.part(parts, &file_name(&written), [&script]);
                    scripts.push(script);
                }
                (Body::Scripts(scripts), names)
            }
        };
        Ok(Work::Command(Command { working_dir, errexit: remote.errexit, ..Command::new(body) }, names))
    }

    /// Without the byte order mark and CRLF that Windows editors add.
    fn script(&self, path: &Path, is_template: bool, scope: &Value) -> Result<Vec<u8>> {
        let source = self.plan.context.sources.get(path, if is_template { Use::CommandTemplate } else { Use::AsIs })?;
        let mut bytes = Vec::new();
        match (&source.items[0].kind, &source.templates[0]) {
            (_, Some(template)) => bytes = template.render(scope)?.as_bytes().to_vec(),
            (EntryKind::File(content), None) => {
                _ = content.open().and_then(|mut reader| reader.read_to_end(&mut bytes)).map_err(Error::new)?
            }
            _ => return Err(error!("{} is a folder, not a script", path.display())),
        }
        if encoding_rs::Encoding::for_bom(&bytes).is_some() {
            bytes = text::decode(&bytes).as_bytes().to_vec();
        }
        // A script with a binary payload must arrive as it is.
        if !bytes.contains(&0) {
            bytes.dedup_by(|next, kept| (*kept, *next) == (b'\r', b'\n') && std::mem::replace(kept, b'\n') == b'\r');
        }
        Ok(bytes)
    }

    fn local(
        &self,
        local: &LocalAction,
        folder: &Path,
        scope: &Value,
        parts: &mut Vec<(String, String)>,
    ) -> Result<Work> {
        let written_dir = optional(&local.working_dir, scope)?;
        let mut words = local
            .interpreter
            .iter()
            .chain([&local.command])
            .map(|word| line(word, scope))
            .collect::<Result<Vec<_>>>()?;
        self.part(parts, "working_dir", &written_dir);
        self.part(parts, "the command", &words);
        if words.len() > 1 && words.iter().any(crate::secret::is_in) {
            return Err(error!("with an `interpreter`, this command would put a secret on a command line")
                .at(local.command.place())
                .hint("pass the secret in `environment`"));
        }
        let body = if words.len() == 1 { Body::Inline(vec![words.remove(0)]) } else { Body::Arguments(words) };
        let working_dir = written_dir.map_or_else(|| folder.to_owned(), |written| text::resolve(folder, &written));
        Ok(Work::Command(
            Command { working_dir: Some(working_dir), waits_for_output: true, ..Command::new(body) },
            Vec::new(),
        ))
    }

    fn delivery(
        &self,
        step: Step,
        file: &FileAction,
        folder: &Path,
        scope: &Value,
        parts: &mut Vec<(String, String)>,
    ) -> Result<Delivery> {
        let task = self.plan.task(step);
        let destination = path(&file.destination, scope)?;
        let mut root = remote_path(&destination);
        let is_folder = destination.ends_with('/') || remote_name(&root).is_none();
        let in_memory = |text: &str| EntryKind::File(Bytes::Memory(text.as_bytes().into()));
        let (mut is_contents, mut digest) = (false, None);
        let (name, items) = match &file.content {
            Content::Inline(_) if is_folder => {
                return Err(
                    error!("`content` needs a file name, and `{destination}` is a folder").at(file.destination.place())
                );
            }
            Content::Inline(content) => (
                "the content".to_owned(),
                Arc::new(vec![Item::new(PathBuf::new(), in_memory(&content.render(scope)?), None)]),
            ),
            Content::Source(template) => {
                let written = path(template, scope)?;
                let usage = if file.is_template { Use::TextTemplate } else { Use::AsIs };
                let source = self
                    .plan
                    .context
                    .sources
                    .get(&text::resolve(folder, &written), usage)
                    .map_err(|e| e.at(template.place()))?;
                let is_tree = matches!(source.items[0].kind, EntryKind::Folder);
                is_contents = is_tree
                    && (written.ends_with('/') || written.ends_with("/.") || Path::new(&written).file_name().is_none());
                if (is_tree && !is_contents) || (!is_tree && is_folder) {
                    root.push(file_name(&written));
                }
                let render = |(item, template): (&Item, &Option<Template>)| match template {
                    Some(template) => Ok(Item::new(item.path.clone(), in_memory(&template.render(scope)?), item.mode)),
                    None => Ok(item.clone()),
                };
                if file.is_template {
                    (
                        file_name(&written),
                        Arc::new(source.items.iter().zip(&source.templates).map(render).collect::<Result<_>>()?),
                    )
                } else {
                    // Where the host is compared anyway the digest only words the reason, which
                    // is not worth reading a huge file for.
                    let needs_content =
                        self.key.is_some() && (source.is_in_memory() || task.run == Some(Run::OnChange));
                    digest = Some(if needs_content { source.digest()? } else { source.stamp.clone() });
                    (file_name(&written), source.items.clone())
                }
            }
        };
        let mode = file.mode.as_ref().map(|mode| mode.parse(scope, parse_mode)).transpose()?;
        let name_of = |template: &Option<Template>, key| {
            template.as_ref().map(|name| name.parse(scope, |name| account(name, key))).transpose()
        };
        let (owner, group) = (name_of(&file.owner, "owner")?, name_of(&file.group, "group")?);
        if self.key.is_some() {
            self.part(parts, "the destination", [root.as_os_str().as_encoded_bytes()]);
            self.part(parts, &name, [digest.map_or_else(|| sources::digest(&items), Ok)?]);
            let told = [
                mode.map(|mode| format!("mode {mode:o}")),
                owner.as_ref().map(|owner| format!("owner {owner}")),
                group.clone(),
            ];
            self.part(parts, "the mode or owner", told.into_iter().flatten());
        }
        Ok(Delivery { root, items, is_contents, mode, owner, group, is_sensitive: task.sensitive })
    }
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

fn parse_mode(text: &str) -> Result<u32> {
    let digits = text.trim().trim_start_matches("0o");
    let mode = u32::from_str_radix(digits, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777 && digits.len() >= 3 && !digits.starts_with('+'));
    mode.ok_or_else(|| error!("`{text}` is not a mode").hint("write three or four octal digits, such as 0640"))
}

fn account(name: &str, key: &str) -> Result<String> {
    if name.is_empty() || name.starts_with('-') || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(error!("`{name}` is not a valid `{key}`"));
    }
    Ok(name.to_owned())
}
