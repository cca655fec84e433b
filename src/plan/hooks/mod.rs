//! Plans destroy hooks: from today's playbook, or as saved where a play has since been deleted.

mod fallback;
mod restore;
mod save;

use std::sync::Arc;

use super::{Context, Ledger, Plan, Step};
use crate::diagnostic::Result;
use crate::playbook::{Playbook, When};
use crate::state::{SavedHooks, Status};
pub(super) use fallback::{Fallback, saved_overrides};

impl<'a> Plan<'a> {
    /// The hooks that the hosts that are `going` have yet to finish.
    pub fn destroy(context: &'a Context<'a>, going: &[bool], ledger: &Ledger) -> Result<Self> {
        let mut plan = Self::with_past_hosts(context)?;
        let hosts = &context.fleet.hosts;
        // Each play's place in the order, and the hosts whose hooks come from it.
        let mut order: Vec<_> =
            plan.plays.iter().enumerate().map(|(play, cast)| ((play + 1, 0), play, cast.hosts.clone())).collect();
        let mut versions: Vec<&Arc<SavedHooks>> = Vec::new();
        for hooks in
            hosts.iter().zip(going).filter(|(_, is_going)| **is_going).filter_map(|(host, _)| host.hooks.as_ref())
        {
            if !versions.iter().any(|seen| Arc::ptr_eq(seen, hooks)) {
                versions.push(hooks);
            }
        }
        for version in versions {
            let current = restore::positions_today(version, context.playbook);
            if !current.contains(&None) {
                continue;
            }
            let (saved, mut after): (Arc<Playbook>, _) =
                (Arc::new(restore::playbook(version, &context.playbook.folder.path)?), 0);
            for (index, play) in saved.plays.iter().enumerate() {
                let covered: Vec<_> = (0..hosts.len()).filter(|host| hosts[*host].was_in_play(&play.name)).collect();
                let owners = covered
                    .iter()
                    .copied()
                    .filter(|host| hosts[*host].hooks.as_ref().is_some_and(|own| Arc::ptr_eq(own, version)));
                match current[index] {
                    Some(position) => after = position + 1,
                    None => order.push(((after, index + 1), plan.plays.len(), owners.collect())),
                }
                plan.add_cast(&saved, index, covered);
            }
        }
        plan.index_products()?;
        order.sort_by_key(|(place, ..)| std::cmp::Reverse(*place));

        let mut stages = vec![Vec::new()];
        for (_, play, owners) in order {
            let hooks = plan.plays[play].play().hooks();
            let steps = hooks.flat_map(|(task, _)| {
                owners.iter().filter(|host| going[**host]).map(move |host| Step { play, task, host: *host })
            });
            let is_done = |step: &Step| {
                ledger.get(step.host, &plan.task(*step).key).is_some_and(|record| record.status == Status::Done)
            };
            stages.push(
                steps.filter(|step| !is_done(step) && !plan.has_moved(*step) && !plan.is_taken_over(*step)).collect(),
            );
        }
        stages[0] = plan.needed_from_outside(&stages.concat(), |step| plan.task(step).when == When::Create)?.pulled_in;
        stages[0].sort_by_key(|step| (step.play, step.task, step.host));
        plan.link(&stages, &[], ledger)?;
        Ok(plan)
    }

    fn is_taken_over(&self, step: Step) -> bool {
        self.host(step).taken_over_hooks.contains(&self.task(step).key)
    }

    /// Whether a saved hook lives on under its name in a play that is new to the host, as when
    /// its play was renamed.
    fn has_moved(&self, step: Step) -> bool {
        let today = self.context.playbook.plays.len();
        let is_new = |name| self.host(step).saved.as_ref().is_some_and(|saved| !saved.description.plays.contains(name));
        let mut new_plays =
            self.plays[..today].iter().filter(|cast| cast.covers(step.host) && is_new(&cast.play().name));
        step.play >= today
            && new_plays.any(|cast| cast.play().hooks().any(|(_, hook)| hook.name == self.task(step).name))
    }
}
