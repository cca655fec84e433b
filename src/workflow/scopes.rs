//! State is kept by inventory source and playbook. This names the part of it that each pair has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::project::{Project, STATE_FOLDER};
use crate::diagnostic::Result;
use crate::inventory::Source;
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

    pub(super) fn is_source_file(&self, path: &Path) -> bool {
        path.is_file() && real(path) == real(&self.source_path())
    }

    /// The name of a scope's source, if that was a file beside ours and is gone.
    pub(super) fn former_source(&self, scope: &Scope) -> Option<String> {
        let source = Path::new(&scope.source);
        let name = source.file_name()?.to_string_lossy();
        let is_beside_ours = real(&self.source.folder).ends_with(source.parent()?);
        (is_beside_ours && self.is_gone(&name)).then(|| name.into_owned())
    }

    fn is_gone(&self, source_name: &str) -> bool {
        Source::names_file(source_name) && !self.source.folder.join(source_name).exists()
    }

    /// The inventory files that are gone, and have hosts in this state or in a folder beside it.
    pub(super) fn former_sources(&self, store: &Store) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        self.add_former_sources(store, &mut names)?;
        let folders = std::fs::read_dir(self.source.folder.join(STATE_FOLDER));
        for folder in folders.into_iter().flatten().flatten() {
            let name = folder.file_name().to_string_lossy().into_owned();
            let location = self.location_for(&name)?;
            // Whatever is wrong with another state is no reason to stop.
            if self.is_gone(&name)
                && location.url.is_none()
                && let Ok(other) = Store::read(&location)
            {
                self.add_former_sources(&other, &mut names)?;
            }
        }
        Ok(names)
    }

    fn add_former_sources(&self, store: &Store, names: &mut BTreeSet<String>) -> Result<()> {
        for scope in store.scopes()? {
            if !store.hosts(&scope)?.is_empty() {
                names.extend(self.former_source(&scope));
            }
        }
        Ok(())
    }

    fn source_path(&self) -> PathBuf {
        real(&self.source.folder).join(self.source.name())
    }
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
