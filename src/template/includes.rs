//! `include` and `import`: where their paths lead, and what the files there read.

use std::path::{Path, PathBuf};

use minijinja::Environment;

use super::additions::Additions;
use super::filters::invalid;
use super::references::{Include, Reference, Syntax, scan};
use super::{Dialect, Template};
use crate::diagnostic::Result;
use crate::text::{self, without_dots};

impl Dialect {
    /// Ansible looks beside the first template, and not beside the one that has the tag.
    fn path_of(self, written: &str, including: &Path, first: &Path) -> PathBuf {
        let beside = match self {
            Self::Own => including,
            Self::Ansible => first,
        };
        without_dots(&text::folder_of(beside).join(written))
    }

    /// For the template at `first`. Templates go by their paths.
    pub(super) fn allow_includes(self, environment: &mut Environment, first: &Path) {
        let first = first.to_owned();
        environment.set_path_join_callback(move |written, including| {
            let path = self.path_of(written, Path::new(including), &first);
            path.display().to_string().into()
        });
        environment.set_loader(move |path| {
            super::outside::note_file(Path::new(path));
            if !Path::new(path).exists() {
                return Ok(None);
            }
            let document = text::read(Path::new(path)).map_err(|it| invalid(it.message))?;
            let source = self.prepare(&document.text);
            let additions = Additions::for_text(&source, Syntax::Template, self)
                .map_err(|failure| invalid(failure.message))?;
            Ok(Some(additions.add_to(&source).into_owned()))
        });
    }
}

impl Template {
    /// Counts what the included files read as read by the tag that leads to them.
    pub(super) fn follow_includes(&mut self, first: &Path, includes: &[Include]) -> Result<()> {
        let mut unvisited: Vec<_> = includes
            .iter()
            .map(|include| (include.offset, first.to_owned(), include.path.clone()))
            .collect();
        while let Some((offset, including, written)) = unvisited.pop() {
            let Some(written) = written else {
                // Its path is worked out while rendering, so the file may read any variable.
                for root in ["vars", "inputs"] {
                    let path = vec![root.to_owned()];
                    self.references.push(Reference { path, offset });
                }
                continue;
            };
            let path = self.dialect.path_of(&written, &including, first);
            if self.included.contains(&path) {
                continue;
            }
            self.included.push(path.clone());
            // One that is missing may be optional, or may yet be built.
            if !path.exists() {
                continue;
            }
            let source = self.dialect.prepare(&text::read(&path)?.text);
            let found = scan(&source, Syntax::Template, self.dialect);
            for reference in self.dialect.translate(&found) {
                self.references.push(Reference {
                    offset,
                    ..reference
                });
            }
            for include in found.includes {
                unvisited.push((offset, path.clone(), include.path));
            }
        }
        Ok(())
    }

    /// The files that it names outright, and those that they name.
    pub fn included(&self) -> &[PathBuf] {
        &self.included
    }
}
