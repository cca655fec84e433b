//! Renders a `remote-exec` or a `local-exec`.

use std::io::Read;
use std::path::Path;

use super::{Rendering, Work, file_name, without_nul};
use crate::diagnostic::{Error, Result, error};
use crate::plan::sources::Use;
use crate::playbook::{LocalAction, RemoteAction, Script};
use crate::template::{ShellScript, Template};
use crate::text;
use crate::transport::{Body, Command, EntryKind, Setting, remote_path};

impl Rendering<'_> {
    pub(super) fn remote(&mut self, remote: &RemoteAction) -> Result<Work> {
        let working_dir = self.optional(&remote.working_dir)?.map(|folder| remote_path(&folder));
        self.add_part("working_dir", working_dir.iter().map(|folder| folder.as_os_str().as_encoded_bytes()));
        let mut names = Vec::new();
        let body = match &remote.script {
            Script::Inline(items) => {
                let items = self.inline(items)?;
                self.add_part("the command", &items);
                Body::Inline(items)
            }
            Script::Files(paths) => {
                let mut scripts = Vec::new();
                for template in paths.iter().filter(|path| (self.is_wanted)(path)) {
                    let written = self.path(template)?;
                    let script = self.script(&self.folder.source(&written), remote.is_template);
                    let script = script.map_err(|failure| failure.at(template.place()))?;
                    self.add_part(&file_name(&written), [&script]);
                    names.push(file_name(&written));
                    scripts.push(script);
                }
                Body::Scripts(scripts)
            }
        };
        Ok(Work::Command(
            Command {
                body,
                setting: Setting { working_dir, environment: Vec::new() },
                errexit: remote.errexit,
                waits_for_output: false,
            },
            names,
        ))
    }

    fn inline(&self, items: &[Template]) -> Result<Vec<String>> {
        let mut script = ShellScript::default();
        let mut lines = Vec::new();
        for item in items.iter().filter(|item| (self.is_wanted)(item)) {
            lines.push(without_nul(script.add(item, self.scope)?, item)?);
        }
        // With an item left out, quotes may seem open that are not.
        if lines.len() == items.len() {
            script.check()?;
        }
        Ok(lines)
    }

    /// Without the byte order mark and CRLF that Windows editors add.
    fn script(&self, path: &Path, is_template: bool) -> Result<Vec<u8>> {
        let source = self.plan.context.sources.get(path, if is_template { Use::CommandTemplate } else { Use::AsIs })?;
        let mut bytes = Vec::new();
        match (&source.items[0].kind, &source.templates[0]) {
            (_, Some(template)) if !(self.is_wanted)(template) => {}
            (_, Some(template)) => bytes = template.render(self.scope)?.as_bytes().to_vec(),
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

    pub(super) fn local(&mut self, local: &LocalAction) -> Result<Work> {
        let written_dir = self.optional(&local.working_dir)?;
        let words = local.interpreter.iter().chain([&local.command]).map(|word| self.text(word));
        let words = words.collect::<Result<Vec<_>>>()?;
        self.add_part("working_dir", &written_dir);
        self.add_part("the command", &words);
        if words.len() > 1 && words.iter().any(crate::secret::is_in) {
            return Err(error!("with an `interpreter`, this command would put a secret on a command line")
                .at(local.command.place())
                .hint("pass the secret in `environment`"));
        }
        for product in local.produces.iter().flatten() {
            self.path(product)?;
        }
        let body = if words.len() == 1 { Body::Inline(words) } else { Body::Arguments(words) };
        let working_dir = written_dir.map_or_else(|| self.folder.path.clone(), |written| self.folder.resolve(&written));
        let command = Command {
            body,
            setting: Setting { working_dir: Some(working_dir), environment: Vec::new() },
            errexit: false,
            waits_for_output: true,
        };
        Ok(Work::Command(command, Vec::new()))
    }
}
