//! Which Linux a host runs, from its os-release file.

use std::collections::HashMap;

use super::{Facts, Sections};

/// By `ID`: the distribution and its family.
const KNOWN: [(&str, &str, &str); 19] = [
    ("almalinux", "AlmaLinux", "RedHat"),
    ("alpine", "Alpine", "Alpine"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Archlinux", "Archlinux"),
    ("centos", "CentOS", "RedHat"),
    ("debian", "Debian", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("fedora", "Fedora", "RedHat"),
    ("kali", "Kali", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("manjaro", "Manjaro", "Archlinux"),
    ("ol", "OracleLinux", "RedHat"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("raspbian", "Debian", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("ubuntu", "Ubuntu", "Debian"),
];

/// Each with the family whose own it is, its tool, and its name.
const PACKAGE_MANAGERS: [(&str, &str, &str); 8] = [
    ("Debian", "apt-get", "apt"),
    ("RedHat", "dnf5", "dnf5"),
    ("RedHat", "dnf", "dnf"),
    ("RedHat", "yum", "yum"),
    ("Suse", "zypper", "zypper"),
    ("Alpine", "apk", "apk"),
    ("Archlinux", "pacman", "pacman"),
    ("Gentoo", "emerge", "portage"),
];

const UNKNOWN: &str = "NA";

struct OsRelease<'a>(HashMap<&'a str, &'a str>);

impl<'a> OsRelease<'a> {
    fn of(text: &'a str) -> Self {
        let fields = text.lines().filter_map(|line| line.split_once('='));
        let unquoted = fields.map(|(name, value)| (name, value.trim().trim_matches(['"', '\''])));
        Self(unquoted.collect())
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied()
    }
}

pub fn facts(sections: &Sections) -> Facts {
    let os = OsRelease::of(sections.get("os-release"));
    let id = os.get("ID").unwrap_or("");
    let (name, family) = name_and_family(id, &os);
    let version = version(id, &os, sections).unwrap_or(UNKNOWN);
    let release = match family.as_str() {
        "Suse" => Some(version.split_once('.').map_or("0", |(_, minor)| minor)),
        _ => release(&os),
    };
    let facts = [
        ("os_family", family.as_str()),
        ("distribution", &name),
        ("distribution_version", version),
        (
            "distribution_major_version",
            version.split('.').next().unwrap_or(version),
        ),
        ("distribution_release", release.unwrap_or(UNKNOWN)),
        ("pkg_mgr", package_manager(&family, sections)),
    ];
    Facts::from_iter(facts.map(|(name, value)| (name.to_owned(), value.into())))
}

/// One that is not listed belongs to the family of what it says it is like.
fn name_and_family(id: &str, os: &OsRelease) -> (String, String) {
    let known = |id: &str| KNOWN.into_iter().find(|(own, ..)| *own == id);
    if let Some((_, name, family)) = known(id) {
        return (name.to_owned(), family.to_owned());
    }
    let mut letters = id.chars();
    let name = match letters.next() {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => "OtherLinux".to_owned(),
    };
    let mut like = os.get("ID_LIKE").unwrap_or("").split(' ');
    let family = like.find_map(known).map(|(.., family)| family.to_owned());
    (name.clone(), family.unwrap_or(name))
}

fn version<'a>(id: &str, os: &OsRelease<'a>, sections: &Sections<'a>) -> Option<&'a str> {
    let exact = match id {
        "debian" => sections.get("/etc/debian_version"),
        "alpine" => sections.get("/etc/alpine-release"),
        _ => "",
    };
    if exact.contains('.') {
        return Some(exact);
    }
    os.get("VERSION_ID").filter(|version| !version.is_empty())
}

fn release<'a>(os: &OsRelease<'a>) -> Option<&'a str> {
    let in_brackets = |text: &'a str| text.rsplit_once('(')?.1.strip_suffix(')');
    os.get("VERSION_CODENAME")
        .or(os.get("UBUNTU_CODENAME"))
        .or_else(|| in_brackets(os.get("VERSION")?))
        .or_else(|| (os.get("NAME")? == "CentOS Stream").then_some("Stream"))
}

/// A system may have another's tools too, so its own come first.
fn package_manager(family: &str, sections: &Sections) -> &'static str {
    let mut present = PACKAGE_MANAGERS.to_vec();
    present.retain(|(_, tool, _)| sections.is_present(tool));
    let own = present.iter().find(|(own, ..)| *own == family);
    own.or(present.first()).map_or("unknown", |(.., name)| name)
}
