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
    Always,
    Drain {
        file: usize,
    },
    Undrain,
}

pub struct Task {
    /// Names its files and its lines in the log, whatever the task is called.
    pub id: usize,
    pub kind: Kind,
    pub version: u8,
    renames: u8,
}

#[derive(Default)]
pub struct Playbook {
    pub tasks: Vec<Task>,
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

pub fn hook_playbook(hooks: &[&str]) -> String {
    let hook = |name: &&str| match *name {
        "unlist" => format!(
            "    - {{name: {name}, when: destroy, local-exec: {{command: 'echo {{{{ host.id }}}} >>unlisted'}}}}\n"
        ),
        _ => format!(
            "    - {{name: {name}, when: destroy, {}}}\n",
            remote(&[&checkpoint(name), &format!("echo >>done-{name}")])
        ),
    };
    format!(
        "- name: play\n  hosts: all\n  tasks:\n{}",
        hooks.iter().map(hook).collect::<String>()
    )
}

impl Task {
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Built { .. })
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
        if random.bool() {
            playbook.insert(0, Kind::Drain { file });
            playbook.insert(playbook.tasks.len(), Kind::Undrain);
        }
        playbook
    }

    fn insert(&mut self, at: usize, kind: Kind) -> usize {
        self.last_id += 1;
        self.tasks.insert(
            at,
            Task {
                id: self.last_id,
                kind,
                version: 0,
                renames: 0,
            },
        );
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
        let kind = match random.usize(..10) {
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
        let Task { id, kind, .. } = self.tasks[at];
        let is_named_by_another = self.tasks.iter().any(|other| {
            matches!(other.kind, Kind::Drain { file } | Kind::Restart { triggered_by: Some(file), .. } if file == id)
        });
        // Taking one unnamed task out and putting another in is an edit of it, which does not run.
        let stands_alone = matches!(
            kind,
            Kind::File | Kind::Restart { .. } | Kind::Once { is_named: true } | Kind::Always
        );
        match random.usize(..8) {
            0 | 1 => {
                self.add_task(random);
                format!("add task {}", self.last_id)
            }
            2 if stands_alone && !is_named_by_another && self.tasks.len() > 2 => {
                self.tasks.remove(at);
                format!("remove task {id}")
            }
            3 | 4 if self.tasks[at].is_file() => {
                self.tasks[at].renames += 1;
                format!("rename task {id}")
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
        let unnamed = self
            .tasks
            .iter()
            .filter(|task| task.kind == Kind::Once { is_named: false });
        match unnamed.map(|task| task.id).position(|other| other == id) {
            Some(0) => "set -u".into(),
            Some(position) => format!("set -u ({})", position + 1),
            None => format!("t{id}-{}", self.task(id).renames),
        }
    }

    pub fn task(&self, id: usize) -> &Task {
        self.tasks.iter().find(|task| task.id == id).unwrap()
    }

    pub fn named(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| self.name(task.id) == name)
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
            .filter(|task| task.is_file());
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
        let checkpoint = checkpoint(id);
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

    pub fn text(&self) -> String {
        let mut text = hook_playbook(&HOOKS[1..]);
        for task in &self.tasks {
            let is_named = task.kind != Kind::Once { is_named: false };
            let name = if is_named {
                format!("name: {}, ", self.name(task.id))
            } else {
                String::new()
            };
            text += &format!("    - {{{name}{}}}\n", self.keys(task));
        }
        text
    }
}
