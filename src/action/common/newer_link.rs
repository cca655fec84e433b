//! A link that has been turned may lead an unclaimed thing's path to somebody else's look-alike.

use super::{Asking, COMMON_SH, Host, Unclaimed};
use crate::diagnostic::Result;
use crate::transport::Library;

const SH: Library = Library(&[COMMON_SH, include_str!("newer_link.sh")]);

pub(super) fn ask(unclaimed: &Unclaimed, asking: &mut Asking) {
    let kind = unclaimed.thing.kind;
    if kind.has_path() {
        let call = SH.call("newer_link_ask").path(&unclaimed.path());
        asking.call(call.text(if kind.is_in_file() { "follow" } else { "" }));
    }
}

pub(super) fn is_on_path_of(unclaimed: &Unclaimed, host: &Host) -> Result<bool> {
    Ok(unclaimed.thing.kind.has_path() && host.text("newer_link_ask")?.trim() == "yes")
}
