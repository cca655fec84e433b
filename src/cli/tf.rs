//! `landfall tf apply` and `landfall tf destroy`.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use clap::{Args, Subcommand};

use super::flags::PlaybookFlags;
use super::hooks::{Going, OwedHooks};
use super::job::Job;
use super::lifecycle::Lifecycle;
use super::project::Project;
use super::removals::forget_hosts;
use super::{Exit, who_goes};
use crate::diagnostic::{Result, error};
use crate::inventory::Absent;
use crate::plan::Plan;
use crate::playbook::Playbook;
use crate::report::{self, View};
use crate::run::{Mode, Signals};
use crate::terraform::{Arguments, Program, SavedPlan, Snapshot};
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
        let wrapper = Wrapper { program, arguments, playbook: Arc::new(Playbook::load(path)?), path };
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
        project.settle_removals(&mut job.store)?;
        let gone_names = self.run_hooks_and_terraform(project, job, &file)?;
        project.refresh(self.arguments.is_destroy)?;
        project.settle_removals(&mut job.store)?;
        job.store.flush()?;
        if self.arguments.is_destroy || job.signals.has_come() {
            return Ok(());
        }
        if project.inventory.hosts.is_empty() {
            job.notice(&format!("warning: {}", project.inventory.no_hosts_error(&project.source).message));
        }
        self.configure(project, job, &gone_names)
    }

    /// Returns the names of the hosts that went.
    fn run_hooks_and_terraform(&self, project: &Project, job: &mut Job, file: &Path) -> Result<HashSet<String>> {
        let mut given = Lifecycle::begin(project, &self.playbook, self.path, job)?;
        let plan = self.plan(&mut given, job, file)?;
        let mut others = given.others(&job.store)?;
        let removals = who_goes::decide(&plan, &mut given, &mut others, job)?;
        let mut owed = OwedHooks::prepare(&mut given, &mut others, &job.store)?;
        if !owed.hosts.is_empty() {
            report::going::list(&owed.hosts, job.is_json);
        }
        self.approve(project, job, &plan, !owed.is_empty())?;
        if !owed.run(job)?.is_empty() {
            return Err(error!("the destroy hooks did not finish, so Terraform was not run")
                .hint("run the command again to resume at that hook; `on_failure: continue` lets a hook fail"));
        }
        for removal in &removals {
            job.store.save_removal(removal)?;
        }
        job.store.flush()?;
        job.has_begun = true;
        let variables = if plan.has_ephemeral_variables { &self.arguments.variables[..] } else { &[] };
        self.terraform(job, "apply", &[&self.arguments.apply, variables].concat(), file.display().to_string())?;
        // Terraform's state cannot show the end of a machine whose successor has the same id.
        owed.forget_hosts(&mut job.store)?;
        let deleted: Vec<_> = removals.into_iter().filter(|removal| !removal.is_forgotten).collect();
        forget_hosts(&mut job.store, &deleted)?;
        Ok(owed.hosts.into_iter().filter(|host| host.reason.is_some()).map(|host| host.name).collect())
    }

    fn plan(&self, lifecycle: &mut Lifecycle, job: &mut Job, file: &Path) -> Result<SavedPlan> {
        let (project, is_destroy) = (lifecycle.project, self.arguments.is_destroy);
        if !is_destroy {
            Plan::check_sources(&lifecycle.context())?;
        }
        // A bad --limit is refused before the wait for Terraform.
        lifecycle.in_limit()?;
        self.terraform(job, "plan", &self.arguments.plan, format!("-out={}", file.display()))?;
        let nothing = Snapshot::default();
        let plan =
            SavedPlan::read(self.program.show_plan(file)?, project.source.snapshot().unwrap_or(&nothing), is_destroy)?;
        lifecycle.find_moved(job, |_, _| Ok(()))?;
        // Only a warning: what is wrong now may be just what Terraform is about to supply.
        if !is_destroy
            && !project.inventory.hosts.is_empty()
            && let Err(failure) = lifecycle.check_create(&job.store)
        {
            job.notice(&format!(
                "warning: unless this plan mends it, the playbook will fail after Terraform has run: {failure}"
            ));
        }
        Ok(plan)
    }

    fn approve(&self, project: &Project, job: &Job, plan: &SavedPlan, has_hooks: bool) -> Result<()> {
        if (has_hooks || plan.changes_anything) && !project.flags.auto_approve && !self.arguments.auto_approve {
            let question =
                if has_hooks { "Run these hooks, and then apply Terraform's plan?" } else { "Apply Terraform's plan?" };
            report::confirm(question, &|| job.signals.has_come())?;
        }
        // Terraform would refuse a stale plan too, but only after the hooks have run.
        let version = |snapshot: &Snapshot| (snapshot.lineage.clone(), snapshot.serial);
        if has_hooks && project.source.snapshot().map(version) != Some(version(&self.program.snapshot()?)) {
            return Err(error!(
                "the plan is stale: Terraform's state has changed since it was made, so nothing was run"
            )
            .hint("run the command again"));
        }
        Ok(())
    }

    fn configure(&self, project: &Project, job: &mut Job, gone_names: &HashSet<String>) -> Result<()> {
        let mut lifecycle = Lifecycle::begin(project, &self.playbook, self.path, job)?;
        lifecycle.find_moved(job, Lifecycle::check_create)?;
        // A host that is back under such a name has been rebuilt.
        for host in &mut lifecycle.fleet.hosts {
            host.is_rebuilt = gone_names.contains(&host.name);
        }
        // The plan that was approved did not delete these, so only a successor forces their hooks.
        let hosts = &lifecycle.fleet.hosts;
        let succeeded: HashSet<_> = hosts.iter().filter_map(|host| host.replaces).collect();
        let (departed, spared): (Going, Going) =
            lifecycle.departed()?.into_iter().partition(|(index, _)| succeeded.contains(index));
        if !spared.is_empty() {
            let names = fold_names(&spared.keys().map(|index| &hosts[*index].name).collect::<Vec<_>>());
            job.notice(&format!("{names} left the inventory, but the plan did not delete them: the next apply runs their hooks, unless `landfall state forget` drops them first"));
        }
        lifecycle.configure(job, departed)
    }
}
