//! `landfall apply`.

use std::path::Path;
use std::sync::Arc;

use clap::Args;

use super::Exit;
use super::flags::PlaybookFlags;
use super::hooks::Going;
use super::job::Job;
use super::lifecycle::Lifecycle;
use super::project::Project;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::playbook::Playbook;
use crate::report::View;
use crate::run::{Mode, Signals};
use crate::state::Store;

/// Run the create-time tasks that are due, after the hooks of hosts that have left
#[derive(Args)]
#[command(after_help = "Example:\n  landfall apply\n  landfall apply site.yml -i ../infra --limit web")]
pub struct Apply {
    /// Record the tasks as done without running them, for machines that are already set up
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    target: PlaybookFlags,
}

impl Apply {
    pub fn run(self) -> Result<Exit> {
        configure(&self.target, if self.adopt { Mode::Adopt } else { Mode::Apply }).map(|(exit, _)| exit)
    }
}

/// An apply, real or previewed. Also says whether a preview found work.
pub fn configure(target: &PlaybookFlags, mode: Mode) -> Result<(Exit, bool)> {
    let mut project = Project::load(&target.flags, Absent::IsAnError)?;
    let playbook = Arc::new(Playbook::load(&target.playbook)?);
    let signals = Signals::listen()?;
    let (store, view) = match mode {
        Mode::Preview { .. } => (Store::read(&project.location()?)?, View::Preview),
        _ => (project.lock("apply", &|| signals.has_come())?, View::Steps),
    };
    let mut job = Job::new(&target.flags, store, signals, mode, view);
    let outcome = run(&mut project, &playbook, &target.playbook, &mut job);
    let has_work = job.has_work;
    Ok((job.end(outcome)?, has_work))
}

fn run(project: &mut Project, playbook: &Arc<Playbook>, path: &Path, job: &mut Job) -> Result<()> {
    if job.is_preview() && !job.store.removals()?.is_empty() {
        job.store.detach()?;
    }
    project.settle_removals(&mut job.store)?;
    let mut lifecycle = Lifecycle::begin(project, playbook, path, job)?;
    lifecycle.find_moved(job, Lifecycle::check_create)?;
    let departed = if job.options.mode == Mode::Adopt { Going::new() } else { lifecycle.departed()? };
    lifecycle.configure(job, departed)
}
