//! Local files and folders, read and hashed once however many hosts get them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::diagnostic::{Error, Kind, Result, error};
use crate::digest::{sha256, sha256_of};
use crate::secret;
use crate::template::Template;
use crate::transport::{Bytes, DiskFile, EntryKind, Version};
use crate::yaml::Located;

/// Beyond this much, files are read from the disk as they are sent.
const MEMORY: u64 = 32 << 20;

/// One file, folder or symlink of a source.
#[derive(Clone)]
pub struct Item {
    /// From the source, which is itself the empty path.
    pub path: PathBuf,
    pub kind: EntryKind,
    /// `None` for inline content.
    pub mode: Option<u32>,
    hash: OnceLock<Result<String>>,
    /// The answer of `holds_secret`, and how many secrets were known then.
    searched: Arc<Mutex<Option<(usize, bool)>>>,
}

impl Item {
    pub fn new(path: PathBuf, kind: EntryKind, mode: Option<u32>) -> Self {
        Self { path, kind, mode, hash: OnceLock::new(), searched: Arc::default() }
    }

    pub fn is_in_memory(&self) -> bool {
        !matches!(self.kind, EntryKind::File(Bytes::Disk(..)))
    }

    /// A file too large to keep in memory is not searched.
    pub fn holds_secret(&self) -> bool {
        let EntryKind::File(Bytes::Memory(bytes)) = &self.kind else { return false };
        let known = secret::count();
        let mut searched = self.searched.lock().unwrap_or_else(PoisonError::into_inner);
        searched.take_if(|(known_then, _)| *known_then != known);
        searched.get_or_insert_with(|| (known, secret::is_in(bytes))).1
    }

    pub fn hash(&self) -> Result<&str> {
        let hash = self.hash.get_or_init(|| match &self.kind {
            EntryKind::File(Bytes::Memory(bytes)) => Ok(sha256(bytes)),
            EntryKind::File(content @ Bytes::Disk(..)) => content.open().and_then(sha256_of).map_err(Error::new),
            EntryKind::Link(target) => Ok(format!("link {}", target.display())),
            EntryKind::Folder => Ok(String::new()),
        });
        hash.as_deref().map_err(Clone::clone)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    AsIs,
    TextTemplate,
    CommandTemplate,
}

pub struct Source {
    pub items: Arc<Vec<Item>>,
    /// For each item that is a file, where the source is a template.
    pub templates: Vec<Option<Template>>,
    /// Of names, sizes and times. It stands in for the content where hashing that is not worth it.
    pub metadata_digest: String,
    versions: Vec<Version>,
    digest: OnceLock<Result<String>>,
}

impl Source {
    pub fn digest(&self) -> Result<String> {
        self.digest.get_or_init(|| digest(&self.items)).clone()
    }

    pub fn is_in_memory(&self) -> bool {
        self.items.iter().all(Item::is_in_memory)
    }
}

/// Of the modes only the executable bit counts, as in git: the rest differs between checkouts.
pub fn digest(items: &[Item]) -> Result<String> {
    let line = |item: &Item| Ok(format!("{:?} {} {}\n", item.path, item.mode.unwrap_or(0) & 0o100, item.hash()?));
    Ok(sha256(items.iter().map(line).collect::<Result<String>>()?.as_bytes()))
}

#[derive(Default)]
pub struct Sources(RefCell<Cache>);

#[derive(Default)]
struct Cache {
    /// Each with the generation in which it was last seen to be current.
    loaded: HashMap<(PathBuf, Use), (Arc<Source>, u64)>,
    generation: u64,
    in_memory: u64,
}

impl Sources {
    /// A command on this machine may have written any source.
    pub fn invalidate(&self) {
        self.0.borrow_mut().generation += 1;
    }

    pub(super) fn get(&self, path: &Path, usage: Use) -> Result<Arc<Source>> {
        self.0.borrow_mut().get(path, usage)
    }
}

impl Cache {
    fn get(&mut self, path: &Path, usage: Use) -> Result<Arc<Source>> {
        let key = (path.to_owned(), usage);
        let known = self.loaded.get(&key);
        if let Some((source, _)) = known.filter(|(_, generation)| *generation == self.generation) {
            return Ok(source.clone());
        }
        let entries = walk(path)?;
        let lines = entries.iter().map(|(path, found)| {
            format!("{path:?} {} {} {} {}\n", found.len(), found.mode(), found.mtime(), found.mtime_nsec())
        });
        let metadata_digest = sha256(lines.collect::<String>().as_bytes());
        let source = match known
            .filter(|(source, _)| source.metadata_digest == metadata_digest && source.versions == versions(&entries))
        {
            Some((source, _)) => source.clone(),
            None => Arc::new(self.load(path, entries, metadata_digest, usage)?),
        };
        self.loaded.insert(key, (source.clone(), self.generation));
        Ok(source)
    }

    fn load(
        &mut self,
        root: &Path,
        entries: Vec<(PathBuf, std::fs::Metadata)>,
        metadata_digest: String,
        usage: Use,
    ) -> Result<Source> {
        let versions = versions(&entries);
        let (mut items, mut templates) = (Vec::new(), Vec::new());
        for (path, found) in entries {
            let failed = |e| Error::io("read", &path, e);
            let kind = match found.file_type() {
                kind if kind.is_dir() => EntryKind::Folder,
                kind if kind.is_symlink() => EntryKind::Link(std::fs::read_link(&path).map_err(failed)?),
                kind if !kind.is_file() => {
                    return Err(error!("{} is not a file, a folder or a symlink", path.display()));
                }
                _ => EntryKind::File(
                    self.read(DiskFile { path: path.clone(), version: Version::of(&found) }, found.len())?,
                ),
            };
            templates.push((found.is_file() && usage != Use::AsIs).then(|| template(&path, usage)).transpose()?);
            items.push(Item::new(
                path.strip_prefix(root).unwrap_or(&path).to_owned(),
                kind,
                Some(found.mode() & 0o7777),
            ));
        }
        Ok(Source { items: Arc::new(items), templates, metadata_digest, versions, digest: OnceLock::new() })
    }

    fn read(&mut self, file: DiskFile, size: u64) -> Result<Bytes> {
        let failed = |cause| Error::new(cause).of_kind(Kind::Io);
        if self.in_memory + size > MEMORY {
            file.open().map_err(failed)?;
            return Ok(Bytes::Disk(Arc::new(file)));
        }
        let mut content = Vec::with_capacity(size as usize);
        file.open().and_then(|mut reader| reader.read_to_end(&mut content)).map_err(failed)?;
        self.in_memory += size;
        Ok(Bytes::Memory(content.into()))
    }
}

fn versions(entries: &[(PathBuf, std::fs::Metadata)]) -> Vec<Version> {
    entries.iter().map(|(_, found)| Version::of(found)).collect()
}

fn template(path: &Path, usage: Use) -> Result<Template> {
    let document = crate::text::read(path)?;
    let text = Located { value: document.text.clone(), place: document.at(0) };
    if usage == Use::CommandTemplate { Template::command(&text) } else { Template::text(&text) }
}

/// The root is followed if it is a symlink, and nothing inside it is.
fn walk(root: &Path) -> Result<Vec<(PathBuf, std::fs::Metadata)>> {
    let own = root.metadata().map_err(|cause| {
        let siblings = root.parent().and_then(|folder| std::fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        Error::io("read", root, cause)
            .suggest(&name, siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()))
    })?;
    let inside = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter().map(|entry| {
        let entry = entry.map_err(|e| Error::io("read", root, e))?;
        let found = entry.path().symlink_metadata().map_err(|e| Error::io("read", entry.path(), e))?;
        Ok((entry.into_path(), found))
    });
    std::iter::once(Ok((root.to_owned(), own))).chain(inside).collect()
}
