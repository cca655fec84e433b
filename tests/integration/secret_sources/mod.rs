//! `secrets:` from the environment, files, programs and Ansible's vaults.

mod canaries;
mod vault;

use rustix::process::Signal;

use crate::support::{Lab, wait_until};

/// Each secret's program notes its name in `fetched`, and prints the file of that name in `store`.
fn with_store(names: &[&str], tasks: &[&str]) -> Lab {
    let lab = Lab::local(&["a", "b"]);
    lab.write("get", "#!/bin/sh\necho $1 >>fetched; cat store/$1")
        .sh("chmod +x get");
    let mut secrets = String::new();
    for name in names {
        lab.write(&format!("store/{name}"), format!("canary-{name}\n"));
        secrets += &format!("    {name}: {{command: [./get, {name}]}}\n");
    }
    lab.tasks(tasks).edit(
        "playbook.yml",
        "  tasks:\n",
        &format!("  secrets:\n{secrets}  tasks:\n"),
    );
    lab
}

fn sends(secret: &str) -> String {
    format!(
        "name: {secret}, file: {{content: '{{{{ secrets.{secret} }}}}', destination: {secret}}}"
    )
}

/// One host, to which `{{ secrets.EXPRESSION }}` is sent as the file `out`.
fn with_source(source: &str, expression: &str) -> Lab {
    let lab = Lab::local(&["a"]);
    lab.playbook(&format!(
        "- hosts: all\n  secrets: {{it: {source}}}\n  tasks:\n    - file: {{content: \"{{{{ secrets.{expression} }}}}\", destination: out}}"
    ));
    lab
}

#[test]
fn secret_is_fetched_once_and_only_for_a_step_that_is_about_to_run() {
    let lab = with_store(
        &["used", "unused", "skipped", "tagged", "hook"],
        &[
            &sends("used"),
            "remote-exec: {inline: ['echo {{ secrets.used }}']}",
            &format!("if: 'false', {}", sends("skipped")),
            "tags: extra, line: {path: conf, text: '{{ secrets.tagged }}', create: true}",
            &format!("when: destroy, {}", sends("hook")),
        ],
    );
    for command in [
        "plan --skip extra",
        "apply --skip extra",
        "apply --skip extra --prune",
    ] {
        lab.run(command).ok().lacks("canary");
        assert_eq!(lab.drain("fetched"), ["used"], "{command}");
    }
    lab.run("validate").ok();
    assert_eq!(lab.drain("fetched"), ["tagged", "used"]);
    for command in [
        "inventory",
        "graph",
        "state list",
        "logs",
        "exec all -- true",
        "state forget a --unclaimed",
    ] {
        lab.run(command).ok();
    }
    lab.run("destroy").exits(2);
    assert!(!lab.path("fetched").exists());
    lab.run("destroy --auto-approve").ok();
    assert_eq!(lab.drain("fetched"), ["hook"]);
    assert_eq!(lab.read("homes/b/hook"), "canary-hook");
}

#[test]
fn changed_secret_reruns_what_uses_it_and_nothing_else() {
    let lab = with_store(
        &["one", "two"],
        &[
            "name: other, remote-exec: {inline: ['true']}, environment: {T: '{{ secrets.two }}'}",
            "name: command, remote-exec: {inline: ['true']}, environment: {T: '{{ secrets.one }}'}",
            &sends("one"),
        ],
    );
    lab.run("apply").ok();
    assert_eq!(lab.changes(), [""; 0]);
    lab.write("store/one", "canary-new")
        .run("plan --diff")
        .ok()
        .lacks("canary");
    assert_eq!(lab.changes(), ["a command", "a one", "b command", "b one"]);
    assert_eq!(
        lab.sh("stat -c %a homes/a/one; cat homes/a/one"),
        "600\ncanary-new"
    );
}

#[test]
fn saved_hook_fetches_its_secret_when_it_runs_from_where_it_was_declared() {
    let lab = with_store(
        &["hook"],
        &["when: destroy, local-exec: {command: 'echo {{ secrets.hook }} >>ran'}"],
    );
    lab.edit("playbook.yml", "./get, hook", "./get, '{{ vars.path }}'")
        .edit(
            "playbook.yml",
            "  tasks:",
            "  vars: {path: '{{ vars.given }}'}\n  tasks:",
        );
    lab.run("apply --var given=hook").ok();
    lab.sh("rm store/hook");
    lab.playbook("[]").set_local_hosts(&["a"]);
    lab.run("apply --auto-approve")
        .exits(1)
        .says("the secret `hook`");
    lab.write("store/hook", "canary-later")
        .run("apply --auto-approve")
        .ok()
        .lacks("canary");
    assert_eq!(lab.drain("ran"), ["canary-later"]);
}

#[test]
fn removing_a_task_does_not_fetch_the_secret_of_a_hook() {
    let hook = "when: destroy, local-exec: {command: 'echo {{ secrets.hook }}'}";
    let lab = with_store(
        &["hook"],
        &[
            "name: old, when: create, local-exec: {command: 'true'}",
            hook,
        ],
    );
    lab.run("apply").ok();
    lab.edit(
        "playbook.yml",
        "name: old, when: create",
        "name: new, when: destroy",
    );
    lab.run("apply").ok();
    assert_eq!(lab.read_if_there("fetched"), None);
}

#[test]
fn hook_is_checked_as_far_as_it_can_be_without_its_secret() {
    let hook = "when: destroy, file: {content: '{{ secrets.hook }}', destination: x, mode: '0600'}";
    for (right, wrong, message) in [
        ("0600", "0999", "0999"),
        ("secrets.hook", "secrets.hok", "did you mean `hook`?"),
    ] {
        let lab = with_store(&["hook"], &[&hook.replace(right, wrong)]);
        lab.run("apply").exits(2).says(message);
    }
}

#[test]
fn secret_of_a_step_that_rests_on_a_result_is_fetched_before_any_step() {
    let lab = with_store(
        &["late"],
        &[
            "remote-exec: {inline: ['test -e ../../fetched', cat ../../store/late]}",
            "remote-exec: {inline: [echo yes]}, register: wanted",
            &format!("if: results.wanted.stdout == 'yes', {}", sends("late")),
        ],
    );
    lab.run("apply").ok().says("(sensitive)").lacks("canary");
    assert_eq!(lab.read("homes/a/late"), "canary-late");
}

#[test]
fn text_loses_its_line_ending_only_if_it_is_one_line() {
    let lab = with_source("{file: secret}", "it");
    for (text, sent) in [
        ("pass word ", "pass word "),
        ("\u{feff}password\r\n", "password"),
        ("password\n  \n", "password"),
        ("BEGIN KEY\nEND KEY\n", "BEGIN KEY\nEND KEY\n"),
    ] {
        lab.write("secret", text).run("apply").ok();
        assert_eq!(lab.read("homes/a/out"), sent);
    }
}

#[test]
fn every_part_of_a_parsed_secret_is_masked_and_so_is_what_is_made_of_one() {
    for (format, text) in [
        (
            "json",
            r#"{"db": {"pw": "canary-pw", "pins": [48151623]}, "other": "canary-other"}"#,
        ),
        (
            "yaml",
            "db: {pw: canary-pw, pins: [48151623]}\r\nother: canary-other",
        ),
    ] {
        let lab = with_source(
            &format!("{{file: secret, format: {format}}}"),
            "it.db.pw | upper",
        );
        lab.write("secret", text).edit(
            "playbook.yml",
            "out}",
            "out}\n    - local-exec: {command: cat secret homes/a/out}",
        );
        lab.run("apply")
            .ok()
            .lacks("canary")
            .lacks("CANARY")
            .lacks("48151623");
        assert_eq!(lab.read("homes/a/out"), "CANARY-PW");
    }
}

#[test]
fn source_that_fails_is_named_before_any_host_is_touched_and_shows_nothing() {
    let cases = [
        (
            "{env: NO_SUCH}",
            "the secret `it`: the environment variable NO_SUCH is not set",
        ),
        ("{file: missing}", "cannot read"),
        ("{file: empty}", "empty is empty"),
        ("{file: binary}", "not UTF-8"),
        ("{file: broken, format: json}", "not valid JSON, at line 2"),
        ("{file: broken, format: yaml}", "cannot be parsed"),
        (
            "{ansible_vault: broken}",
            "not encrypted with ansible-vault",
        ),
        ("{command: [sh, fails]}", "`sh` failed, with exit status: 3"),
        ("{command: ['yes']}", "limit of 1 MiB"),
        ("{command: no such}", "write a list"),
        ("{command: []}", "exactly one of"),
        ("{env: HOME, file: empty}", "exactly one of"),
        ("{file: broken, format: toml}", "toml"),
    ];
    for (source, message) in cases {
        let lab = with_source(source, "it | default('none')");
        lab.write("empty", "\n")
            .write("binary", b"canary\xff")
            .write("broken", "{\"a\":\n*canary: [");
        lab.write("fails", "echo canary; echo canary >&2; exit 3");
        lab.edit(
            "playbook.yml",
            "  tasks:\n",
            "  tasks:\n    - directory: {path: first}\n",
        );
        lab.run("apply").exits(2).says(message).lacks("canary");
        assert!(!lab.path("homes/a/first").exists());
    }
}

#[test]
fn program_can_prompt_on_the_terminal() {
    let lab = with_source("{command: [sh, ask]}", "it");
    lab.write("ask", "printf 'PIN: ' >&2; read -r pin; printf 'Code: ' >/dev/tty; read -r code </dev/tty; echo $pin-$code");
    lab.converse("apply", &[("PIN: ", "12"), ("Code: ", "34")])
        .ok();
    assert_eq!(lab.read("homes/a/out"), "12-34");
}

#[test]
fn signal_ends_the_wait_for_a_program() {
    let lab = with_source("{command: [sh, -c, 'touch waits; exec sleep 600']}", "it");
    let apply = lab.spawn("apply");
    wait_until(|| lab.path("waits").exists());
    apply.signal(Signal::TERM);
    apply.wait().exits(130);
}

#[test]
fn inventorys_secret_serves_its_own_keys_and_every_play_and_a_plays_wins() {
    let mut lab = Lab::fleet(1, &[]);
    let password = lab.read("fleet/password");
    lab.environment.push(("TOKEN".into(), "canary-env".into()));
    let secrets = "secrets:\n  login: {file: fleet/password}\n  token: {env: TOKEN}\nvars: {url: 'u:{{ secrets.token }}@h'}\n";
    let inventory = lab
        .connect("user: ops, password: '{{ secrets.login }}'")
        .read("inventory.yml");
    lab.write("inventory.yml", inventory + secrets)
        .write("plays/own", "canary-own");
    lab.write("plays/more.yml", "- {name: own, hosts: all, secrets: {token: {file: own}}, tasks: [{file: {content: '{{ secrets.token }}', destination: own}}]}");
    lab.playbook("- {hosts: all, tasks: [{file: {content: '{{ vars.url }} {{ secrets.token }}', destination: url}}]}\n- include: plays/more.yml");
    for command in [
        "apply",
        "inventory --json",
        "exec all --template -- 'echo {{ secrets.token }}'",
    ] {
        lab.run(command).ok().lacks("canary").lacks(&password);
    }
    assert_eq!(lab.read_on(0, "/home/ops/url"), "u:canary-env@h canary-env");
    assert_eq!(lab.read_on(0, "/home/ops/own"), "canary-own");
    lab.environment.clear();
    lab.run("destroy --auto-approve")
        .exits(2)
        .says("TOKEN is not set");
    lab.run("state list").ok();
}

#[test]
fn secret_is_refused_as_an_argument_of_a_program() {
    let lab = with_source("{command: [echo, 'spelled-out={{ vars.token }}']}", "it");
    let inventory = lab
        .write("token", "canary-token\nspelled-out")
        .read("inventory.yml");
    lab.write(
        "inventory.yml",
        inventory + "secrets: {t: {file: token}}\nvars: {token: '{{ secrets.t }}'}",
    );
    lab.run("apply")
        .exits(2)
        .says("would be on a command line")
        .lacks("canary");
}

#[test]
fn variable_that_says_where_a_secret_is_does_not_become_one() {
    let lab = with_source("{file: '{{ vars.stage }}'}", "it");
    lab.write("production", "canary").edit(
        "playbook.yml",
        "out}",
        "out}\n    - local-exec: {command: 'echo {{ vars.stage }}'}",
    );
    lab.run("apply --var stage=production")
        .ok()
        .says("echo production");
}

#[test]
fn what_a_hook_loses_for_looking_like_part_of_a_secret_is_warned_of() {
    let lab = with_source("{file: db.json, format: json}", "it.password");
    let hook = "{when: destroy, local-exec: {command: 'echo postgresql {{ vars.db.role | default(1) }} >>ran'}}";
    lab.write("db.json", r#"{"user": "postgres", "password": "canary"}"#)
        .edit("playbook.yml", "out}", &format!("out}}\n    - {hook}"));
    let with_hosts = |hosts: &str| {
        let connection = "connection: {type: local, home: homes/a}";
        lab.write("inventory.yml", format!("{connection}\nhosts: {{{hosts}}}"))
    };
    with_hosts(
        "a: {vars: {db: {}}}, b: {vars: {db: {role: postgres}}}, c: {vars: {db: {role: postgres}}}",
    )
    .run("apply")
    .ok()
    .says("it is not saved whole");
    lab.run("destroy --auto-approve --limit c")
        .ok()
        .lacks("will not find");
    assert_eq!(lab.drain("ran"), ["postgresql postgres"]);
    with_hosts("a: {vars: {db: {}}}")
        .run("plan")
        .ok()
        .says("will not find `vars.db.role` of b");
}

#[test]
fn key_that_reads_a_variable_which_a_host_has_its_own_of_is_refused() {
    let lab = with_source("{file: '{{ vars.stage }}'}", "it");
    lab.write("dev", "canary").write(
        "inventory.yml",
        "connection: {type: local, home: homes/a}\nvars: {stage: dev}\nhosts: {a: {vars: {stage: prod}}}",
    );
    lab.run("apply").exits(2).says("a has its own `vars.stage`");
    lab.run("apply --var stage=dev").ok();
    lab.edit("playbook.yml", "secrets.it", "secrets['i' ~ 't']");
    lab.run("apply").exits(2).says("a has its own `vars.stage`");
}

#[test]
fn diff_of_a_file_hides_the_secret_that_another_task_has_put_there() {
    let base = "name: base, run: on_change, file: {content: \"port=1\\n\", destination: conf}";
    let lab = with_store(
        &["it"],
        &[base, "line: {path: conf, text: 'key={{ secrets.it }}'}"],
    );
    lab.run("apply").ok();
    lab.write("store/it", "rotated")
        .edit("playbook.yml", "port=1", "port=2");
    for command in ["plan --diff", "plan --diff --only base"] {
        lab.run(command).ok().says("+port=2").lacks("canary");
    }
    lab.tasks(&[&base.replace("port=1", "port=2")]);
    lab.run("plan --diff").ok().says("+port=2").lacks("canary");
}

#[test]
fn number_in_json_keeps_every_digit() {
    let lab = with_source("{file: secret, format: json}", "it | join(' ')");
    lab.write(
        "secret",
        r#"[1.10, 12345678901234567890123, 5432, "a\" 1.10"]"#,
    );
    lab.run("apply").ok();
    assert_eq!(
        lab.read("homes/a/out"),
        "1.10 12345678901234567890123 5432 a\" 1.10"
    );
}

#[test]
fn secret_is_refused_in_a_built_ins_path_also_beside_one_that_is_spelled_out() {
    let lab = with_store(
        &["it"],
        &["directory: {path: 'postgres/{{ secrets.it[:6] }}'}"],
    );
    lab.write("store/it", "canary\npostgres");
    lab.run("apply").exits(2).says("would be on a command line");
}
