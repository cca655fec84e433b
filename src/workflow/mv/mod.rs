//! `state mv`: gives records another name.

mod files;
mod names;

use std::path::Path;

use super::project::Project;
use crate::diagnostic::Result;

/// Returns what was moved, in words. With `playbook`, only its plays and tasks are meant.
pub fn mv(project: &Project, old: &str, new: &str, playbook: Option<&Path>) -> Result<String> {
    if playbook.is_none() && project.is_source_file(Path::new(new)) {
        files::move_inventory(project, Path::new(old))?;
        return Ok(format!("the inventory {old}"));
    }
    let mut store = project.lock_state("state mv", &|| false)?;
    let moved = if playbook.is_none() && !project.scope(&store, Path::new(old))?.is_new() {
        files::move_playbook(project, &mut store, Path::new(old), Path::new(new))?;
        format!("the playbook {old}")
    } else {
        let scopes = project.chosen_scopes(&store, playbook)?;
        names::move_name(&mut store, &scopes, old, new)?
    };
    store.close()?;
    Ok(moved)
}
