//! Runs the destroy hooks of the hosts that go: lists them, has them approved, and then takes one
//! playbook after another.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::job::Job;
use super::lifecycle::{Lifecycle, PlaybookRole, save_rewrites};
use super::validate::check;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::plan::HostId;
use crate::plan::{Context, FleetHost, Ledger, Plan};
use crate::playbook::TaskKey;
use crate::report::going::{GoingHost, Hook};
use crate::run::Patience;
use crate::state::{SavedHost, Store};
use crate::terraform::Evidence;

/// Why a host's hooks are to run.
#[derive(Clone, PartialEq)]
pub enum Reason {
    Plan(Evidence),
    HasLeft,
    /// For the hooks of `local`.
    Teardown,
    Asked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plan(evidence) => evidence.fmt(f),
            Self::HasLeft => f.write_str("no longer in the inventory"),
            Self::Teardown => f.write_str("the plan destroys everything"),
            Self::Asked => f.write_str("`destroy` was asked for"),
        }
    }
}

/// By host.
pub type Going = BTreeMap<usize, Reason>;

/// Tells a host from others across playbooks, which may have saved it under other names or addresses.
#[derive(PartialEq, Eq, Hash)]
pub struct Machine {
    id_or_address: String,
    port: u16,
}

impl Machine {
    pub fn of(host: &FleetHost) -> Self {
        let identity = host.identity();
        Self { id_or_address: identity.id.unwrap_or(identity.address).to_owned(), port: identity.port }
    }
}

/// The checked hooks of the hosts that go, for all playbooks.
pub struct OwedHooks<'a, 'p> {
    /// In the order in which their hooks run.
    lifecycles: Vec<&'a mut Lifecycle<'p>>,
    pub hosts: Vec<GoingHost>,
}

impl<'a, 'p> OwedHooks<'a, 'p> {
    pub fn prepare(given: &'a mut Lifecycle<'p>, others: &'a mut [Lifecycle<'p>], store: &Store) -> Result<Self> {
        let mut lifecycles: Vec<_> = others.iter_mut().chain([given]).collect();
        // The newest playbook comes first, as the last play does within one.
        lifecycles.sort_by_key(|lifecycle| Reverse((lifecycle.scope.is_new(), lifecycle.scope.id)));
        for lifecycle in &mut lifecycles {
            lifecycle.recall(store)?;
        }
        take_over_saved_hooks(&mut lifecycles)?;
        let mut hosts = IndexMap::new();
        for lifecycle in lifecycles.iter().filter(|lifecycle| !lifecycle.going.is_empty()) {
            lifecycle.list_hooks(store, &mut hosts)?;
        }
        Ok(Self { lifecycles, hosts: hosts.into_values().collect() })
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hosts.iter().flat_map(|host| &host.hooks)
    }

    pub fn is_empty(&self) -> bool {
        self.hooks().next().is_none()
    }

    /// As within a playbook, a failure stops all that comes after it. Returns the hosts whose hooks
    /// have not all passed.
    pub fn run(&mut self, job: &mut Job) -> Result<HashSet<Machine>> {
        let mut unfinished = HashSet::new();
        for lifecycle in &mut self.lifecycles {
            let hosts = if unfinished.is_empty() {
                lifecycle.run_hooks(job)?
            } else {
                lifecycle.hosts_with_hooks(&lifecycle.going_mask(), &job.store)?
            };
            unfinished.extend(hosts.into_iter().map(|host| Machine::of(&lifecycle.fleet.hosts[host])));
        }
        Ok(unfinished)
    }

    pub fn forget_hosts(&self, store: &mut Store) -> Result<()> {
        for lifecycle in &self.lifecycles {
            for (_, saved) in lifecycle.saved_going(store)? {
                store.forget_host(&saved)?;
            }
        }
        Ok(())
    }
}

type HookNames = HashMap<Machine, HashSet<TaskKey>>;

/// A playbook that is gone may have been renamed, and its hooks must not run twice.
fn take_over_saved_hooks(lifecycles: &mut [&mut Lifecycle]) -> Result<()> {
    let (saved_only, current): (Vec<_>, Vec<_>) =
        lifecycles.iter_mut().partition(|lifecycle| lifecycle.role == PlaybookRole::SavedOnly);
    if saved_only.is_empty() {
        return Ok(());
    }
    let mut taken = HookNames::new();
    for lifecycle in current {
        lifecycle.add_hook_names(&mut taken)?;
    }
    for lifecycle in saved_only {
        for host in &mut lifecycle.fleet.hosts {
            host.taken_over_hooks = taken.get(&Machine::of(host)).cloned().unwrap_or_default();
        }
        lifecycle.add_hook_names(&mut taken)?;
    }
    Ok(())
}

impl Lifecycle<'_> {
    fn going_mask(&self) -> Vec<bool> {
        (0..self.fleet.hosts.len()).map(|host| self.going.contains_key(&host)).collect()
    }

    fn add_hook_names(&self, names: &mut HookNames) -> Result<()> {
        let context = self.hook_context();
        let plan = Plan::destroy(&context, &self.going_mask(), &Ledger::empty(&self.fleet))?;
        for step in plan.steps() {
            names.entry(Machine::of(plan.host(step))).or_default().insert(plan.task(step).key.clone());
        }
        Ok(())
    }

    /// Checks this playbook's hooks, and adds them to `hosts`.
    fn list_hooks(&self, store: &Store, listed: &mut IndexMap<Machine, GoingHost>) -> Result<()> {
        let hosts = &self.fleet.hosts;
        let context = self.hook_context();
        let (ledger, _) = self.ledger(&context, store)?;
        let plan = Plan::destroy(&context, &self.going_mask(), &ledger)?;
        check(&plan, &self.project.logins(Patience::Short))?;
        let entry = |host: HostId| GoingHost {
            name: hosts[host].name.clone(),
            has_left: hosts[host].is_gone(),
            reason: self.going.get(&host).map(Reason::to_string),
            hooks: Vec::new(),
        };
        for host in self.going.keys().copied().filter(|host| !hosts[*host].is_builtin()) {
            listed.entry(Machine::of(&hosts[host])).or_insert_with(|| entry(host));
        }
        for step in plan.steps() {
            let hook = Hook {
                name: plan.task(step).name.clone(),
                playbook: self.scope.playbook.clone(),
                is_of_other_playbook: self.role != PlaybookRole::Given,
            };
            listed.entry(Machine::of(plan.host(step))).or_insert_with(|| entry(step.host)).hooks.push(hook);
        }
        Ok(())
    }

    fn hook_context(&self) -> Context<'_> {
        let mut context = self.context();
        // A play may name a group that Terraform has yet to make.
        context.hosts_may_be_absent |=
            self.project.source.program.is_some() && self.project.absent == Absent::IsExpected;
        context
    }

    /// Gives the hosts their saved hooks and values.
    pub fn recall(&mut self, store: &Store) -> Result<()> {
        let mut loaded = HashMap::new();
        for host in &mut self.fleet.hosts {
            let Some(digest) = host.saved.as_ref().and_then(|saved| saved.hooks.clone()) else { continue };
            if !loaded.contains_key(&digest) {
                loaded.insert(digest.clone(), store.hooks(&digest)?.map(Arc::new));
            }
            host.hooks.clone_from(&loaded[&digest]);
        }
        self.fleet.recall(&self.project.inventory, &self.project.source.folder);
        Ok(())
    }

    /// Which of the chosen hosts have hooks yet to run.
    pub fn hosts_with_hooks(&self, is_chosen: &[bool], store: &Store) -> Result<HashSet<usize>> {
        let context = self.hook_context();
        let (ledger, _) = self.ledger(&context, store)?;
        let plan = Plan::destroy(&context, is_chosen, &ledger)?;
        Ok(plan.steps().map(|step| step.host).filter(|host| is_chosen[*host]).collect())
    }

    /// Returns the hosts whose steps did not all pass.
    fn run_hooks(&mut self, job: &mut Job) -> Result<HashSet<usize>> {
        if self.going.is_empty() {
            return Ok(HashSet::new());
        }
        let context = self.hook_context();
        let (ledger, recognition) = self.ledger(&context, &job.store)?;
        let plan = Plan::destroy(&context, &self.going_mask(), &ledger)?;
        if plan.steps().next().is_none() {
            return Ok(HashSet::new());
        }
        let mut doors = self.doors(&job.store, job.patience())?;
        let mut scope = self.scope.clone();
        let mut rows = self.fleet.rows();
        if !job.is_preview() {
            job.store.save_scope(&mut scope)?;
            job.store.begin_run(&scope, "destroy hooks");
            save_rewrites(&mut job.store, &self.fleet, &recognition.rewrites)?;
            for host in plan.steps().map(|step| step.host).filter(|host| self.going.contains_key(host)) {
                if !rows.contains_key(&host) {
                    let mut saved = self.describe(&plan, &doors, host, None);
                    job.store.save_host(&scope, &mut saved)?;
                    rows.insert(host, saved.row);
                }
            }
        }
        let tally = job.run(&plan, ledger, &mut doors, &rows, &HashMap::new())?;
        for step in
            tally.ignored.iter().filter(|step| self.going.get(&step.host).is_some_and(|why| *why != Reason::Asked))
        {
            job.notice(&format!(
                "warning: {} failed, and is not tried again once the host has gone",
                plan.describe(*step)
            ));
        }
        self.scope = scope;
        self.hook_rows = rows;
        Ok(tally.unfinished.into_iter().collect())
    }

    /// What state now holds of the hosts that go, which a run of hooks may have added to.
    pub fn saved_going(&self, store: &Store) -> Result<Vec<(usize, SavedHost)>> {
        let mut by_row: HashMap<_, _> = store.hosts(&self.scope)?.into_iter().map(|saved| (saved.row, saved)).collect();
        let row = |host: HostId| self.hook_rows.get(&host).copied().or(self.fleet.hosts[host].row());
        Ok(self.going.keys().filter_map(|host| Some((*host, by_row.remove(&row(*host)?)?))).collect())
    }
}
