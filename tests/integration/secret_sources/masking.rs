//! Where a fetched secret must not show, and what does not become one.

use super::{with_source, with_store};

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
fn secret_is_refused_in_a_built_ins_path_also_beside_one_that_is_spelled_out() {
    let lab = with_store(
        &["it"],
        &["directory: {path: 'postgres/{{ secrets.it[:6] }}'}"],
    );
    lab.write("store/it", "canary\npostgres");
    lab.run("apply").exits(2).says("would be on a command line");
}
