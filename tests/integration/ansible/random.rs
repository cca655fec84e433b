//! Random folders of INI and YAML inventories, with their vars folders.

use fastrand::Rng;

use super::assert_read_alike;
use crate::support::Lab;

/// A group's children come after it, so that there is no circle.
const GROUPS: [&str; 6] = ["world", "eu", "Zone", "web", "db", "edge"];
const HOSTS: &[&str] = &[
    "a",
    "b.example.test",
    "c:2222",
    "c",
    "n[1:3]",
    "n[01:02]",
    "n2",
    "m[a:e:2]:2200",
    "192.0.2.7",
];
const NAMES: &[&str] = &["x", "y", "z", "size"];
const INI_VALUES: &[&str] = &[
    "no",
    "Yes",
    "true",
    "False",
    "None",
    "7",
    "-3",
    "2.5",
    "007",
    "1.2.3",
    "2024-1-5",
    "",
    "a#b",
    "80,443",
    "a,b",
    "[1,2]",
    "[a,b]",
    "'two words'",
    "\"'7'\"",
    "\"[1, 'a', None, True]\"",
    "'{\"k\": [1], 2: (3,)}'",
    "{k:v}",
    r"C:\dir",
    r"'C:\dir'",
    r#""a\$b""#,
    "x=y",
    "é",
    "3 # note",
    "word # more",
    "'{{ later }}'",
];
const YAML_VALUES: &[&str] = &[
    "no",
    "Yes",
    "on",
    "true",
    "y",
    "~",
    "null",
    "",
    "7",
    "-3",
    "2.5",
    "'7'",
    "1.2.3",
    "[1, a, off]",
    "{k: [1], l: {m: n}}",
    "two words # note",
    "'{{ later }}'",
    "é",
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn some<T: Copy>(random: &mut Rng, choices: &[T], one_in: u8) -> Vec<T> {
    let mut chosen = choices.to_vec();
    chosen.retain(|_| random.u8(..one_in) == 0);
    random.shuffle(&mut chosen);
    chosen
}

fn assignments(random: &mut Rng, between: &str, values: &[&str]) -> Vec<String> {
    let mut all = Vec::new();
    for name in some(random, NAMES, 3) {
        all.push(format!("{name}{between}{}", pick(random, values)));
    }
    all
}

fn group_vars(random: &mut Rng, between: &str, values: &[&str]) -> Vec<String> {
    let mut all = assignments(random, between, values);
    if random.u8(..4) == 0 {
        let priority = pick(random, &["0", "5", "'9'"]);
        all.push(format!("ansible_group_priority{between}{priority}"));
    }
    all
}

fn children(random: &mut Rng, group: &str) -> Vec<&'static str> {
    let position = GROUPS.iter().position(|other| *other == group);
    some(random, &GROUPS[position.map_or(0, |at| at + 1)..], 3)
}

fn ini(random: &mut Rng) -> String {
    let mut sections = Vec::new();
    for group in GROUPS.into_iter().chain(["all", "ungrouped"]) {
        let mut hosts = format!("[{group}]{}\n", pick(random, &["", " # note"]));
        for host in some(random, HOSTS, 6) {
            hosts += &format!(
                "{host} {}\n",
                assignments(random, "=", INI_VALUES).join(" ")
            );
        }
        sections.push(hosts);
        let between = pick(random, &["=", " = "]);
        let vars = group_vars(random, between, INI_VALUES).join("\n");
        sections.push(format!("[{group}:vars]\n; note\n{vars}\n"));
        if group != "ungrouped" {
            let children = children(random, group).join("\n");
            sections.push(format!("[{group}:children]\n{children}\n"));
        }
    }
    random.shuffle(&mut sections);
    format!("{}\n{}", pick(random, HOSTS), sections.concat())
}

fn indented(lines: &[String], by: usize) -> String {
    String::from_iter(lines.iter().map(|line| format!("{:by$}{line}\n", "")))
}

fn yaml(random: &mut Rng) -> String {
    let mut text = String::new();
    for group in some(random, &GROUPS, 2).into_iter().chain(["all"]) {
        text += &format!("{group}:\n  hosts:\n");
        for host in some(random, HOSTS, 5) {
            text += &format!("    '{host}':\n");
            text += &indented(&assignments(random, ": ", YAML_VALUES), 6);
        }
        text += "  children:\n";
        for child in children(random, group) {
            text += &format!("    {child}:\n      vars:\n");
            text += &indented(&group_vars(random, ": ", YAML_VALUES), 8);
        }
        text += "  vars:\n";
        text += &indented(&group_vars(random, ": ", YAML_VALUES), 4);
    }
    text
}

fn write_vars_of(lab: &Lab, random: &mut Rng, stem: &str) {
    const ENDINGS: &[&str] = &[
        ".yml",
        ".yaml",
        ".yml~",
        ".yml.bak",
        "/main.yml",
        "/main",
        "/main~",
        "/z.yml.orig",
        "/.hidden.yml",
        "/.git/x.yml",
        "/more/a.yml",
        "/old.d/z.yml",
        "/B.yaml",
        "/more.yml",
    ];
    for ending in some(random, ENDINGS, 7) {
        let vars = assignments(random, ": ", YAML_VALUES);
        lab.write(&format!("{stem}{ending}"), indented(&vars, 0));
    }
}

#[test]
fn random_inventories_are_read_as_ansible_reads_them() {
    let times = std::env::var("FUZZ").map_or(1, |times| times.parse().unwrap());
    for seed in 0..15 * times {
        let random = &mut Rng::with_seed(seed);
        let lab = Lab::new();
        lab.write("in/hosts", ini(random))
            .write("in/more.yml", yaml(random))
            .write("in/a/first.ini", ini(random))
            .write("in/hosts.bak", "stale")
            .write("in/README.md", "Not an inventory.");
        for group in GROUPS.into_iter().chain(["all", "ungrouped"]) {
            write_vars_of(&lab, random, &format!("in/group_vars/{group}"));
        }
        for host in ["a", "b.example.test", "n2"] {
            write_vars_of(&lab, random, &format!("in/host_vars/{host}"));
        }
        println!("seed {seed}");
        assert_read_alike(&lab, ["in", "in/hosts", "in/more.yml"][seed as usize % 3]);
    }
}
