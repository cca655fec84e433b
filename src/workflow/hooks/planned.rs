//! The destroy hooks of one playbook: listed, and then run or skipped.

use indexmap::IndexMap;

use super::{Departure, InState};
use crate::diagnostic::Result;
use crate::lifecycle::{HostId, HostSet, MachineKey, PlaybookRole, Reason};
use crate::plan::{Ledger, Plan, Rewrite, Step};
use crate::report::going::{GoingHost, Hook};
use crate::run::Outcome;
use crate::state::{self, Log};
use crate::text::fold_names;
use crate::workflow::invocation::Invocation;
use crate::workflow::remember::save_rewrites;

pub(super) struct PlannedHooks<'a> {
    pub departure: &'a Departure<'a>,
    pub plan: Plan<'a>,
    pub ledger: Ledger,
    pub rewrites: Vec<Rewrite>,
}

impl PlannedHooks<'_> {
    pub fn has_any_to_run(&self) -> bool {
        !self.plan.is_empty() && !self.departure.skips_hooks()
    }

    /// Without the tasks that would run only for their results.
    fn hooks(&self) -> impl Iterator<Item = Step> {
        self.plan.steps().filter(|it| self.plan.task(*it).is_hook())
    }

    /// Only the log says so. If a host stays after all, its hooks are still owed.
    pub fn skip(&self, in_state: &mut InState, invocation: &mut Invocation) -> Result<()> {
        let plan = &self.plan;
        let mut hosts_by_hook = IndexMap::<_, Vec<_>>::new();
        for step in self.hooks() {
            let hosts = hosts_by_hook.entry(plan.key(step)).or_default();
            hosts.push(&plan.host(step).name);
        }
        for (hook, hosts) in hosts_by_hook {
            let names = fold_names(&hosts);
            invocation.warn(&format!(
                "--skip-hooks: `{}` is not run for {names}",
                hook.task
            ));
        }
        if invocation.is_preview() || plan.is_empty() {
            return Ok(());
        }
        let store = &mut invocation.store;
        store.save_scope(&mut in_state.scope)?;
        store.keep_run(&in_state.scope)?;
        for step in self.hooks() {
            store.log(Log {
                host: plan.host(step).name.clone(),
                play: plan.key(step).play.clone(),
                task: plan.key(step).task.clone(),
                outcome: Outcome::Skipped.name().into(),
                is_failure: false,
                output: String::new(),
                reason: "--skip-hooks".into(),
                ended: Some(state::now()),
                seconds: Some(0.0),
            })?;
        }
        Ok(())
    }

    pub fn add_to(&self, listed: &mut IndexMap<MachineKey, GoingHost>) {
        let Departure { deployment, going } = self.departure;
        let fleet = &deployment.fleet;
        let new_entry = |host: HostId| GoingHost {
            name: fleet[host].name.clone(),
            has_left: fleet[host].is_gone(),
            reason: going.get(&host).map(Reason::to_string),
            hooks: Vec::new(),
            are_hooks_skipped: self.departure.skips_hooks(),
        };
        for &host in going
            .keys()
            .filter(|host| !fleet[**host].is_the_local_host())
        {
            listed
                .entry(MachineKey::of(&fleet[host]))
                .or_insert_with(|| new_entry(host));
        }
        for step in self.plan.steps() {
            let entry = listed
                .entry(MachineKey::of(&fleet[step.host]))
                .or_insert_with(|| new_entry(step.host));
            entry.hooks.push(Hook {
                name: self.plan.task(step).name.clone(),
                playbook: deployment.scope.playbook.clone(),
                is_of_other_playbook: deployment.role != PlaybookRole::Given,
            });
        }
    }

    pub fn going_with_steps(&self) -> HostSet {
        self.plan
            .steps()
            .map(|step| step.host)
            .filter(|host| self.departure.going.contains_key(host))
            .collect()
    }

    /// Returns the hosts whose steps did not all pass.
    pub fn run(self, in_state: &mut InState, invocation: &mut Invocation) -> Result<HostSet> {
        let Departure { deployment, going } = self.departure;
        self.plan.fetch_secrets_of_hooks();
        let mut access = deployment.access(invocation)?;
        if !invocation.is_preview() {
            let store = &mut invocation.store;
            store.save_scope(&mut in_state.scope)?;
            store.begin_run(&in_state.scope);
            save_rewrites(store, &deployment.fleet, &self.rewrites)?;
            for host in self
                .going_with_steps()
                .into_iter()
                .filter(|host| deployment.fleet[*host].saved.is_none())
            {
                let row = store.add_host(
                    &in_state.scope,
                    &deployment.entry(&self.plan, host, &access),
                )?;
                in_state.rows.insert(host, row);
            }
            access.rows.clone_from(&in_state.rows);
        }
        let tally = invocation.run(&self.plan, self.ledger, &mut access)?;
        for step in tally.ignored {
            if going
                .get(&step.host)
                .is_some_and(|reason| *reason != Reason::Asked)
            {
                let hook = self.plan.describe(step);
                invocation.warn(&format!(
                    "{hook} failed, and is not tried again once the host has gone"
                ));
            }
        }
        Ok(tally.unfinished)
    }
}
