//! `unpack`: a folder holds what an archive does.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Asking, Attributes, BuiltIn, COMMON_PS1, COMMON_SH, Content, Extent, Field, Fields, Host, Mend,
};
use super::{
    ClaimKind, Deed, Reach, Reader, StepClaims, Thing, ThingKind, Url, Wanted, garbled,
    parse_number,
};
use crate::diagnostic::{Result, error};
use crate::digest::sha256;
use crate::transport::{Bytes, HostCall, Kind, Library};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("unpack.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("unpack.ps1")]);

/// A folder holds what a tar or zip archive does. Other files in it stay.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Unpack")]
pub struct UnpackSpec {
    /// A local archive.
    source: Option<Field>,
    /// An archive that the host fetches, in place of `source`.
    url: Option<Field<Content>>,
    /// The archive's.
    sha256: Option<Field>,
    destination: Field,
    /// How many folders to drop from the start of each path.
    strip: Option<Field>,
    owner: Option<Field>,
    group: Option<Field>,
}

struct Unpack {
    archive: Archive,
    sha256: Option<String>,
    destination: PathBuf,
    strip: u32,
    attributes: Attributes,
}

enum Archive {
    Local(Bytes),
    Remote(Url),
}

impl BuiltIn for UnpackSpec {
    const WORKS_ON_WINDOWS: bool = true;

    fn fields(&self) -> Vec<&dyn Fields> {
        vec![
            &self.destination,
            &self.source,
            &self.url,
            &self.sha256,
            &self.strip,
            &self.owner,
            &self.group,
        ]
    }

    fn source(&self) -> Option<&Field> {
        self.source.as_ref()
    }

    fn kept_key(&self) -> Option<(&Field, Extent)> {
        Some((&self.destination, Extent::Unpacked))
    }

    fn render(&self, read: &mut Reader) -> Result<Box<dyn Wanted>> {
        let mut sha256 = read.sha256(&self.sha256)?;
        let archive = match (&self.source, &self.url) {
            (None, Some(url)) => Archive::Remote(read.required(url, Url::parse)?),
            (Some(source), None) => {
                let file = read.local_file(source)?;
                if let Some(sum) = sha256.replace(file.sha256.clone())
                    && read.knows(source)
                    && read.knows(&self.sha256)
                    && sum != file.sha256
                {
                    let problem = error!("this archive has another sha256: {}", file.sha256);
                    return Err(problem.at(source.template().place()));
                }
                Archive::Local(file.content)
            }
            _ => return Err(error!("`unpack` needs exactly one of `source` and `url`")),
        };
        Ok(Box::new(Unpack {
            archive,
            sha256,
            destination: read.path(&self.destination)?,
            strip: read.optional(&self.strip, parse_number)?.unwrap_or(0),
            attributes: Attributes::read(read, &self.owner, &self.group, &None)?,
        }))
    }
}

impl Wanted for Unpack {
    fn ask(&self, asking: &mut Asking) {
        asking.look_at(&self.destination);
        asking.call(self.call("unpack_ask"));
        asking.mark_slow();
    }

    fn compare(&self, host: &Host, mend: &mut Mend) -> Result<()> {
        let destination = &self.destination;
        match host.at(destination)?.kind {
            Kind::Missing => mend.deeds.push(Deed::Created(self.thing())),
            Kind::Folder => {}
            _ => {
                return Err(error!(
                    "{} is there, and is not a folder",
                    destination.display()
                ));
            }
        }
        match host.text("unpack_ask")?.trim() {
            "whole" => return Ok(()),
            "missing" => mend.differs("this archive has not been unpacked there"),
            "drifted" => mend.differs("files of the archive are missing or changed"),
            _ => return Err(garbled()),
        }
        let unpack = self.call("unpack").text(self.strip.to_string());
        mend.run(self.call("unpack_prepare"));
        match &self.archive {
            Archive::Remote(url) => mend.run(url.add_to(unpack).optional(self.sha256.as_ref())),
            Archive::Local(content) => {
                let upload = destination.join(self.list_name() + ".archive");
                mend.send(&upload, content.clone(), 0o600);
                mend.run(unpack);
            }
        }
        mend.reaches.push(Reach::Tree(destination.clone()));
        Ok(())
    }

    fn upload(&self) -> Option<&Bytes> {
        match &self.archive {
            Archive::Local(content) => Some(content),
            Archive::Remote(_) => None,
        }
    }

    fn claim(&self, claims: &mut StepClaims) {
        claims.add(self.thing(), ClaimKind::Fills);
        self.attributes.claim(claims);
    }
}

impl Unpack {
    fn thing(&self) -> Thing {
        Thing::at(ThingKind::Directory, &self.destination)
    }

    fn call(&self, function: &'static str) -> HostCall {
        let call = LIBRARY.call(function).path(&self.destination);
        call.text(self.list_name())
            .optional(self.attributes.chown())
    }

    /// Of the file in the destination that lists what was unpacked, and in which way.
    fn list_name(&self) -> String {
        let archive = match (&self.sha256, &self.archive) {
            (None, Archive::Remote(url)) => url.without_login(),
            (sum, _) => sum.clone().unwrap_or_default(),
        };
        let owner = self.attributes.chown().unwrap_or_default();
        let digest = sha256(format!("{archive} {} {owner}", self.strip).as_bytes());
        format!(".landfall-unpacked-{}", &digest[..16])
    }
}
