//! Tells whether a state has changed in a way that bears on what an apply would do.

use rusqlite::types::ValueRef;

use super::Store;
use crate::diagnostic::Result;
use crate::digest::sha256;

/// Without logs, pinned keys, facts and times, which commands that change nothing write too.
const QUERIES: [&str; 5] = [
    "SELECT id, source, playbook FROM scopes ORDER BY id",
    "SELECT id, scope, json_remove(description, '$.facts'), hooks, is_leaving FROM hosts ORDER BY id",
    "SELECT host, play, task, status, fingerprint, ran, changed, result, owed_to, is_retired
        FROM steps ORDER BY host, play, task",
    "SELECT host, kind, name, part, login, route, created, content, status
        FROM things ORDER BY host, kind, name, part, login, route",
    "SELECT content FROM removals ORDER BY row",
];

impl Store {
    pub fn digest(&self) -> Result<String> {
        let mut rows = Vec::new();
        for query in QUERIES {
            rows.extend(self.database.rows(query, [], |row| {
                let mut cells = Vec::new();
                for column in 0..row.as_ref().column_count() {
                    match row.get_ref(column)? {
                        ValueRef::Text(text) => cells.extend(text),
                        ValueRef::Integer(number) => cells.extend(number.to_string().bytes()),
                        _ => {}
                    }
                    cells.push(0);
                }
                Ok(sha256(&cells))
            })?);
        }
        Ok(sha256(rows.concat().as_bytes()))
    }
}
