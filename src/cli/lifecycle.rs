//! A playbook's life on a fleet: who has left, their hooks, and configuring the rest.
//! `plan`, `apply`, `destroy` and `tf` are each a few calls to this.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::adhoc;
use super::job::Job;
use super::project::Project;
use super::validate::check;
use crate::diagnostic::Result;
use crate::plan::{Context, Ledger, Member, Plan, Recognition, Rewrite, Roster, SavedHooks};
use crate::playbook::Playbook;
use crate::report;
use crate::run::{Doors, Manner, Mode};
use crate::state::{SavedHost, Scope, Store};
use crate::text::fold_names;

pub struct Lifecycle<'a> {
    pub project: &'a Project<'a>,
    pub playbook: &'a Arc<Playbook>,
    pub job: &'a mut Job,
    pub scope: Scope,
    pub roster: Roster,
    /// Members of which it is not known whether they have moved or been replaced, and why.
    pub undecided: HashMap<usize, String>,
}

impl<'a> Lifecycle<'a> {
    pub fn begin(project: &'a Project<'a>, playbook: &'a Arc<Playbook>, path: &Path, job: &'a mut Job) -> Result<Self> {
        let scope = project.scope(&job.store, path)?;
        for other in
            project.scopes(&job.store, None)?.iter().filter(|other| scope.id == 0 && !project.has_playbook(other))
        {
            job.notice(&format!("warning: state is kept by playbook, and holds records for {}, which is gone: if that was renamed, its tasks run again and its saved hooks do not", other.playbook));
        }
        let roster = project.roster(job.store.hosts(&scope)?, &[]);
        Ok(Self { project, playbook, job, scope, roster, undecided: HashMap::new() })
    }

    pub fn in_limit(&self) -> Result<Vec<bool>> {
        self.project.in_limit(&self.project.context(&self.roster, self.playbook, &self.scope.groups))
    }

    fn ledger(&self, context: &Context) -> Result<(Ledger, Recognition)> {
        let mut ledger = Ledger::load(&self.roster, &self.job.store, &self.scope)?;
        let recognition = ledger.recognise(context, self.job.store.key())?;
        Ok((ledger, recognition))
    }

    fn doors(&self) -> Result<Doors> {
        self.project.doors(
            &self.roster,
            Some(&self.job.store),
            if self.job.is_preview() { Manner::Brisk } else { Manner::Patient },
        )
    }

    /// A new host and a departed one are one machine if its pinned key answers at the new address.
    /// `check_first` runs before any host is asked.
    pub fn find_moved(&mut self, check_first: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let (members, in_limit) = (&self.roster.members, self.in_limit()?);
        let keyed = || {
            members[self.roster.departed()]
                .iter()
                .filter_map(|member| member.saved.as_ref().filter(|saved| saved.host_key.is_some()))
        };
        let could_be = |member: &Member, old: &SavedHost| {
            member.saved.is_none()
                && !member.host.connection.is_local()
                && (member.host.id.is_none() || old.description.id.is_none())
        };
        let candidates: Vec<_> =
            (0..self.roster.local).filter(|index| keyed().any(|old| could_be(&members[*index], old))).collect();
        if candidates.is_empty() {
            return Ok(());
        }
        check_first(self)?;
        let namesake = |index: usize| {
            members[index].replaces.filter(|old| {
                members[*old].saved.as_ref().is_some_and(|old| old.host_key.is_some() && could_be(&members[index], old))
            })
        };
        let mut doors = self.doors()?;
        // Only a host that has taken a departed one's name is worth waiting for.
        for is_namesake in [true, false] {
            let asked: Vec<_> = candidates
                .iter()
                .copied()
                .filter(|index| in_limit[*index] && namesake(*index).is_some() == is_namesake)
                .collect();
            adhoc::touch(self.project, self.job, &self.roster, &mut doors, &asked)?;
            doors.manner = Manner::Brisk;
        }
        let (mut moved, mut unsure) = (Vec::<(usize, i64)>::new(), Vec::new());
        for index in candidates {
            let key = doors.host_key(&members[index]);
            let mut same: Vec<_> = keyed()
                .filter(|old| {
                    old.host_key == key
                        && could_be(&members[index], old)
                        && moved.iter().all(|(_, row)| *row != old.row)
                })
                .collect();
            same.sort_by_key(|old| old.description.name != members[index].host.name);
            moved.extend(same.first().map(|old| (index, old.row)));
            unsure.extend(namesake(index).filter(|_| key.is_none()).map(|_| index));
        }
        self.roster = self.project.roster(self.job.store.hosts(&self.scope)?, &moved);
        for index in unsure {
            let member = &self.roster.members[index];
            let why = format!(
                "{} was not reached at its new address {}, so it is not known whether it has moved or been replaced",
                member.host.name, member.host.address
            );
            self.undecided.extend(std::iter::once(index).chain(member.replaces).map(|member| (member, why.clone())));
        }
        Ok(())
    }

    /// The members that have left, as far as this run may act on that.
    pub fn departed(&self) -> Result<Vec<bool>> {
        let has_left = |(index, in_limit): (usize, bool)| {
            in_limit && self.roster.members[index].has_left && !self.undecided.contains_key(&index)
        };
        Ok(self.in_limit()?.into_iter().enumerate().map(has_left).collect())
    }

    /// Lists the hooks of the hosts that are `going`, has them approved, and runs them. `approve`
    /// is told whether there are any. Returns the members whose hooks did not all pass.
    pub fn run_hooks(
        &mut self,
        going: &[bool],
        approve: impl FnOnce(&mut Job, bool) -> Result<()>,
    ) -> Result<Vec<bool>> {
        let mut loaded = HashMap::new();
        for member in self.roster.members.iter_mut().filter(|_| going.contains(&true)) {
            if let Some(digest) = member.saved.as_ref().and_then(|saved| saved.hooks.clone()) {
                if !loaded.contains_key(&digest) {
                    loaded.insert(digest.clone(), self.job.store.hooks::<SavedHooks>(&digest)?.map(Arc::new));
                }
                member.hooks.clone_from(&loaded[&digest]);
            }
        }
        if !going.contains(&true) {
            return approve(self.job, false).map(|()| going.to_vec());
        }
        self.roster.recall(&self.project.inventory, &self.project.source.folder);
        let mut context = self.project.context(&self.roster, self.playbook, &self.scope.groups);
        // A play may name a group that Terraform has yet to make.
        context.hosts_may_be_absent |=
            self.project.source.program.is_some() && self.project.absent == crate::inventory::Absent::IsExpected;
        let ((ledger, recognition), mut doors) = (self.ledger(&context)?, self.doors()?);
        let plan = Plan::destroy(&context, going, &ledger)?;
        check(&plan, &doors)?;
        let has_hooks = plan.steps().next().is_some();
        if !self.job.is_preview() {
            list_hooks(&plan, going, self.job.is_json);
        }
        approve(self.job, has_hooks)?;
        if !has_hooks {
            return Ok(vec![false; going.len()]);
        }
        let mut rows: Vec<_> = self.roster.members.iter().map(Member::row).collect();
        if !self.job.is_preview() {
            let mut scope = self.scope.clone();
            self.job.store.save_scope(&mut scope)?;
            self.job.store.begin_run(&scope, "destroy hooks");
            save_rewrites(&mut self.job.store, &self.roster, &recognition.rewrites)?;
            for member in plan.steps().map(|step| step.member).filter(|member| going[*member]) {
                if rows[member].is_none() {
                    let mut saved = describe(self.project, &plan, &doors, member, None);
                    self.job.store.save_host(&scope, &mut saved)?;
                    rows[member] = Some(saved.row);
                }
            }
            self.job.store.flush()?;
        }
        let tally = self.job.run(&plan, ledger, &mut doors, &rows, &HashMap::new());
        self.scope = self.job.store.scope(&self.scope.source, &self.scope.playbook)?;
        Ok(tally?.is_unfinished)
    }

    /// What state now holds of each member, which a run of hooks may have added to.
    pub fn saved_now(&self) -> Result<Vec<Option<SavedHost>>> {
        let mut hosts: IndexMap<_, _> =
            self.job.store.hosts(&self.scope)?.into_iter().map(|saved| (saved.row, saved)).collect();
        let known: Vec<_> =
            self.roster.members.iter().map(|member| member.row().and_then(|row| hosts.swap_remove(&row))).collect();
        self.roster.strangers.iter().for_each(|stranger| drop(hosts.swap_remove(&stranger.row)));
        let mut added: HashMap<_, _> =
            hosts.into_values().map(|saved| (saved.description.name.clone(), saved)).collect();
        Ok(known
            .into_iter()
            .zip(&self.roster.members)
            .map(|(known, member)| known.or_else(|| added.remove(&member.host.name)))
            .collect())
    }

    /// Runs the hooks of the `departed`, then the create-time tasks.
    pub fn configure(&mut self, departed: &[bool]) -> Result<()> {
        let (mut held, auto_approve) = (self.undecided.clone(), self.project.flags.auto_approve);
        if departed.contains(&true) {
            self.check_create()?;
            let is_unfinished = self.run_hooks(departed, |job, has_hooks| {
                let must_ask = has_hooks && !auto_approve && !job.is_preview();
                if must_ask { report::confirm("Run these destroy hooks?", &|| job.signals.has_come()) } else { Ok(()) }
            })?;
            // One departed host's hook may need the results of another.
            let may_forget = !is_unfinished.contains(&true) && !self.job.is_preview();
            for (index, member) in self.roster.members.iter().enumerate() {
                match &member.saved {
                    Some(saved) if departed[index] && may_forget => self.job.store.forget_host(saved)?,
                    _ if member.replaces.is_some_and(|old| is_unfinished[old]) => drop(
                        held.insert(index, "the destroy hooks of the host that it replaces have not finished".into()),
                    ),
                    _ => {}
                }
            }
        }
        if !self.roster.strangers.is_empty() {
            let names =
                fold_names(&self.roster.strangers.iter().map(|saved| &saved.description.name).collect::<Vec<_>>());
            self.job.notice(&format!("state also holds {names}, which this source cannot be taken to have lost: no hook runs. `landfall state forget` drops them"));
        }
        if self.job.signals.is_stopping() {
            return Ok(());
        }
        let (known_groups, in_limit) = (self.scope.groups.clone(), self.in_limit()?);
        let context = self.project.context(&self.roster, self.playbook, &known_groups);
        let ((mut ledger, recognition), mut doors) = (self.ledger(&context)?, self.doors()?);
        let present: Vec<_> =
            (0..=self.roster.local).filter(|index| in_limit[*index] && !held.contains_key(index)).collect();
        present.iter().filter(|index| self.roster.members[**index].is_leaving()).for_each(|index| ledger.clear(*index));
        let is_at_stake = |member: &usize| present.contains(member) && !self.roster.members[*member].is_leaving();
        if let Some((_, doubt)) = recognition.doubts.iter().find(|(member, _)| is_at_stake(member)) {
            return Err(doubt.clone());
        }
        let plan = Plan::create(&context, &in_limit, &ledger)?;
        check(&plan, &doors)?;
        for cast in plan.plays.iter().filter(|cast| cast.play().hooks().next().is_some()) {
            let was_covered = |member: &&Member| {
                member.saved.as_ref().is_some_and(|saved| saved.description.plays.contains(&cast.play().name))
            };
            let uncovered =
                present.iter().filter(|index| !cast.covers(**index)).map(|index| &self.roster.members[*index]);
            let names: Vec<_> = uncovered.filter(was_covered).map(|member| &member.host.name).collect();
            if !names.is_empty() {
                self.job.notice(&format!(
                    "warning: the play `{}` no longer covers {}, and once this is applied its hooks will not run there",
                    cast.play().name,
                    fold_names(&names)
                ));
            }
        }
        let mut rows: Vec<_> = self.roster.members.iter().map(Member::row).collect();
        if !self.job.is_preview() {
            let is_kept = |rewrite: &Rewrite| !self.roster.members[rewrite.member].has_left;
            let rewrites: Vec<_> = recognition.rewrites.into_iter().filter(is_kept).collect();
            save_rewrites(&mut self.job.store, &self.roster, &rewrites)?;
            remember(self.project, self.job, &mut self.scope, &plan, &mut doors, &present, &mut rows)?;
        }
        let tally = self.job.run(&plan, ledger, &mut doors, &rows, &held)?;
        if self.job.is_preview() || self.job.signals.is_stopping() {
            return Ok(());
        }
        // Remote hooks run on a departed host only by its key, so that is needed even if no step was.
        let has_remote_hooks = |index: usize| {
            plan.plays.iter().any(|cast| {
                cast.covers(index)
                    && cast.play().hooks().any(|(_, hook)| !hook.is_local() && hook.delegate_to.is_none())
            })
        };
        let is_keyless = |doors: &Doors, index: usize| {
            !self.roster.members[index].host.connection.is_local()
                && doors.host_key(&self.roster.members[index]).is_none()
        };
        let mut keyless: Vec<_> = present
            .into_iter()
            .filter(|index| !tally.is_unfinished[*index] && is_keyless(&doors, *index) && has_remote_hooks(*index))
            .collect();
        doors.manner = if self.job.options.mode == Mode::Adopt { Manner::Brisk } else { doors.manner };
        adhoc::touch(self.project, self.job, &self.roster, &mut doors, &keyless)?;
        doors.save_learned(&mut self.job.store, &self.roster, &rows)?;
        keyless.retain(|index| is_keyless(&doors, *index));
        if !keyless.is_empty() {
            let names =
                fold_names(&keyless.iter().map(|index| &self.roster.members[*index].host.name).collect::<Vec<_>>());
            self.job.notice(&format!("warning: {names} could not be reached to pin a host key; until an apply does, remote hooks are skipped if they leave"));
        }
        Ok(())
    }

    /// Checks the create-time steps before something else touches a host.
    pub fn check_create(&self) -> Result<()> {
        let context = self.project.context(&self.roster, self.playbook, &self.scope.groups);
        check(&Plan::create(&context, &self.in_limit()?, &Ledger::empty(&self.roster))?, &self.doors()?)
    }
}

fn describe(project: &Project, plan: &Plan, doors: &Doors, index: usize, hooks: Option<String>) -> SavedHost {
    let member = &plan.context.roster.members[index];
    let description = member.describe(&project.inventory, plan.plays_of(index), &project.source.folder);
    SavedHost {
        row: member.row().unwrap_or(0),
        description,
        host_key: doors.host_key(member),
        hooks,
        is_leaving: false,
    }
}

fn save_rewrites(store: &mut Store, roster: &Roster, rewrites: &[Rewrite]) -> Result<()> {
    for Rewrite { member, play, task, record } in rewrites {
        if let Some(row) = roster.members[*member].row() {
            store.save_record(row, play, task, record.as_ref())?;
        }
    }
    Ok(())
}

/// Saves each host with its hooks, before its first step.
fn remember(
    project: &Project,
    job: &mut Job,
    scope: &mut Scope,
    plan: &Plan,
    doors: &mut Doors,
    present: &[usize],
    rows: &mut [Option<i64>],
) -> Result<()> {
    let (store, roster) = (&mut job.store, plan.context.roster);
    let groups: indexmap::IndexSet<_> = scope.groups.iter().chain(project.inventory.groups.keys()).cloned().collect();
    scope.groups = groups.into_iter().collect();
    store.save_scope(scope)?;
    store.begin_run(scope, "apply");
    let hooks = SavedHooks::of(plan).map(|hooks| store.save_hooks(&hooks)).transpose()?;
    for index in present.iter().copied() {
        let (member, mut saved) = (&roster.members[index], describe(project, plan, doors, index, hooks.clone()));
        if saved.description.plays.is_empty() && member.saved.is_none() {
            continue;
        }
        if member.is_leaving() {
            store.clear_records(saved.row)?;
        }
        if member.saved.as_ref() != Some(&saved) {
            store.save_host(scope, &mut saved)?;
        }
        rows[index] = Some(saved.row);
        doors.save_pin(store, roster, index)?;
    }
    store.drop_unused_hooks()?;
    store.commit()
}

fn list_hooks(plan: &Plan, going: &[bool], is_json: bool) {
    let members = &plan.context.roster.members;
    let mut hooks: IndexMap<_, Vec<&str>> = (0..going.len())
        .filter(|index| going[*index] && !members[*index].host.is_builtin())
        .map(|index| (index, Vec::new()))
        .collect();
    plan.steps().for_each(|step| hooks.entry(step.member).or_default().push(&plan.task(step).name));
    if is_json {
        let hosts = hooks.iter().map(|(index, hooks)| serde_json::json!({"host": members[*index].host.name, "has_left": members[*index].has_left, "hooks": hooks}));
        return report::json_line("hosts_going", serde_json::json!({"hosts": hosts.collect::<Vec<_>>()}));
    }
    let mut alike = IndexMap::<_, Vec<&str>>::new();
    hooks.iter().for_each(|(index, hooks)| {
        alike.entry((hooks, members[*index].has_left)).or_default().push(&members[*index].host.name)
    });
    let lines = alike.iter().map(|((hooks, has_left), hosts)| {
        let hosts = if hosts.len() > 4 { fold_names(hosts) } else { hosts.join(", ") };
        format!(
            "  {hosts}{}: {}\n",
            if *has_left { " (already left)" } else { "" },
            if hooks.is_empty() { "no hooks to run".into() } else { hooks.join(", ") }
        )
    });
    if !alike.is_empty() {
        report::print(&format!("Hosts that go, and their destroy hooks:\n{}\n", lines.collect::<String>()));
    }
}
