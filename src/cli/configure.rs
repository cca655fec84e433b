//! An apply: the hooks of the hosts that have left, and then the create-time tasks.

use std::collections::{HashMap, HashSet};

use super::adhoc;
use super::hooks::{Going, Machine, OwedHooks};
use super::job::Job;
use super::lifecycle::{Lifecycle, PlaybookRole, save_rewrites};
use super::project::Doors;
use super::validate::check;
use crate::diagnostic::Result;
use crate::plan::Plan;
use crate::report;
use crate::run::{Mode, Patience};
use crate::state::{Scope, Store};
use crate::text::fold_names;

impl Lifecycle<'_> {
    pub fn configure(&mut self, job: &mut Job, departed: Going) -> Result<()> {
        let mut held = self.undecided.clone();
        self.going = departed;
        let unfinished = self.see_off(job)?;
        for (index, host) in self.fleet.hosts.iter().enumerate() {
            if host.replaces.is_some_and(|old| unfinished.contains(&Machine::of(&self.fleet.hosts[old]))) {
                held.insert(index, "the destroy hooks of the host that it replaces have not finished".into());
            }
        }
        if unfinished.is_empty() && !job.is_preview() {
            self.name_hooks_left_to_other_playbooks(job)?;
        }
        if !self.fleet.strangers.is_empty() {
            let names: Vec<_> = self.fleet.strangers.iter().map(|saved| &saved.description.name).collect();
            job.notice(&format!(
                "state also holds {}, which this source cannot be taken to have lost: no hook runs. `landfall state forget` drops them",
                fold_names(&names)
            ));
        }
        if job.signals.is_stopping() { Ok(()) } else { self.create(job, &held) }
    }

    /// Runs the hooks that any playbook has for the hosts that have left this one, and forgets those hosts.
    fn see_off(&mut self, job: &mut Job) -> Result<HashSet<Machine>> {
        if self.going.is_empty() {
            return Ok(HashSet::new());
        }
        let mut others = self.others(&job.store)?;
        for other in &mut others {
            other.going = self.departed_also_from(other);
        }
        self.check_create(&job.store)?;
        let must_ask = !self.project.flags.auto_approve && !job.is_preview();
        let saved_only = others.iter().filter(|other| other.role == PlaybookRole::SavedOnly);
        let saved_only: Vec<_> = saved_only.map(|other| other.scope.playbook.clone()).collect();
        let mut owed = OwedHooks::prepare(self, &mut others, &job.store)?;
        // Other playbooks' hooks can wait, so they are no reason to fail a run that has none of its own.
        if must_ask && !report::can_ask() && owed.hooks().all(|hook| hook.is_of_other_playbook) {
            // A playbook that is gone has no next apply, so the hosts are kept for ours.
            if let Some(hook) = owed.hooks().find(|hook| saved_only.contains(&hook.playbook)) {
                job.notice(&format!(
                    "warning: hooks saved by {} are owed to hosts that have left: `apply --auto-approve` runs them",
                    hook.playbook
                ));
                return Ok(HashSet::new());
            }
            owed = OwedHooks::prepare(self, &mut [], &job.store)?;
        }
        if !job.is_preview() {
            report::going::list(&owed.hosts, job.is_json);
        }
        if must_ask && !owed.is_empty() {
            report::confirm("Run these destroy hooks?", &|| job.signals.has_come())?;
        }
        let unfinished = owed.run(job)?;
        // One departed host's hook may need the results of another.
        if unfinished.is_empty() && !job.is_preview() {
            owed.forget_hosts(&mut job.store)?;
        }
        Ok(unfinished)
    }

    fn name_hooks_left_to_other_playbooks(&self, job: &mut Job) -> Result<()> {
        for scope in self.project.scopes(&job.store, None)?.iter().filter(|scope| scope.id != self.scope.id) {
            let fleet = self.project.fleet(job.store.hosts(scope)?, &[]);
            let departed = fleet.hosts[fleet.departed()].iter();
            let with_hooks = departed.filter(|host| host.saved.as_ref().is_some_and(|saved| saved.hooks.is_some()));
            let names = fold_names(&with_hooks.map(|host| &host.name).collect::<Vec<_>>());
            let advice = if self.project.playbook_path(scope).exists() { "apply it too" } else { "the file is gone" };
            if !names.is_empty() {
                job.notice(&format!(
                    "warning: {} may have hooks to run for {names}, which the inventory lacks: {advice}",
                    scope.playbook
                ));
            }
        }
        Ok(())
    }

    /// `held` are the hosts that must not start, and why.
    fn create(&self, job: &mut Job, held: &HashMap<usize, String>) -> Result<()> {
        let (hosts, in_limit) = (&self.fleet.hosts, self.in_limit()?);
        let present: Vec<_> =
            (0..=self.fleet.local).filter(|index| in_limit[*index] && !held.contains_key(index)).collect();
        let context = self.context();
        let (mut ledger, mut recognition) = self.ledger(&context, &job.store)?;
        for host in present.iter().filter(|index| hosts[**index].is_leaving()) {
            ledger.clear(*host);
        }
        let is_at_stake = |host: &usize| present.contains(host) && !hosts[*host].is_leaving();
        if let Some((_, doubt)) = recognition.ambiguities.iter().find(|(host, _)| is_at_stake(host)) {
            return Err(doubt.clone());
        }
        let plan = Plan::create(&context, &in_limit, &ledger)?;
        let mut doors = self.doors(&job.store, job.patience())?;
        check(&plan, &doors.logins)?;
        self.warn_of_dropped_hooks(job, &plan, &present);
        let mut rows = self.fleet.rows();
        if job.is_preview() {
            return job.run(&plan, ledger, &mut doors, &rows, held).map(drop);
        }
        recognition.rewrites.retain(|rewrite| !hosts[rewrite.host].has_left);
        save_rewrites(&mut job.store, &self.fleet, &recognition.rewrites)?;
        self.remember(&mut job.store, &plan, &mut doors, &present, &mut rows)?;
        let tally = job.run(&plan, ledger, &mut doors, &rows, held)?;
        if job.signals.is_stopping() {
            return Ok(());
        }
        let finished: Vec<_> = present.into_iter().filter(|index| !tally.unfinished.contains(index)).collect();
        self.pin_keys_for_hooks(job, &plan, &mut doors, finished, &rows)
    }

    fn warn_of_dropped_hooks(&self, job: &mut Job, plan: &Plan, present: &[usize]) {
        for cast in plan.plays.iter().filter(|cast| cast.play().hooks().next().is_some()) {
            let play = &cast.play().name;
            let uncovered = present.iter().filter(|index| !cast.covers(**index)).map(|index| &self.fleet.hosts[*index]);
            let dropped = uncovered.filter(|host| host.was_in_play(play));
            let names: Vec<_> = dropped.map(|host| &host.name).collect();
            if !names.is_empty() {
                job.notice(&format!(
                    "warning: the play `{play}` no longer covers {}, and once this is applied its hooks will not run there",
                    fold_names(&names)
                ));
            }
        }
    }

    /// Saves each host with its hooks, before its first step.
    fn remember(
        &self,
        store: &mut Store,
        plan: &Plan,
        doors: &mut Doors,
        present: &[usize],
        rows: &mut crate::plan::Rows,
    ) -> Result<()> {
        let groups: indexmap::IndexSet<_> =
            self.scope.groups.iter().chain(self.project.inventory.groups.keys()).cloned().collect();
        let mut scope = Scope { groups: groups.into_iter().collect(), ..self.scope.clone() };
        store.save_scope(&mut scope)?;
        store.begin_run(&scope, "apply");
        let hooks = plan.hooks_to_save().map(|hooks| store.save_hooks(hooks)).transpose()?;
        for index in present.iter().copied() {
            let (host, mut saved) = (&self.fleet.hosts[index], self.describe(plan, doors, index, hooks.clone()));
            if saved.description.plays.is_empty() && host.saved.is_none() {
                continue;
            }
            if host.is_leaving() {
                store.clear_records(saved.row)?;
            }
            if host.saved.as_ref() != Some(&saved) {
                store.save_host(&scope, &mut saved)?;
            }
            rows.insert(index, saved.row);
            doors.pins.save(store, &self.fleet, index)?;
        }
        store.drop_unused_hooks()?;
        store.commit()
    }

    /// Remote hooks run on a departed host only by its key, so that is needed even if no step was.
    fn pin_keys_for_hooks(
        &self,
        job: &mut Job,
        plan: &Plan,
        doors: &mut Doors,
        mut keyless: Vec<usize>,
        rows: &crate::plan::Rows,
    ) -> Result<()> {
        let hosts = &self.fleet.hosts;
        let has_remote_hooks = |index: usize| {
            let mut hooks = plan.plays.iter().filter(|cast| cast.covers(index)).flat_map(|cast| cast.play().hooks());
            hooks.any(|(_, hook)| !hook.is_local() && hook.delegate_to.is_none())
        };
        let is_keyless = |doors: &Doors, index: usize| {
            !hosts[index].connection.is_local() && doors.logins.host_key(&hosts[index]).is_none()
        };
        keyless.retain(|index| is_keyless(doors, *index) && has_remote_hooks(*index));
        if job.options.mode == Mode::Adopt {
            doors.logins.patience = Patience::Short;
        }
        adhoc::touch(self.project, job, &self.fleet, doors, &keyless)?;
        doors.pins.save_learned(&mut job.store, &self.fleet, rows)?;
        keyless.retain(|index| is_keyless(doors, *index));
        if !keyless.is_empty() {
            let names = fold_names(&keyless.iter().map(|index| &hosts[*index].name).collect::<Vec<_>>());
            job.notice(&format!("warning: {names} could not be reached to pin a host key; until an apply does, remote hooks are skipped if they leave"));
        }
        Ok(())
    }
}
