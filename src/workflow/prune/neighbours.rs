//! Who else may claim a thing on a machine: the other playbooks in this state, and the hosts that
//! are the same machine under another name.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::changes::ThingChanges;
use crate::action::{ClaimedThing, ThingKey, ThingKind};
use crate::connection::Key;
use crate::diagnostic::Result;
use crate::lifecycle::{Fleet, HostId, HostSet, PlaybookRole, public_settings};
use crate::plan::{Context, Decider, HostClaims, Plan, Purpose};
use crate::playbook::Choice;
use crate::state::{Claimer, SavedHost, Store, ThingStatus, Things};
use crate::workflow::deployment::Deployment;
use crate::workflow::invocation::Pruning;

pub struct Neighbours<'a> {
    given: &'a Deployment<'a>,
    pruning: Pruning,
    /// Each of our hosts, as the other playbooks have saved it.
    in_other_playbooks: HashMap<HostId, Vec<SavedHost>>,
}

/// What they claim on some of our hosts.
pub struct TheirClaims<'a> {
    given: &'a Deployment<'a>,
    /// As of their last applies.
    saved: HashMap<HostId, Vec<ClaimedThing>>,
    /// Likewise, by the name of each playbook whose file is missing.
    of_missing: HashMap<HostId, BTreeMap<String, Vec<ClaimedThing>>>,
    /// As their playbooks are now.
    written: HashMap<HostId, Vec<HostClaims>>,
    on_this_machine: HashSet<LocalThing>,
}

/// A thing that a `local` connection reaches. Any number of hosts may have one.
#[derive(PartialEq, Eq, Hash)]
struct LocalThing {
    kind: ThingKind,
    name: String,
    part: String,
    /// For a relative path.
    home: Option<String>,
}

type Settings = BTreeMap<Key, String>;

impl LocalThing {
    /// `None` where it is on another machine.
    fn of(thing: &ThingKey, of_host: &Settings, claimer: &Claimer) -> Option<Self> {
        let setting = |key| claimer.connection.get(&key).or(of_host.get(&key));
        if setting(Key::Type)? != "local" {
            return None;
        }
        let home = if thing.is_relative() {
            setting(Key::Home)
        } else {
            None
        };
        Some(Self {
            kind: thing.kind,
            name: thing.name.clone(),
            part: thing.part.clone(),
            home: home.cloned(),
        })
    }
}

impl<'a> Neighbours<'a> {
    pub fn find(given: &'a Deployment<'a>, pruning: Pruning, store: &Store) -> Result<Self> {
        let own = &given.scope;
        let mut in_other_playbooks = HashMap::<_, Vec<_>>::new();
        for scope in store.scopes()? {
            if (&scope.source, &scope.playbook) == (&own.source, &own.playbook) {
                continue;
            }
            let fleet = given.project.fleet(store.hosts(&scope)?);
            for host in fleet.present() {
                let saved = fleet[host].saved.clone();
                in_other_playbooks.entry(host).or_default().extend(saved);
            }
        }
        Ok(Self {
            given,
            pruning,
            in_other_playbooks,
        })
    }

    /// In our own `row`, and in every other playbook, which might else take it for its own.
    pub fn forget_thing(
        &self,
        host: HostId,
        row: i64,
        key: &ThingKey,
        store: &mut Store,
    ) -> Result<()> {
        for row in self.rows_of(host).chain([row]) {
            store.save_thing(row, key, None)?;
        }
        Ok(())
    }

    fn rows_of(&self, host: HostId) -> impl Iterator<Item = i64> {
        self.saved_as(host).map(|saved| saved.row)
    }

    fn saved_as(&self, host: HostId) -> impl Iterator<Item = &SavedHost> {
        self.in_other_playbooks.get(&host).into_iter().flatten()
    }

    /// What other playbooks have created on the machine that has this key.
    pub fn created_on(
        &self,
        host: HostId,
        host_key: Option<String>,
        store: &Store,
    ) -> Result<Things> {
        let mut things = Things::new();
        for saved in self
            .saved_as(host)
            .filter(|saved| saved.host_key == host_key)
        {
            let all = store.things(saved.row)?.into_iter();
            things.extend(all.filter(|(_, thing)| thing.created.is_some()));
        }
        Ok(things)
    }

    /// `changes` have yet to be stored.
    pub fn claims_on(
        &self,
        hosts: &HostSet,
        changes: &ThingChanges,
        store: &Store,
    ) -> Result<TheirClaims<'a>> {
        let mut claims = TheirClaims {
            given: self.given,
            saved: HashMap::new(),
            of_missing: HashMap::new(),
            written: HashMap::new(),
            on_this_machine: HashSet::new(),
        };
        if hosts.is_empty() {
            return Ok(claims);
        }
        self.add_saved(hosts, changes, store, &mut claims)?;
        match self.add_written(hosts, store, &mut claims) {
            Err(failure) if self.pruning == Pruning::Remove => {
                Err(failure.context("another playbook may claim what would be pruned"))
            }
            // Listing is no reason for a run to fail, and their saved claims still count.
            _ => Ok(claims),
        }
    }

    fn add_saved(
        &self,
        hosts: &HostSet,
        changes: &ThingChanges,
        store: &Store,
        claims: &mut TheirClaims,
    ) -> Result<()> {
        let aliases = Aliases::of(self, hosts);
        for scope in store.scopes()? {
            let project = self.given.project;
            let is_missing =
                project.is_its_source(&scope) && !project.playbook_path(&scope).exists();
            for saved in store.hosts(&scope)? {
                let mut things = changes.things(saved.row, store)?;
                things.retain(|_, thing| thing.status == ThingStatus::Claimed);
                claims.add_local(&saved, &things);
                for host in aliases.same_machine_as(&saved) {
                    let list = if is_missing {
                        let by_playbook = claims.of_missing.entry(host).or_default();
                        by_playbook.entry(scope.playbook.clone()).or_default()
                    } else {
                        claims.saved.entry(host).or_default()
                    };
                    list.extend(things.iter().map(|(key, thing)| thing.as_claimed(key)));
                }
            }
        }
        Ok(())
    }

    /// A task may have been moved to a playbook that has not been applied since.
    fn add_written(&self, hosts: &HostSet, store: &Store, claims: &mut TheirClaims) -> Result<()> {
        let nobody = HostSet::new();
        for other in self.given.others(store)? {
            if other.role != PlaybookRole::Other {
                continue;
            }
            let context = Context {
                choice: Choice::EVERYTHING,
                ..other.context()
            };
            let (ledger, _) = other.ledger(context, store)?;
            let plan = Plan::create(context, &nobody, &ledger)?;
            let mut decider = Decider::new(&plan, ledger, store.key(), Purpose::Preview);
            let rows = other.fleet.rows();
            for &host in hosts {
                let mut written = decider.claims_on(host, &nobody, &rows);
                decider.add_logins(host, &rows, &mut written);
                if let Some(row) = rows.get(&host) {
                    written.trust_saved_claims(store.things(*row)?.values().map(|it| &it.claimer));
                }
                claims.written.entry(host).or_default().push(written);
            }
        }
        Ok(())
    }
}

/// Finds which of our hosts a saved host also is.
struct Aliases<'a> {
    fleet: &'a Fleet,
    by_row: HashMap<i64, Vec<HostId>>,
    by_address: HashMap<(&'a str, u16), Vec<HostId>>,
}

impl<'a> Aliases<'a> {
    fn of(neighbours: &Neighbours<'a>, hosts: &HostSet) -> Self {
        let fleet = &neighbours.given.fleet;
        let mut by_row = HashMap::<_, Vec<_>>::new();
        let mut by_address = HashMap::<_, Vec<_>>::new();
        for &host in hosts {
            for row in neighbours.rows_of(host) {
                by_row.entry(row).or_default().push(host);
            }
            if !fleet[host].connection.is_local() {
                let identity = fleet[host].identity();
                let address = (identity.address, identity.port);
                by_address.entry(address).or_default().push(host);
            }
        }
        Self {
            fleet,
            by_row,
            by_address,
        }
    }

    /// Apart from the host whose own row it is.
    fn same_machine_as(&self, saved: &SavedHost) -> HostSet {
        let address = (saved.description.address.as_str(), saved.description.port);
        let mut same = HostSet::new();
        same.extend(self.by_address.get(&address).into_iter().flatten());
        same.extend(self.by_row.get(&saved.row).into_iter().flatten());
        same.retain(|host| self.fleet[*host].row() != Some(saved.row));
        same
    }
}

impl TheirClaims<'_> {
    fn add_local(&mut self, host: &SavedHost, things: &Things) {
        for (key, thing) in things {
            let local = LocalThing::of(key, &host.description.connection, &thing.claimer);
            self.on_this_machine.extend(local);
        }
    }

    pub fn take_of_missing_playbooks(
        &mut self,
        host: HostId,
    ) -> BTreeMap<String, Vec<ClaimedThing>> {
        self.of_missing.remove(&host).unwrap_or_default()
    }

    pub fn take_claimed(&mut self, host: HostId) -> Vec<ClaimedThing> {
        let mut claimed = self.saved.remove(&host).unwrap_or_default();
        for claims in self.written.get(&host).into_iter().flatten() {
            claimed.extend(claims.claimed());
        }
        claimed
    }

    /// By a claim that `take_claimed` cannot name. `claimer` is the step of ours that last had it.
    pub fn may_claim(&self, host: HostId, thing: &ThingKey, claimer: &Claimer) -> bool {
        let of_host = public_settings(
            &self.given.fleet[host].connection,
            self.given.project.today().folder,
        );
        let local = LocalThing::of(thing, &of_host, claimer);
        let mut written = self.written.get(&host).into_iter().flatten();
        local.is_some_and(|it| self.on_this_machine.contains(&it))
            || written.any(|it| it.may_claim(thing))
    }
}
