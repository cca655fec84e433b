//! Takes what a step has done to things into state, as soon as it has succeeded.

use crate::action::{ClaimKind, Deed, Thing, ThingDetail, ThingKind};
use crate::diagnostic::Result;
use crate::plan::Site;
use crate::state::{self, SavedThing, Store, ThingStatus};

pub struct DeedSaver<'a> {
    pub store: &'a mut Store,
    /// The row of the host that the things are on.
    pub host: i64,
    pub site: Site,
}

impl DeedSaver<'_> {
    pub fn save(&mut self, deed: &Deed) -> Result<()> {
        match deed {
            Deed::Created(thing) => {
                // What we had made there is now hidden, and what shows in its place is not ours.
                if matches!(thing.detail, Some(ThingDetail::Mounted(_))) {
                    self.store
                        .forget_things_below(self.host, &self.site.key_of(thing))?;
                }
                let created = self.store.next_creation()?;
                self.write(thing, Some(created))
            }
            Deed::Rewrote(thing) => self.write(thing, None),
            Deed::Replaced { old, new } => {
                let old = self.site.key_of(old);
                let created = self.store.thing(self.host, &old)?.and_then(|it| it.created);
                self.store.save_thing(self.host, &old, None)?;
                self.write(new, created)
            }
            Deed::Removed(thing) if thing.kind.is_whole_path() => self
                .store
                .forget_things_under(self.host, &self.site.key_of(thing)),
            Deed::Removed(thing) => {
                self.store
                    .save_thing(self.host, &self.site.key_of(thing), None)
            }
        }
    }

    /// One that is ours already keeps its place in the order, as when drift has been mended.
    fn write(&mut self, thing: &Thing, created: Option<i64>) -> Result<()> {
        let key = self.site.key_of(thing);
        if self.site.names_secret(thing) {
            return Ok(());
        }
        let old = self.store.thing(self.host, &key)?;
        if thing.kind == ThingKind::File {
            self.store.forget_things_in(self.host, &key)?;
        }
        let claimer = self.site.claimer.clone();
        let mut new = old.unwrap_or_else(|| SavedThing::found(ClaimKind::Keeps, claimer.clone()));
        new.created = new.created.or(created);
        if created.is_some() {
            new.created_at = Some(state::now());
        }
        new.content = self.site.content_of(thing);
        new.status = ThingStatus::Claimed;
        new.claimer = claimer;
        if thing.detail.is_some() {
            new.detail.clone_from(&thing.detail);
        }
        self.store.save_thing(self.host, &key, Some(&new))
    }
}
