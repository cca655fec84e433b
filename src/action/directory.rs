//! `directory`: a folder exists.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Asking, Attributes, BuiltIn, COMMON_PS1, COMMON_SH, Extent, Field, Fields, Host, Mend,
};
use super::{Deed, Pruner, Reach, Reader, StepClaims, Thing, ThingKind, Unclaimed, Wanted};
use crate::diagnostic::{Result, error};
use crate::transport::{Kind, Library};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("directory.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("directory.ps1")]);

/// A folder exists, with its parents.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Directory")]
pub struct DirectorySpec {
    path: Field,
    owner: Option<Field>,
    group: Option<Field>,
    /// Octal, such as `0750`.
    mode: Option<Field>,
}

struct Directory {
    path: PathBuf,
    attributes: Attributes,
}

impl BuiltIn for DirectorySpec {
    const WORKS_ON_WINDOWS: bool = true;

    fn fields(&self) -> Vec<&dyn Fields> {
        vec![&self.path, &self.owner, &self.group, &self.mode]
    }

    fn kept_key(&self) -> Option<(&Field, Extent)> {
        Some((&self.path, Extent::Folder))
    }

    fn render(&self, read: &mut Reader) -> Result<Box<dyn Wanted>> {
        Ok(Box::new(Directory {
            path: read.path(&self.path)?,
            attributes: Attributes::read(read, &self.owner, &self.group, &self.mode)?,
        }))
    }
}

impl Wanted for Directory {
    fn ask(&self, asking: &mut Asking) {
        asking.look_at(&self.path);
        self.attributes.ask(asking);
    }

    fn compare(&self, host: &Host, mend: &mut Mend) -> Result<()> {
        let found = host.at(&self.path)?;
        let shown = self.path.display();
        let function = match found.kind {
            Kind::Missing if found.is_link => return Err(error!("{shown} is a link to nothing")),
            Kind::Missing => {
                mend.differs("missing");
                mend.deeds.push(Deed::Created(self.thing()));
                "directory_make"
            }
            Kind::Folder => {
                mend.differs_in(self.attributes.differences(found));
                "set_attributes"
            }
            _ => return Err(error!("{shown} is there, and is not a folder")),
        };
        mend.run(
            self.attributes
                .add_to(LIBRARY.call(function).path(&self.path)),
        );
        mend.reaches.push(Reach::Path(self.path.clone()));
        Ok(())
    }

    fn claim(&self, claims: &mut StepClaims) {
        claims.keep(self.thing());
        self.attributes.claim(claims);
    }
}

impl Directory {
    fn thing(&self) -> Thing {
        Thing::at(ThingKind::Directory, &self.path)
    }
}

pub(super) struct Prune;

impl Pruner for Prune {
    fn ask(&self, unclaimed: &Unclaimed, asking: &mut Asking) {
        asking.look_at(&unclaimed.path());
        asking.call(LIBRARY.call("directory_ask_use").path(&unclaimed.path()));
    }

    fn compare(&self, unclaimed: &Unclaimed, host: &Host, mend: &mut Mend) -> Result<()> {
        let path = unclaimed.path();
        let found = host.at(&path)?;
        if found.kind == Kind::Missing && !found.is_link {
            return Ok(());
        }
        match host.text("directory_ask_use")?.trim() {
            _ if found.is_link || found.kind != Kind::Folder => {
                mend.spare("it is no longer a folder")
            }
            "home" => mend.spare("it is a home"),
            "content" => mend.spare("it is not empty"),
            _ => {
                mend.differs("it is there");
                mend.run(LIBRARY.call("directory_remove").path(&path));
                mend.reaches.push(Reach::Path(path));
            }
        }
        Ok(())
    }
}
