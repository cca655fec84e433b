//! Plans the create-time steps.

use std::sync::Arc;

use petgraph::graph::DiGraph;

use super::{Context, FleetHost, Ledger, Plan, PlannedPlay, Products, SerialLimits, Step};
use crate::diagnostic::Result;
use crate::playbook::{Playbook, When};

impl<'a> Plan<'a> {
    /// A plan with the playbook's plays cast and no steps yet.
    fn cast(context: &'a Context<'a>, is_destroy: bool) -> Result<Self> {
        let groups = context.inventory.groups_value(context.known_groups);
        let mut plan = Self {
            context,
            is_destroy,
            plays: Vec::new(),
            graph: DiGraph::new(),
            limits: SerialLimits::default(),
            groups,
            products: Products::default(),
            fallbacks: Default::default(),
        };
        let hosts = &context.fleet.hosts;
        for (index, play) in context.playbook.plays.iter().enumerate() {
            // Its `hosts` may read variables that only its own applies are given.
            if context.is_other_playbook && !play.hosts.is_literal() {
                let covered = (0..hosts.len()).filter(|host| hosts[*host].was_in_play(&play.name));
                plan.add_cast(context.playbook, index, covered.collect());
                continue;
            }
            let pattern = play.hosts.parse(&plan.play_scope(play), |text| context.inventory.pattern(text))?;
            if !context.hosts_may_be_absent {
                let groups = context.inventory.groups.keys().chain(context.known_groups);
                pattern.check(hosts.iter().map(|host| &*host.current), groups).map_err(|e| e.at(play.hosts.place()))?;
            }
            // An inventory's own `local` hides the built-in one.
            let has_own_local =
                context.inventory.position("local").is_some() || context.inventory.groups.contains_key("local");
            let covers = |host: &FleetHost| {
                let matches = pattern.matches(&host.current) && !(has_own_local && host.is_builtin());
                if is_destroy { matches || host.was_in_play(&play.name) } else { matches && !host.has_left }
            };
            plan.add_cast(context.playbook, index, (0..hosts.len()).filter(|host| covers(&hosts[*host])).collect());
        }
        Ok(plan)
    }

    /// With no steps. As for hooks, a play also covers the hosts that it did at their last apply.
    pub(super) fn with_past_hosts(context: &'a Context<'a>) -> Result<Self> {
        Self::cast(context, true)
    }

    pub(super) fn add_cast(&mut self, playbook: &Arc<Playbook>, index: usize, hosts: Vec<usize>) {
        self.plays.push(PlannedPlay { playbook: playbook.clone(), index, base: self.plays.len() - index, hosts });
    }

    /// The create-time steps of the hosts that are `in_limit`, and what they need from outside it.
    pub fn create(context: &'a Context<'a>, in_limit: &[bool], ledger: &Ledger) -> Result<Self> {
        let mut plan = Self::cast(context, false)?;
        plan.index_products()?;
        let mut steps = Vec::new();
        for (play, cast) in plan.plays.iter().enumerate() {
            for (task, _) in cast.play().tasks.iter().enumerate().filter(|(_, task)| task.when == When::Create) {
                steps.extend(cast.hosts.iter().filter(|host| in_limit[**host]).map(|host| Step {
                    play,
                    task,
                    host: *host,
                }));
            }
        }
        let (mut assumed, mut pulled_in) = (Vec::new(), Vec::new());
        if in_limit[..=context.fleet.local].contains(&false) {
            super::waits::Outside { pulled_in, assumed } =
                plan.needed_from_outside(&steps, |step| !in_limit[step.host])?;
        }
        if !pulled_in.is_empty() {
            steps.extend(pulled_in);
            steps.sort_by_key(|step| (step.play, step.task, step.host));
        }
        plan.link(&[steps], &assumed, ledger)?;
        Ok(plan)
    }
}
