//! `landfall validate`, and the checks that come before any connection.

use std::sync::Arc;

use clap::Args;

use super::Exit;
use super::flags::PlaybookFlags;
use super::project::Project;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::plan::{Context, Ledger, Plan};
use crate::playbook::Playbook;
use crate::report;
use crate::run::{Logins, Patience};
use crate::state::Store;
use crate::text::count;

/// Check the inventory and the playbook, without connecting to any host
#[derive(Args)]
#[command(after_help = "Example:\n  landfall validate site.yml -i inventory.yml")]
pub struct Validate {
    #[command(flatten)]
    target: PlaybookFlags,
}

impl Validate {
    pub fn run(self) -> Result<Exit> {
        offline(&self.target, |project, context, in_limit| {
            let ledger = Ledger::empty(context.fleet);
            let plan = Plan::create(context, in_limit, &ledger)?;
            check(&plan, &project.logins(Patience::Short))?;
            Plan::check_sources(context)?;
            let (steps, hosts) = (plan.steps().count(), project.inventory.hosts.len());
            drop(plan);
            let hooks = Plan::destroy(context, in_limit, &ledger)?.steps().count();
            if self.target.flags.json {
                report::json_line("valid", serde_json::json!({"hosts": hosts, "steps": steps, "hooks": hooks}));
            } else {
                report::print(&format!(
                    "Valid: {}, {}, {}.\n",
                    count(hosts, "host"),
                    count(steps, "step"),
                    count(hooks, "destroy step")
                ));
            }
            Ok(())
        })
    }
}

/// Gives `act` a playbook's context, with the hosts in the limit.
pub fn offline(target: &PlaybookFlags, act: impl Fn(&Project, &Context, &[bool]) -> Result<()>) -> Result<Exit> {
    let project = Project::load(&target.flags, Absent::IsAnError)?;
    let playbook = Arc::new(Playbook::load(&target.playbook)?);
    let fleet = project.fleet(Vec::new(), &[]);
    let attempt = |known_groups: &[String]| {
        let context = project.context(&fleet, &playbook, known_groups);
        act(&project, &context, &project.in_limit(&context)?)
    };
    // State is read only if it could help: a group that it knows may have become empty.
    let known_groups =
        || project.scope(&Store::read(&project.location()?)?, &target.playbook).map(|scope| scope.groups);
    attempt(&[]).or_else(|failure| match known_groups() {
        Ok(known) if known.iter().any(|group| !project.inventory.groups.contains_key(group)) => attempt(&known),
        _ => Err(failure),
    })?;
    Ok(Exit::Done)
}

/// Renders every step, and reads every key and ssh configuration that they would use.
pub fn check(plan: &Plan, logins: &Logins) -> Result<()> {
    let mut reached: Vec<_> = plan.rehearse()?.into_iter().collect();
    reached.sort_by_key(|(host, _)| *host);
    let hosts = &plan.context.fleet.hosts;
    // Hooks that could never finish should be found before there is anything to destroy.
    let hooks_wait = plan
        .plays
        .iter()
        .flat_map(|cast| cast.play().hooks())
        .any(|(_, hook)| !hook.depends_on.is_empty() || !hook.needs.is_empty());
    if hooks_wait && !plan.is_destroy {
        Plan::destroy(
            plan.context,
            &hosts.iter().map(|host| host.hooks.is_none()).collect::<Vec<_>>(),
            &Ledger::empty(plan.context.fleet),
        )?;
    }
    reached
        .iter()
        .filter(|(host, _)| !hosts[*host].is_gone())
        .try_for_each(|(host, overlay)| logins.endpoint(&hosts[*host], overlay).map(drop))
}
