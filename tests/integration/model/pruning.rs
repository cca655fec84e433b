//! The model for pruning: two playbooks that claim a few paths in ever other ways, while somebody
//! else makes and edits files. No apply, however it ends, may remove what is theirs or is claimed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use super::world::{is_anything_running_in, unlock};
use crate::support::{Lab, Store, wait_until};

const HOSTS: [&str; 2] = ["a", "b"];
const PLAYBOOKS: [&str; 2] = ["playbook.yml", "other.yml"];
const ROUNDS: usize = 14;
/// They go by numbers.
const THINGS: usize = 8;

type Spot = (&'static str, usize);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    Link,
    Folder,
    Line,
}

fn kind_of(thing: usize) -> Kind {
    [Kind::File, Kind::Link, Kind::Folder, Kind::Line][thing % 4]
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Plain,
    Prune,
    Limit,
    Only,
    Skip,
    Fail,
    Crash,
}

#[derive(Clone)]
struct Task {
    name: String,
    playbook: usize,
    hosts: &'static str,
    /// All of one kind.
    things: Vec<usize>,
    is_loop: bool,
    spelling: &'static str,
    is_wanted: bool,
}

pub struct PruningModel {
    random: Rng,
    lab: Lab,
    tasks: Vec<Task>,
    names_made: usize,
    /// Somebody else has made these.
    theirs: BTreeSet<Spot>,
    /// An apply that crashed has made these, so state may not know of it.
    maybe_unnoted: BTreeSet<Spot>,
    /// By playbook and host: what its last whole apply there claimed.
    last_claims: BTreeMap<(usize, &'static str), BTreeSet<Spot>>,
}

impl Task {
    fn random(random: &mut Rng, name: String) -> Self {
        let first = random.usize(..THINGS);
        let is_loop = random.bool();
        let mut things = vec![first];
        if is_loop && random.bool() {
            things.push((first + THINGS / 2) % THINGS);
        }
        Self {
            name,
            playbook: random.usize(..PLAYBOOKS.len()),
            hosts: random.choice(["all", "all", "a", "b"]).unwrap(),
            things,
            is_loop,
            spelling: random_spelling(random),
            is_wanted: true,
        }
    }

    fn text(&self) -> String {
        let mut number = "{{ item }}".to_owned();
        let mut keys = format!("name: {}, if: '{}'", self.name, self.is_wanted);
        if self.is_loop {
            keys += &format!(", for_each: {:?}", self.things);
        } else {
            number = self.things[0].to_string();
        }
        let folder = self.spelling;
        let action = match kind_of(self.things[0]) {
            Kind::File => format!("file: {{content: ours, destination: '{folder}/{number}'}}"),
            Kind::Link => format!("link: {{path: '{folder}/{number}', target: ours}}"),
            Kind::Folder => format!("directory: {{path: '{folder}/{number}'}}"),
            Kind::Line => format!("line: {{path: '{folder}/lines', text: '{number}'}}"),
        };
        format!(
            "- {{name: of-{}, hosts: {}, tasks: [{{{keys}, {action}}}]}}\n",
            self.name, self.hosts
        )
    }

    fn claims(&self) -> impl Iterator<Item = Spot> {
        let hosts = HOSTS
            .into_iter()
            .filter(|it| self.is_wanted && ["all", it].contains(&self.hosts));
        hosts.flat_map(|host| self.things.iter().map(move |thing| (host, *thing)))
    }
}

fn random_spelling(random: &mut Rng) -> &'static str {
    let absolute = "{{ env.HOME }}/homes/{{ host.name }}/real";
    random
        .choice(["real", "~/real", "alias", "real/../real", absolute])
        .unwrap()
}

impl PruningModel {
    pub fn new(store: Option<&Store>, seed: u64) -> Self {
        let mut lab = Lab::local(&HOSTS);
        if let Some(store) = store {
            lab.environment = store.environment();
            lab.environment
                .push(("LANDFALL_STATE".into(), format!("s3://ops/pruning-{seed}")));
        }
        for host in HOSTS {
            lab.write(&format!("homes/{host}/real/lines"), "")
                .sh(&format!("ln -s real homes/{host}/alias"));
        }
        Self {
            random: Rng::with_seed(seed),
            lab,
            tasks: Vec::new(),
            names_made: 0,
            theirs: BTreeSet::new(),
            maybe_unnoted: BTreeSet::new(),
            last_claims: BTreeMap::new(),
        }
    }

    pub fn run(mut self) {
        for _ in 0..3 {
            let spot = self.any_spot();
            self.make_theirs(spot);
            self.add_task();
        }
        self.write_playbooks();
        for playbook in 0..PLAYBOOKS.len() {
            self.apply_whole(playbook, "");
        }
        for _ in 0..ROUNDS {
            for _ in 0..self.random.usize(1..4) {
                self.change_something();
            }
            self.write_playbooks();
            self.apply_somehow();
        }
        self.converge();
        self.tasks.clear();
        self.write_playbooks();
        self.converge();
    }

    fn any_spot(&mut self) -> Spot {
        (
            self.random.choice(HOSTS).unwrap(),
            self.random.usize(..THINGS),
        )
    }

    fn new_name(&mut self) -> String {
        self.names_made += 1;
        format!("t{}", self.names_made)
    }

    fn add_task(&mut self) {
        let name = self.new_name();
        self.tasks.push(Task::random(&mut self.random, name));
    }

    fn change_something(&mut self) {
        if self.tasks.len() < 2 {
            return self.add_task();
        }
        let at = self.random.usize(..self.tasks.len());
        match self.random.usize(..11) {
            0..=2 => self.add_task(),
            3 | 4 => drop(self.tasks.remove(at)),
            5 => self.tasks[at].name = self.new_name(),
            6 => self.tasks[at].playbook ^= 1,
            7 => self.tasks[at].spelling = random_spelling(&mut self.random),
            8 => self.tasks[at].is_wanted ^= true,
            9 => {
                self.tasks[at].things.reverse();
                self.tasks[at].things.truncate(1);
            }
            _ => {
                let spot = self.any_spot();
                self.edit_if_file(spot);
            }
        }
    }

    fn write_playbooks(&self) {
        for (position, file) in PLAYBOOKS.iter().enumerate() {
            let mut text = "- {name: gate, hosts: all, tasks: [{name: gate, run: always, remote-exec: {inline: [test ! -e fail]}}]}\n".to_owned();
            for task in self.tasks.iter().filter(|task| task.playbook == position) {
                text += &task.text();
            }
            println!("{file}:\n{text}");
            self.lab.write(file, text);
        }
    }

    /// Before the first apply, somebody else makes a thing just as landfall would.
    fn make_theirs(&mut self, spot: Spot) {
        let (host, thing) = spot;
        if !self.theirs.insert(spot) {
            return;
        }
        let script = match kind_of(thing) {
            Kind::File => format!("printf ours >{thing}"),
            Kind::Link => format!("ln -s ours {thing}"),
            Kind::Folder => format!("mkdir {thing}"),
            Kind::Line => format!("echo {thing} >>lines"),
        };
        println!("on {host}: {script}");
        self.lab.sh(&format!("cd homes/{host}/real; {script}"));
    }

    fn edit_if_file(&self, spot: Spot) {
        let (host, thing) = spot;
        if kind_of(thing) == Kind::File && self.there().contains(&spot) {
            println!("on {host}: {thing} is edited");
            self.lab
                .write(&format!("homes/{host}/real/{thing}"), "theirs");
        }
    }

    fn there(&self) -> BTreeSet<Spot> {
        let mut there = BTreeSet::new();
        for host in HOSTS {
            let lines = self.lab.read(&format!("homes/{host}/real/lines"));
            for thing in 0..THINGS {
                let path = self.lab.path(&format!("homes/{host}/real/{thing}"));
                if path.symlink_metadata().is_ok() || lines.contains(&thing.to_string()) {
                    there.insert((host, thing));
                }
            }
        }
        there
    }

    fn edited(&self) -> BTreeSet<Spot> {
        let mut edited = self.there();
        edited.retain(|(host, thing)| {
            kind_of(*thing) == Kind::File
                && self.lab.read(&format!("homes/{host}/real/{thing}")) != "ours"
        });
        edited
    }

    fn claims_of(&self, playbook: Option<usize>) -> BTreeSet<Spot> {
        let tasks = self.tasks.iter();
        let tasks = tasks.filter(|task| playbook.is_none_or(|it| it == task.playbook));
        tasks.flat_map(Task::claims).collect()
    }

    /// Returns what `apply` has made.
    fn watch(&self, playbook: usize, apply: impl FnOnce(&Lab)) -> BTreeSet<Spot> {
        let before = self.there();
        let mut sacred = &(&self.theirs | &self.edited()) | &self.claims_of(None);
        for host in HOSTS {
            sacred.extend(
                self.last_claims
                    .get(&(playbook ^ 1, host))
                    .into_iter()
                    .flatten(),
            );
        }
        apply(&self.lab);
        let after = self.there();
        let lost = &(&before - &after) & &sacred;
        assert!(lost.is_empty(), "{lost:?} should not have been removed");
        &after - &before
    }

    fn apply_whole(&mut self, playbook: usize, flags: &str) {
        let command = format!("apply {} --auto-approve {flags}", PLAYBOOKS[playbook]);
        println!("{command}");
        self.watch(playbook, |lab| succeed(lab, &command));
        for host in HOSTS {
            let mut claims = self.claims_of(Some(playbook));
            claims.retain(|(own, _)| *own == host);
            self.last_claims.insert((playbook, host), claims);
        }
    }

    fn apply_somehow(&mut self) {
        let playbook = self.random.usize(..PLAYBOOKS.len());
        let prune = format!("apply {} --auto-approve --prune", PLAYBOOKS[playbook]);
        let (host, _) = self.any_spot();
        let own = self.tasks.iter().filter(|task| task.playbook == playbook);
        let task = self
            .random
            .choice(Vec::from_iter(own))
            .map_or("gate", |task| &task.name);
        let ways = [
            Way::Plain,
            Way::Prune,
            Way::Prune,
            Way::Limit,
            Way::Only,
            Way::Skip,
            Way::Fail,
            Way::Crash,
            Way::Crash,
        ];
        let way = self.random.choice(ways).unwrap();
        let command = match way {
            Way::Plain => return self.apply_whole(playbook, ""),
            Way::Prune => return self.apply_whole(playbook, "--prune"),
            Way::Limit => format!("{prune} --limit {host}"),
            Way::Only => format!("{prune} --only {task}"),
            Way::Skip => format!("{prune} --skip {task}"),
            Way::Fail | Way::Crash => prune,
        };
        println!("{command} ({way:?}, {host})");
        let delay = Duration::from_millis(self.random.u64(..300));
        let made = self.watch(playbook, |lab| match way {
            Way::Fail => fail_on(lab, host, &command),
            Way::Crash => crash_after(lab, delay, &command),
            _ => succeed(lab, &command),
        });
        if matches!(way, Way::Crash) {
            self.maybe_unnoted.extend(made);
        }
        // It may or may not have let go of what it has dropped.
        let claims = self.claims_of(Some(playbook));
        for host in HOSTS {
            self.last_claims
                .entry((playbook, host))
                .or_default()
                .retain(|it| claims.contains(it));
        }
    }

    /// Each playbook must have let go of a thing before either removes it.
    fn converge(&mut self) {
        for playbook in [0, 1, 0, 1] {
            self.apply_whole(playbook, "--prune");
        }
        let claimed = self.claims_of(None);
        let there = self.there();
        assert!(claimed.is_subset(&there));
        let excused = &(&self.theirs | &self.edited()) | &self.maybe_unnoted;
        let left = &(&there - &claimed) - &excused;
        assert!(left.is_empty(), "{left:?} should have been removed");
    }
}

fn succeed(lab: &Lab, command: &str) {
    lab.run(command).ok();
}

fn fail_on(lab: &Lab, host: &str, command: &str) {
    lab.write(&format!("homes/{host}/fail"), "");
    let paths = format!("ls homes/{host}/real; cat homes/{host}/real/lines");
    let before = lab.sh(&paths);
    lab.run(command).exits(1);
    assert_eq!(lab.sh(&paths), before);
    lab.sh(&format!("rm homes/{host}/fail"));
}

fn crash_after(lab: &Lab, delay: Duration, command: &str) {
    let apply = lab.spawn(command);
    std::thread::sleep(delay);
    apply.signal(Signal::KILL);
    apply.wait();
    wait_until(|| !is_anything_running_in(lab));
    unlock(lab);
}
