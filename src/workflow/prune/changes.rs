//! Changes to the things in state, which a preview takes into account and never stores.

use std::collections::BTreeMap;

use crate::action::ThingKey;
use crate::diagnostic::Result;
use crate::state::{SavedThing, Store, Things};

/// By the host's row, in order. `None` forgets a thing.
#[derive(Default)]
pub struct ThingChanges(BTreeMap<i64, Vec<(ThingKey, Option<SavedThing>)>>);

impl ThingChanges {
    pub fn extend(&mut self, row: i64, changes: Vec<(ThingKey, Option<SavedThing>)>) {
        self.0.entry(row).or_default().extend(changes);
    }

    /// A host's, as they will be.
    pub fn things(&self, row: i64, store: &Store) -> Result<Things> {
        let mut things = store.things(row)?;
        for (key, thing) in self.0.get(&row).into_iter().flatten() {
            match thing {
                Some(thing) => things.insert(key.clone(), thing.clone()),
                None => things.remove(key),
            };
        }
        Ok(things)
    }

    pub fn save(&self, store: &mut Store) -> Result<()> {
        for (row, changes) in &self.0 {
            for (key, thing) in changes {
                store.save_thing(*row, key, thing.as_ref())?;
            }
        }
        Ok(())
    }
}
