//! Random playbooks under random failures, pauses and cancellations.

use std::collections::HashSet;

use fastrand::Rng;
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;

use super::{Dropped, Scheduler, StepId};
use crate::plan::{Limits, Rules};

struct World {
    graph: DiGraph<Rules, ()>,
    limits: Limits,
    /// The step after each in its play on its host, where both share a lane.
    followers: Vec<(StepId, StepId)>,
}

/// Plays of tasks over some hosts, with delegation, `serial`, and waits for earlier plays.
fn world(random: &mut Rng) -> World {
    let hosts = random.usize(1..6);
    let mut world =
        World { graph: DiGraph::new(), limits: Limits { lanes: hosts, ..Limits::default() }, followers: Vec::new() };
    let (mut last, mut barriers) = (vec![None; hosts], Vec::new());
    for _ in 0..random.usize(1..5) {
        let members: Vec<_> = (0..hosts).filter(|_| random.u8(..4) > 0).collect();
        let first_seat = random.bool().then(|| {
            world.limits.widths.push(random.usize(1..3));
            world.limits.seats.extend(members.iter().map(|_| (world.limits.widths.len() - 1, random.u8(..4) == 0)));
            world.limits.seats.len() - members.len()
        });
        let earlier = barriers.clone();
        for task in 0..random.usize(1..5) {
            let (barrier, awaited) =
                (world.graph.add_node(Rules::default()), random.choice(&earlier).filter(|_| random.u8(..3) == 0));
            for (position, host) in members.iter().enumerate() {
                let lane = [None, Some(0), Some(*host), Some(*host)][random.usize(..4)].map(|lane| lane as u32);
                let step =
                    world.graph.add_node(Rules { lane, seat: first_seat.map(|first| (first + position) as u32) });
                if let Some(before) = last[*host].replace(step) {
                    world.graph.add_edge(before, step, ());
                    world.followers.extend((task > 0 && world.graph[before].lane == lane).then_some((before, step)));
                }
                awaited.into_iter().for_each(|awaited| _ = world.graph.add_edge(*awaited, step, ()));
                world.graph.add_edge(step, barrier, ());
            }
            barriers.push(barrier);
        }
    }
    world
}

#[derive(Default)]
struct History {
    started: HashSet<StepId>,
    passed: HashSet<StepId>,
    ended: HashSet<StepId>,
    admitted: HashSet<u32>,
    halted: HashSet<usize>,
}

impl History {
    fn start(&mut self, step: StepId, world: &World, active: &[StepId]) {
        assert!(world.graph.neighbors_directed(step, Incoming).all(|before| self.passed.contains(&before)), "order");
        assert!(self.started.insert(step) && !self.ended.contains(&step), "started twice");
        let rules = world.graph[step];
        assert!(rules.lane.is_none() || active.iter().all(|other| world.graph[*other].lane != rules.lane), "lane");
        let Some(seat) = rules.seat.filter(|seat| self.admitted.insert(*seat)) else { return };
        let gate = world.limits.seats[seat as usize].0;
        let unfinished = world
            .graph
            .node_indices()
            .filter(|step| !self.ended.contains(step))
            .filter_map(|step| world.graph[step].seat);
        let inside: HashSet<_> = unfinished
            .filter(|seat| self.admitted.contains(seat) && world.limits.seats[*seat as usize].0 == gate)
            .collect();
        assert!(inside.len() <= world.limits.widths[gate], "serial");
        // A step with a lane may have been let in earlier, and have queued since.
        if rules.lane.is_none() {
            assert!(!self.halted.contains(&gate), "a new host after a failure");
        }
    }

    fn end(&mut self, step: StepId, has_passed: bool) {
        assert!(self.ended.insert(step), "ended twice");
        self.passed.extend(has_passed.then_some(step));
    }
}

fn simulate(seed: u64, failures: u8, cancels: bool) -> (History, usize) {
    let mut random = Rng::with_seed(seed);
    let (world, workers) = (world(&mut random), random.usize(1..5));
    let mut scheduler = Scheduler::new(&world.graph, &world.limits, workers);
    let (mut history, mut running, mut parked, mut woken) = (History::default(), Vec::new(), Vec::new(), Vec::new());
    while !scheduler.is_done() {
        while let Some(step) = scheduler.next() {
            if woken.extract_if(.., |other| *other == step).count() == 0 {
                history.start(step, &world, &[&running[..], &parked, &woken].concat());
            }
            running.push(step);
        }
        assert!(running.len() <= workers, "forks");
        assert!(!running.is_empty() || !parked.is_empty(), "deadlock with seed {seed}");
        if !parked.is_empty() && (running.is_empty() || random.bool()) {
            woken.push(parked.swap_remove(random.usize(..parked.len())));
            scheduler.wake(woken[woken.len() - 1]);
            continue;
        }
        let step = running.swap_remove(random.usize(..running.len()));
        let follower = world.followers.iter().find(|(before, next)| *before == step && scheduler.waits_for_one(*next));
        match (random.u8(..20), follower) {
            (0..4, _) => {
                scheduler.park(step);
                parked.push(step);
            }
            (4..10, Some((_, next))) => {
                scheduler.hand_over(step, *next);
                history.end(step, true);
                history.start(*next, &world, &running);
                running.push(*next);
            }
            _ => {
                let has_passed = random.u8(..20) >= failures;
                scheduler.finish(step, has_passed);
                history.end(step, has_passed);
                history.halted.extend(
                    world.graph[step].seat.filter(|_| !has_passed).map(|seat| world.limits.seats[seat as usize].0),
                );
            }
        }
        if cancels && random.u8(..20) == 0 {
            scheduler.cancel(|_| false);
        }
        for (step, why) in scheduler.take_dropped() {
            assert!(!history.started.contains(&step));
            assert!(matches!(why, Dropped::Blocked(cause) if !history.passed.contains(&cause)) || cancels);
            history.end(step, false);
        }
    }
    assert_eq!(history.ended.len(), world.graph.node_count(), "seed {seed}");
    (history, world.graph.node_count())
}

#[test]
fn without_failures_every_step_runs_in_order() {
    for (history, steps) in (0..1000).map(|seed| simulate(seed, 0, false)) {
        assert_eq!(history.passed.len(), steps);
    }
}

#[test]
fn failures_and_cancellations_end_every_step_once() {
    let outcomes: Vec<_> = (0..3000).map(|seed| simulate(seed, (seed % 3) as u8 + 1, seed % 2 == 0)).collect();
    assert!(outcomes.iter().any(|(history, steps)| history.started.len() < *steps), "nothing was ever blocked");
}

#[test]
fn unfinished_host_goes_first_under_serial() {
    let mut graph = DiGraph::new();
    let steps = [0, 1, 2].map(|seat| graph.add_node(Rules { lane: None, seat: Some(seat) }));
    let limits = Limits { lanes: 0, widths: vec![1], seats: vec![(0, false), (0, false), (0, true)] };
    let mut scheduler = Scheduler::new(&graph, &limits, 8);
    let order: Vec<_> = std::iter::from_fn(|| scheduler.next().inspect(|step| scheduler.finish(*step, true))).collect();
    assert_eq!(order, [steps[2], steps[0], steps[1]]);
}
