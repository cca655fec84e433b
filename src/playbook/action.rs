//! The three actions, checked and compiled.

use std::path::Path;

use super::folder::Folder;
use super::spec::{FileSpec, LocalExecSpec, RemoteExecSpec, TaskSpec};
use crate::diagnostic::{Result, error};
use crate::template::Template;
use crate::yaml::{Located, Text};

pub enum Action {
    File(Box<FileAction>),
    Remote(RemoteAction),
    Local(LocalAction),
}

pub struct FileAction {
    pub content: Content,
    pub destination: Template,
    pub is_template: bool,
    pub mode: Option<Template>,
    pub owner: Option<Template>,
    pub group: Option<Template>,
}

pub enum Content {
    Source(Template),
    Inline(Template),
}

pub struct RemoteAction {
    pub script: Script,
    pub is_template: bool,
    pub working_dir: Option<Template>,
    pub errexit: bool,
    pub reboot: bool,
}

pub enum Script {
    Inline(Vec<Template>),
    Files(Vec<Template>),
}

pub struct LocalAction {
    pub command: Template,
    pub interpreter: Vec<Template>,
    pub working_dir: Option<Template>,
    pub quiet: bool,
    pub produces: Option<Vec<Template>>,
}

pub fn optional(written: &Option<Text>) -> Result<Option<Template>> {
    written.as_ref().map(Template::text).transpose()
}

impl Action {
    pub fn compile(task: &Located<TaskSpec>) -> Result<Self> {
        match (&task.file, &task.remote_exec, &task.local_exec) {
            (Some(file), None, None) => FileAction::compile(file).map(|file| Self::File(Box::new(file))),
            (None, Some(remote), None) => RemoteAction::compile(remote).map(Self::Remote),
            (None, None, Some(local)) => LocalAction::compile(local).map(Self::Local),
            _ => Err(error!("a task needs exactly one of `file`, `remote-exec` and `local-exec`").at(&task.place)),
        }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::File(file) => {
                let (Content::Source(content) | Content::Inline(content)) = &file.content;
                [content, &file.destination]
                    .into_iter()
                    .chain([&file.mode, &file.owner, &file.group].into_iter().flatten())
                    .collect()
            }
            Self::Remote(RemoteAction {
                script: Script::Inline(items) | Script::Files(items), working_dir, ..
            }) => items.iter().chain(working_dir).collect(),
            Self::Local(local) => {
                let command = std::iter::once(&local.command).chain(&local.interpreter).chain(&local.working_dir);
                command.chain(local.produces.iter().flatten()).collect()
            }
        }
    }

    /// The paths of the local files that it reads.
    pub fn paths(&self) -> &[Template] {
        match self {
            Self::File(file) => match &file.content {
                Content::Source(path) => std::slice::from_ref(path),
                Content::Inline(_) => &[],
            },
            Self::Remote(RemoteAction { script: Script::Files(paths), .. }) => paths,
            _ => &[],
        }
    }

    pub fn renders_files(&self) -> bool {
        matches!(self, Self::File(file) if file.is_template)
            || matches!(self, Self::Remote(remote) if remote.is_template)
    }

    /// The template files that it names outright, compiled, so that what they read is known.
    pub fn template_files(&self, folder: &Folder) -> Result<Vec<Template>> {
        let paths = self.paths().iter().filter(|path| self.renders_files() && path.is_literal());
        let entries = paths.flat_map(|path| walkdir::WalkDir::new(folder.source(path.source())).into_iter().flatten());
        let compile = |path: &Path| {
            let document = crate::text::read(path)?;
            Template::text(&Located { value: document.text.clone(), place: document.at(0) })
        };
        entries
            .filter(|entry| entry.file_type().is_file() || (entry.depth() == 0 && entry.path().is_file()))
            .map(|entry| compile(entry.path()))
            .collect()
    }

    /// A name for a task that was given none.
    pub fn describe(&self) -> String {
        const LONGEST: usize = 60;
        let first = match self {
            Self::File(file) => Some(&file.destination),
            _ => self
                .templates()
                .into_iter()
                .find(|template| !template.source().starts_with("#!") || template.source().contains('\n')),
        };
        let line = first.and_then(|template| {
            template.source().lines().find(|line| !line.trim().is_empty() && !line.starts_with("#!"))
        });
        crate::secret::mask(line.unwrap_or("task").trim()).chars().take(LONGEST).collect()
    }
}

impl FileAction {
    fn compile(spec: &Located<FileSpec>) -> Result<Self> {
        let content = match (&spec.source, &spec.content) {
            (Some(source), None) => Content::Source(Template::text(source)?),
            (None, Some(content)) => Content::Inline(Template::text(content)?),
            _ => return Err(error!("`file` needs exactly one of `source` and `content`").at(&spec.place)),
        };
        let destination =
            spec.destination.as_ref().ok_or_else(|| error!("`file` needs a `destination`").at(&spec.place))?;
        Ok(Self {
            content,
            destination: Template::text(destination)?,
            is_template: spec.template,
            mode: optional(&spec.mode)?,
            owner: optional(&spec.owner)?,
            group: optional(&spec.group)?,
        })
    }
}

impl RemoteAction {
    fn compile(spec: &Located<RemoteExecSpec>) -> Result<Self> {
        let script = match (&spec.inline, &spec.script, &spec.scripts) {
            (Some(items), None, None) => Script::Inline(items.iter().map(Template::command).collect::<Result<_>>()?),
            (None, Some(path), None) => Script::Files(vec![Template::text(path)?]),
            (None, None, Some(paths)) => Script::Files(paths.iter().map(Template::text).collect::<Result<_>>()?),
            _ => {
                return Err(
                    error!("`remote-exec` needs exactly one of `inline`, `script` and `scripts`").at(&spec.place)
                );
            }
        };
        let (Script::Inline(items) | Script::Files(items)) = &script;
        if items.iter().all(|item| item.source().trim().is_empty()) {
            return Err(error!("`remote-exec` has nothing to run").at(&spec.place));
        }
        Ok(Self {
            errexit: spec.errexit.unwrap_or(spec.inline.is_some()),
            script,
            is_template: spec.template,
            working_dir: optional(&spec.working_dir)?,
            reboot: spec.reboot,
        })
    }
}

impl LocalAction {
    fn compile(spec: &Located<LocalExecSpec>) -> Result<Self> {
        let command = spec.command.as_ref().filter(|command| !command.trim().is_empty());
        Ok(Self {
            command: Template::command(
                command.ok_or_else(|| error!("`local-exec` needs a `command`").at(&spec.place))?,
            )?,
            interpreter: spec.interpreter.iter().map(Template::text).collect::<Result<_>>()?,
            working_dir: optional(&spec.working_dir)?,
            quiet: spec.quiet,
            produces: spec.produces.as_ref().map(|paths| paths.iter().map(Template::text).collect()).transpose()?,
        })
    }
}
