//! A random playbook, and random edits to it.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    /// Sends what the `Build` above it makes.
    Built {
        builder: usize,
    },
    Build {
        is_declared: bool,
    },
    /// It notes which files it saw, as a service does that is restarted.
    Restart {
        triggered_by: Option<usize>,
        may_fail: bool,
    },
    Once {
        is_named: bool,
    },
    /// A loop, each of whose items runs once.
    Each,
    Always,
    Drain {
        file: usize,
    },
    Undrain,
    /// The group's.
    Before,
    Rescue,
    After,
}

/// How often a name has changed.
#[derive(Default)]
struct Renames {
    count: u8,
    /// Otherwise they have to be recognised.
    are_declared: bool,
}

impl Renames {
    fn add(&mut self, random: &mut Rng) {
        self.count += 1;
        self.are_declared = random.bool();
    }

    fn name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.count)
    }

    fn keys(&self, stem: &str) -> String {
        let declared = (0..self.count).filter(|_| self.are_declared);
        let old: Vec<_> = declared.rev().map(|it| format!("{stem}-{it}")).collect();
        format!("name: {}, renamed_from: {old:?}", self.name(stem))
    }
}

pub struct Task {
    /// Names its files and its lines in the log, whatever the task is called.
    pub id: usize,
    pub kind: Kind,
    pub version: u8,
    pub is_in_group: bool,
    renames: Renames,
}

#[derive(Default)]
pub struct Playbook {
    pub tasks: Vec<Task>,
    /// The `before`, `rescue` and `after` of its one group.
    duties: Vec<Task>,
    group: Renames,
    play: Renames,
    last_id: usize,
}

/// The one in the second playbook runs first.
pub const HOOKS: [&str; 3] = ["other", "stop", "unlist"];

/// Every command passes this, where the test can make it fail or hold it.
fn checkpoint(id: impl std::fmt::Display) -> String {
    format!(
        "cd {{{{ host.id }}}}; echo {id} >>log; test ! -e fail-{id}; while [ -e hold-{id} ]; do echo $$ >held; sleep 0.02; done"
    )
}

fn remote(lines: &[&str]) -> String {
    format!("remote-exec: {{inline: {lines:?}}}")
}

fn hook(name: &str) -> String {
    let action = match name {
        "unlist" => "local-exec: {command: 'echo {{ host.id }} >>unlisted'}".to_owned(),
        _ => remote(&[&checkpoint(name), &format!("echo >>done-{name}")]),
    };
    format!("{{name: {name}, when: destroy, {action}}}")
}

pub fn other_playbook() -> String {
    format!("[{{name: play, hosts: all, tasks: [{}]}}]", hook(HOOKS[0]))
}

impl Task {
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Built { .. })
    }

    /// One for each of its steps on a host.
    pub fn checkpoints(&self) -> Vec<String> {
        if self.kind != Kind::Each {
            return vec![self.id.to_string()];
        }
        let items = self.items().iter();
        items.map(|item| format!("{}-{item}", self.id)).collect()
    }

    fn items(&self) -> &[&str] {
        [&["x"][..], &["y", "x"], &["z", "y"]][usize::from(self.version)]
    }

    /// It is a command on the host, and so has a checkpoint.
    pub fn is_remote(&self) -> bool {
        !self.is_file() && !matches!(self.kind, Kind::Build { .. })
    }
}

impl Playbook {
    pub fn random(random: &mut Rng) -> Self {
        let mut playbook = Self::default();
        let file = playbook.insert(0, Kind::File);
        playbook.insert(
            1,
            Kind::Restart {
                triggered_by: None,
                may_fail: false,
            },
        );
        for _ in 0..random.usize(2..6) {
            playbook.add_task(random);
        }
        if random.usize(..4) > 0 {
            playbook.make_group(random);
        }
        if random.bool() {
            playbook.insert(0, Kind::Drain { file });
            playbook.insert(playbook.tasks.len(), Kind::Undrain);
        }
        playbook
    }

    fn make_group(&mut self, random: &mut Rng) {
        let start = random.usize(..self.tasks.len());
        let end = random.usize(start..self.tasks.len());
        for task in &mut self.tasks[start..=end] {
            task.is_in_group = true;
        }
        for kind in [Kind::Before, Kind::Rescue, Kind::After] {
            let task = self.new_task(kind, true);
            self.duties.push(task);
        }
    }

    fn new_task(&mut self, kind: Kind, is_in_group: bool) -> Task {
        self.last_id += 1;
        Task {
            id: self.last_id,
            kind,
            version: 0,
            is_in_group,
            renames: Renames::default(),
        }
    }

    fn insert(&mut self, at: usize, kind: Kind) -> usize {
        let is_in_group = |task: Option<&Task>| task.is_some_and(|task| task.is_in_group);
        let is_inside = is_in_group(self.tasks[..at].last()) && is_in_group(self.tasks.get(at));
        let task = self.new_task(kind, is_inside);
        self.tasks.insert(at, task);
        self.last_id
    }

    fn add_task(&mut self, random: &mut Rng) {
        let at = random.usize(..=self.tasks.len());
        let file_above = random.choice(
            self.tasks[..at]
                .iter()
                .filter(|task| task.is_file())
                .collect::<Vec<_>>(),
        );
        let kind = match random.usize(..12) {
            10 | 11 => Kind::Each,
            0 | 1 => Kind::File,
            2 | 3 => Kind::Restart {
                triggered_by: file_above.map(|file| file.id),
                may_fail: false,
            },
            4 => Kind::Restart {
                triggered_by: None,
                may_fail: random.bool(),
            },
            5 => Kind::Always,
            6 => Kind::Built {
                builder: self.insert(
                    at,
                    Kind::Build {
                        is_declared: random.usize(..4) == 0,
                    },
                ),
            },
            _ => Kind::Once {
                is_named: random.usize(..3) == 0,
            },
        };
        self.insert(at + usize::from(matches!(kind, Kind::Built { .. })), kind);
    }

    /// Returns what it did.
    pub fn edit(&mut self, random: &mut Rng) -> String {
        let at = random.usize(..self.tasks.len());
        let Task {
            id,
            kind,
            is_in_group,
            ..
        } = self.tasks[at];
        let is_whole_group =
            is_in_group && self.tasks.iter().filter(|it| it.is_in_group).count() == 1;
        let is_named_by_another = self.tasks.iter().any(|other| {
            matches!(other.kind, Kind::Drain { file } | Kind::Restart { triggered_by: Some(file), .. } if file == id)
        });
        // Taking one unnamed task out and putting another in is an edit of it, which does not run.
        let stands_alone = matches!(
            kind,
            Kind::File | Kind::Restart { .. } | Kind::Once { is_named: true } | Kind::Always
        );
        match random.usize(..10) {
            0 | 1 => {
                self.add_task(random);
                format!("add task {}", self.last_id)
            }
            2 if stands_alone
                && !is_named_by_another
                && !is_whole_group
                && self.tasks.len() > 2 =>
            {
                self.tasks.remove(at);
                format!("remove task {id}")
            }
            3 | 4 if kind != (Kind::Once { is_named: false }) => {
                self.tasks[at].renames.add(random);
                format!("rename task {id}")
            }
            5 if random.bool() => {
                self.group.add(random);
                "rename the group".into()
            }
            5 => {
                self.play.add(random);
                "rename the play".into()
            }
            // Few versions, so that an edit is often taken back.
            _ => {
                self.tasks[at].version = random.u8(..3);
                format!("set task {id} to version {}", self.tasks[at].version)
            }
        }
    }

    /// As landfall calls it.
    pub fn name(&self, id: usize) -> String {
        let task = self.task(id);
        let unnamed = self.tasks.iter().filter(|other| {
            other.kind == Kind::Once { is_named: false } && other.is_in_group == task.is_in_group
        });
        let own = match unnamed.map(|other| other.id).position(|other| other == id) {
            Some(0) => "set -u".into(),
            Some(position) => format!("set -u ({})", position + 1),
            None => task.renames.name(&format!("t{id}")),
        };
        if task.is_in_group {
            format!("{}/{own}", self.group.name("group"))
        } else {
            own
        }
    }

    fn all_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().chain(&self.duties)
    }

    pub fn task(&self, id: usize) -> &Task {
        self.all_tasks().find(|task| task.id == id).unwrap()
    }

    /// Of the step that passes it.
    pub fn name_of_checkpoint(&self, checkpoint: &str) -> String {
        match checkpoint.split_once('-') {
            Some((id, item)) => format!("{}[{item}]", self.name(id.parse().unwrap())),
            None => self.name(checkpoint.parse().unwrap()),
        }
    }

    /// `None` for a step that is no create-time command on the host.
    pub fn checkpoint_of(&self, step: &str) -> Option<String> {
        let commands = self.all_tasks().filter(|task| task.is_remote());
        let mut checkpoints = commands.flat_map(Task::checkpoints);
        checkpoints.find(|checkpoint| self.name_of_checkpoint(checkpoint) == step)
    }

    pub fn names_of_duties(&self) -> Vec<String> {
        self.duties.iter().map(|task| self.name(task.id)).collect()
    }

    /// Those that may be passed under `--only` for this task.
    pub fn checkpoints_with(&self, task: &Task) -> Vec<String> {
        let duties = self.duties.iter().filter(|_| task.is_in_group);
        duties.chain([task]).flat_map(Task::checkpoints).collect()
    }

    /// What a file task is to leave on the host.
    pub fn content(&self, file: &Task) -> String {
        match file.kind {
            Kind::Built { builder } => format!("v{}\n", self.task(builder).version),
            _ => format!("v{}", file.version),
        }
    }

    /// The files whose every change a restart must come after.
    pub fn files_that_set_off(&self, restart: &Task) -> Vec<usize> {
        let above = self
            .tasks
            .iter()
            .take_while(|task| task.id != restart.id)
            .filter(|task| task.is_file() && (task.is_in_group || !restart.is_in_group));
        match restart.kind {
            Kind::Restart {
                triggered_by: Some(file),
                ..
            } => vec![file],
            _ => above.map(|file| file.id).collect(),
        }
    }

    fn keys(&self, task: &Task) -> String {
        let Task { id, version, .. } = task;
        let mut checkpoint = match task.kind {
            Kind::Each => checkpoint(format!("{id}-{{{{ item }}}}")),
            _ => checkpoint(id),
        };
        if task.is_in_group
            && !matches!(
                task.kind,
                Kind::Always | Kind::Before | Kind::Rescue | Kind::After
            )
        {
            checkpoint += &format!("; test -e out || echo {id} >>unannounced");
        }
        let destination = format!("destination: '{{{{ host.id }}}}/file-{id}'");
        match task.kind {
            Kind::File => format!("file: {{content: v{version}, {destination}}}"),
            Kind::Built { builder } => format!("file: {{source: built-{builder}, {destination}}}"),
            Kind::Build { is_declared } => {
                let produces = if is_declared {
                    format!(", produces: built-{id}")
                } else {
                    String::new()
                };
                format!("local-exec: {{command: echo v{version} >built-{id}{produces}}}")
            }
            Kind::Restart {
                triggered_by,
                may_fail,
            } => {
                let saw = format!("stat -c '%n %i %z' file-* >saw-{id} 2>/dev/null || :");
                let triggers =
                    triggered_by.map(|file| format!(", triggered_by: [{}]", self.name(file)));
                let on_failure = if may_fail { "continue" } else { "fail" };
                let command = remote(&[
                    &format!("echo {version} >{{{{ host.id }}}}/version-{id}"),
                    &checkpoint,
                    &saw,
                ]);
                format!(
                    "{command}, on_failure: {on_failure}{}",
                    triggers.unwrap_or_default()
                )
            }
            Kind::Once { .. } => {
                format!(
                    "{}, run: once",
                    remote(&["set -u", &checkpoint, &format!("echo >>done-{id}")])
                )
            }
            Kind::Each => {
                let command = remote(&[&checkpoint, &format!("echo >>done-{id}-{{{{ item }}}}")]);
                format!("{command}, run: once, for_each: {:?}", task.items())
            }
            Kind::Before => remote(&["touch {{ host.id }}/out", &checkpoint]),
            Kind::Rescue => remote(&[&checkpoint]),
            Kind::After => remote(&[&checkpoint, "rm -f out"]),
            Kind::Always => format!("{}, run: always", remote(&[&checkpoint])),
            Kind::Drain { file } => {
                format!(
                    "{}, triggered_by: [{}]",
                    remote(&[&checkpoint, "touch drained"]),
                    self.name(file)
                )
            }
            Kind::Undrain => remote(&[&checkpoint, "rm -f drained"]),
        }
    }

    fn entry(&self, task: &Task) -> String {
        if task.kind == (Kind::Once { is_named: false }) {
            return format!("{{{}}}", self.keys(task));
        }
        let name = task.renames.keys(&format!("t{}", task.id));
        format!("{{{name}, {}}}", self.keys(task))
    }

    fn group_entry(&self, tasks: &[Task]) -> String {
        let [before, rescue, after] = [0, 1, 2].map(|at| self.entry(&self.duties[at]));
        let tasks: Vec<_> = tasks.iter().map(|task| self.entry(task)).collect();
        format!(
            "{{{},\n    before: [{before}],\n    rescue: [{rescue}],\n    after: [{after}],\n    \
             tasks: [\n      {}]}}",
            self.group.keys("group"),
            tasks.join(",\n      ")
        )
    }

    pub fn text(&self) -> String {
        let mut entries: Vec<_> = HOOKS[1..].iter().map(|name| hook(name)).collect();
        for tasks in self.tasks.chunk_by(|a, b| a.is_in_group && b.is_in_group) {
            entries.push(if tasks[0].is_in_group {
                self.group_entry(tasks)
            } else {
                self.entry(&tasks[0])
            });
        }
        let name = self.play.keys("play");
        format!(
            "- {{{name}, hosts: all, tasks: [\n  {}]}}",
            entries.join(",\n  ")
        )
    }
}
