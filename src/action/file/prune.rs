//! Removes a file that no task claims.

use crate::action::{Asking, COMMON_PS1, COMMON_SH, Host, Mend, Pruner, Reach, Unclaimed};
use crate::diagnostic::Result;
use crate::transport::{Kind, Library};

const LIBRARY: Library = Library::of_sh(&[COMMON_SH, include_str!("prune.sh")])
    .and_powershell(&[COMMON_PS1, include_str!("prune.ps1")]);

pub(in crate::action) struct Prune;

impl Pruner for Prune {
    fn ask(&self, unclaimed: &Unclaimed, asking: &mut Asking) {
        asking.hash(&unclaimed.path());
    }

    fn compare(&self, unclaimed: &Unclaimed, host: &Host, mend: &mut Mend) -> Result<()> {
        let path = unclaimed.path();
        let found = host.at(&path)?;
        match found.kind {
            _ if found.is_link => mend.spare("a link has taken its place"),
            Kind::Missing => {}
            Kind::Unreadable => mend.spare("it cannot be read, to see whether it has been edited"),
            Kind::Folder | Kind::Special => mend.spare("it is no longer a regular file"),
            Kind::File => {
                if unclaimed.is_as_written(&found.hash, mend) {
                    mend.differs("it is there");
                    mend.run(LIBRARY.call("file_prune").path(&path).text(&found.hash));
                    mend.reaches.push(Reach::Path(path));
                }
            }
        }
        Ok(())
    }
}
