//! `local-exec`: runs a command on this machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, CommandWork, Keys, Label, Rendering, Work};
use super::{compile_all, first_with_code};
use crate::diagnostic::{Place, Result, error};
use crate::secret;
use crate::template::Template;
use crate::text;
use crate::transport::{Body, Command, Setting};
use crate::yaml::{Text, TextOrList};

/// Run a command on this machine.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "LocalExec", extend("required" = ["command"]))]
pub struct LocalExecSpec {
    pub command: Option<Text>,
    /// A program and its arguments, to which the command is added. `sh` by default.
    #[schemars(with = "TextOrList")]
    pub interpreter: Vec<Text>,
    /// Defaults to the playbook's folder.
    pub working_dir: Option<Text>,
    /// Do not show the command.
    pub quiet: bool,
    /// The local paths that it makes. It is due when one is missing, and a task that sends one
    /// waits for it.
    #[schemars(with = "Option<TextOrList>")]
    pub produces: Option<Vec<Text>>,
}

struct LocalExec {
    command: Template,
    interpreter: Vec<Template>,
    working_dir: Option<Template>,
    quiet: bool,
    /// An empty list says that it makes nothing, which `None` does not.
    produces: Option<Vec<Template>>,
}

impl Keys for LocalExecSpec {
    fn compile(&self, place: &Place) -> Result<Box<dyn Action>> {
        let command = match &self.command {
            Some(command) if !command.trim().is_empty() => command,
            _ => return Err(error!("`local-exec` needs a `command`").at(place)),
        };
        Ok(Box::new(LocalExec {
            command: Template::command(command)?,
            interpreter: compile_all(&self.interpreter)?,
            working_dir: Template::optional_text(&self.working_dir)?,
            quiet: self.quiet,
            produces: self.produces.as_deref().map(compile_all).transpose()?,
        }))
    }
}

impl Action for LocalExec {
    fn templates(&self) -> Vec<&Template> {
        let mut templates = vec![&self.command];
        templates.extend(&self.interpreter);
        templates.extend(&self.working_dir);
        templates.extend(self.produces());
        templates
    }

    fn title(&self) -> Option<&Template> {
        first_with_code(self.templates())
    }

    fn render(&self, rendering: &mut Rendering) -> Result<Work> {
        let written_dir = rendering.optional(&self.working_dir)?;
        let mut words = Vec::new();
        for word in &self.interpreter {
            words.push(rendering.text(word)?);
        }
        let text = rendering.text(&self.command)?;
        words.push(text.clone());
        rendering.add_part("working_dir", &written_dir);
        rendering.add_part("the command", &words);

        let body = self.body(words)?;
        // Only for the errors: `plan` renders these itself, before anything runs.
        for product in self.produces() {
            rendering.path(product)?;
        }
        let working_dir = match written_dir {
            Some(written) => rendering.folder.resolve(&written),
            None => rendering.folder.path.clone(),
        };
        let command = Command {
            body,
            setting: Setting {
                working_dir: Some(working_dir),
                ..rendering.setting.clone()
            },
            errexit: false,
            waits_for_output: true,
        };
        let label = if self.quiet || rendering.is_sensitive {
            Label::None
        } else {
            Label::Shown(text)
        };
        Ok(Work::Command(CommandWork {
            command,
            check: None,
            label,
        }))
    }

    fn runs_locally(&self) -> bool {
        true
    }

    fn produces(&self) -> &[Template] {
        self.produces.as_deref().unwrap_or_default()
    }

    /// It has no `produces`, and its command has the last name of `path` in it.
    fn seems_to_build(&self, path: &Template) -> bool {
        if self.produces.is_some() {
            return false;
        }
        let last_name = path
            .source()
            .rsplit('/')
            .find(|name| !matches!(*name, "" | "." | ".."));
        last_name.is_some_and(|name| text::has_file_name(self.command.source(), name))
    }

    fn local_working_dir(&self) -> Option<&Template> {
        self.working_dir.as_ref()
    }
}

impl LocalExec {
    /// `words` are the interpreter's, and then the command.
    fn body(&self, words: Vec<String>) -> Result<Body> {
        if self.interpreter.is_empty() {
            return Ok(Body::Inline(words));
        }
        if words.iter().any(secret::is_in) {
            return Err(error!(
                "with an `interpreter`, this command would put a secret on a command line"
            )
            .at(self.command.place())
            .hint("pass the secret in `environment`"));
        }
        Ok(Body::Arguments(words))
    }
}
