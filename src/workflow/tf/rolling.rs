//! `tf apply --rolling`: the approved plan, carried out as smaller ones that each replace a few
//! machines, and a last one for the rest.

use std::collections::{BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::Wrapper;
use super::losses::{Losses, LostMachine};
use super::round::Pass;
use super::terraform::TerraformPlan;
use crate::diagnostic::{Result, error};
use crate::lifecycle::{HostSet, MachineKey};
use crate::run::Patience;
use crate::state::Status;
use crate::terraform::{Action, Argument, PlanMode};
use crate::text::{fold_names, natural_order, quote};
use crate::workflow::check::check_create;
use crate::workflow::deployment::Deployment;
use crate::workflow::invocation::Invocation;
use crate::workflow::log_in::log_in;
use crate::workflow::project::Project;

pub struct Rolling<'a> {
    wrapper: &'a Wrapper<'a>,
    approved: &'a TerraformPlan,
    /// How many machines go at a time.
    size: usize,
    /// Those that have yet to go, by their hosts.
    awaiting: IndexMap<MachineKey, LostMachine>,
    /// The resources that have been created, deleted or replaced so far.
    spent: HashSet<String>,
}

/// The addresses of machines' resources.
type Batch = BTreeSet<String>;

impl<'a> Rolling<'a> {
    /// `None` if the plan replaces no machine.
    pub(super) fn new(
        wrapper: &'a Wrapper<'a>,
        size: usize,
        project: &Project,
        approved: &'a TerraformPlan,
        losses: &Losses,
        invocation: &mut Invocation,
    ) -> Result<Option<Self>> {
        if approved.mode == PlanMode::Destroy {
            return Err(error!(
                "--rolling replaces machines, and this plan is a destroy"
            ));
        }
        let mut awaiting = losses.machines.clone();
        awaiting.retain(|_, machine| machine.action != Action::Forget);
        awaiting.sort_by(|_, a, _, b| natural_order(&a.removal.name, &b.removal.name));
        if !awaiting.values().any(|it| it.action == Action::Replace) {
            invocation.notice(
                "--rolling: the plan replaces no host's machine, so it is applied in one go",
            );
            return Ok(None);
        }
        check_create(&Deployment::open(project, &wrapper.given, invocation)?).map_err(
            |failure| {
                failure
                    .context("--rolling runs the playbook before all of the plan is applied")
                    .also_hint(
                        "if it needs a new resource or output, apply that first, with -target",
                    )
            },
        )?;
        let rolling = Self {
            wrapper,
            approved,
            size,
            awaiting,
            spent: HashSet::new(),
        };
        let names = rolling.names(|it| it.action != Action::Delete);
        invocation.notice(&format!(
            "--rolling: {names} will be replaced {size} at a time"
        ));
        rolling.warn_of_followers(invocation);
        Ok(Some(rolling))
    }

    fn names(&self, is_wanted: impl Fn(&LostMachine) -> bool) -> String {
        let machines = self.awaiting.values().filter(|it| is_wanted(it));
        fold_names(&Vec::from_iter(machines.map(|it| &it.removal.name)))
    }

    /// Terraform cannot target one of them without all the machines of its `resource` block.
    fn warn_of_followers(&self, invocation: &mut Invocation) {
        let mut followers = BTreeSet::new();
        for machine in self
            .awaiting
            .values()
            .filter(|it| it.action == Action::Replace)
        {
            for text in machine
                .removal
                .resource_id
                .iter()
                .chain([&machine.removal.address])
            {
                followers.extend(
                    self.approved
                        .saved
                        .followers_of(text, &self.approved.changes),
                );
            }
        }
        for machine in self.awaiting.values() {
            followers.remove(machine.removal.resource.as_str());
        }
        if !followers.is_empty() {
            invocation.warn(&format!(
                "these resources refer to the old machines, and may do so until the last is replaced: {}",
                Vec::from_iter(followers).join(", ")
            ));
        }
    }

    pub fn run(mut self, project: &mut Project, invocation: &mut Invocation) -> Result<()> {
        let outcome = self.replace_machines(project, invocation);
        if outcome.is_err() || is_stopped(invocation) {
            self.tell_what_is_left(invocation);
            return outcome;
        }
        let plan = self.plan_the_rest(project, invocation)?;
        let gone = self.carry_out(project, &plan, invocation)?;
        if invocation.signals.has_come() {
            return Ok(());
        }
        self.wrapper
            .configure(project, &gone, Pass::Last, invocation)
    }

    fn replace_machines(
        &mut self,
        project: &mut Project,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut gone = HashSet::new();
        loop {
            // The first time round, this finishes what an earlier rollout has left undone.
            let awaiting = self.awaiting.keys().cloned().collect();
            self.wrapper
                .configure(project, &gone, Pass::Interim(&awaiting), invocation)?;
            if is_stopped(invocation) {
                return Ok(());
            }
            let batch = self.next_batch(project, invocation)?;
            if batch.is_empty() {
                return Ok(());
            }
            let (batch, plan) = self.plan_batch(batch, project, invocation)?;
            let is_in_batch = |it: &LostMachine| batch.contains(&it.removal.resource);
            invocation.notice(&format!("--rolling: replacing {}", self.names(is_in_batch)));
            gone = self.carry_out(project, &plan, invocation)?;
            let went = self
                .awaiting
                .extract_if(.., |_, machine| is_in_batch(machine));
            let went = Vec::from_iter(went.map(|(_, machine)| machine));
            self.refresh_outputs(&went, &plan, project, invocation)?;
        }
    }

    /// Those that are out of service go first, so that no healthy one goes while they wait.
    fn next_batch(&self, project: &Project, invocation: &mut Invocation) -> Result<Batch> {
        let down = self.machines_out_of_service(project, invocation)?;
        let mut machines = Vec::from_iter(&self.awaiting);
        machines.retain(|(_, machine)| machine.action != Action::Delete);
        machines.sort_by_key(|(key, it)| !down.contains(key) && it.action == Action::Replace);
        let resources: IndexSet<_> = machines
            .iter()
            .map(|(_, it)| &it.removal.resource)
            .collect();
        Ok(resources.into_iter().take(self.size).cloned().collect())
    }

    fn machines_out_of_service(
        &self,
        project: &Project,
        invocation: &mut Invocation,
    ) -> Result<HashSet<MachineKey>> {
        let deployment = Deployment::open(project, &self.wrapper.given, invocation)?;
        let fleet = &deployment.fleet;
        let mut hosts = HostSet::from_iter(fleet.listed());
        hosts.retain(|host| {
            let machine = self.awaiting.get(&MachineKey::of(&fleet[*host]));
            machine.is_some_and(|it| it.action == Action::Replace)
        });
        let mut access = deployment.access(invocation)?;
        access.logins.patience = Patience::Short;
        let unreached = log_in(project, invocation, fleet, &hosts, &mut access)?.unreached;

        let mut unfinished = HashSet::new();
        invocation
            .store
            .records(&deployment.scope, |row, _, record| {
                if matches!(
                    record.status,
                    Status::Failed | Status::Unknown | Status::Owed
                ) {
                    unfinished.insert(row);
                }
            })?;
        hosts.retain(|host| {
            let is_unfinished = fleet[*host]
                .row()
                .is_some_and(|row| unfinished.contains(&row));
            unreached.contains(host) || is_unfinished || fleet[*host].hooks_have_started()
        });
        Ok(hosts
            .iter()
            .map(|host| MachineKey::of(&fleet[*host]))
            .collect())
    }

    /// A target brings along all that it depends on. Where that is other machines, they go first.
    fn plan_batch(
        &self,
        mut batch: Batch,
        project: &Project,
        invocation: &mut Invocation,
    ) -> Result<(Batch, TerraformPlan)> {
        let replaced = HashSet::<String>::from_iter(self.approved.changes.replaced());
        let mut tried = HashSet::new();
        while tried.insert(batch.clone()) {
            let mut arguments = self.arguments(|it| !it.is_target())?;
            for resource in &batch {
                arguments.push(format!("-target={resource}"));
                // The cause of its replacement may have been applied by now.
                if replaced.contains(resource) {
                    arguments.push(format!("-replace={resource}"));
                }
            }
            let plan = self.plan_within_approved(arguments, project, invocation)?;
            let ended = HashSet::<String>::from_iter(plan.changes.made_or_ended());
            let mut along =
                IndexSet::<_>::from_iter(self.awaiting.values().map(|it| &it.removal.resource));
            along.retain(|resource| ended.contains(*resource) && !batch.contains(*resource));
            if along.is_empty() {
                return Ok((batch, plan));
            }
            batch = along.into_iter().take(self.size).cloned().collect();
        }
        Err(error!(
            "Terraform cannot replace {} without other machines",
            Vec::from_iter(batch).join(", ")
        )
        .hint("raise --rolling"))
    }

    fn plan_the_rest(
        &self,
        project: &Project,
        invocation: &mut Invocation,
    ) -> Result<TerraformPlan> {
        let mut arguments = self.arguments(|_| true)?;
        let owed = self.replacements_at_risk();
        arguments.extend(owed.iter().map(|resource| format!("-replace={resource}")));
        self.plan_within_approved(arguments, project, invocation)
    }

    /// They are approved and not yet made, and a new plan may not have them by itself.
    fn replacements_at_risk(&self) -> Vec<String> {
        let resources = self.approved.changes.replaced_for_a_passing_cause();
        resources.filter(|it| !self.spent.contains(it)).collect()
    }

    /// Some of the user's, and the variables of the approved plan.
    fn arguments(&self, is_wanted: impl Fn(&Argument) -> bool) -> Result<Vec<String>> {
        let terraform = &self.wrapper.terraform;
        let variables = self.approved.changes.variables().to_string();
        let file = terraform.write_private("approved.tfvars.json", variables.as_bytes())?;
        let mut words = terraform
            .arguments
            .words(|it| is_wanted(it) && !it.is_replace());
        words.push(format!("-var-file={}", file.display()));
        Ok(words)
    }

    fn plan_within_approved(
        &self,
        arguments: Vec<String>,
        project: &Project,
        invocation: &Invocation,
    ) -> Result<TerraformPlan> {
        let terraform = &self.wrapper.terraform;
        let plan = terraform.plan_with(arguments, PlanMode::Normal, project, invocation)?;
        if let Some(change) = plan
            .changes
            .first_beyond(&self.approved.changes, &self.spent)
        {
            return Err(error!(
                "Terraform would now {change}, which the approved plan did not have"
            )
            .hint("run the command again, to review what is left"));
        }
        Ok(plan)
    }

    /// Returns the names of the hosts that went.
    fn carry_out(
        &mut self,
        project: &mut Project,
        plan: &TerraformPlan,
        invocation: &mut Invocation,
    ) -> Result<HashSet<String>> {
        let wrapper = self.wrapper;
        let losses = wrapper.losses(project, plan, invocation)?;
        let owed = losses.owed_hooks(&invocation.store)?;
        let gone = wrapper.run_hooks_and_terraform(project, plan, &losses, owed, invocation)?;
        self.spent.extend(plan.changes.made_or_ended());
        wrapper.follow_terraform(project, plan, invocation)?;
        Ok(gone)
    }

    /// A targeted apply may leave an output as it was, with a machine in it that has gone.
    fn refresh_outputs(
        &self,
        went: &[LostMachine],
        applied: &TerraformPlan,
        project: &mut Project,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut traces = Vec::new();
        for LostMachine { removal, .. } in went {
            traces.extend(removal.resource_id.iter().chain([&removal.address]));
        }
        let may_be_stale = |name: &str| {
            let mentions = |text: &&String| {
                project
                    .source
                    .snapshot()
                    .is_some_and(|it| it.output_mentions(name, text))
            };
            !applied.changes.covers_output(name) && traces.iter().any(mentions)
        };
        if !self.approved.changes.changed_outputs().any(may_be_stale) {
            return Ok(());
        }
        let mut arguments = self.arguments(|it| it.is_variable() || it.is_for_apply())?;
        arguments.push("-refresh-only".into());
        let plan = self.plan_within_approved(arguments, project, invocation)?;
        if let Some(name) = plan.changes.first_output_lost(&self.approved.changes) {
            return Err(error!(
                "the outputs cannot be brought up to date: `{name}` needs the rest of the plan"
            )
            .hint("apply what it needs first, with -target"));
        }
        self.wrapper.terraform.apply(&plan, invocation)?;
        self.wrapper.follow_terraform(project, &plan, invocation)
    }

    fn tell_what_is_left(&self, invocation: &mut Invocation) {
        let mut text = "--rolling has stopped, and the rest of the plan is not applied".to_owned();
        let names = self.names(|it| it.action != Action::Delete);
        if !names.is_empty() {
            text += &format!("; not yet replaced: {names}");
        }
        let mut flags = Vec::new();
        for resource in self.replacements_at_risk() {
            flags.push(quote(&format!("-replace={resource}")).into_owned());
        }
        if !flags.is_empty() {
            text += &format!("\n  help: to go on, add after `--`: {}", flags.join(" "));
        }
        invocation.notice(&text);
    }
}

fn is_stopped(invocation: &Invocation) -> bool {
    invocation.has_failed || invocation.signals.is_stopping()
}
