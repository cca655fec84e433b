//! `tf`: Terraform's plan, the hooks of the hosts that it removes, its apply, and then the
//! create-time tasks.

mod inputs;
mod losses;
mod plan_file;
mod review;
mod rolling;
mod round;
mod saved_options;
mod terraform;

use std::path::Path;

use super::check::check_create;
use super::deployment::{Deployment, GivenPlaybook};
use super::hooks::OwedHooks;
use super::invocation::{Approval, Detail, Exit, Invocation, Pruning, RunOptions};
use super::project::Project;
use crate::diagnostic::{Error, Kind, Result, error};
use crate::plan::check_sources;
use crate::report;
use crate::run::Mode;
use crate::terraform::{Arguments, PlanMode};
use losses::Losses;
pub use plan_file::PlanFile;
use plan_file::PlanWriter;
use rolling::Rolling;
use round::Pass;
use terraform::{Terraform, TerraformPlan};

/// What every `tf` command is given.
pub struct Request<'a> {
    pub playbook: &'a Path,
    pub arguments: Arguments,
    pub options: RunOptions,
    pub pruning: Pruning,
}

/// What `tf apply` and `tf destroy` are given besides.
pub struct Order<'a> {
    pub verb: &'a str,
    pub approval: Approval,
    pub plan_file: Option<&'a PlanFile>,
    /// How many machines are replaced at a time.
    pub rolling: Option<usize>,
}

/// Gives `Exit::HasWork` where all is well, and `tf apply` would change something.
pub fn plan(
    mut project: Project,
    request: Request,
    detail: Detail,
    out: Option<&Path>,
) -> Result<Exit> {
    let options = request.options;
    let wrapper = Wrapper::new(&project, request, Approval::Given)?;
    let mut invocation = Invocation::preview(&project, options, detail)?;
    let outcome = wrapper.plan(&mut project, out, &mut invocation);
    Ok(invocation.end(outcome))
}

pub fn apply(mut project: Project, request: Request, order: Order) -> Result<Exit> {
    let options = request.options;
    let wrapper = Wrapper::new(&project, request, order.approval)?;
    let command = format!("tf {}", order.verb);
    let mut invocation =
        Invocation::locked(&project, &wrapper.given, &command, options, Mode::Apply)?;
    let outcome = wrapper.apply(&mut project, &order, &mut invocation);
    Ok(invocation.end(outcome))
}

struct Wrapper<'a> {
    terraform: Terraform,
    given: GivenPlaybook<'a>,
    approval: Approval,
    pruning: Pruning,
}

impl<'a> Wrapper<'a> {
    fn new(project: &Project, request: Request<'a>, approval: Approval) -> Result<Self> {
        Ok(Self {
            terraform: Terraform::new(project, request.arguments)?,
            given: GivenPlaybook::load(project, request.playbook)?,
            approval,
            pruning: request.pruning,
        })
    }

    fn plan(
        &self,
        project: &mut Project,
        out: Option<&Path>,
        invocation: &mut Invocation,
    ) -> Result<()> {
        invocation.store.detach()?;
        let begin = |path| PlanWriter::begin(path, self, project, &invocation.store);
        let writer = out.map(begin).transpose()?;
        project.settle_removals(&mut invocation.store)?;
        self.check_before_terraform(project, invocation)?;
        let plan = self.terraform.plan(project, invocation)?;
        let losses = self.losses(project, &plan, invocation)?;
        losses.announce(invocation)?;
        self.review(project, &plan, &losses, invocation)?;
        match writer {
            Some(writer) if !invocation.signals.has_come() => {
                writer.finish(project, &plan, &losses)
            }
            _ => Ok(()),
        }
    }

    fn apply(
        &self,
        project: &mut Project,
        order: &Order,
        invocation: &mut Invocation,
    ) -> Result<()> {
        if let Some(file) = order.plan_file {
            file.refuse_if_stale(self, project, &invocation.store)?;
        }
        project.settle_removals(&mut invocation.store)?;
        self.check_before_terraform(project, invocation)?;
        let plan = match order.plan_file {
            Some(file) => file.open(&self.terraform, project)?,
            None => self.terraform.plan(project, invocation)?,
        };
        let losses = self.losses(project, &plan, invocation)?;
        let owed = losses.announce(invocation)?;
        let rolling = match order.rolling {
            Some(size) => Rolling::new(self, size, project, &plan, &losses, invocation)?,
            None => None,
        };
        self.approve(project, &plan, &losses, &owed, invocation)?;
        if owed.has_any_to_run() {
            self.refuse_stale_plan(project, order)?;
        }
        if let Some(rolling) = rolling {
            return rolling.run(project, invocation);
        }
        let gone = self.run_hooks_and_terraform(project, &plan, &losses, owed, invocation)?;
        self.follow_terraform(project, &plan, invocation)?;
        if plan.mode == PlanMode::Destroy || invocation.signals.has_come() {
            return Ok(());
        }
        self.configure(project, &gone, Pass::Last, invocation)
    }

    /// What is wrong whatever the plan may be is refused before the wait for it.
    fn check_before_terraform(&self, project: &Project, invocation: &mut Invocation) -> Result<()> {
        let given = Deployment::open(project, &self.given, invocation)?;
        if !self.terraform.arguments.is_destroy {
            check_sources(given.context())?;
        }
        given.in_limit()?;
        Ok(())
    }

    fn losses<'p>(
        &self,
        project: &'p Project,
        plan: &TerraformPlan,
        invocation: &mut Invocation,
    ) -> Result<Losses<'p>> {
        let mut given = Deployment::open(project, &self.given, invocation)?;
        given.find_moved(invocation)?;
        Losses::of(&plan.saved, given, &invocation.store)
    }

    fn approve(
        &self,
        project: &Project,
        plan: &TerraformPlan,
        losses: &Losses,
        owed: &OwedHooks,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let must_ask = self.approval == Approval::Ask && !self.terraform.arguments.auto_approve;
        let mut has_work = plan.changes.changes_anything() || owed.has_any_to_run();
        if must_ask && report::can_ask() {
            let mut review = invocation.begin_review()?;
            if let Err(failure) = self.review(project, plan, losses, &mut review) {
                review.has_failed = true;
                warn_of_failure_ahead(project, failure, invocation)?;
            }
            has_work |= review.has_work || review.has_failed;
            invocation.end_review(review);
        } else if plan.mode == PlanMode::Normal && !project.inventory.hosts.is_empty() {
            let given = Deployment::open(project, &self.given, invocation)?;
            if let Err(failure) = check_create(&given) {
                warn_of_failure_ahead(project, failure, invocation)?;
            }
        }
        if must_ask && has_work {
            invocation.confirm("Do all of this?")?;
        }
        Ok(())
    }

    /// Terraform would refuse it too, but only after the hooks have run.
    fn refuse_stale_plan(&self, project: &Project, order: &Order) -> Result<()> {
        if let Some(file) = order.plan_file {
            file.refuse_if_age_is_unknown()?;
        }
        let now = self.terraform.program.snapshot()?.version();
        if !project
            .source
            .snapshot()
            .is_some_and(|then| then.version().is_same(&now))
        {
            return Err(error!(
                "the plan is stale: \
                 Terraform's state has changed since it was made, so nothing was run"
            )
            .hint("run the command again"));
        }
        Ok(())
    }
}

/// Only a warning: what is wrong now may be just what Terraform is about to supply.
fn warn_of_failure_ahead(
    project: &Project,
    failure: Error,
    invocation: &mut Invocation,
) -> Result<()> {
    if failure.kind == Kind::Secret && project.source.fetcher.has_failed_on_env() {
        return Err(failure);
    }
    invocation.warn(&format!(
        "unless this plan mends it, the playbook will fail after Terraform has run: {failure}"
    ));
    Ok(())
}
