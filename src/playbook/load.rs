//! Reads a playbook's file, with the files that it includes and the modules that it uses.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::module::{Module, ModuleSpec};
use super::{PlaySpec, TaskSpec};
use crate::diagnostic::{Document, Result, error};
use crate::template::is_template;
use crate::text;
use crate::yaml::{self, Located, Text};

const MODULE_FILE: &str = "module.yml";
/// Modules that each use the next several times would otherwise fill the memory.
const MOST_FILES: usize = 10_000;

/// With all the files that were read for them.
pub fn plays(path: &Path) -> Result<(Vec<Located<PlaySpec>>, Vec<PathBuf>)> {
    let document = match text::read(path) {
        Ok(document) => document,
        Err(failure) if path.exists() => return Err(failure),
        Err(failure) => {
            return Err(failure.hint("name a playbook, or write one with `landfall init`"));
        }
    };
    let mut loader = Loader {
        root: path.parent().unwrap_or(path),
        open: vec![document.clone()],
        files: vec![path.file_name().unwrap_or_default().into()],
    };
    let plays = loader.plays(&document, Path::new(""))?;
    Ok((plays, loader.files))
}

/// The folders that it is given are from `root`.
struct Loader<'a> {
    root: &'a Path,
    /// The files that lead to the one being read.
    open: Vec<Arc<Document>>,
    files: Vec<PathBuf>,
}

impl Loader<'_> {
    fn plays(&mut self, document: &Arc<Document>, folder: &Path) -> Result<Vec<Located<PlaySpec>>> {
        let entries: Vec<Located<PlaySpec>> = yaml::load(document)?;
        let mut lines = document.text.lines();
        if entries.is_empty() && !lines.any(|line| line.trim_start().starts_with("[]")) {
            let problem = error!("{} has no plays", document.path.display());
            return Err(problem.hint("write `[]` for a playbook that is meant to be empty"));
        }
        let mut plays = Vec::new();
        for mut entry in entries {
            if let Some(written) = &entry.include {
                refuse_keys_beside_include(&entry)?;
                plays.extend(self.include(written, folder)?);
            } else {
                entry.value.folder = folder.to_owned();
                self.read_modules(&mut entry.value.tasks, folder)?;
                plays.push(entry);
            }
        }
        Ok(plays)
    }

    fn include(&mut self, written: &Text, folder: &Path) -> Result<Vec<Located<PlaySpec>>> {
        let file = fixed_path(written, folder)?;
        let document = self.open(&file, written)?;
        let plays = self.plays(&document, file.parent().unwrap_or(&file));
        self.open.pop();
        plays.map_err(|failure| failure.at(&written.place))
    }

    fn read_modules(&mut self, tasks: &mut [Located<TaskSpec>], folder: &Path) -> Result<()> {
        for Located { value: task, .. } in tasks {
            if let Some(written) = &task.r#use {
                task.module = Some(Box::new(self.module(written, folder)?));
            }
            let lists = [
                &mut task.before,
                &mut task.tasks,
                &mut task.rescue,
                &mut task.after,
            ];
            for inner in lists.into_iter().flatten() {
                self.read_modules(&mut inner.value, folder)?;
            }
        }
        Ok(())
    }

    fn module(&mut self, written: &Text, from: &Path) -> Result<Module> {
        let folder = fixed_path(written, from)?;
        let document = self.open(&folder.join(MODULE_FILE), written)?;
        let mut spec = parse_module(&document.as_module(&written.place))?;
        self.read_modules(&mut spec.tasks, &folder)?;
        self.open.pop();
        Ok(Module { folder, spec })
    }

    /// `written` is what names it.
    fn open(&mut self, file: &Path, written: &Text) -> Result<Arc<Document>> {
        let path = self.root.join(file);
        let document = text::read(&path).map_err(|failure| failure.at(&written.place))?;
        let real = path.canonicalize().ok();
        let is_same = |other: &Arc<Document>| other.path.canonicalize().ok() == real;
        if let Some(start) = self.open.iter().position(is_same) {
            let circle: Vec<_> = self.open[start..]
                .iter()
                .chain([&self.open[start]])
                .map(|file| file.path.display().to_string())
                .collect();
            let problem = error!("these files form a circle: {}", circle.join(" -> "));
            return Err(problem.at(&written.place));
        }
        if self.files.len() > MOST_FILES {
            let problem = error!("a playbook can have {MOST_FILES} of `use` and `include`");
            return Err(problem.at(&written.place));
        }
        self.files.push(file.to_owned());
        self.open.push(document.clone());
        Ok(document)
    }
}

fn fixed_path(written: &Text, folder: &Path) -> Result<PathBuf> {
    if is_template(written) {
        return Err(
            error!("this is read before any value is known, so it cannot be a template")
                .at(&written.place)
                .hint("to choose between modules, give each `use` an `if`"),
        );
    }
    Ok(text::resolve(folder, written))
}

fn parse_module(document: &Arc<Document>) -> Result<ModuleSpec> {
    let mut spec: ModuleSpec = yaml::load(document)?;
    if spec.tasks.is_empty() {
        return Err(error!("this module has no `tasks`").at(&document.at(0)));
    }
    // Anywhere else a null key is one that is left out. `default: null` makes an input optional.
    let root = yaml::parse(document)?;
    for (name, input) in &mut spec.inputs {
        let written = root.get("inputs").and_then(|inputs| inputs.get(name));
        if let Some(default) = written.and_then(|input| input.get("default")) {
            input.value.default.get_or_insert(Located {
                value: Json::Null,
                place: default.place.clone(),
            });
        }
    }
    Ok(spec)
}

fn refuse_keys_beside_include(entry: &Located<PlaySpec>) -> Result<()> {
    // A key that is left out has its default.
    let defaults = json!(PlaySpec::default());
    for (key, value) in json!(entry).as_object().into_iter().flatten() {
        if key != "include" && *value != defaults[key] {
            return Err(error!("`include` takes no other key, and so no `{key}`")
                .at(&entry.place)
                .hint("put it on the plays in that file"));
        }
    }
    Ok(())
}
