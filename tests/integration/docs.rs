//! The examples and the manual do what they say.

use serde_json::Value;

use crate::support::{Lab, Run, Store, repository};

fn examples() -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        "cp -r {} {} .; rm -rf inventories/scratch inventories/.landfall",
        repository("playbooks").display(),
        repository("inventories").display()
    ));
    lab
}

#[test]
fn readme_command_runs_the_main_job_and_touches_nothing_else() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    let arguments = readme
        .lines()
        .find_map(|line| line.strip_prefix("cargo run -- "))
        .unwrap()
        .split(" #")
        .next()
        .unwrap();
    let lab = examples();
    lab.run(arguments).ok();
    assert_eq!(
        lab.read("inventories/scratch/follower-3/cluster/status"),
        "joined 192.0.2.10\n"
    );
    assert_eq!(
        lab.sh("ls -A; ls -A inventories/scratch/leader"),
        "inventories\nplaybooks\ncluster\n"
    );
    lab.run(arguments).ok().says("0 changed");
}

#[test]
fn rolling_example_updates_one_follower_at_a_time() {
    let lab = examples();
    for release in [1, 2, 2] {
        lab.run(&format!(
            "apply playbooks/rolling.yml -i inventories/demo.yml --var release={release}"
        ))
        .ok();
    }
    let round: String = (1..=3)
        .map(|n| format!("drain follower-{n}\nundrain follower-{n}\n"))
        .collect();
    assert_eq!(
        [
            lab.read("inventories/scratch/leader/pool.log"),
            lab.read("inventories/scratch/follower-2/app/running")
        ],
        [round.repeat(2), "release = 2\n".into()]
    );
}

#[test]
fn deregistration_example_follows_hosts_that_go() {
    let lab = examples();
    let after = |command: &str| {
        lab.sh(&format!("$LANDFALL {command} playbooks/deregister.yml -i inventories/demo.yml --auto-approve >&2; ls inventories/scratch/registry | xargs"))
    };
    assert_eq!(after("apply"), "follower-1 follower-2 follower-3 leader\n");
    lab.edit(
        "inventories/demo.yml",
        "  followers: {from: outputs.followers}\n",
        "",
    );
    assert_eq!([after("apply"), after("destroy")], ["leader\n", "\n"]);
}

#[test]
fn stack_example_releases_one_use_of_a_module_and_not_the_other() {
    let lab = examples();
    let run = |command: &str| {
        lab.run(&format!(
            "{command} playbooks/stack.yml -i inventories/demo.yml --auto-approve"
        ))
    };
    run("apply").ok();
    run("apply --only api --var api_release=2").ok();
    assert_eq!(
        lab.sh("cd inventories/scratch; cat follower-1/*/running; ls monitored | wc -l"),
        "release = 2\nrelease = 1\n3\n"
    );
    run("destroy").ok();
    assert_eq!(lab.sh("ls inventories/scratch/monitored"), "");
}

#[test]
fn schema_describes_a_key_in_one_line() {
    Lab::new()
        .run("schema playbook")
        .ok()
        .says("a task that sends one waits for it")
        .lacks(r"\n");
}

/// Each YAML block starts with a comment that names its file.
#[test]
fn yaml_in_the_manual_validates_and_fits_the_schemas() {
    let mut lab = Lab::new();
    lab.replace_program("vault", "echo made-up-token");
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    let mut compile = |kind: &str| {
        compiler
            .add_resource(
                &format!("urn:{kind}"),
                lab.run(&format!("schema {kind}")).json(),
            )
            .unwrap();
        compiler
            .compile(&format!("urn:{kind}"), &mut schemas)
            .unwrap()
    };
    let [playbook, module, inventory] = ["playbook", "module", "inventory"].map(&mut compile);
    assert!(
        schemas
            .validate(
                &serde_json::json!([{"hosts": "all", "tasks": [{"remote_exec": {}}]}]),
                playbook
            )
            .is_err()
    );
    assert!(
        schemas
            .validate(&serde_json::json!({"connection": {"prot": 22}}), inventory)
            .is_err()
    );

    let pages = lab.sh(&format!(
        "cd {}; cat README.md docs/*.md",
        repository("").display()
    ));
    let blocks: Vec<_> = pages
        .split("```yaml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(blocks.len() > 8);
    for block in blocks {
        lab.sh(&format!(
            "cp -r {}/. .; [ -e key ] || ssh-keygen -q -t ed25519 -N '' -f key; mkdir -p .ssh; cp key .ssh/id_ed25519",
            repository("tests/fixtures/manual").display()
        ));
        let name = block.lines().next().unwrap().trim_start_matches("# ");
        let document: Value = serde_yaml::from_str(block).unwrap();
        let (schema, command) = match name {
            "playbook.yml" => (playbook, "validate"),
            "modules/site/module.yml" => (module, "validate site.yml"),
            "inventory.yml" => (inventory, "inventory"),
            _ => {
                assert!(
                    name.contains(".github/") || name.starts_with("Ansible"),
                    "a block with no known file name:\n{block}"
                );
                continue;
            }
        };
        schemas
            .validate(&document, schema)
            .unwrap_or_else(|failure| panic!("{failure:#}\n{block}"));
        lab.write(
            name,
            block
                .replace("../infra", "outputs.json")
                .replace("../live/app", "outputs.json")
                .replace("../live/net", "outputs.json")
                .replace("terraform: .\n", "terraform: outputs.json\n"),
        )
        .run(command)
        .ok();
    }
}

#[test]
fn completions_and_version() {
    let lab = Lab::new();
    lab.write(
        "completions",
        &lab.run("completions bash").ok().says("--forks").stdout,
    )
    .sh("bash -n completions");
    lab.run("--version").ok().says(env!("CARGO_PKG_VERSION"));
}

/// The `run` lines of a job of the workflow in the manual, in a fresh clone of `origin`.
fn run_job(lab: &Lab, job: &str) -> Run {
    let page = std::fs::read_to_string(repository("docs/review.md")).unwrap();
    let (_, rest) = page.split_once("```yaml\n").unwrap();
    let workflow: Value = serde_yaml::from_str(rest.split("```").next().unwrap()).unwrap();
    let mut script = format!("rm -rf {job}; git clone -q origin {job}; cd {job}\n");
    script += "PATH=$(dirname \"$LANDFALL\"):$PATH\n";
    // The test's bucket takes the place of the manual's.
    let plan = workflow["env"]["PLAN"].as_str().unwrap();
    script += &format!(
        "export PLAN={}\n",
        plan.replace("${{ github.event.number }}", "7")
    );
    for step in workflow["jobs"][job]["steps"].as_array().unwrap() {
        script.extend(step["run"].as_str().map(|line| format!("{line}\n")));
    }
    lab.shell(&script)
}

#[test]
fn ci_example_plans_a_pull_request_and_applies_that_file_on_merge() {
    let store = Store::s3();
    let mut lab = Lab::unapplied_stack();
    lab.environment = store.environment();
    let root = lab.path("").display().to_string();
    let backend =
        format!("terraform {{\n backend \"local\" {{ path = \"{root}/shared.tfstate\" }}\n}}");
    lab.write("infra/backend.tf", backend)
        .edit("inventory.yml", "'homes/", &format!("'{root}/homes/"))
        .sh("git init -q origin; mv infra files *.yml origin");
    let commit = |change: &str| {
        let author = "-c user.name=t -c user.email=t@example.com";
        lab.sh(&format!(
            "cd origin; {change}; git add .; git {author} commit -qm change"
        ));
    };
    commit("true");
    run_job(&lab, "plan").ok().says("Hosts that come");
    run_job(&lab, "apply").ok();

    commit(r#"echo 'web = ["a", "b"]' >infra/new.auto.tfvars; echo reviewed >files/motd.j2"#);
    run_job(&lab, "plan")
        .ok()
        .says("c: unlist")
        .says("+reviewed");
    assert_eq!(lab.read("homes/a/motd"), "hello 1\n");
    commit("echo unreviewed >files/motd.j2");
    run_job(&lab, "apply").exits(2).says("motd.j2 has changed");
    commit("echo reviewed >files/motd.j2");
    run_job(&lab, "apply").ok();
    assert_eq!(
        [lab.read("apply/log"), lab.read("homes/a/motd")],
        ["unlist-c\n", "reviewed\n"]
    );
    assert_eq!(lab.sh("ls plans"), "");
}
