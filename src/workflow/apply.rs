//! `apply` and `plan`: the hooks of the hosts that have left, and then the create-time tasks.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexSet;

use super::check::{check, check_create};
use super::deployment::{Deployment, GivenPlaybook};
use super::hooks::{Departure, OwedHooks};
use super::invocation::{Approval, Exit, HostAccess, Invocation, RunOptions};
use super::log_in::log_in;
use super::porting;
use super::project::Project;
use super::remember::save_rewrites;
use crate::diagnostic::Result;
use crate::lifecycle::{self, Going, HostId, HostSet, MachineKey, PlaybookRole};
use crate::plan::{Ledger, Plan, Rewrite};
use crate::playbook::Part;
use crate::report::{self, View};
use crate::run::{Diffs, Mode, Patience, Signals};
use crate::state::{Status, Store};
use crate::text::fold_names;

/// `mode` is `Apply` or `Adopt`.
pub fn apply(
    mut project: Project,
    playbook: &Path,
    options: RunOptions,
    mode: Mode,
    approval: Approval,
) -> Result<Exit> {
    let given = GivenPlaybook::load(&project, playbook)?;
    let mut invocation = Invocation::locked(&project, "apply", options, mode)?;
    let outcome = run(&mut project, &given, &mut invocation, approval);
    Ok(invocation.end(outcome))
}

/// Gives `Exit::HasWork` where all is well, and an apply would change something.
pub fn preview(
    mut project: Project,
    playbook: &Path,
    options: RunOptions,
    diffs: Diffs,
) -> Result<Exit> {
    let given = GivenPlaybook::load(&project, playbook)?;
    let signals = Signals::listen()?;
    let mut store = project.read_state()?;
    if !store.removals()?.is_empty() {
        store.detach()?;
    }
    let mut invocation =
        Invocation::new(store, signals, options, Mode::Preview(diffs), View::Preview);
    let outcome = run(&mut project, &given, &mut invocation, Approval::Given);
    let has_work = invocation.has_work;
    match invocation.end(outcome) {
        Exit::Done if has_work => Ok(Exit::HasWork),
        exit => Ok(exit),
    }
}

fn run(
    project: &mut Project,
    given: &GivenPlaybook,
    invocation: &mut Invocation,
    approval: Approval,
) -> Result<()> {
    project.settle_removals(&mut invocation.store)?;
    let deployment = open(project, given, invocation)?;
    let departed = match invocation.options.mode {
        Mode::Adopt => Going::new(),
        _ => lifecycle::departed(&deployment.fleet, &deployment.in_limit()?),
    };
    run_hooks_then_tasks(&deployment, departed, invocation, approval)
}

/// With the hosts that have moved told from those that have left.
pub(super) fn open<'a>(
    project: &'a Project,
    given: &GivenPlaybook,
    invocation: &mut Invocation,
) -> Result<Deployment<'a>> {
    let mut deployment = Deployment::open(project, given, invocation)?;
    if deployment.may_have_moved_hosts() {
        // The real plan needs their answers, but bad input must be found before a host is asked.
        check_create(&deployment)?;
        deployment.find_moved(invocation)?;
    }
    Ok(deployment)
}

/// An apply, in order.
pub(super) fn run_hooks_then_tasks(
    deployment: &Deployment,
    departed: Going,
    invocation: &mut Invocation,
    approval: Approval,
) -> Result<()> {
    for warning in porting::warnings(deployment.context()) {
        invocation.warn(&warning);
    }
    let creation = Creation::plan(deployment, &invocation.store)?;
    for notice in &creation.notices {
        invocation.notice(notice);
    }
    let unfinished = run_hooks(deployment, departed, invocation, approval)?;
    if unfinished.is_empty() && !invocation.is_preview() {
        warn_of_hooks_left_to_other_playbooks(deployment, invocation)?;
    }
    warn_of_unaccounted_hosts(deployment, invocation);
    if invocation.signals.is_stopping() {
        return Ok(());
    }
    creation.run(invocation, &unfinished)
}

/// Runs the hooks that any playbook has for the hosts that have left this one, and forgets those
/// hosts. Returns the ones whose hooks have not all passed.
fn run_hooks(
    given: &Deployment,
    departed: Going,
    invocation: &mut Invocation,
    approval: Approval,
) -> Result<HashSet<MachineKey>> {
    if departed.is_empty() {
        return Ok(HashSet::new());
    }
    let store = &invocation.store;
    let mut departures = Vec::new();
    for other in given.others(store)? {
        let going = lifecycle::departed_too(&given.fleet, &departed, &other.fleet);
        departures.push(Departure::new(&other, going, store)?);
    }
    departures.push(Departure::new(given, departed, store)?);
    let mut owed = OwedHooks::plan(&departures, store)?;

    // Other playbooks' hooks can wait, so they are no reason to fail a run that has none of its
    // own.
    if approval == Approval::Ask
        && !report::can_ask()
        && owed.playbook_with_hooks(PlaybookRole::Given).is_none()
    {
        // A playbook that is gone has no next apply, so the hosts are kept for ours.
        if let Some(playbook) = owed.playbook_with_hooks(PlaybookRole::SavedOnly) {
            invocation.warn(&format!(
                "hooks saved by {playbook} are owed to hosts that have left: \
                 `apply --auto-approve` runs them"
            ));
            return Ok(HashSet::new());
        }
        owed.keep_only_given();
    }
    if !invocation.is_preview() {
        report::going::list(&owed.hosts(), invocation.format);
    }
    if approval == Approval::Ask && !owed.is_empty() {
        invocation.confirm("Run these destroy hooks?")?;
    }
    let done = owed.run(invocation)?;
    // One departed host's hook may need the results of another.
    if done.unfinished.is_empty() && !invocation.is_preview() {
        done.forget_hosts(&mut invocation.store)?;
    }
    Ok(done.unfinished)
}

fn warn_of_hooks_left_to_other_playbooks(
    given: &Deployment,
    invocation: &mut Invocation,
) -> Result<()> {
    let project = given.project;
    for scope in project
        .scopes(&invocation.store)?
        .iter()
        .filter(|scope| scope.id != given.scope.id)
    {
        let fleet = project.fleet(invocation.store.hosts(scope)?);
        let names = fleet.folded_names(
            fleet
                .departed()
                .filter(|host| fleet[*host].hooks_digest().is_some()),
        );
        if !names.is_empty() {
            let advice = if project.playbook_path(scope).exists() {
                "apply it too"
            } else {
                "the file is gone"
            };
            let playbook = &scope.playbook;
            invocation.warn(&format!(
                "{playbook} may have hooks to run for {names}, which the inventory lacks: {advice}"
            ));
        }
    }
    Ok(())
}

fn warn_of_unaccounted_hosts(deployment: &Deployment, invocation: &mut Invocation) {
    let names: Vec<_> = deployment
        .fleet
        .unaccounted
        .iter()
        .map(|saved| &saved.description.name)
        .collect();
    if !names.is_empty() {
        invocation.notice(&format!(
            "state also holds {}, which this source cannot be taken to have lost: \
             no hook runs. `landfall state forget` drops them",
            fold_names(&names)
        ));
    }
}

/// The create-time steps, planned and checked before any host is touched.
struct Creation<'a> {
    deployment: &'a Deployment<'a>,
    /// Those within `--limit` that have not left.
    hosts: HostSet,
    plan: Plan<'a>,
    ledger: Ledger,
    rewrites: Vec<Rewrite>,
    /// Of renames.
    notices: IndexSet<String>,
}

impl<'a> Creation<'a> {
    fn plan(deployment: &'a Deployment<'a>, store: &Store) -> Result<Self> {
        let fleet = &deployment.fleet;
        let in_limit = deployment.in_limit()?;
        let hosts: HostSet = fleet
            .present()
            .filter(|host| in_limit.contains(host))
            .collect();
        let (mut ledger, recognition) = deployment.ledger(deployment.context(), store)?;
        // A host that stays although its hooks have run is set up anew.
        for &host in hosts
            .iter()
            .filter(|host| fleet[**host].hooks_have_started())
        {
            ledger.clear(host);
        }
        for (host, ambiguity) in recognition.ambiguities {
            if hosts.contains(&host) && !fleet[host].hooks_have_started() {
                return Err(ambiguity);
            }
        }
        let plan = Plan::create(deployment.context(), &in_limit, &ledger)?;
        check(&plan, deployment.project)?;
        let mut rewrites = recognition.rewrites;
        rewrites.retain(|rewrite| !fleet[rewrite.host].has_left);
        rewrites.extend(ledger.forget_hooks(deployment.context().playbook, &hosts));
        Ok(Self {
            deployment,
            hosts,
            plan,
            ledger,
            rewrites,
            notices: recognition.notices,
        })
    }

    /// `unfinished` are the departed hosts whose hooks have not all passed.
    fn run(self, invocation: &mut Invocation, unfinished: &HashSet<MachineKey>) -> Result<()> {
        let Self {
            deployment,
            mut hosts,
            plan,
            ledger,
            rewrites,
            ..
        } = self;
        let fleet = &deployment.fleet;
        let mut access = deployment.access(invocation)?;
        access.held.extend(fleet.undecided.clone());
        for (id, host) in fleet.iter() {
            if host
                .replaces
                .is_some_and(|old| unfinished.contains(&MachineKey::of(&fleet[old])))
            {
                access.held.insert(
                    id,
                    "the destroy hooks of the host that it replaces have not finished".into(),
                );
            }
        }
        hosts.retain(|host| !access.held.contains_key(host));
        warn_of_dropped_hooks(&plan, &hosts, invocation);
        warn_of_dropped_afters(&plan, &ledger, &hosts, invocation);
        if invocation.is_preview() {
            invocation.run(&plan, ledger, &mut access)?;
            return Ok(());
        }

        save_rewrites(&mut invocation.store, fleet, &rewrites)?;
        deployment.remember(&plan, &hosts, &mut access, &mut invocation.store)?;
        let tally = invocation.run(&plan, ledger, &mut access)?;
        if invocation.signals.is_stopping() {
            return Ok(());
        }
        hosts.retain(|host| !tally.unfinished.contains(host) && has_remote_hooks(&plan, *host));
        pin_keys(deployment, hosts, &mut access, invocation)
    }
}

fn warn_of_dropped_hooks(plan: &Plan, hosts: &HostSet, invocation: &mut Invocation) {
    let fleet = plan.context.fleet;
    for planned in plan
        .plays
        .iter()
        .filter(|planned| planned.play().hooks().next().is_some())
    {
        let play = &planned.play().name;
        let dropped = hosts
            .iter()
            .copied()
            .filter(|host| !planned.covers(*host) && fleet[*host].was_in_play(planned.play()));
        let names = fleet.folded_names(dropped);
        if !names.is_empty() {
            invocation.warn(&format!(
                "the play `{play}` no longer covers {names}, \
                 and once this is applied its hooks will not run there"
            ));
        }
    }
}

fn warn_of_dropped_afters(
    plan: &Plan,
    ledger: &Ledger,
    hosts: &HostSet,
    invocation: &mut Invocation,
) {
    let fleet = plan.context.fleet;
    for planned in &plan.plays {
        let play = planned.play();
        for task in play.tasks.iter().filter(|task| task.is_in(Part::After)) {
            let mut dropped = hosts.clone();
            dropped.retain(|host| {
                let status = ledger.get(*host, &task.key).map(|record| record.status);
                status == Some(Status::Owed)
                    && !planned.covers(*host)
                    && fleet[*host].was_in_play(play)
            });
            if !dropped.is_empty() {
                invocation.warn(&format!(
                    "`{}` is owed on {}, where the playbook no longer runs it",
                    task.name,
                    fleet.folded_names(dropped)
                ));
            }
        }
    }
}

fn has_remote_hooks(plan: &Plan, host: HostId) -> bool {
    let mut hooks = plan.plays_of(host).flat_map(|play| play.hooks());
    hooks.any(|(_, hook)| hook.connects() && hook.delegate_to.is_none())
}

/// Remote hooks run on a departed host only by its key, so that is needed even if no step was.
fn pin_keys(
    deployment: &Deployment,
    mut hosts: HostSet,
    access: &mut HostAccess,
    invocation: &mut Invocation,
) -> Result<()> {
    let fleet = &deployment.fleet;
    hosts.retain(|host| {
        fleet[*host].connection.has_host_key() && access.logins.host_key(&fleet[*host]).is_none()
    });
    if invocation.options.mode == Mode::Adopt {
        access.logins.patience = Patience::Short;
    }
    log_in(deployment.project, invocation, fleet, &hosts, access)?;
    access
        .pins
        .save_learned(&mut invocation.store, fleet, &access.rows)?;
    hosts.retain(|host| access.logins.host_key(&fleet[*host]).is_none());
    if !hosts.is_empty() {
        invocation.warn(&format!(
            "{} could not be reached to pin a host key; \
             until an apply does, remote hooks are skipped if they leave",
            fleet.folded_names(hosts)
        ));
    }
    Ok(())
}
