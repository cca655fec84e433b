//! What a task keeps on its host, which an `exclusive` folder must leave alone.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::surplus::SH;
use super::{garbled, reply_or_error};
use crate::diagnostic::Result;
use crate::transport::{Findings, Query, QueryBody, Setting, Survey};

#[derive(Clone)]
pub struct Kept {
    pub path: PathBuf,
    pub extent: Extent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// A file or a link.
    Itself,
    /// A folder that is there to hold what no playbook knows of.
    Folder,
    /// A folder that the task fills with files whose names only the host knows.
    Filled,
    /// Somewhere in this folder: the rest of the path rests on a result that is yet to come.
    Somewhere,
}

impl Kept {
    /// Whether it needs `path`, which is in the exclusive folder `root`.
    pub fn needs(&self, path: &Path, root: &Path) -> bool {
        let is_inside_root = self.path != root && self.path.starts_with(root);
        let holds_it = self.extent != Extent::Itself && path.starts_with(&self.path);
        is_inside_root && (holds_it || self.path.starts_with(path))
    }

    /// Whether anything at all in `root` may be what it keeps.
    pub fn may_be_anything_in(&self, root: &Path) -> bool {
        match self.extent {
            Extent::Itself | Extent::Folder => false,
            Extent::Filled => self.path == root,
            Extent::Somewhere => root.starts_with(&self.path),
        }
    }
}

/// Asks a host where some folders really are, since one path has many spellings.
pub struct Locator {
    root: PathBuf,
    folders: BTreeSet<PathBuf>,
}

impl Locator {
    /// `root` is the exclusive folder.
    pub fn new<'k>(root: &Path, kept: impl Iterator<Item = &'k Kept>) -> Self {
        let mut folders = BTreeSet::from([root.to_owned()]);
        for kept in kept {
            folders.extend(kept.path.parent().map(Path::to_owned));
            if kept.extent != Extent::Itself {
                folders.insert(kept.path.clone());
            }
        }
        Self {
            root: root.to_owned(),
            folders,
        }
    }

    pub fn survey(&self) -> Survey {
        let mut call = SH.call("surplus_locate");
        for folder in &self.folders {
            call = call.path(folder);
        }
        let query = Query {
            body: QueryBody::Call(call),
            setting: Setting::default(),
        };
        Survey {
            queries: vec![query],
            ..Survey::default()
        }
    }

    /// `findings` are those of its survey.
    pub fn read(&self, findings: &Findings) -> Result<Locations> {
        let reply = findings.replies.first().ok_or_else(garbled)?;
        let places = reply_or_error(reply)?.stdout.split(|byte| *byte == 0);
        let mut real = HashMap::new();
        for (folder, place) in self.folders.iter().zip(places) {
            if !place.is_empty() {
                real.insert(folder.clone(), PathBuf::from(OsStr::from_bytes(place)));
            }
        }
        Ok(Locations {
            root: self.root.clone(),
            real_root: real.get(&self.root).ok_or_else(garbled)?.clone(),
            real,
        })
    }
}

pub struct Locations {
    root: PathBuf,
    real_root: PathBuf,
    /// Of the folders that exist.
    real: HashMap<PathBuf, PathBuf>,
}

impl Locations {
    /// What the same keeps in the exclusive folder, spelled as that folder is. A link to a folder
    /// counts where it lies, and where it leads.
    pub fn respell(&self, kept: &Kept) -> Vec<Kept> {
        let mut places = Vec::new();
        if let Some((parent, name)) = kept.path.parent().zip(kept.path.file_name()) {
            places.extend(self.real.get(parent).map(|parent| parent.join(name)));
        }
        if kept.extent != Extent::Itself {
            places.extend(self.real.get(&kept.path).cloned());
        }
        let mut respelled = Vec::new();
        for place in places {
            let path = match place.strip_prefix(&self.real_root) {
                Ok(inside) => self.root.join(inside),
                Err(_)
                    if kept.extent == Extent::Somewhere && self.real_root.starts_with(&place) =>
                {
                    self.root.clone()
                }
                Err(_) => continue,
            };
            respelled.push(Kept { path, ..*kept });
        }
        respelled
    }
}
