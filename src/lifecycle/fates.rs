//! Puts each host of a fleet to Terraform's plan, and stops where the answer is unknown.

use super::fleet::Fleet;
use super::going::{Going, PlaybookRole, Reason};
use super::host::{FleetHost, HostId, HostSet};
use crate::diagnostic::{Error, Result, error};
use crate::inventory::Origins;
use crate::state::SavedHost;
use crate::terraform::{Evidence, Fate, PlanIndex, Subject};
use crate::text::{fold_names, quote};

/// What a plan does to a fleet.
#[derive(Default)]
pub struct Fates {
    pub going: Going,
    /// The hosts whose machines it deletes or lets go of.
    pub removed: Vec<(HostId, Evidence)>,
    unknown: Vec<UnknownFate>,
}

struct UnknownFate {
    host: HostId,
    why: String,
    may_be_replaced: bool,
}

/// A host that only state knows is ours if the plan has its machine.
pub fn is_in_plan(plan: &PlanIndex, origins: &Origins, saved: &SavedHost) -> bool {
    let host = &saved.description;
    if origins.is_of_other_root(&host.origin) {
        return false;
    }
    let subject = Subject {
        name: &host.name,
        id: host.id.as_deref(),
        address: &host.address,
        outputs: &[],
        is_from_terraform: host.is_from_terraform,
    };
    matches!(plan.fate(&subject), Fate::Goes(_) | Fate::Forgotten(_))
}

impl Fates {
    /// `departed` are the hosts whose hooks are owed already.
    pub fn of(
        fleet: &Fleet,
        role: PlaybookRole,
        in_limit: &HostSet,
        departed: Going,
        plan: &PlanIndex,
        origins: &Origins,
    ) -> Result<Self> {
        let mut fates = Self {
            going: departed,
            ..Self::default()
        };
        for (id, host) in fleet.iter() {
            // It may have moved, and another machine may have its old address.
            if fleet.undecided.contains_key(&id) && host.has_left && host.id.is_none() {
                continue;
            }
            // Another playbook owes hooks only to the hosts that it was applied to.
            if role != PlaybookRole::Given && host.saved.is_none() {
                continue;
            }
            if host.is_the_local_host() {
                let leaves_nothing =
                    plan.destroys_everything() && !origins.is_any_other_root_left();
                if leaves_nothing && in_limit.contains(&id) {
                    fates.going.insert(id, Reason::Teardown);
                }
                continue;
            }
            if host.has_left && host.id.as_ref().is_some_and(|it| plan.brings_back(it)) {
                fates.going.remove(&id);
                continue;
            }
            if origins.is_of_other_root(&host.origin) {
                continue;
            }
            match plan.fate(&subject(host)) {
                Fate::Goes(evidence) if !in_limit.contains(&id) => {
                    return Err(error!(
                        "{evidence}, and its host {} is outside --limit, so nothing was run",
                        host.name
                    )
                    .hint("widen the limit, or narrow the plan with -target"));
                }
                Fate::Goes(evidence) => {
                    fates.going.insert(id, Reason::Plan(evidence.clone()));
                    fates.removed.push((id, evidence));
                }
                Fate::Forgotten(evidence) => {
                    fates.going.remove(&id);
                    fates.removed.push((id, evidence));
                }
                Fate::Unknown {
                    why,
                    may_be_replaced,
                } if in_limit.contains(&id) && !host.has_left => {
                    fates.unknown.push(UnknownFate {
                        host: id,
                        why,
                        may_be_replaced,
                    });
                }
                Fate::Unknown { .. } | Fate::Stays => {}
            }
        }
        Ok(fates)
    }

    pub fn unknown(&self) -> HostSet {
        self.unknown.iter().map(|fate| fate.host).collect()
    }

    /// Not knowing matters only to a host with hooks to run, or with records that a new machine
    /// must not have.
    pub fn refuse_to_guess(&self, fleet: &Fleet, with_hooks: &HostSet) -> Result<()> {
        let matters = |fate: &&UnknownFate| {
            let host = &fleet[fate.host];
            let has_records = host.saved.is_some() && !host.hooks_have_started();
            with_hooks.contains(&fate.host) || (fate.may_be_replaced && has_records)
        };
        let at_stake: Vec<_> = self.unknown.iter().filter(matters).collect();
        let Some(first) = at_stake.first() else {
            return Ok(());
        };
        let names: Vec<_> = at_stake
            .iter()
            .map(|fate| fleet[fate.host].name.as_str())
            .collect();
        Err(cannot_tell(&names, &first.why))
    }
}

fn subject(host: &FleetHost) -> Subject<'_> {
    Subject {
        name: &host.name,
        id: host.id.as_deref(),
        address: &host.address,
        outputs: &host.outputs,
        is_from_terraform: host.is_from_terraform,
    }
}

/// `why` is of the first host.
fn cannot_tell(hosts: &[&str], why: &str) -> Error {
    let limit = quote(&hosts.join(",")).into_owned();
    let mut problem = format!("cannot tell whether the plan removes {}: {why}", hosts[0]);
    if hosts.len() > 1 {
        problem += &format!(". Likewise {}", fold_names(&hosts[1..]));
    }
    error!("{problem}. Nothing was run")
        .hint("give each host its machine's `id`, in the output or in inventory.yml")
        .also_hint(format!(
            "or, if they go, run `landfall destroy --limit {limit}` first; \
             if they stay, leave them out with --limit"
        ))
}
