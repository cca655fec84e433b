//! The paths that are never deleted or emptied, however they are spelled.

use std::path::{Component, Path, PathBuf};

use super::{Rendering, garbled, labelled};
use crate::connection::Platform;
use crate::diagnostic::{Error, Result, error};
use crate::template::Template;
use crate::transport::{is_on_drive, remote_name};

/// `old/{{ name }}` must not come to mean all of `old`.
pub fn refuse_empty_name(written: &Template, rendering: &Rendering) -> Result<()> {
    let mut path = rendering.text(written)?;
    if rendering.platform == Platform::Windows {
        path = path.replace('\\', "/");
    }
    let lacks_name = path.ends_with('/') || path.contains("//");
    if lacks_name && written.inserts_empty_value(rendering.scope)? {
        let problem = error!("a value in this path is empty, which leaves {path}");
        return Err(problem
            .at(written.place())
            .hint("add an `if` for that case"));
    }
    Ok(())
}

/// `path` is as `path_on` gives it.
pub fn refuse_as_written(path: &Path) -> Result<()> {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir || remote_name(&tidy).is_none() {
            tidy.push(component);
        } else {
            tidy.pop();
        }
    }
    if is_near_root(&tidy) {
        Err(near_root(path))
    } else if remote_name(&tidy).is_none() || remote_name(path).is_none() {
        Err(error!(
            "{} is a login folder, or has no name of its own",
            path.display()
        )
        .hint(HINT))
    } else {
        Ok(())
    }
}

/// `answer` is that of `locate`, which sees through links and `..`. Returns the path as it found it.
pub fn refuse_as_located(path: &Path, answer: &str) -> Result<PathBuf> {
    let real = Path::new(labelled(answer, "path").ok_or_else(garbled)?);
    if is_near_root(real) {
        return Err(near_root(real));
    }
    let shown = path.display();
    let mut homes = answer.lines().filter_map(|line| line.strip_prefix("home "));
    if homes.any(|home| Path::new(home).starts_with(real)) {
        return Err(error!("{shown} is the login folder, or holds it").hint(HINT));
    }
    Ok(real.to_owned())
}

const HINT: &str = "landfall never deletes or empties that; a command can";

fn is_near_root(path: &Path) -> bool {
    (path.is_absolute() || is_on_drive(path)) && path.components().count() <= 2
}

fn near_root(path: &Path) -> Error {
    error!("{} is the root folder, or directly in it", path.display()).hint(HINT)
}
