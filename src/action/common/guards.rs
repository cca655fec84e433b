//! What keeps an unclaimed thing of any kind: landfall's own login needs it, or its path may now
//! lead to somebody else's.

use std::path::{Path, PathBuf};

use super::{Asking, COMMON_SH, Host, Lines, Mend, ThingKind, Unclaimed};
use crate::diagnostic::Result;
use crate::transport::{Library, in_home};

const SH: Library = Library(&[COMMON_SH, include_str!("guards.sh")]);

pub(super) fn ask(unclaimed: &Unclaimed, asking: &mut Asking) {
    let kind = unclaimed.thing.kind;
    if may_serve_login(unclaimed) {
        asking.call(SH.call("guard_ask_login"));
    }
    if kind == ThingKind::File && is_sudoers(&unclaimed.path()) {
        asking.read(&unclaimed.path());
    }
    if kind.has_path() {
        let call = SH.call("guard_ask_newer_link").path(&unclaimed.path());
        asking.call(call.text(if kind.is_in_file() { "follow" } else { "" }));
    }
}

/// For one that `mend` would remove.
pub(super) fn reason_to_stay(
    unclaimed: &Unclaimed,
    host: &Host,
    mend: &Mend,
) -> Result<Option<&'static str>> {
    if unclaimed.thing.kind.has_path() && host.text("guard_ask_newer_link")?.trim() == "yes" {
        return Ok(Some(
            "a link on its path is newer than it, so it may be somebody else's",
        ));
    }
    if may_serve_login(unclaimed) && serves_login(unclaimed, host, mend)? {
        return Ok(Some("landfall's own login may need it"));
    }
    Ok(None)
}

fn may_serve_login(unclaimed: &Unclaimed) -> bool {
    let path = unclaimed.thing.path();
    match unclaimed.thing.kind {
        ThingKind::User | ThingKind::Group | ThingKind::Key => true,
        ThingKind::File => is_sudoers(path) || path.ends_with(".ssh/authorized_keys"),
        kind => kind.is_in_file() && is_sudoers(path),
    }
}

fn is_sudoers(path: &Path) -> bool {
    path.ends_with("sudoers") || path.parent().is_some_and(|it| it.ends_with("sudoers.d"))
}

fn serves_login(unclaimed: &Unclaimed, host: &Host, mend: &Mend) -> Result<bool> {
    let answer = host.text("guard_ask_login")?;
    let (user, groups) = answer.split_once('\n').unwrap_or_default();
    let groups = Vec::from_iter(groups.split_whitespace());
    let name = unclaimed.thing.name.as_str();
    let path = unclaimed.path();
    match unclaimed.thing.kind {
        ThingKind::User | ThingKind::Key => return Ok(name == user),
        ThingKind::Group => return Ok(groups.contains(&name)),
        _ if !is_sudoers(&path) => return Ok(is_key_file_of(user, &path)),
        _ => {}
    }
    let is_its_rule = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let mut whom = line
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .split(',');
        whom.any(|it| it == user || it.strip_prefix('%').is_some_and(|it| groups.contains(&it)))
    };
    let count_rules = |content: &[u8]| Lines::of(content).positions(is_its_rule).len();
    let left = mend.edits.first().map_or(0, |edit| count_rules(&edit.new));
    Ok(count_rules(&host.file(&path)?.content) > left)
}

/// Going by the name of the folder that `.ssh` is in.
fn is_key_file_of(user: &str, path: &Path) -> bool {
    match in_home(path) {
        Some((owner, _)) => owner == user,
        None if path.starts_with("./.ssh") => true,
        None => path.ends_with(PathBuf::from_iter([user, ".ssh/authorized_keys"])),
    }
}
