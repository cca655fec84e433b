//! Runs the destroy hooks of the hosts that go: lists them, has them approved, and then takes one
//! playbook after another.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::job::Job;
use super::lifecycle::{Lifecycle, PlaybookRole, save_rewrites};
use super::validate::check;
use crate::diagnostic::Result;
use crate::inventory::Absent;
use crate::plan::{Context, Ledger, Member, Plan, SavedHooks};
use crate::report::going::{GoingHost, Hook};
use crate::run::Manner;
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

/// By member.
pub type Going = BTreeMap<usize, Reason>;

/// The same for one host in every playbook's roster.
pub type HostKey = (Option<String>, String, u16);

pub fn host_key(member: &Member) -> HostKey {
    let identity = member.host.identity();
    (identity.id.map(str::to_owned), identity.address.to_owned(), identity.port)
}

/// What is about to run, for all playbooks.
pub struct Farewell {
    pub hosts: Vec<GoingHost>,
}

impl Farewell {
    /// Checks the hooks too.
    pub fn of(lifecycles: &mut [&mut Lifecycle], store: &Store) -> Result<Self> {
        for lifecycle in lifecycles.iter_mut() {
            lifecycle.recall(store)?;
        }
        hand_over_hooks_of_lost_playbooks(lifecycles)?;
        let mut hosts = IndexMap::<HostKey, GoingHost>::new();
        for lifecycle in lifecycles.iter().filter(|lifecycle| !lifecycle.going.is_empty()) {
            let members = &lifecycle.roster.members;
            let context = lifecycle.hook_context();
            let plan = Plan::destroy(&context, &lifecycle.is_going(), &lifecycle.ledger(&context, store)?.0)?;
            check(&plan, &lifecycle.doors(store, Manner::Brisk)?)?;
            let entry = |member: usize| GoingHost {
                name: members[member].host.name.clone(),
                has_left: members[member].is_gone(),
                reason: lifecycle.going.get(&member).map(Reason::to_string),
                hooks: Vec::new(),
            };
            for member in lifecycle.going.keys().copied().filter(|member| !members[*member].host.is_builtin()) {
                hosts.entry(host_key(&members[member])).or_insert_with(|| entry(member));
            }
            for step in plan.steps() {
                let hook = Hook {
                    name: plan.task(step).name.clone(),
                    playbook: lifecycle.scope.playbook.clone(),
                    is_of_other_playbook: lifecycle.role != PlaybookRole::Given,
                };
                hosts.entry(host_key(&members[step.member])).or_insert_with(|| entry(step.member)).hooks.push(hook);
            }
        }
        Ok(Self { hosts: hosts.into_values().collect() })
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hosts.iter().flat_map(|host| &host.hooks)
    }
}

/// A playbook that is gone may have been renamed, and its hooks must not run twice.
fn hand_over_hooks_of_lost_playbooks(lifecycles: &mut [&mut Lifecycle]) -> Result<()> {
    if lifecycles.iter().all(|lifecycle| lifecycle.role != PlaybookRole::SavedOnly) {
        return Ok(());
    }
    let mut taken = HashMap::<HostKey, HashSet<(String, String)>>::new();
    for is_lost in [false, true] {
        for lifecycle in
            lifecycles.iter_mut().filter(|lifecycle| (lifecycle.role == PlaybookRole::SavedOnly) == is_lost)
        {
            for member in lifecycle.roster.members.iter_mut().filter(|_| is_lost) {
                member.taken_over_hooks = taken.get(&host_key(member)).cloned().unwrap_or_default();
            }
            let context = lifecycle.hook_context();
            let plan = Plan::destroy(&context, &lifecycle.is_going(), &Ledger::empty(&lifecycle.roster))?;
            for step in plan.steps() {
                let hook = (plan.plays[step.play].play().name.clone(), plan.task(step).name.clone());
                taken.entry(host_key(plan.member(step))).or_default().insert(hook);
            }
        }
    }
    Ok(())
}

/// As within a playbook, a failure stops all that comes after it. Returns the hosts whose hooks
/// have not all passed.
pub fn run_all(lifecycles: &mut [&mut Lifecycle], job: &mut Job) -> Result<HashSet<HostKey>> {
    let mut unfinished = HashSet::new();
    for lifecycle in lifecycles {
        let members = if unfinished.is_empty() {
            lifecycle.run_hooks(job)?
        } else {
            lifecycle.members_with_hooks(&lifecycle.is_going(), &job.store)?
        };
        unfinished.extend(members.into_iter().map(|member| host_key(&lifecycle.roster.members[member])));
    }
    Ok(unfinished)
}

impl Lifecycle<'_> {
    fn is_going(&self) -> Vec<bool> {
        (0..self.roster.members.len()).map(|member| self.going.contains_key(&member)).collect()
    }

    fn hook_context(&self) -> Context<'_> {
        let mut context = self.context();
        // A play may name a group that Terraform has yet to make.
        context.hosts_may_be_absent |=
            self.project.source.program.is_some() && self.project.absent == Absent::IsExpected;
        context
    }

    /// Gives the members their saved hooks and values.
    pub fn recall(&mut self, store: &Store) -> Result<()> {
        let mut loaded = HashMap::new();
        for member in &mut self.roster.members {
            let Some(digest) = member.saved.as_ref().and_then(|saved| saved.hooks.clone()) else { continue };
            if !loaded.contains_key(&digest) {
                loaded.insert(digest.clone(), store.hooks::<SavedHooks>(&digest)?.map(Arc::new));
            }
            member.hooks.clone_from(&loaded[&digest]);
        }
        self.roster.recall(&self.project.inventory, &self.project.source.folder);
        Ok(())
    }

    /// Which of the chosen members have hooks yet to run.
    pub fn members_with_hooks(&self, is_chosen: &[bool], store: &Store) -> Result<HashSet<usize>> {
        let context = self.hook_context();
        let plan = Plan::destroy(&context, is_chosen, &self.ledger(&context, store)?.0)?;
        Ok(plan.steps().map(|step| step.member).filter(|member| is_chosen[*member]).collect())
    }

    /// Returns the members whose steps did not all pass.
    fn run_hooks(&mut self, job: &mut Job) -> Result<HashSet<usize>> {
        if self.going.is_empty() {
            return Ok(HashSet::new());
        }
        let context = self.hook_context();
        let (ledger, recognition) = self.ledger(&context, &job.store)?;
        let plan = Plan::destroy(&context, &self.is_going(), &ledger)?;
        if plan.steps().next().is_none() {
            return Ok(HashSet::new());
        }
        let mut doors = self.doors(&job.store, job.manner())?;
        let mut scope = self.scope.clone();
        let mut rows: Vec<_> = self.roster.members.iter().map(Member::row).collect();
        if !job.is_preview() {
            job.store.save_scope(&mut scope)?;
            job.store.begin_run(&scope, "destroy hooks");
            save_rewrites(&mut job.store, &self.roster, &recognition.rewrites)?;
            for member in plan.steps().map(|step| step.member).filter(|member| self.going.contains_key(member)) {
                if rows[member].is_none() {
                    let mut saved = self.describe(&plan, &doors, member, None);
                    job.store.save_host(&scope, &mut saved)?;
                    rows[member] = Some(saved.row);
                }
            }
        }
        let tally = job.run(&plan, ledger, &mut doors, &rows, &HashMap::new())?;
        for step in
            tally.ignored.iter().filter(|step| self.going.get(&step.member).is_some_and(|why| *why != Reason::Asked))
        {
            job.notice(&format!(
                "warning: {} failed, and is not tried again once the host has gone",
                plan.describe(*step)
            ));
        }
        self.scope = scope;
        self.hook_rows = rows;
        Ok((0..tally.is_unfinished.len()).filter(|member| tally.is_unfinished[*member]).collect())
    }

    /// What state now holds of the members that go, which a run of hooks may have added to.
    pub fn saved_going(&self, store: &Store) -> Result<Vec<(usize, SavedHost)>> {
        let mut by_row: HashMap<_, _> = store.hosts(&self.scope)?.into_iter().map(|saved| (saved.row, saved)).collect();
        let row = |member: usize| self.hook_rows.get(member).copied().flatten().or(self.roster.members[member].row());
        Ok(self.going.keys().filter_map(|member| Some((*member, by_row.remove(&row(*member)?)?))).collect())
    }

    pub fn forget_going(&self, store: &mut Store) -> Result<()> {
        for (_, saved) in self.saved_going(store)? {
            store.forget_host(&saved)?;
        }
        Ok(())
    }
}
