//! What an `exclusive` folder leaves alone: the paths inside it that the host's other tasks keep.

use std::path::{Path, PathBuf};

use super::Decider;
use super::prepare::Prepared;
use crate::action::{Change, Reach, Work};
use crate::plan::{Rendered, Step};

impl Decider<'_> {
    /// `root` is the step's folder.
    pub(super) fn spare_kept_paths(
        &mut self,
        step: Step,
        rendered: &Rendered,
        root: &Path,
        changes: &mut Vec<Change>,
    ) {
        if !changes.iter().any(Change::is_removal) {
            return;
        }
        let plan = self.plan;
        let others = plan
            .steps_of(step.host)
            .flat_map(|other| plan.known_steps(other));
        for other in others.filter(|other| *other != step && !plan.task(*other).is_hook()) {
            let Ok(Prepared::Ready(other, _)) = self.prepare_ahead(other) else {
                continue;
            };
            if other.target != rendered.target {
                continue;
            }
            for kept in kept_paths(&other.work, root) {
                changes.retain(|change| !change.is_removal() || !needs(&kept, &change.path));
            }
        }
    }
}

/// Those that lie inside `root`.
fn kept_paths(work: &Work, root: &Path) -> Vec<Reach> {
    let keep: fn(PathBuf) -> Reach = match work {
        Work::Delivery(_) => Reach::Path,
        // A `directory`, say, is there to hold what no playbook knows of.
        Work::BuiltIn(work) if !work.wanted.is_absence() => Reach::Tree,
        _ => return Vec::new(),
    };
    let mut paths = work.paths();
    paths.retain(|path| path != root && path.starts_with(root));
    paths.into_iter().map(keep).collect()
}

fn needs(kept: &Reach, path: &Path) -> bool {
    match kept {
        Reach::Path(kept) => kept.starts_with(path),
        Reach::Tree(kept) => kept.starts_with(path) || path.starts_with(kept),
        Reach::Anything => true,
    }
}
