//! An ad-hoc command is a playbook of one task, which state does not record.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::flags::Flags;
use super::job::Job;
use super::project::Doors;
use super::project::Project;
use super::validate::check;
use crate::diagnostic::{Result, error};
use crate::inventory::Absent;
use crate::plan::{Fleet, Ledger, Plan};
use crate::playbook::{Folder, PlaySpec, Playbook, RemoteExecSpec, TaskSpec};
use crate::report::View;
use crate::run::{Mode, Patience, Signals};
use crate::state::Store;
use crate::yaml::{Located, Text};
use crate::{template, text};

#[derive(Args)]
pub struct Adhoc {
    /// Use sudo
    #[arg(short, long)]
    r#become: bool,
    /// Use sudo, as this user
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,
    /// Stop on a host after this long
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    timeout: Option<Duration>,
    /// This many hosts at a time, and no new one after a failure
    #[arg(long, value_name = "N|N%")]
    serial: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

/// Text from the command line, which is no template.
pub fn literal(text: &str) -> Text {
    Located::nowhere(template::escape(text))
}

pub fn shell_task(command: Text) -> TaskSpec {
    let remote = RemoteExecSpec { inline: Some(vec![command]), errexit: Some(false), ..RemoteExecSpec::default() };
    TaskSpec { remote_exec: Some(Located::nowhere(remote)), ..TaskSpec::default() }
}

fn playbook(pattern: &str, serial: Option<Text>, task: TaskSpec) -> Result<Arc<Playbook>> {
    let play =
        PlaySpec { hosts: vec![literal(pattern)], serial, tasks: vec![Located::nowhere(task)], ..PlaySpec::default() };
    Playbook::compile(vec![Located::nowhere(play)], Folder::new(text::folder_of(Path::new("_")))).map(Arc::new)
}

pub fn open(flags: &Flags, view: View) -> Result<(Project<'_>, Job)> {
    let mut project = Project::load(flags, Absent::IsAnError)?;
    let store = Store::for_pins(&project.location()?)?;
    project.leave_out_deleted_hosts(&store)?;
    Ok((project, Job::new(flags, store, Signals::listen()?, Mode::Apply, view)))
}

impl Adhoc {
    pub fn job(&self, view: View) -> Result<(Project<'_>, Job)> {
        open(&self.flags, view)
    }

    /// Returns the number and name of each host on which the task succeeded.
    pub fn run(
        &self,
        project: &Project,
        job: &mut Job,
        pattern: &str,
        name: &str,
        task: TaskSpec,
    ) -> Result<Vec<(usize, String)>> {
        crate::inventory::Pattern::parse(pattern)?;
        let task = TaskSpec {
            name: Some(Located::nowhere(name)),
            r#become: Some(self.r#become || self.become_user.is_some()),
            become_user: self.become_user.as_deref().map(literal),
            timeout: self.timeout.map(|timeout| Located::nowhere(timeout.as_secs_f64().to_string())),
            ..task
        };
        let (playbook, fleet) =
            (playbook(pattern, self.serial.as_deref().map(literal), task)?, project.fleet(Vec::new(), &[]));
        let (context, ledger) = (project.context(&fleet, &playbook, &[]), Ledger::empty(&fleet));
        let plan = Plan::create(&context, &project.in_limit(&context)?, &ledger)?;
        if plan.steps().next().is_none() {
            return Err(error!("`{pattern}` matches no host"));
        }
        let mut doors = project.doors(&fleet, Some(&job.store), Patience::Short)?;
        check(&plan, &doors.logins)?;
        let tally = job.run(&plan, ledger, &mut doors, &HashMap::new(), &HashMap::new())?;
        Ok(plan
            .steps()
            .filter(|step| !tally.unfinished.contains(&step.host))
            .map(|step| (step.host, plan.host(step).name.clone()))
            .collect())
    }
}

/// Logs in to some hosts and does nothing there, which makes their host keys known to `doors`.
/// Returns why the first that failed did.
pub fn touch(
    project: &Project,
    job: &mut Job,
    fleet: &Fleet,
    doors: &mut Doors,
    hosts: &[usize],
) -> Result<Option<String>> {
    if hosts.is_empty() {
        return Ok(None);
    }
    let (playbook, mut is_chosen) = (playbook("all", None, shell_task(literal(":")))?, vec![false; fleet.hosts.len()]);
    hosts.iter().for_each(|host| is_chosen[*host] = true);
    let context = project.context(fleet, &playbook, &[]);
    Ok(job.run_unseen(&Plan::create(&context, &is_chosen, &Ledger::empty(fleet))?, doors))
}
