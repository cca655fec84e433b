//! Asking a host about paths, and sending it one file.

use std::io::{self, Read};
use std::path::PathBuf;

use super::bytes::Bytes;
use super::paths::path_bytes;
use super::request::Line;

pub struct Upload {
    pub destination: PathBuf,
    pub content: Bytes,
    /// Without one, the host's umask decides.
    pub mode: Option<u32>,
    /// As `chown` takes it.
    pub owner: Option<String>,
    /// The host has not been asked about the destination: if it exists, do nothing and say so.
    pub only_if_absent: bool,
}

impl Upload {
    /// Files up to this size travel inside the request's line, along with other operations.
    pub const LARGEST_SMALL: u64 = 16 << 10;

    pub(super) fn is_small(&self) -> bool {
        self.content.size() <= Self::LARGEST_SMALL
    }

    pub(super) fn encode(&self, line: &mut Line) -> io::Result<Vec<Bytes>> {
        let mode = self.mode.map(|mode| format!("{mode:o}")).unwrap_or_default();
        if self.only_if_absent {
            line.code("lf_absent").path(&self.destination).code(" && ");
        }
        line.code("{ ").require_home(&self.destination).code("lf_open").path(&self.destination).word(&mode);
        if self.is_small() {
            let mut content = Vec::new();
            self.content.open()?.read_to_end(&mut content)?;
            line.code(" && printf").format(&content).code(r#" >>"$lf_new""#);
        } else {
            line.code(&format!(" && lf_fill {}", self.content.size()));
        }
        line.code(" && lf_install").word(&mode).word(self.owner.as_deref().unwrap_or(""));
        line.code(if self.is_small() { "; lf_written; }" } else { "; lf_received; }" });
        Ok(if self.is_small() { Vec::new() } else { vec![self.content.clone()] })
    }
}

#[derive(PartialEq)]
pub struct Probe {
    /// Each with the target that it should have if it is a symlink.
    pub paths: Vec<(PathBuf, Option<PathBuf>)>,
    /// Owners and groups are wanted by name as well as by id.
    pub wants_names: bool,
    /// About how much the host will have to hash.
    pub bytes: u64,
}

/// What is at a path, after following symlinks.
#[derive(Clone, Default)]
pub struct Found {
    pub kind: Kind,
    pub is_link: bool,
    /// It is a symlink with the target that was asked about.
    pub points_right: bool,
    pub mode: u32,
    pub size: u64,
    /// The id and the name.
    pub owner: [String; 2],
    pub group: [String; 2],
    pub hash: String,
}

impl Found {
    pub fn has_mode_and_owner_of(&self, other: &Self) -> bool {
        let is_one_account =
            |a: &[String; 2], b: &[String; 2]| a.iter().any(|known| !known.is_empty() && b.contains(known));
        self.mode == other.mode
            && is_one_account(&self.owner, &other.owner)
            && is_one_account(&self.group, &other.group)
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

impl Probe {
    /// Keeps within the host's limit on arguments.
    const CHUNK: usize = 512;

    fn chunks(&self) -> impl Iterator<Item = &[(PathBuf, Option<PathBuf>)]> {
        self.paths.chunks(Self::CHUNK)
    }

    pub(super) fn encode(&self, line: &mut Line) {
        line.code(if self.wants_names { "lf_names=yes; " } else { "lf_names=; " });
        line.code(if self.bytes > 1 << 20 { "lf_bulk=yes; " } else { "lf_bulk=; " });
        for chunk in self.chunks() {
            line.code("lf_probe");
            chunk.iter().for_each(|(path, _)| _ = line.path(path));
            for (path, target) in chunk.iter().filter_map(|(path, target)| Some((path, target.as_ref()?))) {
                line.code(" && lf_points").path(path).word(path_bytes(target));
            }
            line.code(" && ");
        }
        line.code(":; lf_end $?");
    }

    /// The most that an honest answer can take.
    pub fn longest_answer(&self) -> usize {
        self.paths.iter().map(|(path, _)| 2 * path_bytes(path).len() + 1024).sum()
    }

    pub fn parse(&self, answer: &[u8]) -> Option<Vec<Found>> {
        let answer = String::from_utf8_lossy(answer);
        let (mut lines, mut all) = (answer.lines(), Vec::new());
        for chunk in self.chunks() {
            let kinds = lines.next().filter(|kinds| kinds.len() == 2 * chunk.len())?.as_bytes().chunks(2);
            let kind = |letter| {
                [(b'd', Kind::Folder), (b'f', Kind::File), (b'u', Kind::Unreadable), (b's', Kind::Special)]
                    .into_iter()
                    .find(|(l, _)| *l == letter)
                    .map(|(_, kind)| kind)
            };
            let mut found: Vec<_> = kinds
                .map(|pair| Found {
                    is_link: pair[0] == b'l',
                    kind: kind(pair[1]).unwrap_or_default(),
                    ..Found::default()
                })
                .collect();
            for one in found.iter_mut().filter(|one| one.kind != Kind::Missing) {
                let [mode, size, uid, gid, user, group] = lines.next()?.splitn(6, ':').collect::<Vec<_>>()[..] else {
                    return None;
                };
                (one.mode, one.size) = (u32::from_str_radix(mode, 8).ok()? & 0o7777, size.parse().ok()?);
                (one.owner, one.group) = ([uid, user].map(str::to_owned), [gid, group].map(str::to_owned));
            }
            for (one, (path, _)) in found.iter_mut().zip(chunk).filter(|(one, _)| one.kind == Kind::File) {
                let line = lines.next()?;
                one.hash = line.trim_start_matches('\\').get(..64)?.to_owned();
                // GNU escapes the line breaks in a name and says so with a backslash; busybox prints them.
                if !line.starts_with('\\') {
                    lines.by_ref().take(memchr::memchr_iter(b'\n', path_bytes(path)).count()).for_each(drop);
                }
            }
            for (one, _) in found.iter_mut().zip(chunk).filter(|(_, (_, target))| target.is_some()) {
                one.points_right = lines.next()? == "yes";
            }
            all.extend(found);
        }
        Some(all)
    }
}
