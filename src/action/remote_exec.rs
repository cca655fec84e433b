//! `remote-exec`: runs commands on the host.

use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, CommandWork, Keys, Label, Rendering, Use, Work};
use super::{compile_all, file_name, first_with_code, refuse_nul};
use crate::diagnostic::{Error, Place, Result, error};
use crate::template::{Reader, ShellScript, Template, Templating};
use crate::text;
use crate::transport::{Body, Command, EntryKind, Setting, remote_path};
use crate::yaml::{Text, TextOrList};

/// Run commands on the host.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "RemoteExec")]
pub struct RemoteExecSpec {
    /// The lines of one script.
    #[schemars(with = "Option<TextOrList>")]
    pub inline: Option<Vec<Text>>,
    /// A local script to run there.
    pub script: Option<Text>,
    /// Local scripts to run there, in order.
    #[schemars(with = "Option<TextOrList>")]
    pub scripts: Option<Vec<Text>>,
    /// Render the scripts as templates: `true`, or `ansible` for Ansible's.
    pub template: Templating,
    pub working_dir: Option<Text>,
    /// Stop at the first command that fails. On by default for `inline`.
    pub errexit: Option<bool>,
    /// The command reboots the host: wait until it is back.
    pub reboot: bool,
}

struct RemoteExec {
    code: Code,
    use_of_scripts: Use,
    working_dir: Option<Template>,
    errexit: bool,
    reboot: bool,
}

enum Code {
    Inline(Vec<Template>),
    /// Their paths.
    Scripts(Vec<Template>),
}

impl Code {
    fn items(&self) -> &[Template] {
        let (Self::Inline(items) | Self::Scripts(items)) = self;
        items
    }
}

impl Keys for RemoteExecSpec {
    fn compile(&self, place: &Place) -> Result<Box<dyn Action>> {
        let code = match (&self.inline, &self.script, &self.scripts) {
            (Some(items), None, None) => {
                let dialect = self.template.0.unwrap_or_default();
                let compile = |item| Template::compile(item, Reader::Shell, dialect);
                Code::Inline(items.iter().map(compile).collect::<Result<_>>()?)
            }
            (None, Some(path), None) => Code::Scripts(vec![Template::text(path)?]),
            (None, None, Some(paths)) => Code::Scripts(compile_all(paths)?),
            _ => {
                return Err(error!(
                    "`remote-exec` needs exactly one of `inline`, `script` and `scripts`"
                )
                .at(place));
            }
        };
        if code
            .items()
            .iter()
            .all(|item| item.source().trim().is_empty())
        {
            return Err(error!("`remote-exec` has nothing to run").at(place));
        }
        Ok(Box::new(RemoteExec {
            code,
            use_of_scripts: Use::of(self.template.0, Reader::Shell),
            working_dir: Template::optional_text(&self.working_dir)?,
            errexit: self.errexit.unwrap_or(self.inline.is_some()),
            reboot: self.reboot,
        }))
    }
}

impl Action for RemoteExec {
    fn templates(&self) -> Vec<&Template> {
        self.code.items().iter().chain(&self.working_dir).collect()
    }

    fn title(&self) -> Option<&Template> {
        first_with_code(self.templates())
    }

    fn render(&self, rendering: &mut Rendering) -> Result<Work> {
        let working_dir = rendering
            .optional(&self.working_dir)?
            .map(|folder| remote_path(&folder));
        rendering.add_part(
            "working_dir",
            working_dir
                .iter()
                .map(|folder| folder.as_os_str().as_encoded_bytes()),
        );
        let (body, label) = match &self.code {
            Code::Inline(items) => (render_inline(items, rendering)?, Label::Statements),
            Code::Scripts(paths) => self.render_scripts(paths, rendering)?,
        };
        let command = Command {
            body,
            setting: Setting {
                working_dir,
                ..rendering.setting.clone()
            },
            errexit: self.errexit,
            waits_for_output: false,
        };
        Ok(Work::Command(CommandWork {
            command,
            check: None,
            label,
        }))
    }

    fn reboots(&self) -> bool {
        self.reboot
    }

    fn sources(&self) -> &[Template] {
        match &self.code {
            Code::Scripts(paths) => paths,
            Code::Inline(_) => &[],
        }
    }

    fn use_of_sources(&self) -> Use {
        self.use_of_scripts
    }
}

fn render_inline(items: &[Template], rendering: &mut Rendering) -> Result<Body> {
    let mut script = ShellScript::default();
    let mut lines = Vec::new();
    for item in items.iter().filter(|item| rendering.wants(item)) {
        let line = script.add(item, rendering.scope)?;
        refuse_nul(&line, item)?;
        lines.push(line);
    }
    // With an item left out, quotes may seem open that are not.
    if lines.len() == items.len() {
        script.check()?;
    }
    rendering.add_part("the command", &lines);
    Ok(Body::Inline(lines))
}

impl RemoteExec {
    fn render_scripts(
        &self,
        paths: &[Template],
        rendering: &mut Rendering,
    ) -> Result<(Body, Label)> {
        let mut names = Vec::new();
        let mut scripts = Vec::new();
        for path in paths {
            if !rendering.wants(path) {
                continue;
            }
            let written = rendering.path(path)?;
            let script = self.read_script(&rendering.folder.source(&written), rendering);
            let script = without_windows_marks(script.map_err(|failure| failure.at(path.place()))?);
            let name = file_name(&written);
            rendering.add_part(&name, [&script]);
            names.push(name);
            scripts.push(script);
        }
        Ok((Body::Scripts(scripts), Label::Scripts(names)))
    }

    fn read_script(&self, path: &Path, rendering: &Rendering) -> Result<Vec<u8>> {
        let source = rendering.sources.get(path, self.use_of_scripts)?;
        let EntryKind::File(content) = &source.items[0].kind else {
            return Err(error!("{} is a folder, not a script", path.display()));
        };
        match &source.templates[0] {
            Some(template) if rendering.wants(template) => {
                Ok(template.render(rendering.scope)?.as_bytes().to_vec())
            }
            Some(_) => Ok(Vec::new()),
            None => {
                let mut script = Vec::new();
                let mut reader = content.open().map_err(Error::new)?;
                reader.read_to_end(&mut script).map_err(Error::new)?;
                Ok(script)
            }
        }
    }
}

/// Without the byte order mark and the CRLF that Windows editors add.
fn without_windows_marks(mut script: Vec<u8>) -> Vec<u8> {
    if encoding_rs::Encoding::for_bom(&script).is_some() {
        script = text::decode(&script).as_bytes().to_vec();
    }
    // A script with a binary payload must arrive as it is.
    if script.contains(&0) {
        return script;
    }
    let mut plain = Vec::with_capacity(script.len());
    for byte in script {
        if byte == b'\n' && plain.last() == Some(&b'\r') {
            plain.pop();
        }
        plain.push(byte);
    }
    plain
}
