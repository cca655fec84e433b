//! Input that has no end, or that would take all memory or time.

use crate::support::{Lab, Run};

/// The first task shows whether a host was touched.
fn render(template: &str, dialect: &str) -> Run {
    let lab = Lab::local(&["a"]);
    lab.write("t.j2", template)
        .write("outer.j2", "{% include 't.j2' %}");
    let source = if dialect == "included" {
        "outer.j2, template: true"
    } else {
        &format!("t.j2, template: {dialect}")
    };
    lab.tasks(&[
        "local-exec: {command: touch touched}",
        &format!("file: {{source: {source}, destination: out}}"),
    ]);
    let run = lab.run("apply");
    assert_eq!(lab.path("touched").exists(), run.status == 0, "{}", run.all);
    run
}

#[test]
fn endless_work_is_refused() {
    let loops = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    render(loops, "true").exits(2).says("20 million operations");
}

#[test]
fn endless_growth_is_refused() {
    for template in [
        "{% for a in range(99999) %}{{ 'x' * 99999 }}{% endfor %}".to_owned(),
        format!("{{% set a = 'xx' %}}{}", "{% set a = a ~ a -%}".repeat(40)),
        format!("{{% set a = [1] %}}{}", "{% set a = a + a %}".repeat(40)),
        format!("{{% set a = [1] %}}{}", "{% set a = [a, a] %}".repeat(40)),
        format!(
            "{{% set a = 'xx' %}}{}",
            "{% set a %}{{ a }}{{ a }}{% endset %}".repeat(40)
        ),
        "{{ 'x' | center(99999999999) }}".into(),
        format!("{{{{ 'x'{} }}}}", "|replace('x', 'x' * 99)".repeat(9)),
        "{% set n = namespace(a=1) %}{% for i in range(99999) %}{% set n.a = [n.a] %}{% endfor %}"
            .into(),
        "{% set a %}{% for i in range(99999) %}{{ 'x' * 999999 }}{% endfor %}{% endset %}".into(),
        "{{ ('x' * 9999999) | replace('x', 'x' * 9999) }}{{ 1 }}".into(),
        "{{ ([1] * 9999999999) | list | length }}".into(),
        "{% for a in ['x' * 9999] recursive %}{{ loop([a ~ a]) }}{% endfor %}".into(),
        "{% macro f(b, a='x' * 9999) %}{{ f(b, a ~ a) }}{% endmacro %}{{ f(1) }}".into(),
        "{% macro f(a) %}{{ f(a ~ a ~ a) }}{% endmacro %}{{ f('x' * 9999) }}".into(),
    ] {
        for dialect in ["true", "ansible"] {
            render(&template, dialect).exits(2).says("limit of 64 MiB");
        }
    }
}

#[test]
fn variables_that_each_double_the_last_are_refused() {
    for double in [
        "'{{ @ }}{{ @ }}'",
        "'{{ @ ~ @ }}'",
        "['{{ @ }}', '{{ @ }}']",
    ] {
        let lab = Lab::local(&["a"]);
        let line = |n| {
            format!(
                "v{}: {}, ",
                n + 1,
                double.replace('@', &format!("vars.v{n}"))
            )
        };
        let vars = String::from_iter((0..40).map(line));
        lab.tasks(&[&format!(
            "vars: {{v0: xx, {vars}}}, file: {{content: '{{{{ vars.v40 }}}}', destination: f}}"
        )]);
        lab.run("apply").exits(2).says("limit of 64 MiB");
    }
}

#[test]
fn ansible_variables_that_each_read_the_last_twice_are_refused() {
    let lab = Lab::new();
    let line = |n| format!("v{}={{{{ v{n} }}}}{{{{ v{n} }}}}\n", n + 1);
    let vars = String::from_iter((0..30).map(line));
    lab.write(
        "hosts",
        format!("a ansible_connection=local\n[all:vars]\nv0=\n{vars}"),
    );
    lab.tasks(&["file: {content: '{{ ansible.v30 }}', destination: f}"]);
    lab.run("apply -i hosts").exits(2).says("100000 variables");
}

#[test]
fn long_chain_is_refused_and_one_below_the_limit_renders() {
    let chains = |links: usize| {
        [
            format!("{{{{ 'a'{} }}}}", "|upper".repeat(links)),
            format!("{{{{ {}1 }}}}", "not ".repeat(links)),
            format!("{{{{ 1{} }}}}", " + 1".repeat(links)),
            format!(
                "{{% if false %}}{}{{% endif %}}",
                "{% elif false %}".repeat(links)
            ),
        ]
    };
    for dialect in ["true", "ansible", "included"] {
        for template in chains(100_000) {
            render(&template, dialect).exits(2).says("limit of 1000");
        }
        for template in chains(990) {
            render(&template, dialect).ok();
        }
    }
    let long_list = format!("{{{{ [{}] | length }}}}", "-1, ".repeat(5000));
    render(&long_list, "true").ok();
    render("{{ 'size=N' | replace('N', 10485760) }}", "true").ok();
    let lab = Lab::local(&["a"]);
    lab.tasks(&[&format!(
        "assert: {{that: 'true'}}, if: 'true{}'",
        "|bool".repeat(100_000)
    )]);
    lab.run("validate").exits(2).says("limit of 1000");
}

#[test]
fn error_after_an_assignment_points_at_its_own_tag() {
    render(
        "{% set a = 1 %}{% set b = 2 %}\n{{ a }} {{ vars.nope }} {{ b }} {{ a }}",
        "true",
    )
    .exits(2)
    .says("`vars.nope` is not defined")
    .says("t.j2:2:12");
}

#[test]
fn memory_grows_no_faster_than_the_tasks() {
    let peak = |count: usize| {
        let lab = Lab::local(&["a"]);
        let tasks = Vec::from_iter(
            (0..count).map(|n| format!("name: t{n}, remote-exec: {{inline: [echo]}}")),
        );
        lab.tasks(&Vec::from_iter(tasks.iter().map(String::as_str)));
        let measure = "import os, resource; assert not os.system('$LANDFALL validate >/dev/null'); \
                       print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
        lab.write("measure.py", measure);
        lab.sh("python3 measure.py")
            .trim()
            .parse::<usize>()
            .unwrap()
    };
    let [none, some, many] = [1, 2000, 8000].map(peak);
    assert!(many - none < 5 * (some - none), "{none} {some} {many}");
}

#[test]
fn flood_of_output_leaves_little_to_show_after_its_timeout() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["remote-exec: {inline: ['echo $$ >~/pid; exec yes']}, timeout: 1s"]);
    // Nothing is read until the timeout is over, so all that is counted had piled up.
    let count = lab.sh("$LANDFALL apply --json | { until [ -s homes/a/pid ]; do sleep 0.1; done; sleep 2; wc -l; }");
    assert!(count.trim().parse::<usize>().unwrap() < 500_000, "{count}");
}

#[test]
fn result_that_is_not_utf8_is_warned_of() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&[r#"name: read, remote-exec: {inline: ['printf "caf\351"']}, register: r"#]);
    let warning = "warning: the output of `read` on a is not UTF-8";
    assert_eq!(lab.run("apply").ok().all.matches(warning).count(), 1);
}
