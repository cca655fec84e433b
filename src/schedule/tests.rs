//! Random playbooks under random failures, pauses and cancellations.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;

use super::{Dropped, NodeId, Scheduler};
use crate::lifecycle::HostId;
use crate::plan::{Claims, SerialLimits, Visit, VisitId};

#[derive(Default)]
struct World {
    graph: DiGraph<Claims, ()>,
    limits: SerialLimits,
    /// The step after each in its play on its host, where both claim the same host.
    followers: HashMap<NodeId, NodeId>,
    last_of_host: HashMap<usize, NodeId>,
    /// For each task, the node that joins all its steps.
    joins: Vec<NodeId>,
}

fn one_in(random: &mut Rng, chances: u8) -> bool {
    random.u8(..chances) == 0
}

impl World {
    /// Plays of tasks over some hosts, with delegation, `serial`, and waits for earlier plays.
    fn new(random: &mut Rng) -> Self {
        let mut world = Self::default();
        let hosts = random.usize(1..6);
        for _ in 0..random.usize(1..5) {
            let covered: Vec<_> = (0..hosts).filter(|_| !one_in(random, 4)).collect();
            world.add_play(&covered, random);
        }
        world
    }

    fn add_play(&mut self, hosts: &[usize], random: &mut Rng) {
        let mut visits = HashMap::new();
        if random.bool() {
            let play = self.limits.add_play(random.usize(1..3));
            for host in hosts {
                visits.insert(
                    *host,
                    self.limits.add_visit(Visit {
                        play,
                        resumes: one_in(random, 4),
                    }),
                );
            }
        }
        let earlier_joins = self.joins.clone();
        for task in 0..random.usize(1..5) {
            let join = self.graph.add_node(Claims::default());
            let awaited = if one_in(random, 3) {
                random.choice(&earlier_joins)
            } else {
                None
            };
            for host in hosts {
                let runs_on = [None, Some(0), Some(*host), Some(*host)][random.usize(..4)];
                let claims = Claims {
                    host: runs_on.map(HostId::from),
                    visit: visits.get(host).copied(),
                };
                let step = self.graph.add_node(claims);
                if let Some(before) = self.last_of_host.insert(*host, step) {
                    self.graph.add_edge(before, step, ());
                    if task > 0 && self.graph[before].host == claims.host {
                        self.followers.insert(before, step);
                    }
                }
                if let Some(awaited) = awaited {
                    self.graph.add_edge(*awaited, step, ());
                }
                self.graph.add_edge(step, join, ());
            }
            self.joins.push(join);
        }
    }

    fn play_of(&self, visit: VisitId) -> usize {
        self.limits.visits[visit.index()].play
    }
}

#[derive(Default)]
struct History {
    started: HashSet<NodeId>,
    passed: HashSet<NodeId>,
    ended: HashSet<NodeId>,
    begun_visits: HashSet<VisitId>,
    halted_plays: HashSet<usize>,
}

impl History {
    fn start(&mut self, step: NodeId, world: &World, active: &[NodeId]) {
        let mut awaited = world.graph.neighbors_directed(step, Incoming);
        assert!(awaited.all(|before| self.passed.contains(&before)), "order");
        assert!(
            self.started.insert(step) && !self.ended.contains(&step),
            "started twice"
        );
        let Claims { host, visit } = world.graph[step];
        assert!(
            host.is_none() || active.iter().all(|other| world.graph[*other].host != host),
            "two steps on a host"
        );
        if let Some(visit) = visit
            && self.begun_visits.insert(visit)
        {
            let play = world.play_of(visit);
            assert!(
                self.hosts_inside(play, world) <= world.limits.widths[play],
                "serial"
            );
            // A step that claims a host may have been let in earlier, and have queued for that
            // since.
            assert!(
                host.is_some() || !self.halted_plays.contains(&play),
                "a new host after a failure"
            );
        }
    }

    fn hosts_inside(&self, play: usize, world: &World) -> usize {
        let unended = world
            .graph
            .node_indices()
            .filter(|step| !self.ended.contains(step));
        let mut visits: HashSet<_> = unended.filter_map(|step| world.graph[step].visit).collect();
        visits.retain(|visit| self.begun_visits.contains(visit) && world.play_of(*visit) == play);
        visits.len()
    }

    fn end(&mut self, step: NodeId) {
        assert!(self.ended.insert(step), "ended twice");
    }

    fn pass(&mut self, step: NodeId) {
        self.end(step);
        self.passed.insert(step);
    }
}

/// How many times in twenty each happens.
#[derive(Clone, Copy, Default)]
struct Odds {
    failure: u8,
    cancellation: u8,
}

struct Simulation<'a> {
    world: &'a World,
    scheduler: Scheduler<'a, Claims>,
    history: History,
    running: Vec<NodeId>,
    parked: Vec<NodeId>,
    woken: Vec<NodeId>,
}

impl Simulation<'_> {
    fn start_what_may(&mut self) {
        while let Some(step) = self.scheduler.next() {
            if self.woken.contains(&step) {
                self.woken.retain(|other| *other != step);
            } else {
                let active = [&self.running[..], &self.parked, &self.woken].concat();
                self.history.start(step, self.world, &active);
            }
            self.running.push(step);
        }
    }

    fn wake_one(&mut self, random: &mut Rng) {
        let step = self.parked.swap_remove(random.usize(..self.parked.len()));
        self.woken.push(step);
        self.scheduler.wake(step);
    }

    fn park_or_end_one(&mut self, random: &mut Rng, odds: Odds) {
        let step = self.running.swap_remove(random.usize(..self.running.len()));
        let follower = self
            .world
            .followers
            .get(&step)
            .filter(|next| self.scheduler.waits_for_one(**next));
        match (random.u8(..20), follower) {
            (0..4, _) => {
                self.scheduler.park(step);
                self.parked.push(step);
            }
            (4..10, Some(next)) => {
                self.scheduler.hand_over(step, *next);
                self.history.pass(step);
                self.history.start(*next, self.world, &self.running);
                self.running.push(*next);
            }
            _ if random.u8(..20) < odds.failure => {
                self.scheduler.fail(step);
                self.history.end(step);
                if let Some(visit) = self.world.graph[step].visit {
                    self.history.halted_plays.insert(self.world.play_of(visit));
                }
            }
            _ => {
                self.scheduler.pass(step);
                self.history.pass(step);
            }
        }
    }

    fn check_dropped(&mut self, odds: Odds) {
        for (step, why) in self.scheduler.take_dropped() {
            assert!(!self.history.started.contains(&step));
            match why {
                Dropped::Blocked(cause) => assert!(!self.history.passed.contains(&cause)),
                Dropped::Cancelled => assert!(odds.cancellation > 0),
            }
            self.history.end(step);
        }
    }
}

fn simulate(seed: u64, odds: Odds) -> History {
    let mut random = Rng::with_seed(seed);
    let world = World::new(&mut random);
    let workers = random.usize(1..5);
    let mut run = Simulation {
        world: &world,
        scheduler: Scheduler::new(&world.graph, &world.limits, workers),
        history: History::default(),
        running: Vec::new(),
        parked: Vec::new(),
        woken: Vec::new(),
    };
    while !run.scheduler.is_done() {
        run.start_what_may();
        assert!(run.running.len() <= workers, "forks");
        assert!(
            !run.running.is_empty() || !run.parked.is_empty(),
            "deadlock with seed {seed}"
        );
        if !run.parked.is_empty() && (run.running.is_empty() || random.bool()) {
            run.wake_one(&mut random);
            continue;
        }
        run.park_or_end_one(&mut random, odds);
        if random.u8(..20) < odds.cancellation {
            run.scheduler.cancel(|_| false);
        }
        run.check_dropped(odds);
    }
    assert_eq!(
        run.history.ended.len(),
        world.graph.node_count(),
        "seed {seed}"
    );
    run.history
}

#[test]
fn without_failures_every_step_runs_in_order() {
    for seed in 0..1000 {
        let history = simulate(seed, Odds::default());
        assert_eq!(history.passed, history.ended);
    }
}

#[test]
fn failures_and_cancellations_end_every_step_once() {
    let mut dropped = 0;
    for seed in 0..3000 {
        let history = simulate(
            seed,
            Odds {
                failure: (seed % 3) as u8 + 1,
                cancellation: (seed % 2) as u8,
            },
        );
        dropped += history.ended.len() - history.started.len();
    }
    assert!(dropped > 0, "nothing was ever blocked");
}

#[test]
fn unfinished_host_goes_first_under_serial() {
    let mut graph = DiGraph::new();
    let mut limits = SerialLimits::default();
    let play = limits.add_play(1);
    let [first, second, unfinished] = [false, false, true].map(|resumes| {
        let visit = limits.add_visit(Visit { play, resumes });
        graph.add_node(Claims {
            host: None,
            visit: Some(visit),
        })
    });
    let mut scheduler = Scheduler::new(&graph, &limits, 8);
    let mut order = Vec::new();
    while let Some(step) = scheduler.next() {
        order.push(step);
        scheduler.pass(step);
    }
    assert_eq!(order, [unfinished, first, second]);
}
