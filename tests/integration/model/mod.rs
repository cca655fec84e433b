//! Random playbooks, edits, renames, drift, partial runs, failures, crashes, stalled links and
//! departures, and what must hold after them. The checks look at the hosts, and know nothing of how landfall decides.
//!
//! `MODEL_SEEDS=100..200 scripts/test model` runs other seeds. A failure prints its seed's story.

mod playbook;
mod pruning;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::support::{Run, Store};
use playbook::{HOOKS, Kind, Playbook, other_playbook};
use pruning::PruningModel;
use world::{Host, NAMES, REMOTE, World};

const ROUNDS: usize = 5;

fn run_seeds(quick: std::ops::Range<u64>, run: impl Fn(u64)) {
    let asked = std::env::var("MODEL_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").expect("MODEL_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    for seed in asked.unwrap_or(quick) {
        println!("== seed {seed}");
        run(seed);
    }
}

#[test]
fn model_holds_with_local_state() {
    run_seeds(0..3, |seed| Model::new(None, seed).run());
}

#[test]
fn model_holds_with_state_in_s3() {
    let store = Store::s3();
    run_seeds(3..6, |seed| Model::new(Some(&store), seed).run());
}

#[test]
fn model_of_pruning_holds_with_local_state() {
    run_seeds(0..5, |seed| PruningModel::new(None, seed).run());
}

#[test]
fn model_of_pruning_holds_with_state_in_s3() {
    let store = Store::s3();
    run_seeds(5..7, |seed| PruningModel::new(Some(&store), seed).run());
}

struct Model {
    random: Rng,
    world: World,
    playbook: Playbook,
    /// The hosts that the second playbook was applied to.
    first_hosts: Vec<Host>,
    gone: Vec<Host>,
    /// How many of those have gone since the last apply that succeeded.
    owed_farewells: usize,
    /// A stall takes landfall several seconds to give up on.
    has_stalled: bool,
}

impl Model {
    fn new(store: Option<&Store>, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut world = World::new(store, seed);
        for name in &NAMES[..random.usize(2..=3)] {
            world.add_host(name);
        }
        world.write_inventory();
        let playbook = Playbook::random(&mut random);
        let first_hosts = world.hosts.clone();
        Self {
            random,
            world,
            playbook,
            first_hosts,
            gone: Vec::new(),
            owed_farewells: 0,
            has_stalled: false,
        }
    }

    fn run(mut self) {
        self.world
            .lab
            .playbook(&self.playbook.text())
            .write("other.yml", other_playbook());
        self.world.run("apply").ok();
        self.world.run("apply other.yml").ok();
        for _ in 0..ROUNDS {
            for _ in 0..self.random.usize(..3) {
                self.change_things();
                if self.random.usize(..4) == 0 {
                    self.apply_a_part();
                } else {
                    self.apply_with_a_fault();
                }
                self.assert_nothing_ran_twice_or_too_soon();
            }
            self.change_things();
            self.converge();
        }
    }

    fn any_host(&mut self) -> Host {
        self.random.choice(&self.world.hosts).unwrap().clone()
    }

    fn change_things(&mut self) {
        for _ in 0..self.random.usize(1..4) {
            let story = match self.random.usize(..10) {
                0 => self.change_hosts(),
                1 | 2 => self.drift(),
                _ => self.playbook.edit(&mut self.random),
            };
            println!("{story}");
        }
        self.world.lab.playbook(&self.playbook.text());
        self.world.write_inventory();
    }

    fn change_hosts(&mut self) -> String {
        let name = self.random.choice(NAMES).unwrap();
        let Some(at) = self.world.hosts.iter().position(|host| host.name == name) else {
            self.world.add_host(name);
            return format!("{name} comes");
        };
        self.gone.push(self.world.hosts.remove(at));
        self.owed_farewells += 1;
        // A source that keeps none of its hosts proves nothing.
        if self.world.hosts.len() < 2 || self.random.bool() {
            self.world.add_host(name);
            return format!("{name} is replaced");
        }
        format!("{name} leaves")
    }

    fn drift(&mut self) -> String {
        let host = self.any_host();
        let task = self.random.choice(&self.playbook.tasks).unwrap();
        let file = format!("file-{}", task.id);
        match task.kind {
            Kind::Build { .. } => drop(self.world.lab.sh(&format!("rm -f built-{}", task.id))),
            _ if self.world.has(&host, &file) && self.random.bool() => self.world.put(&host, &file),
            _ => self.world.remove(&host, &file),
        }
        format!("task {} drifts on {}", task.id, host.id)
    }

    /// It may well be blocked by what it leaves out. Later applies must still lose nothing.
    fn apply_a_part(&mut self) {
        let task = self.random.choice(&self.playbook.tasks).unwrap();
        let flag = if self.random.bool() {
            "--only"
        } else {
            "--skip"
        };
        let name = self.playbook.name(task.id);
        println!("apply {flag} {name}");
        self.clear_logs();
        self.world.run(&format!("apply {flag} '{name}'"));
        for host in &self.world.hosts {
            for passed in self.world.read(host, "log").lines().map(String::from) {
                let is_chosen = match flag {
                    "--only" => self.playbook.checkpoints_with(task).contains(&passed),
                    _ => !task.checkpoints().contains(&passed),
                };
                assert!(is_chosen, "{passed} ran on {}", host.id);
            }
        }
    }

    fn clear_logs(&self) {
        for host in &self.world.hosts {
            self.world.remove(host, "log");
        }
    }

    /// The fault strikes at a command that is about to run.
    fn apply_with_a_fault(&mut self) {
        let plan = self.plan_once_all_is_known();
        let mut checkpoints = Vec::new();
        for step in [plan.steps("will_run"), plan.steps("will_run_always")].concat() {
            let (name, task) = step.split_once(' ').unwrap();
            let has_name = |host: &&Host| host.name == name;
            let checkpoint = if HOOKS[..2].contains(&task) {
                self.gone.iter().rfind(has_name).zip(Some(task.to_owned()))
            } else {
                let host = self.world.hosts.iter().find(has_name);
                host.zip(self.playbook.checkpoint_of(task))
            };
            checkpoints.extend(checkpoint);
        }
        let Some((host, checkpoint)) = self.random.choice(checkpoints) else {
            return;
        };
        let place = format!("at {checkpoint} on {}", host.id);
        // A hook whose end was never heard runs again, so none is cut short other than at its
        // checkpoint.
        let fault = match self.random.usize(..6) {
            0 | 1 if self.owed_farewells <= 1 => {
                self.world.apply_and_crash_at(host, &checkpoint);
                format!("crash {place}")
            }
            2 if self.owed_farewells == 0 => {
                self.world
                    .apply_and_crash_after(Duration::from_millis(self.random.u64(..400)));
                "crash at a random moment".to_owned()
            }
            3 | 4 if self.owed_farewells == 0 && host.name == REMOTE && !self.has_stalled => {
                self.has_stalled = true;
                self.world.apply_and_stall_at(host, &checkpoint);
                format!("stall {place}")
            }
            _ => {
                self.world.apply_and_fail_at(host, &checkpoint);
                format!("failure {place}")
            }
        };
        println!("apply: {fault}");
        self.world.clear_up_after_a_crash(self.random.bool());
    }

    /// Does as an operator would for each `run: once` step whose end is unknown: looks, and says.
    fn plan_once_all_is_known(&self) -> Run {
        for _ in 0..=2 * self.playbook.tasks.len() {
            let plan = self.world.run("plan");
            if plan.status == 0 {
                return plan;
            }
            plan.says("its end is unknown");
            for step in plan.steps("failed") {
                let (name, task) = step.split_once(' ').unwrap();
                let host = self
                    .world
                    .hosts
                    .iter()
                    .find(|host| host.name == name)
                    .unwrap();
                let checkpoint = self.playbook.checkpoint_of(task).unwrap();
                // A kill may come after the shell has made the file, and before it has written.
                let is_done = self.times_run(host, &checkpoint) > 0;
                println!("`{task}` is unknown on {}; done: {is_done}", host.id);
                let taint = self.world.lab.run(&format!(
                    "state taint {name} '{task}' {}",
                    if is_done { "--done" } else { "" }
                ));
                if taint.all.contains("may mean two tasks") {
                    self.world.run("apply").exits(1);
                    break;
                }
                taint.ok();
            }
        }
        panic!("no plan succeeded");
    }

    fn converge(&mut self) {
        // A step that may fail keeps doing so on this host.
        let unlucky = self.any_host();
        let may_fail = self
            .playbook
            .tasks
            .iter()
            .filter(|task| matches!(task.kind, Kind::Restart { may_fail: true, .. }));
        let failing = self
            .random
            .choice(may_fail.map(|task| task.id).collect::<Vec<_>>());
        let switch = failing.map(|id| format!("fail-{id}"));
        if let Some(switch) = &switch {
            self.world.put(&unlucky, switch);
        }

        println!(
            "apply, with {failing:?} failing on {}\n{}",
            unlucky.id,
            self.playbook.text()
        );
        let plan = self.plan_once_all_is_known();
        let applied = self.apply();
        self.owed_farewells = 0;
        assert_predicted(&plan, &applied);
        self.assert_nothing_is_owed((&unlucky, failing));
        self.assert_hooks_have_run();

        let plan = self.world.run("plan");
        let again = self.apply();
        assert_predicted(&plan, &again);
        let mut changed = again.steps("changed");
        // The step that fails is tried again, and so its group is begun again.
        if failing.is_some_and(|id| self.playbook.task(id).is_in_group) {
            let around = self.playbook.names_of_duties();
            changed.retain(|step| {
                !around
                    .iter()
                    .any(|it| *step == format!("{} {it}", unlucky.name))
            });
        }
        assert_eq!(changed, [""; 0], "a second apply does nothing");
        self.assert_nothing_ran_twice_or_too_soon();
        if let Some(switch) = &switch {
            self.world.remove(&unlucky, switch);
        }
    }

    /// Checks that the commands that it reports are the ones that the hosts saw.
    fn apply(&self) -> Run {
        self.clear_logs();
        let applied = self.world.run("apply");
        let mut seen = BTreeSet::new();
        for host in &self.world.hosts {
            let log = self.world.read(host, "log");
            seen.extend(
                log.lines()
                    .map(|it| format!("{} {}", host.name, self.playbook.name_of_checkpoint(it))),
            );
        }
        let mut reported = steps(applied.ok(), &["changed", "ran", "ignored"]);
        reported.retain(|step| {
            let (_, task) = step.split_once(' ').unwrap();
            self.playbook.checkpoint_of(task).is_some()
        });
        assert_eq!(seen, reported, "apply reports what it does");
        applied
    }

    fn assert_nothing_is_owed(&self, failing: (&Host, Option<usize>)) {
        for host in &self.world.hosts {
            let read = |kind: &str, id: usize| self.world.read(host, &format!("{kind}-{id}"));
            assert!(
                !self.world.has(host, "out"),
                "`after` is owed on {}",
                host.id
            );
            let files = self.world.lab.sh(&format!(
                "cd {}; stat -c '%n %i %z' file-* || :",
                self.world.path(host, "")
            ));
            for task in self
                .playbook
                .tasks
                .iter()
                .filter(|task| (host, Some(task.id)) != failing)
            {
                let what = format!("task {} is still owed on {}", task.id, host.id);
                match task.kind {
                    Kind::File | Kind::Built { .. } => {
                        assert_eq!(read("file", task.id), self.playbook.content(task), "{what}")
                    }
                    Kind::Once { .. } | Kind::Each => {
                        for checkpoint in task.checkpoints() {
                            assert_ne!(self.times_run(host, &checkpoint), 0, "{what}");
                        }
                    }
                    Kind::Undrain => assert!(!self.world.has(host, "drained"), "{what}"),
                    Kind::Restart { .. } => {
                        assert_eq!(
                            read("version", task.id),
                            format!("{}\n", task.version),
                            "{what}"
                        );
                        for file in self.playbook.files_that_set_off(task) {
                            let now = files
                                .lines()
                                .find(|line| line.starts_with(&format!("file-{file} ")))
                                .unwrap();
                            assert!(
                                read("saw", task.id).contains(now),
                                "{what}, for file {file}"
                            );
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn times_run(&self, host: &Host, hook: &str) -> usize {
        match hook {
            "unlist" => {
                let unlisted = self.world.lab.read_if_there("unlisted").unwrap_or_default();
                unlisted.lines().filter(|id| *id == host.id).count()
            }
            _ => self
                .world
                .read(host, &format!("done-{hook}"))
                .lines()
                .count(),
        }
    }

    fn assert_hooks_have_run(&self) {
        for host in &self.gone {
            let was_touched = std::fs::read_dir(self.world.lab.path(&self.world.path(host, "")))
                .unwrap()
                .next()
                .is_some();
            for hook in HOOKS {
                let is_owed = if hook == "other" {
                    self.first_hosts.contains(host)
                } else {
                    was_touched
                };
                if is_owed {
                    assert_eq!(
                        self.times_run(host, hook),
                        1,
                        "`{hook}` runs once for {}, which went",
                        host.id
                    );
                }
            }
        }
    }

    fn assert_nothing_ran_twice_or_too_soon(&self) {
        for host in self.world.hosts.iter().chain(&self.gone) {
            let unannounced = self.world.read(host, "unannounced");
            assert_eq!(unannounced, "", "that ran with no `before` on {}", host.id);
            let tasks = self.playbook.tasks.iter();
            let run_once = tasks.filter(|task| matches!(task.kind, Kind::Once { .. } | Kind::Each));
            for checkpoint in run_once.flat_map(|task| task.checkpoints()) {
                let times = self.times_run(host, &checkpoint);
                assert!(times <= 1, "task {checkpoint} ran twice on {}", host.id);
            }
            for hook in HOOKS {
                let most = usize::from(self.gone.contains(host));
                assert!(
                    self.times_run(host, hook) <= most,
                    "`{hook}` ran too often for {}",
                    host.id
                );
            }
        }
    }
}

fn steps(run: &Run, outcomes: &[&str]) -> BTreeSet<String> {
    outcomes
        .iter()
        .flat_map(|outcome| run.steps(outcome))
        .collect()
}

fn assert_predicted(plan: &Run, applied: &Run) {
    let ran = steps(applied, &["changed", "ran", "ignored"]);
    let foretold = steps(plan.ok(), &["will_run", "will_run_always"]);
    let left_open = steps(plan, &["known_after_apply"]);
    let wrong: Vec<_> = ran
        .symmetric_difference(&foretold)
        .filter(|step| !left_open.contains(*step))
        .collect();
    assert!(
        wrong.is_empty(),
        "plan predicts apply, but not {wrong:?}:\n{}\n{}",
        plan.stdout,
        applied.stdout
    );
}
