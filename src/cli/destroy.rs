//! `landfall destroy`.

use std::path::Path;
use std::sync::Arc;

use clap::Args;

use super::Exit;
use super::flags::PlaybookFlags;
use super::hooks::{Machine, OwedHooks, Reason};
use super::job::Job;
use super::lifecycle::Lifecycle;
use super::project::Project;
use crate::diagnostic::{Result, error};
use crate::inventory::Absent;
use crate::playbook::Playbook;
use crate::report::{self, View};
use crate::run::{Mode, Signals};
use crate::state::SavedHost;

/// Run the destroy hooks, and leave the machines to Terraform
#[derive(Args)]
#[command(after_help = "Example:\n  landfall destroy\n  landfall destroy --limit web-3 --auto-approve")]
pub struct Destroy {
    #[command(flatten)]
    target: PlaybookFlags,
}

impl Destroy {
    pub fn run(self) -> Result<Exit> {
        let PlaybookFlags { playbook: path, flags } = &self.target;
        let mut project = Project::load(flags, Absent::IsExpected)?;
        let playbook = Arc::new(Playbook::load(path)?);
        let signals = Signals::listen()?;
        let store = project.lock("destroy", &|| signals.has_come())?;
        let mut job = Job::new(flags, store, signals, Mode::Apply, View::Steps);
        let outcome = destroy(&mut project, &playbook, path, &mut job);
        job.end(outcome)
    }
}

fn destroy(project: &mut Project, playbook: &Arc<Playbook>, path: &Path, job: &mut Job) -> Result<()> {
    project.settle_removals(&mut job.store)?;
    let mut lifecycle = Lifecycle::begin(project, playbook, path, job)?;
    lifecycle.find_moved(job, |_, _| Ok(()))?;
    if let Some(why) = lifecycle.undecided.values().next() {
        return Err(error!("{why}"));
    }
    // Outputs on standard input may be anybody's, unless there are none.
    let is_ours = |saved: &SavedHost| {
        saved.description.origin == project.inventory.origin
            && (project.inventory.origin.is_some() || project.inventory.hosts.is_empty())
    };
    lifecycle.fleet.adopt_strangers(is_ours, &project.inventory, &project.source.folder, &project.connection);
    let in_limit = lifecycle.in_limit()?;
    let hosts = lifecycle.fleet.hosts.iter().enumerate().filter(|(index, _)| in_limit[*index]);
    lifecycle.going =
        hosts.map(|(index, host)| (index, if host.has_left { Reason::HasLeft } else { Reason::Asked })).collect();
    name_other_playbooks_with_hooks(&lifecycle, job)?;
    let mut owed = OwedHooks::prepare(&mut lifecycle, &mut [], &job.store)?;
    report::going::list(&owed.hosts, job.is_json);
    if owed.is_empty() {
        job.notice("there are no destroy hooks left to run");
    } else if !project.flags.auto_approve {
        report::confirm("Run these destroy hooks?", &|| job.signals.has_come())?;
    }
    let unfinished = owed.run(job)?;
    for (index, saved) in lifecycle.saved_going(&job.store)? {
        let host = &lifecycle.fleet.hosts[index];
        // One departed host's hook may need the results of another.
        if host.has_left && unfinished.is_empty() {
            job.store.forget_host(&saved)?;
        } else if !host.has_left && saved.is_leaving && !unfinished.contains(&Machine::of(host)) {
            job.store.release_host(&saved)?;
        }
    }
    Ok(())
}

/// `destroy` was given one playbook, and the machines may well stay. So it runs no other's hooks.
fn name_other_playbooks_with_hooks(lifecycle: &Lifecycle, job: &mut Job) -> Result<()> {
    for scope in lifecycle.project.scopes(&job.store, None)? {
        let has_hooks = job.store.hosts(&scope)?.iter().any(|saved| saved.hooks.is_some() && !saved.is_leaving);
        if has_hooks && scope.id != lifecycle.scope.id {
            job.notice(&format!("warning: {0} has hooks too, which `landfall destroy {0}` runs", scope.playbook));
        }
    }
    Ok(())
}
