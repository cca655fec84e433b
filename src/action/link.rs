//! `link`: a symlink points at its target.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Asking, BuiltIn, COMMON_PS1, COMMON_SH, Extent, Field, Fields, Host, Mend};
use super::{Deed, Pruner, Reach, Reader, StepClaims, Thing, ThingKind, Unclaimed, Wanted};
use super::{garbled, parse_path};
use crate::connection::Platform;
use crate::diagnostic::{Result, error};
use crate::text::split_home;
use crate::transport::{Argument, Kind, Library, is_on_drive, path_on, remote_name};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("link.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("link.ps1")]);

/// A symlink points at its target.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Link")]
pub struct LinkSpec {
    path: Field,
    /// It need not exist. A relative one starts at the link's folder.
    target: Field,
}

struct Link {
    path: PathBuf,
    target: String,
    /// The target, where only the host can spell it out in full.
    target_to_locate: Option<PathBuf>,
}

impl BuiltIn for LinkSpec {
    const WORKS_ON_WINDOWS: bool = true;

    fn fields(&self) -> Vec<&dyn Fields> {
        vec![&self.path, &self.target]
    }

    fn kept_key(&self) -> Option<(&Field, Extent)> {
        Some((&self.path, Extent::Itself))
    }

    fn render(&self, read: &mut Reader) -> Result<Box<dyn Wanted>> {
        let platform = read.rendering.platform;
        let path = read.required(&self.path, |text| parse_link_path(text, platform))?;
        let target = read.required(&self.target, |text| {
            parse_path(text, platform).map(|_| text.to_owned())
        })?;
        Ok(Box::new(Link {
            target_to_locate: target_to_locate(&path, &target, platform)?,
            path,
            target,
        }))
    }
}

/// The system would take a `~` in a target for a folder of that name. Windows PowerShell makes
/// only links with a full path.
fn target_to_locate(link: &Path, target: &str, platform: Platform) -> Result<Option<PathBuf>> {
    let path = path_on(platform, target)?;
    Ok(match platform {
        Platform::Unix => {
            let is_in_home =
                target == "~" || target.starts_with("~/") || split_home(target).is_some();
            is_in_home.then_some(path)
        }
        Platform::Windows if path.starts_with(".") && !target.starts_with('~') => {
            Some(link.with_file_name(path))
        }
        Platform::Windows => Some(path),
    })
}

fn parse_link_path(text: &str, platform: Platform) -> Result<PathBuf> {
    let path = parse_path(text, platform)?;
    if remote_name(&path).is_none() {
        return Err(error!("`{text}` does not end in a name for the link"));
    }
    Ok(path)
}

impl Wanted for Link {
    fn ask(&self, asking: &mut Asking) {
        asking.look_at(&self.path);
        asking.share(LIBRARY.call("link_ask").path(&self.path));
        if let Some(target) = &self.target_to_locate {
            asking.call(LIBRARY.call("absolute").path(target));
        }
    }

    fn compare(&self, host: &Host, mend: &mut Mend) -> Result<()> {
        let target = self.full_target(host)?;
        let found = host.at(&self.path)?;
        let shown = self.path.display();
        let thing = Thing::at(ThingKind::Link, &self.path).holding(&target);
        let replacing = |kind| Deed::Replaced {
            old: Thing::at(kind, &self.path),
            new: thing.clone(),
        };
        match (Answer::about(&self.path, host)?, found.kind) {
            (Answer::Link(old), _) if old == target.as_bytes() => return Ok(()),
            (Answer::Link(old), _) => {
                let old = String::from_utf8_lossy(old);
                mend.differs(format!("points to {old}, wanted {target}"));
                mend.deeds.push(Deed::Rewrote(thing));
            }
            (Answer::FolderWithContent, _) => {
                return Err(error!(
                    "{shown} is a folder that has content, so it is not replaced"
                ));
            }
            (_, Kind::Special) => return Err(error!("{shown} is a device, a pipe or a socket")),
            (_, Kind::Missing) => {
                mend.differs("missing");
                mend.deeds.push(Deed::Created(thing));
            }
            (_, Kind::Folder) => {
                mend.differs("an empty folder, wanted a link");
                mend.deeds.push(replacing(ThingKind::Directory));
            }
            (_, Kind::File | Kind::Unreadable) => {
                mend.differs("a file, wanted a link");
                mend.deeds.push(replacing(ThingKind::File));
            }
        }
        mend.run(LIBRARY.call("link_make").path(&self.path).text(target));
        mend.reaches.push(Reach::Tree(self.path.clone()));
        Ok(())
    }

    fn claim(&self, claims: &mut StepClaims) {
        claims.keep(Thing::at(ThingKind::Link, &self.path));
        let target = self
            .target_to_locate
            .clone()
            .unwrap_or_else(|| self.path.with_file_name(&self.target));
        claims.need_file(&PathBuf::from_iter(target.components()));
    }
}

pub(super) struct Prune;

impl Pruner for Prune {
    fn ask(&self, unclaimed: &Unclaimed, asking: &mut Asking) {
        asking.look_at(&unclaimed.path());
        asking.share(LIBRARY.call("link_ask").path(&unclaimed.path()));
    }

    fn compare(&self, unclaimed: &Unclaimed, host: &Host, mend: &mut Mend) -> Result<()> {
        let path = unclaimed.path();
        let found = host.at(&path)?;
        match Answer::about(&path, host)? {
            Answer::Link(target) => {
                if unclaimed.is_as_written(target, mend) {
                    mend.differs("it is there");
                    mend.run(LIBRARY.call("link_remove").path(&path));
                    mend.reaches.push(Reach::Path(path));
                }
            }
            _ if found.kind == Kind::Missing => {}
            _ => mend.spare("it is no longer a link"),
        }
        Ok(())
    }
}

enum Answer<'a> {
    Link(&'a [u8]),
    FolderWithContent,
    Other,
}

impl Link {
    fn full_target(&self, host: &Host) -> Result<String> {
        if self.target_to_locate.is_none() {
            return Ok(self.target.clone());
        }
        let target = host.text("absolute")?.into_owned();
        if !target.starts_with('/') && !is_on_drive(Path::new(&target)) {
            return Err(error!(
                "the host has no such user as {} starts with",
                self.target
            ));
        }
        Ok(target)
    }
}

impl<'a> Answer<'a> {
    /// A letter for each path, a line break, and each link's target with a NUL after it.
    fn about(path: &Path, host: &'a Host) -> Result<Self> {
        let reply = host.reply("link_ask")?;
        let position = reply.position_of(&Argument::Path(path.to_owned()));
        let (letters, targets) = reply
            .stdout
            .split_at_checked(reply.subjects.len() + 1)
            .ok_or_else(garbled)?;
        let count_links = |letters: &[u8]| memchr::memchr_iter(b'l', letters).count();
        let targets: Vec<_> = targets.split(|byte| *byte == 0).collect();
        if targets.len() != count_links(letters) + 1 {
            return Err(garbled());
        }
        Ok(match letters[position] {
            b'l' => Answer::Link(targets[count_links(&letters[..position])]),
            b'c' => Answer::FolderWithContent,
            _ => Answer::Other,
        })
    }
}
