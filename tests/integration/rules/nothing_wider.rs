//! Nothing is done that is wider than what was asked.

use crate::support::Lab;

#[test]
fn condition_that_is_text_is_refused_with_its_right_spelling() {
    let lab = Lab::local(&["a", "b"]);
    let with_condition = |condition: &str| {
        lab.tasks(&[
            "name: read, remote-exec: {inline: [touch first]}, register: r",
            &format!(
                "name: t, local-exec: {{command: 'echo {{{{ host.name }}}} >>log'}}, run: always, if: {condition:?}"
            ),
        ])
        .run("apply")
    };
    with_condition("{{ host.name }} == b").exits(2).says("`if: host.name == 'b'`");
    with_condition("'{{ host.name }}' != 'b'").exits(2).says("`if: host.name != 'b'`");
    with_condition("{{ results.r.status }} == 0").exits(2).says("`if: results.r.status == 0`");
    with_condition("{% if true %}{{ host.name }} == b{% endif %}").exits(2).says("always count as true");
    assert!(!lab.path("homes/a/first").exists());
    for right in [
        "{{ host.name == 'b' }}\n",
        "{{- [host.name] | select('eq', 'b') | list -}}",
        "{% if host.name == 'b' %}yes{% endif %}\n",
        "{% if host.name == 'b' %}1{% else %}0{% endif %}",
    ] {
        with_condition(right).ok();
        assert_eq!(lab.drain("log"), ["b"], "{right}");
    }
}
