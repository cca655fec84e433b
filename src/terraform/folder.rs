//! What a folder holds, going by the names of its files.

use std::path::Path;

use crate::diagnostic::{Error, Result, error};

pub(super) const TERRAGRUNT_FILE: &str = "terragrunt.hcl";

#[derive(Clone, Copy, PartialEq)]
pub enum FolderKind {
    Terraform,
    /// It has Terragrunt's file, and no configuration of Terraform's.
    Terragrunt,
    Both,
}

impl FolderKind {
    /// Refuses one that is neither's.
    pub fn of(path: &Path) -> Result<Self> {
        let entries = std::fs::read_dir(path).map_err(|cause| Error::io("read", path, cause))?;
        let names = entries
            .flatten()
            .map(|it| it.file_name().display().to_string());
        let names = Vec::from_iter(names);
        let has = |endings: &[&str]| {
            let mut names = names.iter();
            names.any(|name| endings.iter().any(|ending| name.ends_with(ending)))
        };
        let has_configuration = has(&[".tf", ".tf.json", ".tofu", ".tofu.json"]);
        let has_terragrunt = has(&[TERRAGRUNT_FILE, "terragrunt.hcl.json"]);
        match (has_configuration, has_terragrunt) {
            (true, true) => Ok(Self::Both),
            (false, true) => Ok(Self::Terragrunt),
            (true, false) => Ok(Self::Terraform),
            _ if has(&[".tfstate", ".terraform"]) => Ok(Self::Terraform),
            _ => {
                let folder = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
                Err(error!(
                    "{} is not a Terraform folder, so there are no hosts to find in it",
                    folder.display()
                )
                .hint(
                    "run landfall beside your .tf files or an inventory.yml, or name one with -i",
                ))
            }
        }
    }
}
