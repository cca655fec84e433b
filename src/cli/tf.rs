//! `landfall tf apply` and `landfall tf destroy`.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use clap::{Args, Subcommand};

use super::Exit;
use super::flags::PlaybookFlags;
use super::job::Job;
use super::lifecycle::Lifecycle;
use super::project::Project;
use crate::diagnostic::{Result, error};
use crate::inventory::Absent;
use crate::plan::Plan;
use crate::playbook::Playbook;
use crate::report::{self, View};
use crate::run::{Mode, Signals};
use crate::state::SavedHost;
use crate::terraform::{Arguments, Program, SavedPlan};
use crate::text::fold_names;

/// Run Terraform, with destroy hooks before it and create-time tasks after
#[derive(Subcommand)]
#[command(after_help = "Example:\n  landfall tf apply -- -var count=3")]
pub enum Tf {
    /// Plan, run the hooks of the hosts that go, apply that plan, then configure
    #[command(after_help = "Example:\n  landfall tf apply\n  landfall tf apply site.yml -- -replace=aws_instance.web")]
    Apply(Invocation),
    /// Plan a destroy, run the hooks of the hosts that go, then apply that plan
    #[command(after_help = "Example:\n  landfall tf destroy\n  landfall tf destroy -- -target=module.workers")]
    Destroy(Invocation),
}

#[derive(Args)]
pub struct Invocation {
    #[command(flatten)]
    target: PlaybookFlags,
    /// Arguments for Terraform's plan
    #[arg(last = true, help_heading = "Arguments")]
    arguments: Vec<String>,
}

struct Wrapper<'a> {
    program: Program,
    arguments: Arguments,
    playbook: Arc<Playbook>,
    path: &'a Path,
    is_destroy: bool,
}

impl Tf {
    pub fn run(self) -> Result<Exit> {
        let (verb, Invocation { target: PlaybookFlags { playbook: path, flags }, arguments }) = match &self {
            Self::Apply(invocation) => ("apply", invocation),
            Self::Destroy(invocation) => ("destroy", invocation),
        };
        let arguments = Arguments::sort(verb, arguments)?;
        let mut project = Project::load(flags, Absent::IsExpected)?;
        let program = project.source.program.clone().ok_or_else(|| {
            error!("`tf` needs a Terraform folder, and {} leads to none", project.source)
                .hint("pass the folder with -i, or set `terraform:` in inventory.yml")
        })?;
        let wrapper = Wrapper {
            is_destroy: arguments.is_destroy,
            program,
            arguments,
            playbook: Arc::new(Playbook::load(path)?),
            path,
        };
        let signals = Signals::listen()?;
        let store = project.lock(&format!("tf {verb}"), &|| signals.has_come())?;
        let mut job = Job::new(flags, store, signals, Mode::Apply, View::Steps);
        let outcome = wrapper.run(&mut project, &mut job);
        job.end(outcome)
    }
}

impl Wrapper<'_> {
    fn terraform(&self, job: &Job, verb: &str, arguments: &[String], last: String) -> Result<()> {
        let output = if job.is_json { std::io::stderr().into() } else { Stdio::inherit() };
        if job.signals.has_come() {
            return Err(error!("interrupted before Terraform's {verb}"));
        }
        let plain = (!console::colors_enabled()).then(|| "-no-color".to_owned());
        self.program.run(verb, &[plain.as_slice(), arguments, &[last]].concat(), output, &|| job.signals.has_come())
    }

    fn run(&self, project: &mut Project, job: &mut Job) -> Result<()> {
        // A plan holds secrets.
        let private = super::private_folder()?;
        let file = private.path().join("plan");
        let gone = self.before(&mut Lifecycle::begin(project, &self.playbook, self.path, job)?, &file)?;
        job.store.flush()?;
        job.has_begun = true;
        self.terraform(job, "apply", &self.arguments.apply, file.display().to_string())?;
        project.refresh(self.is_destroy)?;
        for saved in &gone {
            // After a targeted destroy, outputs go on listing the host: its hooks must stay done.
            let is_listed = self.is_destroy
                && project.inventory.hosts.iter().any(|host| host.identity().is_same(&saved.description.identity()));
            if is_listed { job.store.release_host(saved) } else { job.store.forget_host(saved) }?;
        }
        job.store.flush()?;
        if self.is_destroy || job.signals.has_come() {
            return Ok(());
        }
        if project.inventory.hosts.is_empty() {
            job.notice(&format!("warning: {}", project.inventory.no_hosts_error(&project.source).message));
        }
        self.after(&mut Lifecycle::begin(project, &self.playbook, self.path, job)?, &gone)
    }

    /// Saves the plan and runs the hooks. Returns the hosts in state that Terraform may now delete.
    fn before(&self, lifecycle: &mut Lifecycle, file: &Path) -> Result<Vec<SavedHost>> {
        let project = lifecycle.project;
        if !self.is_destroy {
            let mut context = project.context(&lifecycle.roster, &self.playbook, &lifecycle.scope.groups);
            context.hosts_may_be_absent = true;
            Plan::check_sources(&context)?;
        }
        lifecycle.in_limit()?;
        self.terraform(lifecycle.job, "plan", &self.arguments.plan, format!("-out={}", file.display()))?;
        let plan = self.program.show_plan(file)?;
        lifecycle.find_moved(|_| Ok(()))?;
        // Only a warning: what is wrong now may be just what Terraform is about to supply.
        if let (false, Err(failure)) = (self.is_destroy || project.inventory.hosts.is_empty(), lifecycle.check_create())
        {
            lifecycle.job.notice(&format!(
                "warning: unless this plan mends it, the playbook will fail after Terraform has run: {failure}"
            ));
        }
        let going = going(lifecycle, &plan, self.is_destroy)?;
        let is_unfinished = lifecycle.run_hooks(&going, |job, has_hooks| {
            if (has_hooks || plan.changes_anything) && !project.flags.auto_approve && !self.arguments.auto_approve {
                let question = if has_hooks {
                    "Run these hooks, and then apply Terraform's plan?"
                } else {
                    "Apply Terraform's plan?"
                };
                report::confirm(question, &|| job.signals.has_come())?;
            }
            // Terraform would refuse a stale plan too, but only after the hooks have run.
            let version = |snapshot: &crate::terraform::Snapshot| (snapshot.lineage.clone(), snapshot.serial);
            if has_hooks && project.source.snapshot().map(version) != Some(version(&self.program.snapshot()?)) {
                return Err(error!(
                    "the plan is stale: Terraform's state has changed since it was made, so nothing was run"
                )
                .hint("run the command again"));
            }
            Ok(())
        })?;
        if is_unfinished.contains(&true) {
            return Err(error!("the destroy hooks did not finish, so Terraform was not run")
                .hint("run the command again to resume at that hook; `on_failure: continue` lets a hook fail"));
        }
        Ok(lifecycle
            .saved_now()?
            .into_iter()
            .zip(going)
            .filter_map(|(saved, is_going)| saved.filter(|_| is_going))
            .collect())
    }

    fn after(&self, lifecycle: &mut Lifecycle, gone: &[SavedHost]) -> Result<()> {
        let names: HashSet<_> = gone.iter().map(|saved| &saved.description.name).collect();
        lifecycle.roster.members.iter_mut().for_each(|member| member.is_rebuilt = names.contains(&member.host.name));
        lifecycle.find_moved(Lifecycle::check_create)?;
        // The plan that was approved did not delete these, so only a successor forces their hooks.
        let (mut departed, members) = (lifecycle.departed()?, &lifecycle.roster.members);
        let replaced: HashSet<_> = members.iter().filter_map(|member| member.replaces).collect();
        let spared: Vec<_> =
            (0..departed.len()).filter(|index| departed[*index] && !replaced.contains(index)).collect();
        spared.iter().for_each(|index| departed[*index] = false);
        if !spared.is_empty() {
            let names = fold_names(&spared.iter().map(|index| &members[*index].host.name).collect::<Vec<_>>());
            lifecycle.job.notice(&format!("{names} left the inventory, but the plan did not delete them: the next apply runs their hooks, unless `landfall state forget` drops them first"));
        }
        lifecycle.configure(&departed)
    }
}

/// The members that the plan deletes, and those that had left before it.
fn going(lifecycle: &mut Lifecycle, plan: &SavedPlan, is_destroy: bool) -> Result<Vec<bool>> {
    let project = lifecycle.project;
    let is_deleted =
        |saved: &SavedHost| plan.deletes(saved.description.id.as_deref(), &saved.description.address).unwrap_or(false);
    lifecycle.roster.adopt_strangers(is_deleted, &project.inventory, &project.source.folder, &project.connection);
    let (in_limit, mut going) = (lifecycle.in_limit()?, lifecycle.departed()?);
    for (index, member) in lifecycle.roster.members.iter().enumerate() {
        let host = &member.host;
        let is_deleted = match () {
            () if host.is_builtin() => is_destroy && plan.deletes_everything() && in_limit[index],
            () if member.has_left => {
                member.saved.as_ref().is_some_and(is_deleted)
                    && member.saved.as_ref().is_some_and(|saved| {
                        saved.description.id.is_some() || !lifecycle.undecided.contains_key(&index)
                    })
            }
            () => {
                (host.is_from_terraform && plan.deletes_everything())
                    || plan.deletes(host.id.as_deref(), &host.address).map_err(|e| e.context(&host.name))?
            }
        };
        if is_deleted && !in_limit[index] {
            return Err(error!("the plan deletes {}, which is outside --limit, so nothing was run", host.name)
                .hint("widen the limit, or narrow the plan with -target"));
        }
        going[index] |= is_deleted;
    }
    Ok(going)
}
