//! A playbook's life on a fleet: its records, and who has moved or left since they were made.
//! `plan`, `apply`, `destroy` and `tf` all start here.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::adhoc;
use super::hooks::{Going, Reason};
use super::job::Job;
use super::project::Doors;
use super::project::Project;
use super::validate::check;
use crate::diagnostic::Result;
use crate::inventory::pair;
use crate::plan::{Context, Fleet, FleetHost, Ledger, Plan, Recognition, Rewrite};
use crate::playbook::Playbook;
use crate::run::Patience;
use crate::state::{SavedHost, Scope, Store};

pub struct Lifecycle<'a> {
    pub project: &'a Project<'a>,
    playbook: Arc<Playbook>,
    pub role: PlaybookRole,
    pub scope: Scope,
    pub fleet: Fleet,
    /// Hosts of which it is not known whether they have moved or been replaced, and why.
    pub undecided: HashMap<usize, String>,
    pub going: Going,
    /// Each host's row in state once its hooks have been run, which may have added it.
    pub hook_rows: crate::plan::Rows,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PlaybookRole {
    /// The playbook that the command was given.
    Given,
    /// Another that was applied to the same hosts, and is here only for its hooks.
    Other,
    /// Likewise, but only its saved hooks are left: its file is gone, or goes with another inventory.
    SavedOnly,
}

impl<'a> Lifecycle<'a> {
    pub fn begin(project: &'a Project<'a>, playbook: &Arc<Playbook>, path: &Path, job: &mut Job) -> Result<Self> {
        let scope = project.scope(&job.store, path)?;
        for other in project.scopes(&job.store, None)? {
            if scope.is_new() && !project.playbook_path(&other).exists() {
                job.notice(&format!(
                    "warning: state is kept by playbook, and holds records for {}, which is gone: if that was renamed, its tasks run again",
                    other.playbook
                ));
            }
        }
        let fleet = project.fleet(job.store.hosts(&scope)?, &[]);
        Ok(Self::new(project, playbook.clone(), PlaybookRole::Given, scope, fleet))
    }

    fn new(project: &'a Project<'a>, playbook: Arc<Playbook>, role: PlaybookRole, scope: Scope, fleet: Fleet) -> Self {
        let (undecided, going, hook_rows) = Default::default();
        Self { project, playbook, role, scope, fleet, undecided, going, hook_rows }
    }

    /// The other playbooks in this state that hold hosts of the same Terraform state or inventory.
    pub fn others(&self, store: &Store) -> Result<Vec<Self>> {
        let project = self.project;
        let of_this_source: Vec<_> = project.scopes(store, None)?.iter().map(|scope| scope.id).collect();
        let mut others = Vec::new();
        for scope in store.scopes()?.into_iter().filter(|scope| scope.id != self.scope.id) {
            let saved = store.hosts(&scope)?;
            let has_same_origin = |host: &SavedHost| {
                host.description.origin.is_some() && host.description.origin == project.inventory.origin
            };
            let is_of_this_source = of_this_source.contains(&scope.id);
            if saved.is_empty() || !(is_of_this_source || saved.iter().any(has_same_origin)) {
                continue;
            }
            let path = project.playbook_path(&scope);
            let (playbook, role) = if is_of_this_source && path.exists() {
                let needed = |failure: crate::diagnostic::Error| {
                    failure.context(format!("{} may have hooks for hosts that go", scope.playbook))
                };
                (Playbook::load(&path).map_err(needed)?, PlaybookRole::Other)
            } else {
                (
                    Playbook::compile(Vec::new(), crate::playbook::Folder::new(crate::text::folder_of(&path)))?,
                    PlaybookRole::SavedOnly,
                )
            };
            let moved = self.moved_since(&saved);
            others.push(Self::new(project, Arc::new(playbook), role, scope, project.fleet(saved, &moved)));
        }
        Ok(others)
    }

    /// Pairs our hosts with the rows of another playbook that last saw them at another address.
    fn moved_since(&self, theirs: &[SavedHost]) -> Vec<(usize, i64)> {
        let mut moved = Vec::new();
        for (index, host) in self.fleet.hosts[..self.fleet.local].iter().enumerate() {
            let Some(key) = host.saved.as_ref().and_then(|saved| saved.host_key.as_ref()) else { continue };
            if host.id.is_some() || theirs.iter().any(|saved| saved.description.identity().is_same(&host.identity())) {
                continue;
            }
            let is_it =
                |saved: &&SavedHost| saved.host_key.as_ref() == Some(key) && saved.description.name == host.name;
            moved.extend(theirs.iter().find(is_it).map(|saved| (index, saved.row)));
        }
        moved
    }

    /// Another playbook may have been applied with variables that give other hosts. So its own
    /// comparison with the inventory proves nothing, and only ours counts.
    pub fn departed_also_from(&self, other: &Self) -> Going {
        let has_left = self.going.iter().filter(|(_, reason)| **reason == Reason::HasLeft);
        let ours: Vec<_> = has_left.map(|(host, _)| self.fleet.hosts[*host].identity()).collect();
        let departed = other.fleet.departed();
        let theirs: Vec<_> = other.fleet.hosts[departed.clone()].iter().map(|host| host.identity()).collect();
        let also_ours = departed.zip(pair(&theirs, &ours)).filter(|(_, ours)| ours.is_some());
        also_ours.map(|(host, _)| (host, Reason::HasLeft)).collect()
    }

    pub fn context(&self) -> Context<'_> {
        let mut context = self.project.context(&self.fleet, &self.playbook, &self.scope.groups);
        context.is_other_playbook = self.role != PlaybookRole::Given;
        context.hosts_may_be_absent |= context.is_other_playbook;
        context
    }

    pub fn in_limit(&self) -> Result<Vec<bool>> {
        self.project.in_limit(&self.context())
    }

    pub fn ledger(&self, context: &Context, store: &Store) -> Result<(Ledger, Recognition)> {
        let mut ledger = Ledger::load(&self.fleet, store, &self.scope)?;
        let recognition = ledger.recognise(context, store.key())?;
        Ok((ledger, recognition))
    }

    pub fn doors(&self, store: &Store, manner: Patience) -> Result<Doors> {
        self.project.doors(&self.fleet, Some(store), manner)
    }

    /// A new host and a departed one are one machine if its pinned key answers at the new address.
    /// `check_first` runs before any host is asked.
    pub fn find_moved(&mut self, job: &mut Job, check_first: impl FnOnce(&Self, &Store) -> Result<()>) -> Result<()> {
        let (hosts, in_limit) = (&self.fleet.hosts, self.in_limit()?);
        let keyed = || {
            hosts[self.fleet.departed()]
                .iter()
                .filter_map(|host| host.saved.as_ref().filter(|saved| saved.host_key.is_some()))
        };
        let could_be = |host: &FleetHost, old: &SavedHost| {
            host.saved.is_none() && !host.connection.is_local() && (host.id.is_none() || old.description.id.is_none())
        };
        let candidates: Vec<_> =
            (0..self.fleet.local).filter(|index| keyed().any(|old| could_be(&hosts[*index], old))).collect();
        if candidates.is_empty() {
            return Ok(());
        }
        check_first(self, &job.store)?;
        let namesake = |index: usize| {
            hosts[index].replaces.filter(|old| {
                hosts[*old].saved.as_ref().is_some_and(|old| old.host_key.is_some() && could_be(&hosts[index], old))
            })
        };
        let mut doors = self.doors(&job.store, job.patience())?;
        // Only a host that has taken a departed one's name is worth waiting for.
        let asked = candidates.iter().copied().filter(|index| in_limit[*index]);
        let (namesakes, rest): (Vec<_>, Vec<_>) = asked.partition(|index| namesake(*index).is_some());
        adhoc::touch(self.project, job, &self.fleet, &mut doors, &namesakes)?;
        doors.logins.patience = Patience::Short;
        adhoc::touch(self.project, job, &self.fleet, &mut doors, &rest)?;
        let (mut moved, mut unsure) = (Vec::<(usize, i64)>::new(), Vec::new());
        for index in candidates {
            let key = doors.logins.host_key(&hosts[index]);
            let mut same: Vec<_> = keyed()
                .filter(|old| {
                    old.host_key == key && could_be(&hosts[index], old) && moved.iter().all(|(_, row)| *row != old.row)
                })
                .collect();
            same.sort_by_key(|old| old.description.name != hosts[index].name);
            moved.extend(same.first().map(|old| (index, old.row)));
            unsure.extend(namesake(index).filter(|_| key.is_none()).map(|_| index));
        }
        self.fleet = self.project.fleet(job.store.hosts(&self.scope)?, &moved);
        for index in unsure {
            let host = &self.fleet.hosts[index];
            let why = format!(
                "{} was not reached at its new address {}, so it is not known whether it has moved or been replaced",
                host.name, host.address
            );
            self.undecided.extend(std::iter::once(index).chain(host.replaces).map(|host| (host, why.clone())));
        }
        Ok(())
    }

    /// The hosts that have left, as far as this run may act on that.
    pub fn departed(&self) -> Result<Going> {
        let in_limit = self.in_limit()?;
        let departed = self.fleet.departed().filter(|index| in_limit[*index] && !self.undecided.contains_key(index));
        Ok(departed.map(|index| (index, Reason::HasLeft)).collect())
    }

    /// Checks the create-time steps before something else touches a host.
    pub fn check_create(&self, _store: &Store) -> Result<()> {
        let context = self.context();
        check(
            &Plan::create(&context, &self.in_limit()?, &Ledger::empty(&self.fleet))?,
            &self.project.logins(Patience::Short),
        )
    }

    pub fn describe(&self, plan: &Plan, doors: &Doors, index: usize, hooks: Option<String>) -> SavedHost {
        let host = &self.fleet.hosts[index];
        SavedHost {
            row: host.row().unwrap_or(0),
            description: host.describe(&self.project.inventory, plan.plays_of(index), &self.project.source.folder),
            host_key: doors.logins.host_key(host),
            hooks,
            is_leaving: false,
        }
    }
}

pub fn save_rewrites(store: &mut Store, fleet: &Fleet, rewrites: &[Rewrite]) -> Result<()> {
    for Rewrite { host, key, record } in rewrites {
        if let Some(row) = fleet.hosts[*host].row() {
            store.save_record(row, key, record.as_ref())?;
        }
    }
    Ok(())
}
