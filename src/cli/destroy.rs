//! `landfall destroy`.

use std::sync::Arc;

use clap::Args;

use super::Exit;
use super::flags::PlaybookFlags;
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
        let project = Project::load(flags, Absent::IsExpected)?;
        let playbook = Arc::new(Playbook::load(path)?);
        let signals = Signals::listen()?;
        let store = project.lock("destroy", &|| signals.has_come())?;
        let mut job = Job::new(flags, store, signals, Mode::Apply, View::Steps);
        let outcome =
            Lifecycle::begin(&project, &playbook, path, &mut job).and_then(|mut lifecycle| destroy(&mut lifecycle));
        job.end(outcome)
    }
}

fn destroy(lifecycle: &mut Lifecycle) -> Result<()> {
    let project = lifecycle.project;
    lifecycle.find_moved(|_| Ok(()))?;
    if let Some(why) = lifecycle.undecided.values().next() {
        return Err(error!("{why}"));
    }
    // Outputs on standard input may be anybody's, unless there are none.
    let is_ours = |saved: &SavedHost| {
        saved.description.origin == project.inventory.origin
            && (project.inventory.origin.is_some() || project.inventory.hosts.is_empty())
    };
    lifecycle.roster.adopt_strangers(is_ours, &project.inventory, &project.source.folder, &project.connection);
    let going = lifecycle.in_limit()?;
    let is_unfinished = lifecycle.run_hooks(&going, |job, has_hooks| {
        if !has_hooks {
            job.notice("there are no destroy hooks left to run");
        }
        if has_hooks && !project.flags.auto_approve {
            report::confirm("Run these destroy hooks?", &|| job.signals.has_come())
        } else {
            Ok(())
        }
    })?;
    for (index, saved) in
        lifecycle.saved_now()?.into_iter().enumerate().filter(|(index, _)| going[*index] && !is_unfinished[*index])
    {
        match saved {
            // One departed host's hook may need the results of another.
            Some(_) if lifecycle.roster.members[index].has_left && is_unfinished.contains(&true) => {}
            Some(saved) if lifecycle.roster.members[index].has_left => lifecycle.job.store.forget_host(&saved)?,
            Some(saved) if saved.is_leaving => lifecycle.job.store.release_host(&saved)?,
            _ => {}
        }
    }
    Ok(())
}
