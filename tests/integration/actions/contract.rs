//! Holds every built-in to one contract. The table is tests/fixtures/actions/contract.yml.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{NOTHING, SECRET, SECRET_KEY, helped, machine};
use crate::support::{self, Lab, Run};

const ODD: &str = r#"-a b 'c' "d" & \1 %s $(x) *"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    #[serde(default)]
    setup: String,
    task: Value,
    holds: Option<String>,
    #[serde(default)]
    drifts: Vec<String>,
    #[serde(default)]
    creates: Vec<String>,
    pruned: Option<String>,
    failure: Option<Case>,
    secret: Case,
    removal: Option<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    #[serde(default)]
    setup: String,
    task: Value,
    holds: Option<String>,
    says: Option<String>,
}

fn table() -> IndexMap<String, Row> {
    let text = std::fs::read_to_string(support::repository("tests/fixtures/actions/contract.yml"));
    serde_yaml::from_str(&text.unwrap()).unwrap()
}

struct Contract {
    lab: Lab,
    action: &'static str,
}

impl Contract {
    fn check(action: &'static str) {
        let row = &table()[action];
        let contract = Self {
            lab: machine(),
            action,
        };
        contract.lab.as_root(&helped(&row.setup));
        contract.write(&row.task, json!({}));
        match &row.holds {
            Some(holds) => contract.keeps_it_so(row, holds),
            None => contract.is_idle(),
        }
        if let Some(failure) = &row.failure {
            contract.fails_with_its_cause(failure);
        }
        contract.keeps_secret(&row.secret);
        if let Some(removal) = &row.removal {
            contract.write(&removal.task, json!({}));
            contract.makes_it_so(removal.holds.as_ref().unwrap());
        }
    }

    /// `task` has its other keys.
    fn write(&self, keys: &Value, mut task: Value) {
        task["name"] = "it".into();
        task[self.action] = keys.clone();
        let vars = json!({"odd": ODD, "dir": format!("/srv/{ODD}")});
        let play = json!({"hosts": "all", "become": true, "vars": vars, "tasks": [task]});
        self.lab.playbook(&json!([play]).to_string());
    }

    fn holds(&self, script: &str) -> bool {
        self.lab.holds(&helped(script))
    }

    fn keeps_it_so(&self, row: &Row, holds: &str) {
        let lab = &self.lab;
        self.makes_it_so(holds);
        assert_eq!(self.things(), row.creates);

        if let Some(pruned) = &row.pruned {
            assert!(!self.holds(pruned));
            self.prune();
            lab.as_root(&helped(&format!("{{ {}; }} || exit", pruned.trim())));
            assert_eq!(self.things(), NOTHING);
            self.write(&row.task, json!({}));
            self.makes_it_so(holds);
        }

        lab.sh("rm -r .landfall");
        self.is_idle();
        assert_eq!(self.things(), NOTHING, "it was there before");
        self.prune();
        assert!(
            self.holds(holds),
            "it was there before, and has been pruned"
        );
        self.write(&row.task, json!({}));

        for drift in &row.drifts {
            lab.as_root(&helped(drift));
            self.makes_it_so(holds);
        }

        lab.as_root(&helped(&row.drifts[0]));
        lab.sh("rm -r .landfall");
        assert_eq!(
            lab.run("apply --adopt --json").ok().steps("adopted"),
            ["host-1 it"]
        );
        assert!(!self.holds(holds), "--adopt has mended it");

        // As a hook that only state still has.
        self.write(&row.task, json!({"when": "destroy"}));
        lab.run("apply").ok();
        lab.playbook("[]");
        let destroy = lab.run("destroy --auto-approve --json");
        assert_eq!(destroy.ok().steps("changed"), ["host-1 it"]);
        assert!(self.holds(holds), "the hook has not mended it");
    }

    fn prune(&self) {
        let before = self.snapshot();
        self.lab.playbook("[]").run("plan --prune").ok();
        assert_eq!(self.snapshot(), before, "plan has changed the host");
        self.lab.run("apply --prune --auto-approve").ok();
    }

    fn makes_it_so(&self, holds: &str) {
        let lab = &self.lab;
        assert!(!self.holds(holds), "it holds already: {holds}");
        let before = self.snapshot();
        let plan = lab.run("plan --check --diff --json");
        assert_eq!(plan.exits(3).steps("will_run"), ["host-1 it"]);
        assert_eq!(self.snapshot(), before, "plan has changed the host");
        assert!(!self.holds(holds), "plan has mended it");

        let apply = lab.run("apply --json");
        assert_eq!(apply.ok().steps("changed"), ["host-1 it"]);
        let reason = |run: &Run| run.events("step_finished")[0]["reason"].clone();
        assert_eq!(reason(&plan), reason(&apply));
        lab.as_root(&helped(&format!("{{ {}; }} || exit", holds.trim())));
        self.is_idle();
    }

    fn is_idle(&self) {
        let before = self.snapshot();
        assert_eq!(self.lab.changes(), NOTHING);
        self.lab.run("plan --check").ok();
        assert_eq!(
            self.snapshot(),
            before,
            "an idle apply has changed the host"
        );
    }

    /// Every file that the machine has written, but for the traces of a login.
    fn snapshot(&self) -> String {
        self.lab.sh(
            "cd machines/hosts/host-1/upper
             find . -path ./var/log -prune -o -path ./tmp -prune -o -path './var/tmp/systemd-*' -prune \
                 -o -path ./var/tmp -o -printf '%p %C@\n' | sort",
        )
    }

    /// The kinds of those that state notes as created.
    fn things(&self) -> Vec<String> {
        let path = self.lab.sh("find .landfall -name state.db");
        let state = rusqlite::Connection::open(self.lab.path(path.trim())).unwrap();
        let mut query = state
            .prepare("SELECT kind FROM things WHERE created IS NOT NULL ORDER BY kind")
            .unwrap();
        let kinds = query.query_map([], |row| row.get(0)).unwrap();
        kinds.map(Result::unwrap).collect()
    }

    fn fails_with_its_cause(&self, case: &Case) {
        self.lab.as_root(&helped(&case.setup));
        let timeout = if self.action == "wait" { "5s" } else { "2m" };
        self.write(&case.task, json!({"timeout": timeout}));
        for _ in 0..2 {
            self.lab
                .run("apply")
                .exits(1)
                .says(case.says.as_ref().unwrap());
        }
    }

    fn keeps_secret(&self, case: &Case) {
        let lab = &self.lab;
        self.write(&case.task, json!({}));
        let Some(holds) = &case.holds else {
            lab.run("apply")
                .exits(2)
                .says("holds a secret")
                .lacks(SECRET);
            return;
        };
        let mut shown = String::new();
        let programs = lab.programs_started(|| {
            for command in [
                "plan --diff",
                "apply",
                "apply --json",
                "logs",
                "exec all -b -- true",
            ] {
                shown += &lab.run(command).ok().all;
            }
        });
        assert!(self.holds(holds));
        shown += &lab.sh("find .landfall -type f -exec cat {} +");
        for secret in ["canary", SECRET_KEY] {
            assert!(!shown.contains(secret), "{shown}");
            assert_eq!(programs.iter().find(|line| line.contains(secret)), None);
        }
    }
}

macro_rules! contracts {
    ($($action:ident)*) => {
        const ACTIONS: &[&str] = &[$(stringify!($action)),*];
        $(
            #[test]
            fn $action() {
                Contract::check(stringify!($action));
            }
        )*
    };
}

contracts! {
    package repository service user group directory link absent line section download unpack git
    cron sysctl mount wait assert print
}

/// The actions in the schema, each with the names of its keys.
fn built_ins() -> IndexMap<String, Vec<String>> {
    let schema = Lab::new().run("schema playbook").json();
    let mut built_ins = IndexMap::new();
    for (name, key) in schema["definitions"]["Task"]["properties"]
        .as_object()
        .unwrap()
    {
        let Some(reference) = key["anyOf"][0]["$ref"].as_str() else {
            continue;
        };
        let definition = &schema["definitions"][reference.rsplit('/').next().unwrap()];
        if let Some(keys) = definition["properties"].as_object()
            && !["file", "remote-exec", "local-exec"].contains(&name.as_str())
        {
            built_ins.insert(name.clone(), keys.keys().cloned().collect());
        }
    }
    built_ins
}

#[test]
fn every_built_in_has_its_row_and_each_of_its_keys_is_in_the_manual() {
    assert!(built_ins().keys().eq(ACTIONS));
    assert!(table().keys().eq(ACTIONS));
    let manual = std::fs::read_to_string(support::repository("docs/actions.md")).unwrap();
    for (action, keys) in built_ins() {
        let (_, rest) = manual
            .split_once(&format!("\n### {action}\n"))
            .expect(&action);
        let section = rest.split("\n##").next().unwrap();
        for key in keys {
            assert!(section.contains(&format!("`{key}`")), "{action}: {key}");
        }
    }
}

/// A key that an action forgot to list would not make its task wait for a result.
#[test]
fn every_key_is_searched_for_results() {
    let lab = Lab::local(&["a"]);
    let table = table();
    for (action, keys) in built_ins() {
        for key in keys.iter().filter(|key| !key.ends_with("_on")) {
            let mut task = table[&action].task.clone();
            task[key] = if key == "validate" {
                "%s {{ results.nope }}"
            } else {
                "{{ results.nope }}"
            }
            .into();
            lab.playbook(&json!([{"hosts": "all", "tasks": [{&action: task}]}]).to_string());
            lab.run("validate")
                .exits(2)
                .says("no task registers `nope`");
        }
    }
}
