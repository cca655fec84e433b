//! Removes a mount that no task claims.

use std::path::Path;

use super::{Entry, FSTAB, Mount, SH, ask, entries_for, mounted, write_fstab};
use crate::action::{Asking, EDITED, Host, Lines, Mend, Pruner, State, Unclaimed};
use crate::diagnostic::Result;

/// A thing's detail is the device that landfall mounted. It is empty where that was mounted
/// before, and only the entry in fstab is ours.
pub(in crate::action) struct Prune;

impl Pruner for Prune {
    fn ask(&self, unclaimed: &Unclaimed, asking: &mut Asking) {
        ask(&unclaimed.thing.name, &unclaimed.detail, asking);
    }

    fn compare(&self, unclaimed: &Unclaimed, host: &Host, mend: &mut Mend) -> Result<()> {
        let path = &unclaimed.thing.name;
        let fstab = host.file(Path::new(FSTAB))?;
        let mut lines = Lines::of(&fstab.content);
        let position = match entries_for(path, &lines)[..] {
            [] => return Ok(()),
            [only] => only,
            _ => {
                mend.spare(EDITED);
                return Ok(());
            }
        };
        if !unclaimed.is_as_written(lines.text(position), mend) {
            return Ok(());
        }
        let ours = Mount {
            path: path.clone(),
            device: unclaimed.detail.clone(),
            kind: Entry::parse(lines.text(position)).map(|entry| entry.kind),
            options: None,
            state: State::Absent,
        };
        if let Some(mounted) = mounted(host)?
            && !ours.device.is_empty()
            && ours.is_its_device(&mounted, &host.text("mount_ask")?)
        {
            mend.run(SH.call("mount_undo").text(path));
        }
        mend.differs("it is there");
        lines.remove(&[position]);
        write_fstab(fstab, &lines, mend);
        Ok(())
    }
}
