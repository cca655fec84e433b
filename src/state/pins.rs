//! The host keys that have been seen, shared by every playbook and by ad-hoc commands.

use rusqlite::params;

use super::Store;
use crate::diagnostic::Result;
use crate::inventory::Identity;

/// How the table marks a bastion, whose name and address are both `host:port`.
const BASTION_PORT: u16 = 0;

#[derive(Clone)]
pub struct Pin {
    /// `None` for one that is not ours to change.
    pub row: Option<i64>,
    pub name: String,
    pub id: Option<String>,
    pub address: String,
    port: u16,
    pub key: String,
}

impl Pin {
    pub fn is_of_bastion(&self) -> bool {
        self.port == BASTION_PORT
    }

    pub fn identity(&self) -> Identity<'_> {
        Identity {
            name: &self.name,
            id: self.id.as_deref(),
            address: &self.address,
            port: self.port,
        }
    }
}

impl Store {
    /// The newest first.
    pub fn pins(&self) -> Result<Vec<Pin>> {
        let mut pins = Vec::new();
        if let Some(shared) = &self.shared {
            pins.extend(
                shared
                    .pins()?
                    .into_iter()
                    .map(|pin| Pin { row: None, ..pin }),
            );
        }
        let query = "SELECT row, name, id, address, port, host_key FROM pins ORDER BY row DESC";
        let read = |row: &rusqlite::Row| {
            Ok(Pin {
                row: row.get(0)?,
                name: row.get(1)?,
                id: row.get(2)?,
                address: row.get(3)?,
                port: row.get(4)?,
                key: row.get(5)?,
            })
        };
        pins.extend(self.database.rows(query, [], read)?);
        Ok(pins)
    }

    /// Replaces the pin at `row`, or adds one.
    pub fn save_pin(&mut self, row: Option<i64>, host: Identity, key: &str) -> Result<Pin> {
        let row = self.database.insert(
            "INSERT OR REPLACE INTO pins VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![row, host.name, host.id, host.address, host.port, key],
        )?;
        Ok(Pin {
            row: Some(row),
            name: host.name.into(),
            id: host.id.map(str::to_owned),
            address: host.address.into(),
            port: host.port,
            key: key.into(),
        })
    }

    pub fn save_bastion_pin(&mut self, name: &str, key: &str) -> Result<()> {
        let bastion = Identity {
            name,
            id: None,
            address: name,
            port: BASTION_PORT,
        };
        self.forget_pin(bastion, None)?;
        self.save_pin(None, bastion, key)?;
        Ok(())
    }

    /// With a `key`, a pin of another key stays: it is a newer machine's, at the same address.
    pub fn forget_pin(&mut self, host: Identity, key: Option<&str>) -> Result<()> {
        let statement = "DELETE FROM pins WHERE host_key = coalesce(?4, host_key)
            AND id IS ?1 AND (id IS NOT NULL OR (address = ?2 AND port = ?3))";
        self.database
            .execute(statement, params![host.id, host.address, host.port, key])
    }
}
