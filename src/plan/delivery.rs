//! A `file` task as rendered for one host, and what it takes to make the host match it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::overlap;
use super::sources::Item;
use crate::diagnostic::{Result, error};
use crate::transport::{
    Account, Bytes, Entry, EntryKind, Found, Kind, Operation, Probe, ProbedPath, Tree, Upload, remote_name,
};

pub struct Delivery {
    pub root: PathBuf,
    /// In the order of their paths, so the root first.
    pub(super) items: Arc<Vec<Item>>,
    /// The source was `dir/`, so a folder that is already at the root is not ours to change.
    pub(super) is_contents: bool,
    pub(super) mode: Option<u32>,
    pub(super) owner: Option<String>,
    pub(super) group: Option<String>,
    pub(super) is_sensitive: bool,
}

/// One path that differs.
pub struct Change {
    pub path: PathBuf,
    pub found: Found,
    /// The new content of a file whose content differs.
    pub content: Option<Bytes>,
    /// What else differs, in words.
    pub details: Vec<String>,
    entry: Entry,
    mode: Option<u32>,
}

impl Change {
    /// What a probe would find once it is made.
    pub(super) fn found_afterwards(&self) -> Found {
        let mut found = self.found.clone();
        if found.kind != Kind::Folder {
            found.mode = self.mode.unwrap_or(0o644);
        }
        match &self.entry.kind {
            EntryKind::Folder => found.kind = Kind::Folder,
            EntryKind::Link(_) => found.is_link = true,
            EntryKind::File(content) => {
                found.kind = Kind::File;
                found.size = content.size();
                found.hash = content.open().and_then(crate::digest::sha256_of).unwrap_or_default();
            }
        }
        let (owner, group) =
            self.entry.owner.as_deref().map_or(("", ""), |both| both.split_once(':').unwrap_or((both, "")));
        for (name, has) in [(owner, &mut found.owner), (group, &mut found.group)] {
            if !name.is_empty() && has.id != name {
                *has = Account { id: name.into(), name: name.into() };
            }
        }
        found
    }
}

impl Delivery {
    /// Whether it leaves a path the same, with or without an earlier task's change to it.
    pub(super) fn undoes(&self, change: &Change) -> bool {
        let Ok(inside) = change.path.strip_prefix(&self.root) else { return false };
        let Ok(at) = self.items.binary_search_by(|item| item.path.as_path().cmp(inside)) else { return false };
        if change.found.kind == Kind::Missing {
            return false;
        }
        let left_over = |found: Found| {
            let own_change = self.compare_one(&self.items[at], &found).ok()?;
            Some(own_change.map_or(found, |own| own.found_afterwards()))
        };
        match (left_over(change.found.clone()), left_over(change.found_afterwards())) {
            (Some(without), Some(with)) => without.has_mode_and_owner_of(&with),
            _ => false,
        }
    }

    fn path(&self, item: &Item) -> PathBuf {
        self.root.join(&item.path).components().collect()
    }

    pub fn probe(&self) -> Probe {
        let target = |item: &Item| if let EntryKind::Link(target) = &item.kind { Some(target.clone()) } else { None };
        let paths =
            self.items.iter().map(|item| ProbedPath { path: self.path(item), link_target: target(item) }).collect();
        let size = |item: &Item| if let EntryKind::File(content) = &item.kind { content.size() } else { 0 };
        Probe {
            paths,
            bytes: self.items.iter().map(size).sum(),
            wants_names: self.owner.is_some() || self.group.is_some(),
        }
    }

    /// The two paths may start in different places, and then a shared last name counts.
    pub fn overlaps(&self, path: &Path) -> bool {
        let is_mixed = path.components().next() != self.root.components().next();
        let mentions = |a: &Path, b: &Path| remote_name(b).is_none_or(|name| a.iter().any(|part| part == name));
        overlap(path, &self.root) || (is_mixed && (mentions(path, &self.root) || mentions(&self.root, path)))
    }

    /// An upload for a host that has not been asked, which is right if nothing is there yet.
    pub fn if_absent(&self) -> Option<Operation> {
        let [item @ Item { kind: EntryKind::File(content), .. }] = &self.items[..] else { return None };
        let upload = || Upload {
            destination: self.root.clone(),
            content: content.clone(),
            mode: self.new_mode(item),
            owner: self.chown(None),
            only_if_absent: true,
        };
        (content.size() <= Upload::LARGEST_SMALL).then(|| Operation::Upload(upload()))
    }

    pub fn is_in_memory(&self) -> bool {
        self.items.iter().all(Item::is_in_memory)
    }

    pub fn holds_secret(&self) -> bool {
        self.is_sensitive || (crate::secret::is_any_known() && self.items.iter().any(Item::holds_secret))
    }

    /// A new file that holds a secret is private unless told otherwise.
    fn new_mode(&self, item: &Item) -> Option<u32> {
        let is_secret = || self.is_sensitive || item.holds_secret();
        self.mode.or_else(|| if is_secret() { Some(item.mode.unwrap_or(0o600) & 0o700) } else { item.mode })
    }

    /// The argument for `chown`: what was asked for, else what the old file had.
    fn chown(&self, old: Option<&Found>) -> Option<String> {
        let owner = self.owner.as_ref().or(old.map(|old| &old.owner.id));
        match self.group.as_ref().or(old.map(|old| &old.group.id)) {
            Some(group) => Some(format!("{}:{group}", owner.map_or("", String::as_str))),
            None => owner.cloned(),
        }
    }

    pub fn compare(&self, found: &[Found]) -> Result<Vec<Change>> {
        self.items.iter().zip(found).filter_map(|(item, found)| self.compare_one(item, found).transpose()).collect()
    }

    fn compare_one(&self, item: &Item, found: &Found) -> Result<Option<Change>> {
        let (path, is_root) = (self.path(item), item.path.as_os_str().is_empty());
        let (mut details, mut content, mut mode, mut kept) = (Vec::new(), None, item.mode, None);
        let is_there = match (&item.kind, found.kind) {
            (_, Kind::Special) if is_root || !found.is_link => {
                let verb = if found.is_link { "links to" } else { "is" };
                return Err(error!("{} {verb} a device, a pipe or a socket, not a regular file", path.display())
                    .hint("remove it first, if a file is to take its place; a masked unit needs `systemctl unmask`"));
            }
            (EntryKind::Link(_), _) if found.is_link || found.kind != Kind::Folder => found.points_right,
            (EntryKind::Folder, Kind::Folder) if is_root && self.is_contents => return Ok(None),
            (EntryKind::Folder, kind @ (Kind::Folder | Kind::Missing)) => kind == Kind::Folder,
            (EntryKind::Folder, _) => {
                return Err(error!("{} is a file on the host, and a folder here", path.display()));
            }
            (_, Kind::Folder) if is_root => {
                return Err(error!("{} is a folder on the host", path.display())
                    .hint("end the destination with / to put the file inside it"));
            }
            (_, Kind::Folder) if !found.is_link => {
                return Err(error!("{} is a folder on the host, and not here", path.display()));
            }
            // A symlink at the destination itself is written through; one inside a tree is replaced.
            (_, kind) => kind != Kind::Missing && (is_root || !found.is_link),
        };
        if let EntryKind::File(bytes) = &item.kind {
            if !(is_there && found.kind == Kind::File && found.size == bytes.size() && found.hash == item.hash()?) {
                content = Some(bytes.clone());
            }
            kept = is_there.then_some(found);
            mode = kept.map_or_else(
                || self.new_mode(item),
                |old| self.mode.or(Some(if is_root { old.mode } else { follow_executable(old.mode, item.mode) })),
            );
            details.extend(
                mode.filter(|mode| is_there && *mode != found.mode)
                    .map(|mode| format!("mode {:04o} -> {mode:04o}", found.mode)),
            );
        }
        if is_there && !matches!(item.kind, EntryKind::Link(_)) {
            for (what, wanted, has) in [("owner", &self.owner, &found.owner), ("group", &self.group, &found.group)] {
                details.extend(
                    wanted
                        .iter()
                        .filter(|wanted| !has.is(wanted))
                        .map(|wanted| format!("{what} {} -> {wanted}", has.name)),
                );
            }
        }
        match &item.kind {
            _ if is_there && content.is_none() && details.is_empty() => return Ok(None),
            EntryKind::Link(target) => details.push(format!("symlink to {}", target.display())),
            EntryKind::Folder if !is_there => details.push("new folder".into()),
            _ => {}
        }
        let entry_mode = if is_root && self.is_contents { 0o755 } else { mode.unwrap_or(0o644) };
        let entry = Entry {
            path: item.path.clone(),
            kind: item.kind.clone(),
            mode: entry_mode,
            owner: self.chown(kept),
            replaces_file: kept.is_some(),
        };
        Ok(Some(Change { path, found: found.clone(), content, details, entry, mode }))
    }

    pub fn operation(&self, changes: Vec<Change>) -> Operation {
        if let [Change { entry: Entry { kind: EntryKind::File(content), owner, .. }, path, mode, found, .. }] =
            &changes[..]
            && (self.items.len() == 1 || !found.is_link)
        {
            return Operation::Upload(Upload {
                destination: path.clone(),
                content: content.clone(),
                mode: *mode,
                owner: owner.clone(),
                only_if_absent: false,
            });
        }
        let (existing, new): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|change| matches!(change.entry.kind, EntryKind::Folder) && change.found.kind == Kind::Folder);
        let adopted =
            existing.into_iter().filter_map(|change| Some((change.entry.path, change.entry.owner?))).collect();
        Operation::Tree(Tree {
            root: self.root.clone(),
            entries: new.into_iter().map(|change| change.entry).collect(),
            adopted,
        })
    }
}

/// An existing file in a tree keeps its mode, but is executable only if its source is.
fn follow_executable(existing: u32, source: Option<u32>) -> u32 {
    match (existing & 0o100 != 0, source.is_some_and(|mode| mode & 0o100 != 0)) {
        (false, true) => existing | 0o100 | (existing & 0o444) >> 2,
        (true, false) => existing & !0o111,
        _ => existing,
    }
}
