//! Where the local paths of a playbook, or of a module, lead.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::text::{self, without_dots};

#[derive(Clone)]
pub struct Folder {
    /// Where relative paths start.
    pub path: PathBuf,
    /// For hooks that were restored from state.
    copies: Option<Arc<Copies>>,
}

/// Saved files, laid out as the real ones were, so that a template finds what it includes.
struct Copies {
    real_paths: HashSet<PathBuf>,
    scratch: tempfile::TempDir,
}

impl Copies {
    fn path_of(&self, real: &Path) -> PathBuf {
        let real = without_dots(real);
        let below_root = real.strip_prefix("/").unwrap_or(&real);
        self.scratch.path().join(below_root)
    }
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self { path, copies: None }
    }

    /// The copies last as long as it does. `files` go by their paths from `path`.
    pub fn with_saved_files(path: &Path, files: &[(&str, Vec<u8>)]) -> io::Result<Self> {
        let mut copies = Copies {
            real_paths: HashSet::new(),
            scratch: tempfile::tempdir()?,
        };
        for (written, content) in files {
            let real = without_dots(&text::resolve(path, written));
            let copy = copies.path_of(&real);
            std::fs::create_dir_all(text::folder_of(&copy))?;
            std::fs::write(copy, content)?;
            copies.real_paths.insert(real);
        }
        Ok(Self {
            path: path.to_owned(),
            copies: Some(Arc::new(copies)),
        })
    }

    /// That of a module or an included file. If saved hooks have outlived it, an empty one stands in.
    pub fn moved_to(&self, path: &Path) -> io::Result<Self> {
        let mut path = self.path.join(path).components().collect::<PathBuf>();
        if let Some(copies) = &self.copies
            && !path.is_dir()
        {
            path = copies.path_of(&path);
            std::fs::create_dir_all(&path)?;
        }
        Ok(Self {
            path,
            copies: self.copies.clone(),
        })
    }

    /// Where a path is among the saved files, whether or not it was saved.
    pub fn among_saved_files(&self, path: &Path) -> PathBuf {
        match &self.copies {
            Some(copies) => copies.path_of(&self.path.join(path)),
            None => self.path.join(path),
        }
    }

    /// A file or folder that a task reads.
    pub fn source(&self, written: &str) -> PathBuf {
        let real = self.resolve(written);
        match &self.copies {
            Some(copies) if copies.real_paths.contains(&without_dots(&real)) => {
                copies.path_of(&real)
            }
            _ => real,
        }
    }

    /// A source without `..`.
    pub fn comparable(&self, written: &str) -> PathBuf {
        without_dots(&self.source(written))
    }

    /// Any other path.
    pub fn resolve(&self, written: &str) -> PathBuf {
        text::resolve(&self.path, written)
    }
}

/// One is the other, or lies inside it.
pub fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
