//! The machines that an approved plan was to delete, or to let go of.
//!
//! They are noted before Terraform runs, so that whatever becomes of that run, the next one can
//! tell from Terraform's state which of them have gone.

use serde::{Deserialize, Serialize};

use super::Store;
use super::database::{json, to_json};
use crate::diagnostic::Result;
use crate::inventory::Identity;

#[derive(Serialize, Deserialize)]
pub struct Departure {
    pub name: String,
    pub id: Option<String>,
    pub address: String,
    pub port: u16,
    /// Of the Terraform state that held the machine.
    pub lineage: Option<String>,
    pub resource: String,
    pub kind: String,
    pub resource_id: Option<String>,
    /// Terraform only forgets the machine, which lives on and gets no hook.
    pub is_released: bool,
}

impl Departure {
    pub fn identity(&self) -> Identity<'_> {
        Identity { name: &self.name, id: self.id.as_deref(), address: &self.address, port: self.port }
    }
}

impl Store {
    /// Each with its row.
    pub fn departures(&self) -> Result<Vec<(i64, Departure)>> {
        if let Some(shared) = &self.shared {
            return shared.departures();
        }
        if !self.database.is_current()? {
            return Ok(Vec::new());
        }
        self.database.rows("SELECT row, content FROM departures", [], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn save_departure(&mut self, departure: &Departure) -> Result<()> {
        self.database.execute("INSERT INTO departures (content) VALUES (?1)", [to_json(departure)]).map(drop)
    }

    pub fn drop_departure(&mut self, row: i64) -> Result<()> {
        self.database.execute("DELETE FROM departures WHERE row = ?1", [row]).map(drop)
    }
}
