//! Puts each host of each playbook to Terraform's plan, and stops where the answer is unknown.

use indexmap::IndexMap;

use super::hooks::{Machine, Reason};
use super::job::Job;
use super::lifecycle::{Lifecycle, PlaybookRole};
use crate::diagnostic::{Error, Result, error};
use crate::plan::FleetHost;
use crate::plan::HostId;
use crate::state::{Removal, SavedHost, Store};
use crate::terraform::{Action, Evidence, Fate, SavedPlan, Subject};

/// Sets each lifecycle's `going`. Returns the machines that the plan deletes or lets go of.
pub fn decide(
    plan: &SavedPlan,
    given: &mut Lifecycle,
    others: &mut [Lifecycle],
    job: &mut Job,
) -> Result<Vec<Removal>> {
    let mut removals = IndexMap::new();
    given.going = given.departed()?;
    given.follow_plan(plan, &job.store, &mut removals)?;
    for other in others {
        other.going = given.departed_also_from(other);
        other.follow_plan(plan, &job.store, &mut removals)?;
    }
    for Removal { name, resource, .. } in removals.values().filter(|removal| removal.is_forgotten) {
        job.notice(&format!("{name} gets no hooks: Terraform forgets {resource}, and the machine stays"));
    }
    Ok(removals.into_values().collect())
}

struct UnknownFate {
    host: HostId,
    why: String,
    may_be_replaced: bool,
}

fn subject(host: &FleetHost) -> Subject<'_> {
    let host = &host.current;
    Subject {
        name: &host.name,
        id: host.id.as_deref(),
        address: &host.address,
        outputs: &host.outputs,
        is_from_terraform: host.is_from_terraform,
    }
}

impl Lifecycle<'_> {
    fn follow_plan(
        &mut self,
        plan: &SavedPlan,
        store: &Store,
        removals: &mut IndexMap<Machine, Removal>,
    ) -> Result<()> {
        self.adopt_strangers_in(plan);
        let in_limit = self.in_limit()?;
        let mut unknown = Vec::new();
        for (index, host) in self.fleet.hosts.iter().enumerate() {
            // It may have moved, and another machine may have its old address.
            if self.undecided.contains_key(&index) && host.has_left && host.id.is_none() {
                continue;
            }
            // Another playbook owes hooks only to the hosts that it was applied to.
            if self.role != PlaybookRole::Given && host.saved.is_none() {
                continue;
            }
            if host.is_builtin() {
                if plan.destroys_everything() && in_limit[index] {
                    self.going.insert(index, Reason::Teardown);
                }
                continue;
            }
            match plan.fate(&subject(host)) {
                Fate::Goes(evidence) if !in_limit[index] => {
                    return Err(error!(
                        "{evidence}, and its host {} is outside --limit, so nothing was run",
                        host.name
                    )
                    .hint("widen the limit, or narrow the plan with -target"));
                }
                Fate::Goes(evidence) => {
                    removals.insert(Machine::of(host), self.removal(host, &evidence));
                    self.going.insert(index, Reason::Plan(evidence));
                }
                Fate::Forgotten(evidence) => {
                    removals.insert(Machine::of(host), self.removal(host, &evidence));
                    self.going.remove(&index);
                }
                Fate::Unknown { why, may_be_replaced } if in_limit[index] && !host.has_left => {
                    unknown.push(UnknownFate { host: index, why, may_be_replaced });
                }
                Fate::Unknown { .. } | Fate::Stays => {}
            }
        }
        for (index, reason) in &self.going {
            self.fleet.hosts[*index].has_vanished =
                matches!(reason, Reason::Plan(evidence) if evidence.action == Action::DeletedElsewhere);
        }
        self.refuse_to_guess(unknown, store)
    }

    /// A host that only state knows is ours if the plan has its machine.
    fn adopt_strangers_in(&mut self, plan: &SavedPlan) {
        let is_in_plan = |SavedHost { description: host, .. }: &SavedHost| {
            let (id, is_from_terraform) = (host.id.as_deref(), host.is_from_terraform);
            let subject = Subject { name: &host.name, id, address: &host.address, outputs: &[], is_from_terraform };
            matches!(plan.fate(&subject), Fate::Goes(_) | Fate::Forgotten(_))
        };
        let project = self.project;
        self.fleet.adopt_strangers(is_in_plan, &project.inventory, &project.source.folder, &project.connection);
    }

    /// Not knowing matters only to a host with hooks to run, or with records that a new machine must not have.
    fn refuse_to_guess(&mut self, mut unknown: Vec<UnknownFate>, store: &Store) -> Result<()> {
        if unknown.is_empty() {
            return Ok(());
        }
        let mut is_unknown = vec![false; self.fleet.hosts.len()];
        for fate in &unknown {
            is_unknown[fate.host] = true;
        }
        self.recall(store)?;
        let with_hooks = self.hosts_with_hooks(&is_unknown, store)?;
        let hosts = &self.fleet.hosts;
        let has_records = |host: &FleetHost| host.saved.is_some() && !host.is_leaving();
        unknown
            .retain(|fate| with_hooks.contains(&fate.host) || (fate.may_be_replaced && has_records(&hosts[fate.host])));
        let Some(first) = unknown.first() else { return Ok(()) };
        let names: Vec<_> = unknown.iter().map(|fate| hosts[fate.host].name.as_str()).collect();
        Err(cannot_tell(&names, &first.why))
    }

    fn removal(&self, host: &FleetHost, evidence: &Evidence) -> Removal {
        let host = host.identity();
        Removal {
            name: host.name.to_owned(),
            id: host.id.map(str::to_owned),
            address: host.address.to_owned(),
            port: host.port,
            lineage: self.project.source.snapshot().and_then(|snapshot| snapshot.lineage.clone()),
            resource: evidence.resource.clone(),
            kind: evidence.kind.clone(),
            resource_id: evidence.resource_id.clone(),
            is_forgotten: evidence.action == Action::Forget,
        }
    }
}

/// `why` is of the first host.
fn cannot_tell(hosts: &[&str], why: &str) -> Error {
    let limit = crate::text::quote(&hosts.join(",")).into_owned();
    let likewise =
        if hosts.len() > 1 { format!(". Likewise {}", crate::text::fold_names(&hosts[1..])) } else { String::new() };
    error!("cannot tell whether the plan removes {}: {why}{likewise}. Nothing was run", hosts[0])
        .hint("give each host its machine's `id`, in the output or in inventory.yml")
        .also_hint(format!(
            "or, if they go, run `landfall destroy --limit {limit}` first; if they stay, leave them out with --limit"
        ))
}
