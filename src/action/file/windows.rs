//! What a source may hold that Windows cannot.

use std::collections::HashMap;

use crate::action::Delivery;
use crate::diagnostic::{Kind, Result, error};
use crate::transport::{EntryKind, check_windows_name, remote_name};

pub fn check_items(delivery: &Delivery) -> Result<()> {
    let mut by_folded_path = HashMap::new();
    for item in delivery.items.iter() {
        if let Some(name) = item.path.file_name().or(remote_name(&delivery.root)) {
            check_windows_name(&name.to_string_lossy())?;
        }
        let path = item.path.to_string_lossy();
        let problem = if item.path.to_str().is_none() {
            error!("the name of {path} in the source is not UTF-8, so Windows cannot have it")
        } else if matches!(item.kind, EntryKind::Link(_)) {
            error!("{path} in the source is a symlink, which `file` does not send to Windows")
                .hint("make it with a `link` task")
        } else if let Some(twin) = by_folded_path.insert(path.to_lowercase(), path.clone()) {
            error!("{twin} and {path} in the source would be one file on Windows")
        } else {
            continue;
        };
        return Err(problem.of_kind(Kind::Unsupported));
    }
    Ok(())
}
