//! Builds the graph of steps. Its edges grow with hosts × tasks, never with hosts².

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};

use super::waits::Wait;
use super::{Context, FleetHost, Ledger, Limits, Node, Plan, PlannedPlay, Products, Role, Rules, Step, TaskId};
use crate::diagnostic::{Error, Place, Result, error};
use crate::playbook::{Playbook, Policy, When};
use crate::state::Status;
use crate::template::Template;

impl<'a> Plan<'a> {
    /// A plan with the playbook's plays cast and no steps yet.
    fn cast(context: &'a Context<'a>, is_destroy: bool) -> Result<Self> {
        let groups = context.inventory.groups_value(context.known_groups);
        let limits = Limits { lanes: context.fleet.hosts.len(), ..Limits::default() };
        let mut plan = Self {
            context,
            is_destroy,
            plays: Vec::new(),
            graph: DiGraph::new(),
            limits,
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
            let pattern = play.hosts.parse(&plan.play_scope(play)?, |text| context.inventory.pattern(text))?;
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
            (pulled_in, assumed) = plan.needed_from_outside(&steps, |step| !in_limit[step.host])?;
        }
        if !pulled_in.is_empty() {
            steps.extend(pulled_in);
            steps.sort_by_key(|step| (step.play, step.task, step.host));
        }
        plan.link(&[steps], &assumed, ledger)?;
        Ok(plan)
    }

    /// Adds `stages` of steps, each in its hosts' order. A stage waits for the whole one before it.
    pub(super) fn link(&mut self, stages: &[Vec<Step>], assumed: &[Step], ledger: &Ledger) -> Result<()> {
        let mut graph = DiGraph::with_capacity(stages.iter().map(Vec::len).sum(), 0);
        let mut by_task = HashMap::<TaskId, Vec<(usize, NodeIndex)>>::new();
        let (mut last, mut seats, mut gates) = (vec![None; self.limits.lanes], HashMap::new(), HashMap::new());
        let join = |graph: &mut DiGraph<Node, ()>, nodes: &mut dyn Iterator<Item = NodeIndex>| {
            let barrier = graph.add_node(Node { step: None, role: Role::Assume, rules: Rules::default() });
            nodes.for_each(|node| _ = graph.add_edge(node, barrier, ()));
            barrier
        };
        let mut opening = None;
        for (position, stage) in stages.iter().enumerate().filter(|(_, stage)| !stage.is_empty()) {
            for step in stage {
                let seat = self.seat(*step, &mut seats, &mut gates, ledger)?;
                let node = graph.add_node(Node {
                    step: Some(*step),
                    role: Role::Run,
                    rules: Rules { lane: self.lane(*step)?, seat },
                });
                last[step.host]
                    .replace(node)
                    .or(opening)
                    .into_iter()
                    .for_each(|before| _ = graph.add_edge(before, node, ()));
                by_task.entry(step.task_id()).or_default().push((step.host, node));
            }
            if position + 1 < stages.len() {
                opening = Some(join(&mut graph, &mut last.iter_mut().filter_map(Option::take)));
            }
        }
        for step in assumed {
            let node = graph.add_node(Node { step: Some(*step), role: Role::Assume, rules: Rules::default() });
            by_task.entry(step.task_id()).or_default().push((step.host, node));
        }
        by_task.values_mut().for_each(|nodes| nodes.sort_unstable());

        let mut barriers = HashMap::new();
        for node in graph.node_indices() {
            let Node { step: Some(step), role: Role::Run, rules } = graph[node] else { continue };
            let mut linked = Vec::new();
            for (wait, _, place) in self.waits(step)? {
                let nodes = |at| by_task.get(&at).map_or(&[][..], Vec::as_slice);
                let before = match wait {
                    Wait::All(at)
                        if at.play == step.play
                            && rules.seat.is_some()
                            && self.task(at.on(step.host)).when == self.task(step).when =>
                    {
                        return Err(wait_inside_serial(self, step, place));
                    }
                    Wait::All(at) => Some(
                        *barriers
                            .entry(wait)
                            .or_insert_with(|| join(&mut graph, &mut nodes(at).iter().map(|(_, node)| *node))),
                    ),
                    // The host's own order covers its earlier steps.
                    Wait::One(other) if other.host == step.host && (self.is_destroy || other.play <= step.play) => None,
                    Wait::One(other) => nodes(other.task_id())
                        .binary_search_by_key(&other.host, |(host, _)| *host)
                        .ok()
                        .map(|at| nodes(other.task_id())[at].1),
                };
                if let Some(before) = before.filter(|before| !linked.contains(before)) {
                    linked.push(before);
                    graph.add_edge(before, node, ());
                }
            }
        }
        self.graph = graph;
        self.refuse_cycles()
    }

    fn lane(&self, step: Step) -> Result<Option<u32>> {
        let task = self.task(step);
        if task.delegate_to.is_none() {
            return Ok((!task.is_local()).then_some(step.host as u32));
        }
        match self.target(step) {
            Err(_) if self.is_destroy || self.is_plainly_skipped(step) => Ok(None),
            target => target.map(|target| Some(target as u32)),
        }
    }

    fn seat(
        &mut self,
        step: Step,
        seats: &mut HashMap<(usize, usize), u32>,
        gates: &mut HashMap<usize, usize>,
        ledger: &Ledger,
    ) -> Result<Option<u32>> {
        let cast = &self.plays[step.play];
        let Some(serial) =
            cast.play().serial.as_ref().filter(|_| self.is_destroy == (self.task(step).when == When::Destroy))
        else {
            return Ok(None);
        };
        if let Entry::Vacant(gate) = gates.entry(step.play) {
            let width = width(serial, &self.play_scope(cast.play())?, cast.hosts.len())?;
            gate.insert(self.limits.widths.len());
            self.limits.widths.push(width);
        }
        if let Entry::Vacant(seat) = seats.entry((step.play, step.host)) {
            seat.insert(self.limits.seats.len() as u32);
            self.limits.seats.push((gates[&step.play], self.is_unfinished(step, ledger)));
        }
        Ok(Some(seats[&(step.play, step.host)]))
    }

    /// Whether an earlier run stopped partway through this play on this host.
    fn is_unfinished(&self, step: Step, ledger: &Ledger) -> bool {
        let record_of = |step: Step| ledger.get(step.host, &self.task(step).key);
        let record = |task| record_of(step.with_task(task));
        let tasks = &self.plays[step.play].play().tasks;
        let has_begun = (0..tasks.len()).any(|task| record(task).is_some());
        let unconditional = tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| (task.when == When::Destroy) == self.is_destroy && !task.may_fail);
        unconditional.into_iter().any(|(index, task)| match record(index) {
            None => has_begun && task.condition.is_none(),
            Some(own) if own.status == Status::Done && task.policy == Policy::OnChange && task.condition.is_none() => {
                super::records::set_off_by(self, step.with_task(index), record_of).is_some()
            }
            Some(own) => matches!(own.status, Status::Unknown | Status::Failed),
        })
    }
}

fn width(serial: &Template, scope: &crate::template::Value, hosts: usize) -> Result<usize> {
    serial.parse(scope, |text| {
        let percentage = text
            .trim()
            .strip_suffix('%')
            .and_then(|number| number.trim().parse::<usize>().ok())
            .filter(|share| (1..=100).contains(share));
        let width = percentage
            .map(|share| (hosts * share / 100).max(1))
            .or_else(|| text.trim().parse().ok().filter(|width| *width > 0));
        width.ok_or_else(|| error!("`serial` takes a number above 0, or a percentage such as 25%, not `{text}`"))
    })
}

fn wait_inside_serial(plan: &Plan, step: Step, place: &Place) -> Error {
    error!(
        "`{}` waits for all hosts of its own play, which `serial` lets in only a few at a time",
        plan.task(step).name
    )
    .at(place)
    .hint("move the task to a play of its own")
}
