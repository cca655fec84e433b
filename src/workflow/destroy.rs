//! `destroy`: one playbook's hooks, on hosts whose machines are left to Terraform.

use std::path::Path;

use super::deployment::{Deployment, GivenPlaybook};
use super::hooks::{Departure, HooksRun, OwedHooks};
use super::invocation::{Approval, Exit, Invocation, RunOptions};
use super::project::Project;
use super::remember::save_rewrites;
use crate::diagnostic::{Error, Result};
use crate::lifecycle::{self, MachineKey};
use crate::report;
use crate::run::Mode;
use crate::state::Store;

pub fn destroy(
    mut project: Project,
    playbook: &Path,
    options: RunOptions,
    approval: Approval,
) -> Result<Exit> {
    let given = GivenPlaybook::load(&project, playbook)?;
    let mut invocation = Invocation::locked(&project, &given, "destroy", options, Mode::Apply)?;
    let outcome = run(&mut project, &given, &mut invocation, approval);
    Ok(invocation.end(outcome))
}

fn run(
    project: &mut Project,
    given: &GivenPlaybook,
    invocation: &mut Invocation,
    approval: Approval,
) -> Result<()> {
    project.settle_removals(&mut invocation.store)?;
    let mut deployment = Deployment::open(project, given, invocation)?;
    deployment.find_moved(invocation)?;
    if let Some(why) = deployment.fleet.undecided.values().next() {
        return Err(Error::new(why));
    }
    let origins = &project.inventory.origins;
    // Outputs on standard input may be anybody's, unless there are none.
    if origins.own.is_some() || project.inventory.hosts.is_empty() {
        deployment
            .fleet
            .count_as_departed(project.today(), |saved| {
                let origin = &saved.description.origin;
                let both_came_on_stdin = origin.is_none() && origins.own.is_none();
                both_came_on_stdin || origins.has(origin)
            });
    }
    let going = lifecycle::all_asked(&deployment.fleet, &deployment.in_limit()?);
    warn_of_other_playbooks_with_hooks(&deployment, invocation)?;

    let departures = [Departure::new(&deployment, going, &invocation.store)?];
    let owed = OwedHooks::plan(&departures, &invocation.store)?;
    report::going::list(&owed.hosts(), invocation.format);
    owed.warn_of_withheld_variables(invocation);
    let had_hooks = owed.has_any_to_run();
    if !had_hooks {
        invocation.notice("there are no destroy hooks left to run");
    } else if approval == Approval::Ask {
        invocation.confirm("Run these destroy hooks?")?;
    }
    let done = owed.run(invocation)?;
    let is_teardown = deployment.in_limit()?.contains(&deployment.fleet.local);
    if had_hooks && is_teardown && done.unfinished.is_empty() {
        forget_records_of_plays(&deployment, &mut invocation.store)?;
    }
    let_go_of_hosts(&done, &mut invocation.store)
}

/// `destroy` was given one playbook, and the machines may well stay. So it runs no other's hooks.
fn warn_of_other_playbooks_with_hooks(
    given: &Deployment,
    invocation: &mut Invocation,
) -> Result<()> {
    for scope in given.project.scopes(&invocation.store)? {
        let has_hooks = invocation
            .store
            .hosts(&scope)?
            .iter()
            .any(|saved| saved.hooks.is_some() && !saved.hooks_have_started);
        if has_hooks && scope.id != given.scope.id {
            invocation.warn(&format!(
                "{0} has hooks too, which `landfall destroy {0}` runs",
                scope.playbook
            ));
        }
    }
    Ok(())
}

/// The next apply starts from the top, with the `scope: play` tasks too.
fn forget_records_of_plays(deployment: &Deployment, store: &mut Store) -> Result<()> {
    let playbook = deployment.context().playbook;
    let (ledger, _) = deployment.ledger(deployment.context(), store)?;
    let rewrites = ledger.without_records_of_plays(playbook, deployment.fleet.local);
    save_rewrites(store, &deployment.fleet, &rewrites)
}

fn let_go_of_hosts(done: &HooksRun, store: &mut Store) -> Result<()> {
    for (host, saved) in done.saved_hosts(store)? {
        if host.has_left {
            // One departed host's hook may need the results of another.
            if done.unfinished.is_empty() {
                store.forget_host(&saved)?;
            }
        } else if saved.hooks_have_started && !done.unfinished.contains(&MachineKey::of(host)) {
            store.release_host(&saved)?;
        }
    }
    Ok(())
}
