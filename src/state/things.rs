//! The things that built-ins have created on each host, oldest first.

use rusqlite::params;

use super::{Store, now};
use crate::action::{Thing, ThingPart};
use crate::diagnostic::Result;

/// Its identity is the thing and where it is, never the task.
pub struct CreatedThing<'a> {
    pub thing: &'a Thing,
    /// The host that it is on, where that is not the step's own.
    pub delegate: Option<&'a str>,
    pub become_user: Option<&'a str>,
}

impl Store {
    pub fn note_created(&mut self, host: i64, created: &CreatedThing) -> Result<()> {
        let Thing { kind, name, part } = created.thing;
        self.database.execute(
            "INSERT OR REPLACE INTO things VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![
                host,
                created.delegate.unwrap_or(""),
                kind,
                name,
                self.stored_part(part),
                created.become_user,
                now(),
            ],
        )
    }

    /// If somebody makes it again, it is no longer ours.
    pub fn note_removed(&mut self, host: i64, removed: &CreatedThing) -> Result<()> {
        let Thing { kind, name, part } = removed.thing;
        let delegate = removed.delegate.unwrap_or("");
        self.database.execute(
            "DELETE FROM things WHERE (host, delegate, kind, name, part) = (?, ?, ?, ?, ?)",
            params![host, delegate, kind, name, self.stored_part(part)],
        )
    }

    fn stored_part(&self, part: &ThingPart) -> String {
        match part {
            ThingPart::Whole => String::new(),
            ThingPart::Named(name) => name.clone(),
            ThingPart::Text(text) => self.key().fingerprint([text]),
        }
    }
}
