//! Makes the items of a prune out of what one playbook has dropped, as far as nobody else claims it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::changes::ThingChanges;
use super::neighbours::{Neighbours, TheirClaims};
use super::stocktaking::Stocktaking;
use crate::action::{ClaimedThings, ThingKey, ThingKind, Unclaimed};
use crate::connection::Connection;
use crate::diagnostic::Result;
use crate::digest::Key;
use crate::lifecycle::{HostId, HostSet, public_settings};
use crate::plan::{Intent, PruneItem, StockReport};
use crate::state::{self, Claimer, Store};

/// For each host, the newest first.
pub type PruneItems = BTreeMap<HostId, Vec<PruneItem>>;

/// What this playbook no longer claims on one host.
pub(super) struct Dropped {
    pub host: HostId,
    pub report: StockReport,
    /// The settings of its steps there.
    pub overlays: Vec<Connection>,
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
    /// Of what is `dropped`, that which no other playbook or host claims either.
    pub(super) fn unclaimed(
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
