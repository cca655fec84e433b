//! A question about paths on a host, and what is found there.

use std::path::PathBuf;

#[derive(Default, PartialEq)]
pub struct Probe {
    pub paths: Vec<ProbedPath>,
    /// Owners and groups are wanted by name as well as by id.
    pub wants_names: bool,
    /// About how much the host will have to hash.
    pub bytes: u64,
}

#[derive(Clone, PartialEq)]
pub struct ProbedPath {
    pub path: PathBuf,
    /// The target that it should have, if it is to be a symlink.
    pub link_target: Option<PathBuf>,
    pub wants_hash: bool,
}

impl Probe {
    /// Asks about `other`'s paths too, after its own.
    pub fn include(&mut self, other: &Self) {
        self.paths.extend_from_slice(&other.paths);
        self.wants_names |= other.wants_names;
        self.bytes += other.bytes;
    }
}

/// What is at a path, after following symlinks.
#[derive(Clone, Default)]
pub struct Found {
    pub kind: Kind,
    pub is_link: bool,
    /// It only seems to be missing: it lies in a folder that we may not look into.
    pub is_hidden: bool,
    /// It is a symlink with the target that was asked about.
    pub points_right: bool,
    pub mode: u32,
    pub size: u64,
    pub owner: Account,
    pub group: Account,
    pub hash: String,
}

impl Found {
    pub fn has_mode_and_owner_of(&self, other: &Self) -> bool {
        self.mode == other.mode
            && self.owner.is_same(&other.owner)
            && self.group.is_same(&other.group)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Missing,
    Folder,
    File,
    /// A regular file that we may not read.
    Unreadable,
    /// A device, a pipe or a socket.
    Special,
}

/// A user or a group. What is not known of it is empty.
#[derive(Clone, Default)]
pub struct Account {
    pub id: String,
    pub name: String,
}

impl Account {
    /// `written` is a name or an id.
    pub fn is(&self, written: &str) -> bool {
        !written.is_empty() && (self.id == written || self.name == written)
    }

    fn is_same(&self, other: &Self) -> bool {
        other.is(&self.id) || other.is(&self.name)
    }
}
