//! Groups, modules and included files.

use crate::support::Lab;

const SITE: &str = "
inputs:
  domain: {type: string, description: its name in the DNS}
  port: {type: number, default: 80}
  address: {default: '{{ inputs.domain }}:{{ inputs.port }}'}
tasks:
  - name: config
    file: {source: site.j2, template: true, destination: '{{ inputs.domain }}.conf'}
  - name: reload
    remote-exec: {inline: 'echo {{ inputs.domain }} >>log; echo id-{{ inputs.domain }}'}
    register: id
  - name: note
    file: {content: '{{ results.id.stdout }}', destination: '{{ inputs.domain }}.id'}
";

fn with_site() -> Lab {
    let lab = Lab::local(&["a"]);
    lab.write("modules/site/module.yml", SITE)
        .write("modules/site/site.j2", "listen {{ inputs.address }}");
    lab
}

#[test]
fn module_used_twice_keeps_its_names_results_and_changes_apart() {
    let lab = with_site();
    lab.tasks(&[
        "name: shop, use: modules/site, with: {domain: shop}",
        "name: blog, use: modules/site, with: {domain: blog, port: '81'}",
    ]);
    assert_eq!(lab.changes().len(), 6);
    assert_eq!(
        lab.sh("cd homes/a; cat shop.conf shop.id blog.conf blog.id"),
        "listen shop:80id-shoplisten blog:81id-blog"
    );
    lab.edit("playbook.yml", "domain: shop", "domain: shop, port: 82");
    assert_eq!(lab.changes(), ["a shop/config", "a shop/reload"]);
}

#[test]
fn unnamed_uses_keep_their_records_when_another_is_put_above() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "db/module.yml",
        "inputs: {name: }\ntasks: [{name: init, run: once, remote-exec: {inline: 'echo {{ inputs.name }} >>log'}}]",
    );
    lab.tasks(&["use: db, with: {name: old}"]);
    assert_eq!(lab.changes(), ["a db/init"]);
    lab.tasks(&["use: db, with: {name: new}", "use: db, with: {name: old}"]);
    lab.changes();
    assert_eq!(lab.read("homes/a/log"), "old\nnew\n");
}

#[test]
fn group_is_its_own_above_and_one_task_from_outside() {
    let lab = Lab::local(&["a"]);
    lab.playbook(
        "- hosts: all
  vars: {outer: 1, inner: 1, cert: 1}
  tasks:
    - {name: cert, file: {content: '{{ vars.cert }}', destination: cert}}
    - {name: outer, file: {content: '{{ vars.outer }}', destination: outer}}
    - name: app
      triggered_by: [cert]
      tasks:
        - {name: inner, file: {content: '{{ vars.inner }}', destination: inner}}
        - {name: restart, remote-exec: {inline: 'true'}}
    - {name: below, remote-exec: {inline: 'true'}, triggered_by: [app]}",
    );
    lab.changes();
    let after = |name: &str| {
        lab.edit("playbook.yml", &format!("{name}: 1"), &format!("{name}: 2"));
        lab.changes()
    };
    assert_eq!(after("outer"), ["a outer"]);
    assert_eq!(after("inner"), ["a app/inner", "a app/restart", "a below"]);
    assert_eq!(after("cert"), ["a app/restart", "a below", "a cert"]);
}

#[test]
fn wrapping_tasks_in_a_group_with_no_name_changes_no_record() {
    let lab = Lab::local(&["a"]);
    let task = "name: init, run: once, remote-exec: {inline: 'true'}";
    assert_eq!(lab.tasks(&[task]).changes(), ["a init"]);
    lab.tasks(&[&format!("if: 'true', tasks: [{{{task}}}]")]);
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn keys_of_a_group_apply_to_its_tasks_and_the_nearest_wins() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "- hosts: all
  vars: {word: play, other: '{{ vars.word }}'}
  tasks:
    - if: host.name == 'a'
      on_failure: continue
      vars: {word: '{{ vars.word }}+group', guarded: '{{ host.vars.missing }}'}
      environment: {WORD: '{{ vars.word }}'}
      tasks:
        - remote-exec: {inline: 'echo $WORD {{ vars.other }} >>log; false'}
        - {vars: {word: task}, remote-exec: {inline: 'echo $WORD >>log'}}
        - {if: 'false', remote-exec: {inline: 'echo {{ vars.guarded }} >>log'}}
        - {name: strict, on_failure: fail, remote-exec: {inline: 'false'}}",
    );
    let run = lab.run("apply --json");
    assert_eq!(run.exits(1).steps("failed"), ["a strict"]);
    assert_eq!(lab.read("homes/a/log"), "play+group play\ntask\n");
    assert_eq!(lab.read_if_there("homes/b/log"), None);
}

#[test]
fn keys_on_a_use_read_the_names_of_the_file_that_has_them() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "outer/module.yml",
        "inputs: {word: }
tasks:
  - {remote-exec: {inline: echo of-outer}, register: seen}
  - use: ../inner
    if: inputs.word == 'outer'
    environment: {FROM: '{{ inputs.word }} {{ results.seen.stdout }}'}
    with: {word: '{{ inputs.word }}-inner'}",
    )
    .write(
        "inner/module.yml",
        "inputs: {word: }
tasks:
  - {remote-exec: {inline: 'echo of-inner'}, register: seen}
  - name: write
    local-exec: {command: 'echo $FROM {{ inputs.word }} {{ results.seen.stdout }} >out'}",
    )
    .tasks(&["use: outer, with: {word: outer}"]);
    assert!(lab.changes().contains(&"a outer/inner/write".to_owned()));
    assert_eq!(
        lab.read("inner/out"),
        "outer of-outer outer-inner of-inner\n"
    );
}

#[test]
fn module_in_a_loop_reruns_no_other_item() {
    let lab = with_site();
    lab.tasks(&["name: sites, use: modules/site, for_each: {shop: 80}, \
         with: {domain: '{{ key }}', port: '{{ item }}'}"]);
    lab.changes();
    lab.edit("playbook.yml", "{shop: 80}", "{blog: 81, shop: 80}");
    assert_eq!(
        lab.changes(),
        [
            "a sites/config[blog]",
            "a sites/note[blog]",
            "a sites/reload[blog]"
        ]
    );
    assert_eq!(lab.sh("cd homes/a; cat blog.id shop.id"), "id-blogid-shop");
    lab.edit("playbook.yml", "shop: 80", "shop: 82");
    assert_eq!(
        lab.changes(),
        ["a sites/config[shop]", "a sites/reload[shop]"]
    );
}

#[test]
fn variables_of_a_task_may_give_its_items_and_read_them() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[
        "vars: {all: [x, y], path: '{{ item }}.txt'}, for_each: '{{ vars.all }}', \
         file: {content: '', destination: '{{ vars.path }}'}",
    ]);
    lab.changes();
    assert_eq!(lab.sh("ls homes/a"), "x.txt\ny.txt\n");
}

#[test]
fn group_can_wait_and_be_waited_for() {
    let lab = Lab::local(&["a", "b"]);
    lab.playbook(
        "- hosts: a
  tasks:
    - {depends_on: setup, tasks: [{local-exec: {command: echo user >>log}}]}
- hosts: b
  tasks:
    - name: setup
      tasks: [{local-exec: {command: echo 1 >>log}}, {local-exec: {command: sleep 0.2; echo 2 >>log}}]",
    );
    lab.run("apply").ok();
    assert_eq!(lab.read("log"), "1\n2\nuser\n");
}

#[test]
fn bad_inputs_are_refused_at_the_callers_line() {
    let lab = with_site();
    let cases = [
        ("{domain: x, prot: 1}", "did you mean `port`?"),
        ("{port: 1}", "its name in the DNS"),
        ("{domain: }", "needs the input `domain`"),
        (
            "{domain: x, port: eighty}",
            "takes a number, and this is text",
        ),
        ("{domain: [x]}", "takes a string, and this is a list"),
        ("{domain: no}", "between quotes"),
        ("{domain: x, port: '{{ host.name }}'}", "takes a number"),
    ];
    for (with, message) in cases {
        lab.tasks(&[&format!("use: modules/site, with: {with}")]);
        let run = lab.run("validate");
        run.exits(2).says(message).says("--> playbook.yml:4:");
        run.lacks("module.yml");
    }
}

#[test]
fn input_with_a_null_default_is_optional() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "m/module.yml",
        "inputs: {x: {type: string, default: null}}\ntasks: [{assert: {that: inputs.x is none}}]",
    );
    lab.tasks(&["use: m"]).run("apply").ok();
}

#[test]
fn error_inside_a_module_shows_its_line_and_each_use() {
    let lab = Lab::local(&["a"]);
    lab.write("outer/module.yml", "tasks:\n\n  - use: ../inner")
        .write("inner/t.j2", "{{ inputs.nope }}")
        .tasks(&["use: outer"]);
    let cases = [
        ("{fiel: {}}", "inner/module.yml:2:"),
        (
            "{print: {message: '{{ vars.nope }}'}}",
            "inner/module.yml:2:",
        ),
        (
            "{print: {message: '{{ results.x.stdout }}'}}",
            "module.yml:2:",
        ),
        (
            "{file: {source: t.j2, template: true, destination: x}}",
            "t.j2:1:",
        ),
        ("{use: ../outer}", "form a circle"),
        ("{use: missing}", "cannot read"),
    ];
    for (task, message) in cases {
        lab.write("inner/module.yml", format!("tasks:\n  - {task}"));
        let run = lab.run("validate");
        run.exits(2).says(message);
        run.says("outer/module.yml:3:").says("playbook.yml:4:");
    }
}

#[test]
fn keys_that_do_not_go_with_a_group_are_refused() {
    let lab = with_site();
    let file = "{file: {content: x, destination: x}}";
    let cases = [
        (
            format!("tasks: [{file}], register: x"),
            "takes no `register`",
        ),
        (
            format!("tasks: [{file}], print: {{message: x}}"),
            "no `print`",
        ),
        (format!("tasks: [{file}], with: {{a: 1}}"), "no `with`"),
        (format!("tasks: [{file}], failed_if: 'true'"), "no command"),
        ("tasks: []".into(), "has no tasks"),
        ("use: '{{ vars.x }}'".into(), "cannot be a template"),
        (
            "run: once, tasks: [{directory: {path: x}}]".into(),
            "`directory` takes no `run`",
        ),
        (
            "for_each: [1], tasks: [{for_each: [2], print: {message: x}}]".into(),
            "cannot be nested",
        ),
    ];
    for (task, message) in cases {
        lab.tasks(&[&task]).run("validate").exits(2).says(message);
    }
    lab.tasks(&[
        "use: modules/site, with: {domain: x}",
        "print: {message: '{{ results.id.stdout }}'}",
    ]);
    lab.run("validate").exits(2).says("results are its own");
}

#[test]
fn moving_a_play_into_an_included_file_changes_no_record() {
    let lab = Lab::local(&["a"]);
    lab.write("init.sh", "echo >>log")
        .tasks(&["remote-exec: {script: init.sh}"]);
    assert_eq!(lab.changes().len(), 1);
    lab.sh("mkdir plays; mv init.sh plays; mv playbook.yml plays/web.yml");
    assert_eq!(lab.playbook("- include: plays/web.yml").changes(), [""; 0]);
    lab.playbook("- {include: plays/web.yml, hosts: all}");
    lab.run("validate").exits(2).says("takes no other key");
    lab.playbook("- include: playbook.yml");
    lab.run("validate").exits(2).says("form a circle");
}

#[test]
fn hooks_in_a_module_run_after_it_has_been_deleted_with_its_play() {
    let lab = Lab::local(&["a", "b"]);
    lab.write(
        "plays/m/module.yml",
        "inputs: {word: {type: string}, unused: {type: list}, suffix: {default: '{{ inputs.word }}!'}}
tasks:
  - {remote-exec: {inline: 'echo id-{{ inputs.word }}'}, register: id}
  - name: farewell
    when: destroy
    tasks:
      - remote-exec: {script: bye.sh, template: true}
      - local-exec: {command: 'echo $OUTER {{ inputs.word }} >>$HOME/said'}",
    )
    .write("plays/m/bye.sh", "{% include '../part.sh' %}")
    .write("plays/part.sh", "echo {{ inputs.suffix | quote }} {{ results.id.stdout }} >>bye")
    .write(
        "plays/b.yml",
        "- hosts: b
  vars: {second: two}
  tasks:
    - {name: x, use: m, with: {word: one, unused: []}}
    - {name: y, use: m, with: {word: '{{ vars.second }}', unused: []}, environment: {OUTER: env}}",
    )
    .playbook("- include: plays/b.yml");
    lab.changes();
    lab.sh("rm -r plays");
    lab.playbook("[]").set_local_hosts(&["a"]);
    lab.changes();
    assert_eq!(lab.read("homes/b/bye"), "one! id-one\ntwo! id-two\n");
    assert_eq!(lab.read("said"), "one\nenv two\n");
}

#[test]
fn graph_draws_a_box_around_each_group() {
    let lab = with_site();
    lab.tasks(&[
        "name: shop, use: modules/site, with: {domain: x}, after: [{name: z, print: {message: x}}]",
        "name: below, print: {message: x}",
    ]);
    let drawn = lab.run("graph --format mermaid");
    drawn.ok().says(
        r#"    subgraph p0_0 ["shop (modules/site)"]
      t0_0["shop/config<br>a"]"#,
    );
    drawn.says("shop/z (after)<br>a\"]\n    end\n    t0_4[");
    lab.run("graph").ok().says("    subgraph cluster_0_0 {\n");
}

#[test]
fn items_of_a_looped_module_do_not_build_one_file() {
    let lab = Lab::local(&["a"]);
    lab.write(
        "m/module.yml",
        "inputs: {x: {}}
tasks:
  - local-exec: {command: 'echo {{ inputs.x }} >app', produces: [app]}
  - file: {source: app, destination: '{{ inputs.x }}'}",
    );
    lab.tasks(&["use: m, for_each: [p, q], with: {x: '{{ item }}'}"]);
    lab.run("apply").exits(2).says("several items produce");
}
