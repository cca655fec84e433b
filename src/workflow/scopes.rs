//! State is kept by inventory source and playbook. This names the part of it that each pair has.

use std::path::{Path, PathBuf};

use super::project::Project;
use crate::diagnostic::Result;
use crate::state::{Scope, Store};
use crate::text::{folder_of, shared_prefix_len};

impl Project {
    /// The source and the playbook are named from the folder that holds both, which gives the
    /// same names in every checkout and from every working directory.
    pub fn scope(&self, store: &Store, playbook: &Path) -> Result<Scope> {
        let source = self.source_path();
        let playbook = real(&folder_of(playbook)).join(playbook.file_name().unwrap_or_default());
        let shared = shared_prefix_len(&source, &playbook);
        let name = |path: &Path| {
            path.iter()
                .skip(shared)
                .collect::<PathBuf>()
                .display()
                .to_string()
        };
        store.scope(&name(&source), &name(&playbook))
    }

    /// Those of all the playbooks that were applied to this source.
    pub fn scopes(&self, store: &Store) -> Result<Vec<Scope>> {
        let mut scopes = store.scopes()?;
        scopes.retain(|scope| self.is_its_source(scope));
        Ok(scopes)
    }

    /// Only that of `playbook`, if one is given.
    pub fn chosen_scopes(&self, store: &Store, playbook: Option<&Path>) -> Result<Vec<Scope>> {
        match playbook {
            Some(playbook) => Ok(vec![self.scope(store, playbook)?]),
            None => self.scopes(store),
        }
    }

    pub(super) fn is_its_source(&self, scope: &Scope) -> bool {
        self.source_path().ends_with(&scope.source)
    }

    /// Where the playbook of a scope would be.
    pub(super) fn playbook_path(&self, scope: &Scope) -> PathBuf {
        let folder = real(&self.source.folder);
        let depth = Path::new(&scope.source).iter().count().saturating_sub(1);
        let shared = folder.ancestors().nth(depth).unwrap_or(&folder);
        shared.join(&scope.playbook)
    }

    fn source_path(&self) -> PathBuf {
        real(&self.source.folder).join(self.source.name())
    }
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
