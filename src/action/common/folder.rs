//! Where a playbook's local paths lead.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::text;

pub struct Folder {
    /// Where relative paths start.
    pub path: PathBuf,
    /// For hooks that were restored from state: their own copies of their files, by the path as
    /// written.
    saved_files: HashMap<String, PathBuf>,
    _scratch: Option<tempfile::TempDir>,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            saved_files: HashMap::new(),
            _scratch: None,
        }
    }

    /// The copies last as long as it does.
    pub fn with_saved_files(path: &Path, files: &[(&str, Vec<u8>)]) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let mut saved_files = HashMap::new();
        for (number, (written, content)) in files.iter().enumerate() {
            // Errors name a file, so it keeps its name.
            let parent = scratch.path().join(number.to_string());
            let copy = parent.join(Path::new(written).file_name().unwrap_or_default());
            std::fs::create_dir(parent)?;
            std::fs::write(&copy, content)?;
            saved_files.insert((*written).to_owned(), copy);
        }
        Ok(Self {
            path: path.to_owned(),
            saved_files,
            _scratch: Some(scratch),
        })
    }

    /// A file or folder that a task reads.
    pub fn source(&self, written: &str) -> PathBuf {
        match self.saved_files.get(written) {
            Some(copy) => copy.clone(),
            None => self.resolve(written),
        }
    }

    /// A source without `..`.
    pub fn comparable(&self, written: &str) -> PathBuf {
        text::without_dots(&self.source(written))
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
