//! What is claimed on one host, and whether an unclaimed thing is one of those under another name.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{
    Asking, COMMON_SH, Edit, Hold, Host, Lines, Spared, ThingKey, ThingKind, Unclaimed, garbled,
};
use crate::action::{package, service};
use crate::diagnostic::Result;
use crate::transport::{Argument, Library};

const SH: Library = Library(&[COMMON_SH, include_str!("rivals.sh")]);

/// A claim.
#[derive(Clone)]
pub struct Rival {
    pub thing: ThingKey,
    pub hold: Hold,
}

#[derive(Default)]
pub struct Rivals {
    all: Vec<Rival>,
    /// The positions of those whose path has this name anywhere in it.
    by_name_in_path: HashMap<OsString, Vec<usize>>,
    /// The positions of those that have no path, or whose path may be a link that is followed.
    outside_folders: Vec<usize>,
}

/// A path that may turn out to be that of the unclaimed thing.
struct Suspect<'a> {
    path: PathBuf,
    rival: &'a Rival,
    is_followed: bool,
}

/// Where a path really is.
struct Location<'a> {
    lies: &'a [u8],
    /// The same, unless it is a link.
    leads: &'a [u8],
}

impl Rival {
    /// Whether it would keep `thing`, if its path were the same.
    fn covers_at_same_path(&self, thing: &ThingKey) -> bool {
        let is_same = self.thing.kind == thing.kind && self.thing.part == thing.part;
        match thing.kind {
            ThingKind::Line | ThingKind::Section => {
                is_same || matches!(self.hold, Hold::Member | Hold::Whole)
            }
            ThingKind::Mount => is_same,
            _ => true,
        }
    }

    fn covers(&self, thing: &ThingKey) -> bool {
        let own = &self.thing;
        if !thing.kind.has_path() {
            return own.kind == thing.kind && names_same(own, thing);
        }
        if own.login != thing.login {
            return false;
        }
        if own.path() == thing.path() {
            return self.covers_at_same_path(thing);
        }
        let leads_to_it = own.path().starts_with(thing.path()) && !thing.kind.is_in_file();
        let is_inside_it = self.hold == Hold::Whole && thing.path().starts_with(own.path());
        leads_to_it || is_inside_it
    }

    fn is_followed(&self) -> bool {
        self.hold != Hold::Member && self.thing.kind != ThingKind::Link
    }
}

/// For two of one kind that has no path.
fn names_same(a: &ThingKey, b: &ThingKey) -> bool {
    match a.kind {
        ThingKind::Package => {
            package::without_architecture(&a.name) == package::without_architecture(&b.name)
        }
        // An empty part is a user whose name is not known.
        ThingKind::Cron if a.part.is_empty() || b.part.is_empty() => a.name == b.name,
        _ => a.name == b.name && a.part == b.part,
    }
}

impl Rivals {
    pub fn new(all: Vec<Rival>) -> Self {
        let mut rivals = Self::default();
        for (position, rival) in all.iter().enumerate() {
            if rival.hold != Hold::Member {
                rivals.outside_folders.push(position);
            }
            if rival.thing.kind.has_path() {
                for name in rival.thing.path().iter() {
                    let positions = rivals.by_name_in_path.entry(name.to_owned());
                    positions.or_default().push(position);
                }
            }
        }
        Self { all, ..rivals }
    }

    /// Going by the names alone.
    pub fn cover(&self, thing: &ThingKey) -> bool {
        let mut rivals = self.with_last_name_of(thing).chain(self.outside_folders());
        rivals.any(|rival| {
            rival.thing.kind.has_path() == thing.kind.has_path() && rival.covers(thing)
        })
    }

    /// For a kind that has no path.
    pub fn of_kind(&self, kind: ThingKind) -> impl Iterator<Item = &Rival> {
        self.outside_folders()
            .filter(move |it| it.thing.kind == kind)
    }

    fn outside_folders(&self) -> impl Iterator<Item = &Rival> {
        self.outside_folders.iter().map(|at| &self.all[*at])
    }

    fn with_last_name_of(&self, thing: &ThingKey) -> impl Iterator<Item = &Rival> {
        let name = thing.path().file_name().unwrap_or_default();
        let positions = self.by_name_in_path.get(name).into_iter().flatten();
        positions.map(|at| &self.all[*at])
    }

    fn suspects(&self, unclaimed: &Unclaimed) -> Vec<Suspect<'_>> {
        let thing = &unclaimed.thing;
        let mut suspects = Vec::new();
        for rival in self.with_last_name_of(thing) {
            let whole = rival.thing.path_for(&unclaimed.login);
            for path in whole.ancestors() {
                let would_cover = if path == whole {
                    rival.covers_at_same_path(thing)
                } else {
                    !thing.kind.is_in_file()
                };
                if would_cover && path.file_name() == thing.path().file_name() {
                    suspects.push(Suspect {
                        path: path.to_owned(),
                        rival,
                        is_followed: false,
                    });
                }
            }
        }
        for rival in self.outside_folders() {
            if rival.thing.kind.has_path()
                && rival.is_followed()
                && rival.covers_at_same_path(thing)
            {
                suspects.push(Suspect {
                    path: rival.thing.path_for(&unclaimed.login),
                    rival,
                    is_followed: true,
                });
            }
        }
        suspects
    }

    /// The folders of archives and checkouts that may have the thing.
    fn fillers(&self, thing: &ThingKey) -> Vec<&Rival> {
        let fills = |rival: &&Rival| rival.hold == Hold::Fills && thing.kind.is_whole_path();
        self.outside_folders().filter(fills).collect()
    }

    pub(super) fn ask(&self, unclaimed: &Unclaimed, asking: &mut Asking) {
        if unclaimed.thing.kind == ThingKind::Service {
            return service::ask_aliases(unclaimed, asking);
        }
        if !unclaimed.thing.kind.has_path() {
            return;
        }
        let mut locate = SH.call("rivals_locate").path(&unclaimed.path());
        let suspects = self.suspects(unclaimed);
        let mut asked = HashSet::new();
        for suspect in suspects.iter().filter(|it| asked.insert(&it.path)) {
            locate = locate.path(&suspect.path);
        }
        asking.share(locate);

        let fillers = self.fillers(&unclaimed.thing);
        if !fillers.is_empty() {
            let mut fill = SH.call("rivals_fill").path(&unclaimed.path());
            for rival in fillers {
                fill = fill.path(&rival.thing.path_for(&unclaimed.login));
            }
            asking.call(fill);
        }
    }

    /// The claim that the host shows to be on the same thing.
    pub(super) fn find_on_host(
        &self,
        unclaimed: &Unclaimed,
        host: &Host,
    ) -> Result<Option<Spared>> {
        let thing = &unclaimed.thing;
        if thing.kind == ThingKind::Service {
            return Ok(
                service::find_alias(unclaimed, host)?.map(|it| Spared::SameAs(it.thing.clone()))
            );
        }
        if !thing.kind.has_path() {
            return Ok(None);
        }
        let locations = locations(host)?;
        let own = &locations[unclaimed.path().as_path()];
        let place = if thing.kind.is_whole_path() {
            own.lies
        } else {
            own.leads
        };
        if place.is_empty() {
            return Ok(None);
        }
        let mut needed_for = None;
        for Suspect {
            path,
            rival,
            is_followed,
        } in self.suspects(unclaimed)
        {
            let other = &locations[path.as_path()];
            if other.lies == own.lies
                && path == rival.thing.path_for(&unclaimed.login)
                && rival.thing.kind == thing.kind
            {
                return Ok(Some(Spared::SameAs(rival.thing.clone())));
            }
            if other.lies == place || (is_followed && other.leads == place) {
                needed_for = Some(Spared::NeededFor(rival.thing.clone()));
            }
        }
        if needed_for.is_some() {
            return Ok(needed_for);
        }

        let fillers = self.fillers(thing);
        if fillers.is_empty() {
            return Ok(None);
        }
        match host.text("rivals_fill")?.trim() {
            "" => Ok(None),
            position => {
                let filler = position.parse().ok().and_then(|at: usize| fillers.get(at));
                Ok(Some(Spared::NeededFor(
                    filler.ok_or_else(garbled)?.thing.clone(),
                )))
            }
        }
    }

    /// The claim on a file that removing the thing would edit, or on a line that would go with it.
    pub(super) fn find_in_edits(&self, unclaimed: &Unclaimed, edits: &[Edit]) -> Option<&Rival> {
        for Edit { old, new } in edits {
            let has_line = |content: &[u8], rival: &Rival| {
                let is_it =
                    |line: &[u8]| unclaimed.fingerprint_key.fingerprint([line]) == rival.thing.part;
                !Lines::of(content).positions(is_it).is_empty()
            };
            let name = old.path.file_name().unwrap_or_default();
            for at in self.by_name_in_path.get(name).into_iter().flatten() {
                let rival = &self.all[*at];
                let is_lost = match (rival.thing.kind, rival.hold) {
                    _ if rival.thing.path_for(&unclaimed.login) != old.path => false,
                    (ThingKind::Line, _) => has_line(&old.content, rival) && !has_line(new, rival),
                    (_, hold) => matches!(hold, Hold::Member | Hold::Whole),
                };
                if is_lost {
                    return Some(rival);
                }
            }
        }
        None
    }
}

fn locations<'a>(host: &'a Host) -> Result<HashMap<&'a Path, Location<'a>>> {
    let reply = host.reply("rivals_locate")?;
    let mut places = reply.stdout.split(|byte| *byte == 0);
    let mut locations = HashMap::new();
    for subject in &reply.subjects {
        let (Argument::Path(path), Some(lies), Some(leads)) =
            (subject, places.next(), places.next())
        else {
            return Err(garbled());
        };
        locations.insert(path.as_path(), Location { lies, leads });
    }
    Ok(locations)
}
