//! Sends the changed part of a folder as one tar stream, and renames each piece into place.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::bytes::Bytes;
use super::paths::path_bytes;
use super::request::Line;

pub struct Tree {
    pub root: PathBuf,
    /// Parents before their children.
    pub entries: Vec<Entry>,
    /// Folders that exist, and the owners to give them.
    pub adopted: Vec<(PathBuf, String)>,
}

pub struct Entry {
    /// From the root, which is itself the empty path.
    pub path: PathBuf,
    pub kind: EntryKind,
    pub mode: u32,
    pub owner: Option<String>,
    /// The host has a regular file there, whose ACL and attributes are kept.
    pub replaces_file: bool,
}

#[derive(Clone)]
pub enum EntryKind {
    Folder,
    File(Bytes),
    Link(PathBuf),
}

/// What a tar header holds of a link's target.
const LONGEST_SHORT_LINK: usize = 100;

/// Keeps within the host's limit on arguments.
fn in_chunks<K>(groups: &BTreeMap<K, Vec<PathBuf>>) -> impl Iterator<Item = (&K, &[PathBuf])> {
    const MOST_ARGUMENTS: usize = 500;
    groups.iter().flat_map(|(key, paths)| paths.chunks(MOST_ARGUMENTS).map(move |chunk| (key, chunk)))
}

fn add_staged(line: &mut Line, staged: &[PathBuf]) {
    for path in staged {
        line.code(r#" "$lf_tmp"/"#).suffix(path_bytes(path));
    }
}

impl Tree {
    fn destination(&self, path: &Path) -> PathBuf {
        self.root.join(path).components().collect()
    }

    /// Inside the archive. The root keeps its own name, since a rename into a folder keeps names.
    fn staged(&self, path: &Path) -> PathBuf {
        Path::new("t").join(self.root.file_name().unwrap_or("root".as_ref())).join(path).components().collect()
    }

    pub(super) fn encode(&self, line: &mut Line) -> io::Result<Vec<Bytes>> {
        let folders: HashSet<&Path> = self
            .entries
            .iter()
            .filter(|entry| matches!(entry.kind, EntryKind::Folder))
            .map(|entry| entry.path.as_path())
            .collect();
        let (mut moves, mut owners, mut modes) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut replaced = BTreeMap::<_, Vec<_>>::new();
        for entry in &self.entries {
            // What is inside a new folder arrives with it.
            if !entry.path.parent().is_some_and(|parent| folders.contains(parent)) {
                let destination = self.destination(&entry.path);
                moves
                    .entry(destination.parent().unwrap_or(&destination).to_owned())
                    .or_default()
                    .push(self.staged(&entry.path));
            }
            if let Some(owner) = &entry.owner {
                owners.entry(owner).or_default().push(self.staged(&entry.path));
            }
            if entry.replaces_file {
                let staged_folder = self.staged(entry.path.parent().unwrap_or(&entry.path));
                replaced.entry(staged_folder).or_default().push(self.destination(&entry.path));
            }
            // chown clears setuid.
            if entry.replaces_file || (entry.owner.is_some() && entry.mode & 0o6000 != 0) {
                modes.entry(entry.mode).or_default().push(self.staged(&entry.path));
            }
        }
        let payload = self.archive()?;
        let size: u64 = payload.iter().map(Bytes::size).sum();
        line.code("{ ").require_home(&self.root);
        line.code("lf_unpack").path(moves.keys().next().unwrap_or(&self.root)).code(&format!(" {size}"));
        for (owner, staged) in in_chunks(&owners) {
            add_staged(line.code(" && chown -h").word(owner), staged);
        }
        for (staged_folder, old_files) in in_chunks(&replaced) {
            add_staged(line.code(" && lf_keep"), std::slice::from_ref(staged_folder));
            for old in old_files {
                line.path(old);
            }
        }
        for (mode, staged) in in_chunks(&modes) {
            add_staged(line.code(&format!(" && chmod {mode:o}")), staged);
        }
        for (folder, staged) in in_chunks(&moves) {
            add_staged(line.code(" && mv -f"), staged);
            line.path(folder).code("/");
        }
        for (path, owner) in &self.adopted {
            line.code(" && chown").word(owner).path(&self.destination(path));
        }
        line.code("; lf_received; }");
        Ok(payload)
    }

    /// Headers in memory between the files' own bytes, so that the size is known in advance.
    fn archive(&self) -> io::Result<Vec<Bytes>> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (mut payload, mut builder) = (Vec::new(), tar::Builder::new(Vec::new()));
        let header = |kind, mode, size| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(size);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(now);
            header
        };
        for entry in &self.entries {
            let path = self.staged(&entry.path);
            match &entry.kind {
                // Without write access a folder can be neither moved nor updated later.
                EntryKind::Folder => builder.append_data(
                    &mut header(tar::EntryType::Directory, entry.mode | 0o700, 0),
                    path,
                    io::empty(),
                )?,
                EntryKind::Link(target) => {
                    // The crate's `append_link` would tidy the target, and `a//b` must arrive as it is.
                    let target = path_bytes(target);
                    let mut link = header(tar::EntryType::Symlink, 0o777, 0);
                    link.set_link_name_literal(&target[..target.len().min(LONGEST_SHORT_LINK)])?;
                    if target.len() > LONGEST_SHORT_LINK {
                        let mut long = header(tar::EntryType::GNULongLink, 0o644, target.len() as u64 + 1);
                        builder.append_data(&mut long, "@LongLink", &[target, b"\0"].concat()[..])?;
                    }
                    builder.append_data(&mut link, path, io::empty())?;
                }
                EntryKind::File(content) => {
                    // Attributes can be copied only to a file that is writable.
                    let mode = if entry.replaces_file { 0o600 } else { entry.mode };
                    builder.append_data(
                        &mut header(tar::EntryType::Regular, mode, content.size()),
                        path,
                        io::empty(),
                    )?;
                    let padding = vec![0; (content.size().next_multiple_of(512) - content.size()) as usize];
                    payload
                        .extend([Bytes::Memory(std::mem::replace(builder.get_mut(), padding).into()), content.clone()]);
                }
            }
        }
        builder.append_data(&mut header(tar::EntryType::Regular, 0o600, 0), "whole", io::empty())?;
        payload.push(Bytes::Memory(builder.into_inner()?.into()));
        Ok(payload)
    }
}
