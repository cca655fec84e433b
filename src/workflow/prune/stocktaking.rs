//! Finds the things that no playbook claims any more. It touches no host, and writes nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::changes::ThingChanges;
use super::neighbours::{Neighbours, TheirClaims};
use crate::action::{ClaimedThings, ThingKey, ThingKind, Unclaimed};
use crate::connection::Connection;
use crate::diagnostic::Result;
use crate::digest::Key;
use crate::lifecycle::{HostId, HostSet, Rows, public_settings};
use crate::plan::{Decider, HostClaims, Intent, Moves, Plan, PruneItem, Stock, StockReport};
use crate::playbook::TaskKey;
use crate::run::Logins;
use crate::state::{self, Claimer, Store};
use crate::workflow::deployment::Deployment;

/// One playbook's, on some of its hosts.
pub struct Stocktaking<'a> {
    pub deployment: &'a Deployment<'a>,
    pub plan: &'a Plan<'a>,
    pub hosts: &'a HostSet,
    /// Those whose steps have all had their turns, or are taken to.
    pub finished: &'a HostSet,
    /// The departed hosts whose hooks are taken to have run.
    pub leaving: &'a HostSet,
    pub moves: &'a Moves,
    pub rows: &'a Rows,
    /// For the hosts' keys.
    pub logins: &'a Logins,
}

/// For each host, the newest first.
pub type PruneItems = BTreeMap<HostId, Vec<PruneItem>>;

/// What this playbook no longer claims on one host.
struct Dropped {
    host: HostId,
    report: StockReport,
    /// The settings of its steps there.
    overlays: Vec<Connection>,
}

/// What any playbook claims by name on one host.
struct AllClaims {
    host: HostId,
    of_today: ClaimedThings,
    /// With the name of each playbook whose file is missing.
    of_missing: Vec<(String, ClaimedThings)>,
}

impl AllClaims {
    /// For a thing that this playbook has dropped. `None` where it is not even listed.
    fn intent_for(
        &self,
        thing: &ThingKey,
        claimer: &Claimer,
        of_others: &TheirClaims,
    ) -> Option<Intent> {
        if self.of_today.is_only_needed_user(thing) {
            return Some(Intent::Keep(
                "a task names it as an owner, or runs as it".into(),
            ));
        }
        if self.of_today.cover(thing) {
            return None;
        }
        for (playbook, claimed) in &self.of_missing {
            if claimed.cover(thing) {
                let why = format!(
                    "{playbook}, which is missing, claims it (see `state forget --playbook`)"
                );
                return Some(Intent::Keep(why));
            }
        }
        if of_others.may_claim(self.host, thing, claimer) {
            return None;
        }
        Some(Intent::Remove)
    }
}

impl Stocktaking<'_> {
    /// `decider` has what is known of results.
    pub fn take(
        &self,
        decider: &mut Decider,
        neighbours: &Neighbours,
        store: &Store,
    ) -> Result<(ThingChanges, PruneItems)> {
        let (changes, dropped) = self.compare(decider, neighbours, store)?;
        let items = self.unclaimed(dropped, neighbours, &changes, store)?;
        Ok((changes, items))
    }

    fn compare(
        &self,
        decider: &mut Decider,
        neighbours: &Neighbours,
        store: &Store,
    ) -> Result<(ThingChanges, Vec<Dropped>)> {
        let rows = self.rows;
        let absent_rows = self.rows_of_absent_hosts(store)?;
        let is_limited = self.deployment.project.options.limit.is_some();
        let mut changes = ThingChanges::default();
        let mut all_dropped = Vec::new();
        for &host in self.hosts {
            let Some(&row) = rows.get(&host) else {
                continue;
            };
            let is_out_of_sight = |claimer: &Claimer| match claimer.delegating_host {
                Some(row) if absent_rows.contains(&row) => true,
                // Within a limit there may be no host to run its reload.
                Some(_) if is_limited && !self.is_of_present_host(host, claimer) => true,
                _ => self.is_left_out(host, claimer),
            };
            let claims = decider.claims_on(host, self.finished, rows);
            let mut report = self
                .stock(host, row, neighbours, store)?
                .compare(&claims, is_out_of_sight);
            changes.extend(row, std::mem::take(&mut report.changes));
            // Rendering every command for this is not worth it otherwise.
            if !report.unclaimed.is_empty() {
                let mut logins = HostClaims::default();
                let overlays = decider.add_logins(host, rows, &mut logins);
                report.claimed.extend(logins.claimed());
                all_dropped.push(Dropped {
                    host,
                    report,
                    overlays,
                });
            }
        }
        Ok((changes, all_dropped))
    }

    fn stock(
        &self,
        host: HostId,
        row: i64,
        neighbours: &Neighbours,
        store: &Store,
    ) -> Result<Stock> {
        let mut own = store.things(row)?;
        let mut renamed = Vec::new();
        if !self.moves.is_empty() {
            for (key, thing) in &mut own {
                if let Some(task) = self.new_name_of(host, &thing.claimer) {
                    thing.claimer.task = task;
                    renamed.push(key.clone());
                }
            }
        }
        let host_key = self.logins.host_key(&self.deployment.fleet[host]);
        Ok(Stock {
            own,
            renamed,
            created_by_others: neighbours.created_on(host, host_key, store)?,
        })
    }

    /// A deleted task has no record that could move, so it goes where the rest of its group has.
    fn new_name_of(&self, target: HostId, claimer: &Claimer) -> Option<TaskKey> {
        let host = host_of(claimer, target, self.rows)?;
        let moves = self.moves.get(&host)?;
        if let Some(task) = moves.get(&claimer.task) {
            return Some(task.clone());
        }
        if self.plan.cause_of(host, &claimer.task).is_some() {
            return None;
        }
        let names = moves
            .iter()
            .filter_map(|(old, new)| claimer.task.renamed_along_with(old, new));
        names
            .filter(|task| self.plan.cause_of(host, task).is_some())
            .min_by_key(TaskKey::to_string)
    }

    fn is_of_present_host(&self, target: HostId, claimer: &Claimer) -> bool {
        let host = host_of(claimer, target, self.rows);
        host.is_some_and(|host| !self.deployment.fleet[host].has_left)
    }

    /// Whether `--only` or `--skip` leaves its task out. One that the playbook has lost counts as left out.
    fn is_left_out(&self, host: HostId, claimer: &Claimer) -> bool {
        if self.plan.context.choice.is_everything() {
            return false;
        }
        let step = host_of(claimer, host, self.rows)
            .and_then(|host| self.plan.step_of(host, &claimer.task));
        step.is_none_or(|step| self.plan.is_left_out(step))
    }

    /// What such a host has had done elsewhere stays until its hooks have run, or it is forgotten.
    fn rows_of_absent_hosts(&self, store: &Store) -> Result<HashSet<i64>> {
        let fleet = &self.deployment.fleet;
        let mut rows = HashSet::from_iter(fleet.unaccounted.iter().map(|saved| saved.row));
        if fleet.departed().next().is_some() {
            let stored = store.hosts(&self.deployment.scope)?;
            let stored: HashSet<_> = stored.iter().map(|saved| saved.row).collect();
            let departed = fleet.departed().filter(|host| !self.leaving.contains(host));
            let departed = departed.filter_map(|host| fleet[host].row());
            rows.extend(departed.filter(|row| stored.contains(row)));
        }
        Ok(rows)
    }

    /// Of what is `dropped`, that which no other playbook or host claims either.
    fn unclaimed(
        &self,
        dropped: Vec<Dropped>,
        neighbours: &Neighbours,
        changes: &ThingChanges,
        store: &Store,
    ) -> Result<PruneItems> {
        let hosts = HostSet::from_iter(dropped.iter().map(|it| it.host));
        let mut of_others = neighbours.claims_on(&hosts, changes, store)?;
        let mut items = PruneItems::new();
        for dropped in dropped {
            let host = dropped.host;
            let of_host = self.items_of(dropped, &mut of_others, &store.key())?;
            if !of_host.is_empty() {
                items.insert(host, of_host);
            }
        }
        Ok(items)
    }

    fn items_of(
        &self,
        dropped: Dropped,
        of_others: &mut TheirClaims,
        key: &Key,
    ) -> Result<Vec<PruneItem>> {
        let Dropped {
            host,
            report,
            overlays,
        } = dropped;
        let context = self.plan.context;
        let mut claimed = report.claimed;
        claimed.extend(of_others.take_claimed(host));
        let mut all = claimed.clone();
        let mut claims = AllClaims {
            host,
            of_today: ClaimedThings::new(claimed),
            of_missing: Vec::new(),
        };
        for (playbook, things) in of_others.take_of_missing_playbooks(host) {
            all.extend(things.clone());
            claims
                .of_missing
                .push((playbook, ClaimedThings::new(things)));
        }
        let all = Arc::new(ClaimedThings::new(all));
        let all_logins = self.logins_on(host, &overlays);

        let mut listed = Vec::new();
        for (thing, saved) in report.unclaimed {
            let Some(mut intent) = claims.intent_for(&thing, &saved.claimer, of_others) else {
                continue;
            };
            let connection = self.overlay_of(&thing, &saved.claimer, &overlays, key)?;
            if context.route_of(&connection, key) != thing.route {
                intent = Intent::Keep("no task has the `connection` by which it was made".into());
            }
            let unclaimed = Unclaimed {
                thing,
                content: saved.content.clone(),
                detail: saved.detail.clone(),
                age_in_seconds: saved.created_at.map(|then| state::now() - then),
                login: context.login_on(host, &connection),
                fingerprint_key: key.clone(),
                all_logins: all_logins.clone(),
                others: all.clone(),
                packages: Vec::new(),
            };
            listed.push(PruneItem {
                unclaimed,
                saved,
                connection,
                intent,
            });
        }
        introduce_packages(&mut listed);
        Ok(listed)
    }

    /// The users that the host's own settings name, and those of its steps.
    fn logins_on(&self, host: HostId, overlays: &[Connection]) -> Arc<[String]> {
        let mut logins = BTreeSet::new();
        for overlay in overlays.iter().chain([&Connection::default()]) {
            logins.extend(self.plan.context.login_on(host, overlay));
        }
        logins.into_iter().collect()
    }

    /// State keeps no secret. A step of today with the same route and other settings supplies it.
    fn overlay_of(
        &self,
        thing: &ThingKey,
        claimer: &Claimer,
        of_today: &[Connection],
        key: &Key,
    ) -> Result<Connection> {
        let context = self.plan.context;
        let folder = context.folder;
        let is_same = |overlay: &&Connection| {
            public_settings(overlay, folder) == claimer.connection
                && context.route_of(overlay, key) == thing.route
        };
        let most_settings = |overlay: &&Connection| overlay.settings().count();
        if let Some(overlay) = of_today.iter().filter(is_same).max_by_key(most_settings) {
            return Ok(overlay.clone());
        }
        let mut overlay = Connection::default();
        for (setting, value) in &claimer.connection {
            overlay.insert(*setting, value, folder, None)?;
        }
        Ok(overlay)
    }
}

/// Tells each package of those that are to go from the same machine.
fn introduce_packages(items: &mut [PruneItem]) {
    let mut packages = Vec::from_iter(items.iter_mut());
    packages.retain(|item| item.key().kind == ThingKind::Package && item.is_to_go());
    let keys = Vec::from_iter(packages.iter().map(|item| item.key().clone()));
    for item in packages {
        let on_same_machine = keys.iter().filter(|key| key.route == item.key().route);
        item.unclaimed.packages = on_same_machine.map(|key| key.name.clone()).collect();
    }
}

/// The host of the step that has claimed a thing on `target`.
pub fn host_of(claimer: &Claimer, target: HostId, rows: &Rows) -> Option<HostId> {
    let Some(row) = claimer.delegating_host else {
        return Some(target);
    };
    rows.iter()
        .find(|(_, own)| **own == row)
        .map(|(host, _)| *host)
}
