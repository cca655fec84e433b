//! `for_each`.

use crate::support::Lab;

const NOTHING: [&str; 0] = [];
const LOG: &str = "remote-exec: {inline: ['echo {{ item }} >>log', '[ ! -e fail-{{ item }} ]']}";

#[test]
fn adding_removing_or_reordering_items_reruns_no_other() {
    let lab = Lab::local(&["a"]);
    let apply = |items: &str| {
        let command = "remote-exec: {inline: ['echo {{ item | quote }}']}";
        lab.tasks(&[&format!("name: it, {command}, for_each: {items}")]);
        let planned = lab.run("plan --json").steps("will_run");
        assert_eq!(lab.changes(), planned);
        planned
    };
    assert_eq!(apply("[x, 1.10, ~]"), ["a it[1.10]", "a it[x]"]);
    assert_eq!(apply("[new, 1.10, x]"), ["a it[new]"]);
    assert_eq!(apply("[x]"), NOTHING);
    assert_eq!(
        apply("[{name: p, v: 1}, {v: 2}]"),
        ["a it[p]", r#"a it[{"v":2}]"#]
    );
    assert_eq!(apply("[{v: 2}, {name: p, v: 3}]"), ["a it[p]"]);
    assert_eq!(apply("{k: 1, 80: 2}"), ["a it[80]", "a it[k]"]);
    assert_eq!(apply("{80: 2, k: 5}"), ["a it[k]"]);
    assert_eq!(apply("[]"), NOTHING);
}

#[test]
fn items_may_differ_by_host_and_if_is_asked_for_each() {
    let lab = Lab::local(&["a", "b"]);
    lab.tasks(&[
        "name: it, for_each: \"{{ {host.name: 1, 'both': 2, 'none': 3} }}\", if: item < 3, \
         file: {content: '{{ item }}', destination: '{{ key }}'}",
        &format!("{LOG}, for_each: '{{{{ vars.nope }}}}', if: vars.nope is defined"),
    ]);
    assert_eq!(
        lab.changes(),
        ["a it[a]", "a it[both]", "b it[b]", "b it[both]"]
    );
    lab.write("homes/b/both", "drifted");
    assert_eq!(lab.changes(), ["b it[both]"]);
}

#[test]
fn loop_is_one_task_to_the_others() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "name: drain, remote-exec: {inline: ['true']}, triggered_by: files",
        "name: files, for_each: {x: x1, y: y1}, file: {content: '{{ item }}', destination: '{{ key }}'}",
        &format!("name: each, for_each: [p, q, r], {LOG}"),
    ]);
    lab.changes();
    assert_eq!(lab.changes(), NOTHING);
    lab.drain("homes/a/log");

    // The items after a failure stay owed, even once the task that set them off is gone.
    lab.write("homes/a/fail-q", "")
        .edit("playbook.yml", "y1", "y2");
    let run = lab.run("apply --json");
    assert_eq!(
        run.exits(1).steps("changed"),
        ["a drain", "a each[p]", "a files[y]"]
    );
    lab.sh("rm homes/a/fail-q");
    lab.tasks(&[&format!("name: each, for_each: [p, q, r], {LOG}")]);
    assert_eq!(lab.changes(), ["a each[q]", "a each[r]"]);
    assert_eq!(lab.changes(), NOTHING);

    lab.run("state taint a each[q]").ok();
    assert_eq!(lab.changes(), ["a each[q]"]);
    lab.run("state taint a each").ok();
    assert_eq!(lab.changes().len(), 3);
    lab.run("logs --task each").ok().says("a (each[r])");
}

#[test]
fn failure_that_may_be_ignored_goes_on_to_the_next_item() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/fail-p", "");
    lab.tasks(&[&format!("for_each: [p, q], on_failure: continue, {LOG}")]);
    for ran in [&["p", "q"][..], &["p"]] {
        lab.run("apply").ok();
        assert_eq!(lab.drain("homes/a/log"), ran);
    }
}

#[test]
fn results_go_into_loops_and_come_out_by_item() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/list", "p q").tasks(&[
        "name: list, remote-exec: {inline: [cat list]}, register: list, run: always",
        "name: each, for_each: '{{ results.list.stdout | split }}', register: each, \
         remote-exec: {inline: ['echo {{ item }}{{ item }}']}",
        "name: all, file: {destination: all, content: \
         '{{ results.each.by_item.p.stdout }} {{ results.each.by_item | list | join }}'}",
    ]);
    assert_eq!(
        lab.run("plan --json").ok().steps("known_after_apply"),
        ["a each"]
    );
    lab.changes();
    assert_eq!(lab.read("homes/a/all"), "pp pq");
    lab.write("homes/a/list", "r p");
    assert_eq!(lab.changes(), ["a all", "a each[r]"]);
    assert_eq!(lab.read("homes/a/all"), "pp rp");

    lab.sh("rm -r .landfall");
    lab.edit("playbook.yml", "register: each, ", "");
    lab.sh("sed -i '/name: all,/d' playbook.yml");
    lab.run("apply --adopt").ok();
    assert_eq!(lab.changes(), NOTHING);
    lab.edit("playbook.yml", "echo {{ item }}", "echo {{ vars.nope }}");
    lab.run("validate")
        .exits(2)
        .says("`vars.nope` is not defined");
}

#[test]
fn items_of_a_loop_with_no_name_keep_their_records_when_one_like_it_is_added() {
    let lab = Lab::local(&["a"]);
    let task = |word: &str| {
        format!("for_each: [p], run: once, remote-exec: {{inline: [set -u, 'echo {word} >>log']}}")
    };
    lab.tasks(&[&task("format")]).changes();
    lab.tasks(&[&task("new"), &task("format")]).changes();
    assert_eq!(lab.drain("homes/a/log"), ["format", "new"]);
}

#[test]
fn hook_resumes_at_the_item_that_failed_with_its_saved_items_and_results() {
    let lab = Lab::local(&["a"]);
    lab.write("homes/a/fail-q", "").tasks(&[
        "name: ids, for_each: [p, q], register: ids, remote-exec: {inline: ['echo id-{{ item }}']}",
        "name: leave, when: destroy, run: always, for_each: '{{ vars.list | split }}', remote-exec: \
         {inline: ['echo {{ results.ids.by_item[item].stdout }} >>log', '[ ! -e fail-{{ item }} ]']}",
    ]);
    lab.run("apply --var 'list=p q'").ok();
    lab.playbook("[]").run("destroy --auto-approve").exits(1);
    lab.sh("rm homes/a/fail-q");
    lab.run("destroy --auto-approve").ok();
    assert_eq!(lab.drain("homes/a/log"), ["id-p", "id-q", "id-q"]);
}

#[test]
fn item_is_never_known_by_a_secret() {
    let lab = Lab::local(&["a"]);
    let tasks = |items: &str| {
        lab.tasks(&[
            "remote-exec: {inline: [cat token]}, register: t, sensitive: true, run: always",
            &format!("for_each: {items}, file: {{content: '{{{{ item }}}}', destination: f}}"),
        ])
    };
    lab.write("homes/a/token", "canary-4411");
    tasks("['{{ results.t.stdout }}']")
        .run("apply")
        .exits(1)
        .says("is known by a secret");
    tasks("{k: '{{ results.t.stdout }}'}")
        .run("apply")
        .ok()
        .lacks("canary");
    assert_eq!(lab.read("homes/a/f"), "canary-4411");
    lab.sh("! grep -r canary .landfall");
}

#[test]
fn long_loop_runs_each_item_once() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "for_each: '{{ range(5000) }}', assert: {that: item >= 0}",
        "for_each: '{{ range(70) }}', remote-exec: {inline: ['echo {{ item }} >>log']}",
        "for_each: '{{ range(70) }}', directory: {path: 'd/{{ item }}'}",
    ]);
    assert_eq!(lab.changes().len(), 140);
    assert_eq!(lab.changes(), NOTHING);
    assert_eq!(lab.drain("homes/a/log").len(), 70);
}

#[test]
fn loop_counts_as_done_once_its_failing_item_is_skipped() {
    let lab = Lab::local(&["a", "b"]);
    lab.write("homes/a/fail-q", "").playbook(&format!(
        "- {{hosts: a, tasks: [{{name: each, for_each: [p, q], if: item != 'x', {LOG}}}]}}
- {{hosts: b, depends_on: each, tasks: [{{remote-exec: {{inline: ['true']}}}}]}}"
    ));
    lab.run("apply --limit a").exits(1);
    lab.run("apply --limit b").exits(1);
    lab.edit("playbook.yml", "'x'", "'q'")
        .run("apply --limit a")
        .ok();
    lab.run("apply --limit b").ok();
}
