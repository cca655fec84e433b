//! `tf apply` and `tf destroy`: Terraform's plan, the hooks of the hosts that it removes, its
//! apply, and then the create-time tasks.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;

use indexmap::IndexMap;

use super::check::check_create;
use super::deployment::{Deployment, GivenPlaybook};
use super::hooks::{Departure, OwedHooks, names_of};
use super::invocation::{Approval, Exit, Invocation, Pruning, RunOptions};
use super::project::Project;
use super::removals::forget_hosts_of;
use super::{apply, private_folder_in};
use crate::diagnostic::{Kind, Result, error};
use crate::inventory::Absent;
use crate::lifecycle::{self, Fates, Going, MachineKey};
use crate::plan::check_sources;
use crate::report::{self, Format};
use crate::run::Mode;
use crate::state::{Removal, Store};
use crate::terraform::{Arguments, PlanMode, Program, SavedPlan, Snapshot};

/// `verb` is that of the command, for the lock.
pub fn run(
    mut project: Project,
    playbook: &Path,
    verb: &str,
    arguments: Arguments,
    options: RunOptions,
    approval: Approval,
    pruning: Pruning,
) -> Result<Exit> {
    let Some(program) = project.source.program.clone() else {
        return Err(error!(
            "`tf` needs a Terraform folder, and {} leads to none",
            project.source
        )
        .hint("pass the folder with -i, or set `terraform:` in inventory.yml"));
    };
    let wrapper = Wrapper {
        program,
        arguments,
        given: GivenPlaybook::load(&project, playbook)?,
        approval,
        pruning,
    };
    let mut invocation = Invocation::locked(
        &project,
        &wrapper.given,
        &format!("tf {verb}"),
        options,
        Mode::Apply,
    )?;
    let outcome = wrapper.run(&mut project, &mut invocation);
    Ok(invocation.end(outcome))
}

struct Wrapper<'a> {
    program: Program,
    arguments: Arguments,
    given: GivenPlaybook<'a>,
    approval: Approval,
    pruning: Pruning,
}

impl Wrapper<'_> {
    fn run(&self, project: &mut Project, invocation: &mut Invocation) -> Result<()> {
        // A plan holds secrets.
        let private = private_folder_in(&std::env::temp_dir())?;
        project.settle_removals(&mut invocation.store)?;
        let gone_names =
            self.run_hooks_and_terraform(project, &private.path().join("plan"), invocation)?;

        project.refresh(if self.arguments.is_destroy {
            Absent::IsExpected
        } else {
            Absent::IsAnError
        })?;
        project.settle_removals(&mut invocation.store)?;
        invocation.store.flush()?;
        if self.arguments.is_destroy || invocation.signals.has_come() {
            return Ok(());
        }
        if project.inventory.hosts.is_empty() {
            invocation.warn(&project.inventory.no_hosts_error(&project.source).message);
        }
        self.run_hooks_then_tasks(project, &gone_names, invocation)
    }

    /// Returns the names of the hosts that went.
    fn run_hooks_and_terraform(
        &self,
        project: &Project,
        file: &Path,
        invocation: &mut Invocation,
    ) -> Result<HashSet<String>> {
        let mut given = Deployment::open(project, &self.given, invocation)?;
        let plan = self.plan(&mut given, file, invocation)?;
        let Losses {
            departures,
            removals,
        } = Losses::of(&plan, given, &invocation.store)?;
        for Removal { name, resource, .. } in
            removals.values().filter(|removal| removal.is_forgotten)
        {
            invocation.notice(&format!(
                "{name} gets no hooks: Terraform forgets {resource}, and the machine stays"
            ));
        }
        let owed = OwedHooks::plan(&departures, &invocation.store)?;
        if !owed.left_out().is_empty() {
            return Err(error!(
                "--only or --skip leaves out destroy hooks of {}, so nothing was run",
                names_of(&owed.left_out())
            ));
        }
        let going = owed.hosts();
        if !going.is_empty() {
            report::going::list(&going, invocation.format);
        }
        owed.warn_of_withheld_variables(invocation);
        self.approve(project, &plan, &owed, invocation)?;

        let done = owed.run(invocation)?;
        if !done.unfinished.is_empty() {
            return Err(
                error!("the destroy hooks did not finish, so Terraform was not run").hint(
                    "run the command again to resume at that hook, \
                     or with --skip-hooks to go on without them",
                ),
            );
        }
        for removal in removals.values() {
            invocation.store.save_removal(removal)?;
        }
        invocation.store.flush()?;
        self.apply(&plan, file, invocation)?;
        if plan.changes_anything {
            project.source.fetcher.forget_fetched();
        }

        // Terraform's state cannot show the end of a machine whose successor has the same id.
        done.forget_hosts(&mut invocation.store)?;
        let deleted: Vec<_> = removals
            .into_values()
            .filter(|removal| !removal.is_forgotten)
            .collect();
        forget_hosts_of(&deleted, &mut invocation.store)?;
        Ok(going
            .into_iter()
            .filter(|host| host.reason.is_some())
            .map(|host| host.name)
            .collect())
    }

    fn plan(
        &self,
        given: &mut Deployment,
        file: &Path,
        invocation: &mut Invocation,
    ) -> Result<SavedPlan> {
        let project = given.project;
        let is_destroy = self.arguments.is_destroy;
        if !is_destroy {
            check_sources(given.context())?;
        }
        // A bad --limit is refused before the wait for Terraform.
        given.in_limit()?;

        let mut arguments = self.arguments.plan.clone();
        arguments.push(format!("-out={}", file.display()));
        self.terraform("plan", arguments, invocation)?;
        let nothing = Snapshot::default();
        let stored = project.source.snapshot().unwrap_or(&nothing);
        let mode = if is_destroy {
            PlanMode::Destroy
        } else {
            PlanMode::Normal
        };
        let plan = SavedPlan::read(self.program.show_plan(file)?, stored, mode)?;

        given.find_moved(invocation)?;
        // Only a warning: what is wrong now may be just what Terraform is about to supply.
        if !is_destroy
            && !project.inventory.hosts.is_empty()
            && let Err(failure) = check_create(given)
        {
            if failure.kind == Kind::Secret && project.source.fetcher.has_failed_on_env() {
                return Err(failure);
            }
            invocation.warn(&format!(
                "unless this plan mends it, \
                 the playbook will fail after Terraform has run: {failure}"
            ));
        }
        Ok(plan)
    }

    fn approve(
        &self,
        project: &Project,
        plan: &SavedPlan,
        owed: &OwedHooks,
        invocation: &Invocation,
    ) -> Result<()> {
        let must_ask = self.approval == Approval::Ask && !self.arguments.auto_approve;
        if !owed.has_any_to_run() {
            if must_ask && plan.changes_anything {
                invocation.confirm("Apply Terraform's plan?")?;
            }
            return Ok(());
        }
        if must_ask {
            invocation.confirm("Run these hooks, and then apply Terraform's plan?")?;
        }
        // Terraform would refuse a stale plan too, but only after the hooks have run.
        let version = |snapshot: &Snapshot| (snapshot.lineage.clone(), snapshot.serial);
        if project.source.snapshot().map(version) != Some(version(&self.program.snapshot()?)) {
            return Err(error!(
                "the plan is stale: \
                 Terraform's state has changed since it was made, so nothing was run"
            )
            .hint("run the command again"));
        }
        Ok(())
    }

    fn apply(&self, plan: &SavedPlan, file: &Path, invocation: &mut Invocation) -> Result<()> {
        invocation.has_begun = true;
        let mut arguments = self.arguments.apply.clone();
        if plan.has_ephemeral_variables {
            arguments.extend(self.arguments.variables.iter().cloned());
        }
        arguments.push(file.display().to_string());
        self.terraform("apply", arguments, invocation)
    }

    fn terraform(
        &self,
        verb: &str,
        mut arguments: Vec<String>,
        invocation: &Invocation,
    ) -> Result<()> {
        if invocation.signals.has_come() {
            return Err(error!("interrupted before Terraform's {verb}"));
        }
        if !console::colors_enabled() {
            arguments.insert(0, "-no-color".into());
        }
        let output = match invocation.format {
            Format::Text => Stdio::inherit(),
            Format::Json => std::io::stderr().into(),
        };
        self.program
            .run(verb, &arguments, output, &|| invocation.signals.has_come())
    }

    fn run_hooks_then_tasks(
        &self,
        project: &Project,
        gone_names: &HashSet<String>,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut deployment = apply::open(project, &self.given, invocation)?;
        // A host that is back under such a name has been rebuilt.
        for host in deployment
            .fleet
            .select(|host| gone_names.contains(&host.name))
        {
            deployment.fleet[host].is_rebuilt = true;
        }
        let fleet = &deployment.fleet;
        let departed = lifecycle::departed(fleet, &deployment.in_limit()?);
        let (departed, spared) = lifecycle::split_off_replaced(fleet, departed);
        if !spared.is_empty() {
            invocation.notice(&format!(
                "{} left the inventory, but the plan did not delete them: \
                 the next apply runs their hooks, unless `landfall state forget` drops them first",
                fleet.folded_names(spared.into_keys())
            ));
        }
        apply::run_hooks_then_tasks(
            &deployment,
            departed,
            invocation,
            self.approval,
            self.pruning,
        )
    }
}

/// What Terraform's plan takes from all the playbooks.
#[derive(Default)]
struct Losses<'a> {
    departures: Vec<Departure<'a>>,
    removals: IndexMap<MachineKey, Removal>,
}

impl<'a> Losses<'a> {
    fn of(plan: &SavedPlan, mut given: Deployment<'a>, store: &Store) -> Result<Self> {
        let mut losses = Self::default();
        let others = given.others(store)?;
        let departed = lifecycle::departed(&given.fleet, &given.in_limit()?);
        let going = losses.add(plan, &mut given, departed, store)?;
        for mut other in others {
            let departed = lifecycle::departed_too(&given.fleet, &going, &other.fleet);
            losses.add(plan, &mut other, departed, store)?;
        }
        Ok(losses)
    }

    /// Returns the hosts that go from this playbook.
    fn add(
        &mut self,
        plan: &SavedPlan,
        deployment: &mut Deployment<'a>,
        departed: Going,
        store: &Store,
    ) -> Result<Going> {
        let project = deployment.project;
        deployment
            .fleet
            .count_as_departed(project.today(), |saved| lifecycle::is_in_plan(plan, saved));
        let fleet = &deployment.fleet;
        let fates = Fates::of(
            fleet,
            deployment.role,
            &deployment.in_limit()?,
            departed,
            plan,
        )?;
        let departure = Departure::new(deployment, fates.going.clone(), store)?;
        let unknown = fates.unknown();
        if !unknown.is_empty() {
            fates.refuse_to_guess(fleet, &departure.with_hooks(&unknown, store)?)?;
        }
        for (host, evidence) in &fates.removed {
            let host = &fleet[*host];
            self.removals.insert(
                MachineKey::of(host),
                lifecycle::removal(host, evidence, project.source.snapshot()),
            );
        }
        self.departures.push(departure);
        Ok(fates.going)
    }
}
