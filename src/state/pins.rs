//! The host keys that have been seen, shared by every playbook and by ad-hoc commands.

use rusqlite::params;

use super::Store;
use crate::diagnostic::Result;
use crate::inventory::Identity;

#[derive(Clone, PartialEq)]
pub struct Pin {
    /// `None` for one that is not ours to change.
    pub row: Option<i64>,
    pub name: String,
    pub id: Option<String>,
    pub address: String,
    /// 0 for a bastion, whose name and address are both `host:port`.
    pub port: u16,
    pub key: String,
}

impl Pin {
    pub fn identity(&self) -> Identity<'_> {
        Identity { name: &self.name, id: self.id.as_deref(), address: &self.address, port: self.port }
    }
}

impl Store {
    pub fn pins(&self) -> Result<Vec<Pin>> {
        let own = self.database.rows(
            "SELECT row, name, id, address, port, host_key FROM pins ORDER BY row DESC",
            [],
            |row| {
                Ok(Pin {
                    row: row.get(0)?,
                    name: row.get(1)?,
                    id: row.get(2)?,
                    address: row.get(3)?,
                    port: row.get(4)?,
                    key: row.get(5)?,
                })
            },
        )?;
        let shared = self.shared.as_ref().map_or(Ok(Vec::new()), |shared| shared.pins())?;
        Ok(shared.into_iter().map(|pin| Pin { row: None, ..pin }).chain(own).collect())
    }

    /// Replaces the pin at `row`, or adds one.
    pub fn save_pin(&mut self, row: Option<i64>, host: Identity, key: &str) -> Result<i64> {
        self.database.insert(
            "INSERT OR REPLACE INTO pins VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![row, host.name, host.id, host.address, host.port, key],
        )
    }

    /// With a `key`, a pin of another key stays: it is a newer machine's, at the same address.
    pub fn forget_pin(&mut self, host: Identity, key: Option<&str>) -> Result<()> {
        let statement = "DELETE FROM pins WHERE host_key = coalesce(?4, host_key) AND id IS ?1 AND (id IS NOT NULL OR (address = ?2 AND port = ?3))";
        self.database.execute(statement, params![host.id, host.address, host.port, key]).map(drop)
    }
}
