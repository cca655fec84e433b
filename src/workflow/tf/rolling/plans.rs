//! The smaller plans that the approved one is carried out by.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{Batch, Rolling};
use crate::diagnostic::{Result, error};
use crate::terraform::{Argument, PlanMode};
use crate::workflow::invocation::Invocation;
use crate::workflow::project::Project;
use crate::workflow::tf::terraform::TerraformPlan;

impl Rolling<'_> {
    /// A target brings along all that it depends on. Where that is other machines, the plan is for
    /// those instead.
    pub(super) fn plan_batch(
        &self,
        mut batch: Batch,
        project: &Project,
        invocation: &Invocation,
    ) -> Result<(Batch, TerraformPlan)> {
        let mut tried = HashSet::new();
        loop {
            let plan = self.plan_within_approved(self.targeting(&batch)?, project, invocation)?;
            let touched = HashSet::<String>::from_iter(plan.changes.made_or_ended());
            let machines = self.awaiting.values().map(|it| &it.removal.resource);
            let mut dependencies = IndexSet::<_>::from_iter(machines);
            dependencies.retain(|it| touched.contains(*it) && !batch.contains(*it));
            if dependencies.is_empty() {
                return Ok((batch, plan));
            }
            tried.insert(batch);
            batch = dependencies.into_iter().take(self.size).cloned().collect();
            if tried.contains(&batch) {
                let resources = Vec::from_iter(batch).join(", ");
                return Err(
                    error!("Terraform cannot replace {resources} without other machines")
                        .hint("raise --rolling"),
                );
            }
        }
    }

    fn targeting(&self, batch: &Batch) -> Result<Vec<String>> {
        let mut arguments = self.arguments(|it| !it.is_target())?;
        for resource in batch {
            arguments.push(format!("-target={resource}"));
            // The cause of its replacement may have been applied by now.
            if self.approved.changes.replaces(resource) {
                arguments.push(format!("-replace={resource}"));
            }
        }
        Ok(arguments)
    }

    pub(super) fn plan_the_rest(
        &self,
        project: &Project,
        invocation: &Invocation,
    ) -> Result<TerraformPlan> {
        let mut arguments = self.arguments(|_| true)?;
        for resource in self.replacements_at_risk() {
            arguments.push(format!("-replace={resource}"));
        }
        self.plan_within_approved(arguments, project, invocation)
    }

    /// They are approved and not yet made, and a new plan may not have them by itself.
    pub(super) fn replacements_at_risk(&self) -> Vec<String> {
        let resources = self.approved.changes.replaced_for_a_passing_cause();
        resources.filter(|it| !self.spent.contains(it)).collect()
    }

    /// A targeted apply may leave an output as it was. `aliases` are of the machines that it took.
    pub(super) fn may_have_stale_outputs(
        &self,
        aliases: &[String],
        applied: &TerraformPlan,
        project: &Project,
    ) -> bool {
        let Some(snapshot) = project.source.snapshot() else {
            return false;
        };
        let outputs = self.approved.changes.changed_outputs();
        let mut left_alone = outputs.filter(|name| !applied.changes.covers_output(name));
        left_alone.any(|name| aliases.iter().any(|it| snapshot.output_mentions(name, it)))
    }

    /// It only brings the outputs up to date.
    pub(super) fn plan_refresh(
        &self,
        project: &Project,
        invocation: &Invocation,
    ) -> Result<TerraformPlan> {
        let mut arguments = self.arguments(|it| it.is_variable() || it.is_for_apply())?;
        arguments.push("-refresh-only".into());
        let plan = self.plan_within_approved(arguments, project, invocation)?;
        if let Some(name) = plan.changes.first_output_lost(&self.approved.changes) {
            return Err(error!(
                "the outputs cannot be brought up to date: `{name}` needs the rest of the plan"
            )
            .hint("apply what it needs first, with -target"));
        }
        Ok(plan)
    }

    /// Some of the user's, and the variables of the approved plan.
    fn arguments(&self, is_wanted: impl Fn(&Argument) -> bool) -> Result<Vec<String>> {
        let terraform = &self.command.terraform;
        let mut words = terraform
            .arguments
            .words(|it| is_wanted(it) && !it.is_replace());
        words.push(terraform.variables_of(self.approved)?);
        Ok(words)
    }

    fn plan_within_approved(
        &self,
        arguments: Vec<String>,
        project: &Project,
        invocation: &Invocation,
    ) -> Result<TerraformPlan> {
        let terraform = &self.command.terraform;
        let plan = terraform.plan_with(arguments, PlanMode::Normal, project, invocation)?;
        if !plan.has_configuration_of(self.approved)? {
            return Err(
                error!("Terraform's files have changed since the plan was approved")
                    .hint("run the command again, to review what is left"),
            );
        }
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
}
