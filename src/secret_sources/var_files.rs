//! Files of variables that ansible-vault has encrypted, whole or value by value.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::format::without_excerpt;
use super::{Fetcher, vault};
use crate::diagnostic::{Document, Result};
use crate::{secret, text, yaml};

impl Fetcher {
    /// It may be a vault, or have `!vault` values.
    pub fn read_var_file(&self, path: &Path) -> Result<Map<String, Json>> {
        let document = text::read(path)?;
        if vault::is_vault(&document.text) {
            let vars: Map<_, _> = self.parse_vault(&document, yaml::load)?;
            secret::add_all(&vars.clone().into());
            return Ok(vars);
        }
        let mut vars: Map<String, Json> = yaml::load(&document)?;
        for (name, value) in &mut vars {
            for text in vault::texts_in(value) {
                if vault::is_vault(text) && self.has_vault_password() {
                    *text = self.open_vault_value(text, &format!("the variable `{name}`"))?;
                }
            }
        }
        Ok(vars)
    }

    /// A `!vault` value, which is masked from then on. `name` says where it stands.
    pub fn open_vault_value(&self, encrypted: &str, name: &str) -> Result<String> {
        let text = self.open_vault(encrypted, name)?;
        secret::add(&text);
        Ok(text)
    }

    /// Opens a whole file, and parses what it holds. The caller must have the result masked.
    pub fn parse_vault<T>(
        &self,
        document: &Document,
        parse: impl Fn(&Arc<Document>) -> Result<T>,
    ) -> Result<T> {
        let name = document.path.display().to_string();
        let opened = Document::new(&document.path, self.open_vault(&document.text, &name)?);
        parse(&opened).map_err(|failure| without_excerpt(&failure, &format!("what {name} holds")))
    }
}
