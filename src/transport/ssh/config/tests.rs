//! The real ssh judges how random configurations are read.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::{Config, Options, Tokens, add_lines, local_user};
use crate::fuzz;

const ALIASES: &[&str] = &["web-1", "Web-2", "db", "10.0.0.5", "db.example.test"];
const PATTERNS: &[&str] = &[
    "*", "web-*", "Web-?", "db", "DB", "!db", "!web-1", "10.0.*", "*.test", "in.*", "web-1,db",
];
const CRITERIA: &[&str] = &[
    "final",
    "canonical",
    "!final",
    "host *.test",
    "host DB,web-*,!web-1",
    "!host in.*",
    "originalhost web-2,db",
    "user amy,b*",
    "user AMY",
    "localuser *",
    "!localuser nobody-at-all",
    "exec \"test %p = 2201\"",
    "!exec \"test %n = %h\"",
    "exec \"test %r = %u\"",
    "exec \"test %k = pinned\"",
];
const OPTIONS: &[(&str, &[&str])] = &[
    ("HostName", &["%h.Example.test", "in.%h", "10.0.0.9", "db"]),
    ("User", &["amy", "\"bob\"", r"CORP\amy", "a#b", "'c d'"]),
    ("Port", &["2201", "22", "\"2202\" # a comment"]),
    ("HostKeyAlias", &["pinned", "other"]),
    ("ProxyJump", &["gate", "none", "amy@gate:2222"]),
    ("ProxyCommand", &["nc %h %p # kept", "none"]),
    (
        "IdentityFile",
        &["/k/a", "\"/k/b c\"", r"/k/d\ e", r"/k/f\g"],
    ),
    ("CertificateFile", &["/c/a", "/c/b"]),
    ("IdentitiesOnly", &["yes", "no", "TRUE"]),
    ("ServerAliveCountMax", &["1", "7"]),
    (
        "UserKnownHostsFile",
        &[
            "/h/%h-%p /h/%r@%n",
            "/h/%i-%u-%%",
            "/h/%C /h/%k",
            "/h/%l/%L",
            "${CARGO_MANIFEST_DIR}/%h",
        ],
    ),
    ("Compression", &["yes"]),
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn several(random: &mut Rng, choices: &[&str]) -> String {
    let count = random.usize(1..3);
    Vec::from_iter((0..count).map(|_| pick(random, choices))).join(" ")
}

fn option(random: &mut Rng) -> String {
    let (keyword, values) = pick(random, OPTIONS);
    let keyword = if random.bool() {
        keyword.to_lowercase()
    } else {
        keyword.to_owned()
    };
    let separator = pick(random, &[" ", "=", " = ", "\t"]);
    format!("{keyword}{separator}{}", pick(random, values))
}

fn write_file(random: &mut Rng, path: &Path, may_include: bool) -> String {
    let mut text = String::new();
    let mut included = String::new();
    for number in 0..random.usize(3..16) {
        text += &match random.u8(..12) {
            0 | 1 => format!("Host {}", several(random, PATTERNS)),
            2 | 3 => format!("Match {}", several(random, CRITERIA)),
            4 => pick(random, &["Match all", "Match final all", "# note", ""]).into(),
            5 if may_include => {
                let file = path.with_extension(number.to_string());
                included += &format!("--- {number}\n{}", write_file(random, &file, false));
                format!("Include {}", file.display())
            }
            _ => format!("  {}", option(random)),
        };
        text += pick(random, &["\n", "\r\n", " \n"]);
    }
    std::fs::write(path, &text).unwrap();
    text + &included
}

/// As `ssh -G` prints them, sorted by keyword.
fn our_lines(alias: &str, options: &Options) -> Vec<String> {
    let host = options.host_name(alias).to_lowercase();
    let tokens = Tokens {
        alias,
        host: &host,
        port: options.number("port").unwrap().unwrap_or(22),
        user: options.first("user").unwrap_or(local_user()),
        key_alias: options.get("hostkeyalias"),
    };
    let is_only = options.flag("identitiesonly").unwrap() == Some(true);
    let count = options.first("serveralivecountmax").unwrap_or("3");
    let mut lines = vec![
        format!("hostname {host}"),
        format!("port {}", tokens.port),
        format!("user {}", tokens.user),
        format!("identitiesonly {}", if is_only { "yes" } else { "no" }),
        format!("serveralivecountmax {count}"),
    ];
    for keyword in ["hostkeyalias", "proxyjump", "proxycommand"] {
        lines.extend(options.get(keyword).map(|it| format!("{keyword} {it}")));
    }
    for keyword in ["identityfile", "certificatefile"] {
        let files = options.all(keyword).iter();
        lines.extend(files.map(|file| format!("{keyword} {file}")));
    }
    let files = options.all("userknownhostsfile").iter();
    let files = Vec::from_iter(files.map(|file| tokens.path(file).unwrap().display().to_string()));
    if !files.is_empty() {
        lines.push(format!("userknownhostsfile {}", files.join(" ")));
    }
    by_keyword(lines)
}

fn by_keyword(mut lines: Vec<String>) -> Vec<String> {
    lines.sort_by_key(|line| line.split(' ').next().map(str::to_owned));
    lines
}

fn ssh_g(file: &Path, arguments: &[&str]) -> String {
    let mut ssh = Command::new("ssh");
    let answer = ssh.arg("-GF").arg(file).args(arguments).output();
    let answer = answer.expect("this test needs `ssh`: run scripts/test, which installs it");
    assert!(answer.status.success(), "{answer:?}");
    String::from_utf8(answer.stdout).unwrap()
}

#[test]
fn random_configurations_are_read_as_ssh_reads_them() {
    let is_compared = |line: &&str| {
        let keyword = line.split(' ').next().unwrap();
        let is_default = line.contains("/.ssh/") || keyword == "compression";
        !is_default && OPTIONS.iter().any(|it| it.0.eq_ignore_ascii_case(keyword))
    };
    for seed in fuzz::seeds(400) {
        let random = &mut Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        let text = write_file(random, &file, true);
        let alias = pick(random, ALIASES);
        let flag = option(random);
        let theirs = ssh_g(&file, &["-o", &flag, alias]);
        let theirs = theirs.lines().filter(is_compared).map(str::to_owned);
        let given = add_lines(Options::default(), alias, &flag).unwrap();
        let ours = Config::load(Some(&file)).unwrap().complete(alias, given);
        assert_eq!(
            our_lines(alias, &ours.unwrap()),
            by_keyword(theirs.collect()),
            "seed {seed}, {alias} with -o {flag}:\n{text}"
        );
    }
}

#[test]
fn no_keyword_of_ssh_is_taken_for_a_slip() {
    let all = ssh_g(Path::new("/dev/null"), &["any"]);
    assert!(all.lines().count() > 60);
    add_lines(Options::default(), "any", &all).unwrap();
}

#[test]
fn fuzz_ssh_configuration() {
    let samples = [
        "Host a* !b\n HostName %h.x\n User \"a b\" # c\n Port=22\n",
        "Match !host a,b user=c final localnetwork 10.0.0.0/8\n IdentityFile ~/${HOME}/%C%%\n",
        "IgnoreUnknown Usr*\nUsr x\nIdentityFile 'a\\'b' \\ c\nProxyCommand nc %h %p\n",
    ];
    fuzz::text(&samples, |text| {
        let Ok(options) = add_lines(Options::default(), "a", text) else {
            return;
        };
        let tokens = Tokens {
            alias: "a",
            host: &options.host_name("a"),
            port: 22,
            user: "u",
            key_alias: None,
        };
        for written in options.all("identityfile") {
            let _ = tokens.path(written);
        }
    });
}
