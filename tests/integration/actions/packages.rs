//! `package` and `repository`, with each package manager that Debian has.

use super::{NOTHING, helped, machine};
use crate::support::Lab;

const KEY: &str = "machines/hosts/host-1/root/srv/key.asc";

/// What every manager must do. `publish` is the helper that makes a version of a package, and
/// `version` prints that of `demo`.
fn installs_pins_upgrades_and_removes(lab: &Lab, first: &[&str], publish: &str, version: &str) {
    let apply = |keys: &str| {
        let task = format!("name: it, package: {{{keys}}}");
        lab.root_tasks(&[first, &[&task]].concat());
        let changed = lab.changes().contains(&"host-1 it".to_owned());
        assert_eq!(lab.changes(), NOTHING, "{keys}");
        changed
    };
    let installed = || lab.as_root(version);
    lab.as_root(&helped(&format!("{publish} demo 1; {publish} extra 1")));
    assert!(apply("name: [demo=1, extra]"));
    lab.as_root(&helped(&format!("{publish} demo 2")));
    assert!(!apply("name: demo"));
    assert!(installed().starts_with('1'));

    lab.root_tasks(&["package: {name: demo, state: latest}"]);
    lab.run("plan --check")
        .exits(3)
        .says("demo: installed 1")
        .says("wanted 2");
    assert!(apply("name: demo, state: latest"));
    assert!(installed().starts_with('2'));

    assert!(apply("name: [demo, never-there], state: absent"));
    assert!(!lab.holds(version));
    lab.root_tasks(&["package: {name: [demo, nonesuch]}"]);
    lab.run("apply").exits(1).says("nonesuch");
    assert!(!lab.holds(version), "a list is one transaction");
}

fn with_apt_repository() -> (Lab, String) {
    let lab = machine();
    lab.as_root(&helped(
        "install_packages gnupg apt-utils; serve; make_signing_key",
    ));
    let keys = format!("name: demo, url: 'http://127.0.0.1:8000/apt', suite: ./, key: {KEY}");
    (lab, format!("repository: {{{keys}}}"))
}

#[test]
fn apt_installs_pins_upgrades_and_removes() {
    let (lab, repository) = with_apt_repository();
    let version = "dpkg -s demo | grep -q 'ok installed'; dpkg-query -W -f '${Version}' demo";
    installs_pins_upgrades_and_removes(&lab, &[&repository], "publish_deb", version);
}

#[test]
fn apt_keeps_edited_configuration_and_what_others_need() {
    let (lab, repository) = with_apt_repository();
    lab.as_root(&helped(
        r"publish_deb demo 1; publish_deb demo 2; publish_deb top 1 'Depends: demo\n'",
    ));
    lab.root_tasks(&[&repository, "package: {name: [demo=2, top]}"])
        .changes();
    lab.as_root("echo edited >/etc/demo.conf");
    lab.root_tasks(&["package: {name: demo=1}"]);
    lab.run("apply").ok().says("demo: installed 2, wanted 1");
    assert_eq!(lab.as_root("cat /etc/demo.conf"), "edited\n");

    lab.root_tasks(&["package: {name: demo, state: absent}"]);
    lab.run("apply").exits(1).says("top depends on demo");
    assert!(lab.holds("dpkg -s top | grep 'ok installed'"));

    lab.as_root("apt-mark hold top");
    lab.root_tasks(&["package: {name: top, state: absent}"]);
    lab.run("apply").exits(1).says("top is on hold");

    // Looking for a newer version leaves the host's own index as it is.
    lab.as_root(&helped("publish_deb demo 3"));
    lab.root_tasks(&["package: {name: demo, state: latest}"]);
    lab.run("plan").ok().says("wanted 3");
    assert!(lab.holds("apt-cache policy demo | grep 'Candidate: 2'"));
    lab.as_root("systemctl stop serve");
    lab.run("plan").exits(1).says("127.0.0.1");
}

#[test]
fn apt_waits_for_a_held_lock() {
    let lab = machine();
    lab.as_root(
        "systemd-run -q -u holder python3 -c 'import fcntl, time
lock = open(\"/var/lib/dpkg/lock-frontend\", \"w\"); fcntl.lockf(lock, fcntl.LOCK_EX)
open(\"/run/held\", \"w\"); time.sleep(1000)'
         until [ -e /run/held ]; do sleep 0.05; done",
    );
    let mut apply = lab.root_tasks(&["package: {name: hello}"]).spawn("apply");
    apply.wait_for("waiting for another process");
    lab.as_root("systemctl stop holder");
    apply.wait().ok();
    assert!(lab.holds("hello"));
}

fn rpm_manager_works(package: &str, system: &str, setup: &str) {
    let lab = machine();
    lab.as_root(&helped(&format!(
        "install_packages {package} rpm createrepo-c gnupg; serve; make_signing_key
         echo ID={system} >/etc/os-release; {setup}"
    )));
    let repository =
        format!("repository: {{name: demo, url: 'http://127.0.0.1:8000/rpm', key: {KEY}}}");
    let version = "rpm -q --qf '%{VERSION}' demo";
    installs_pins_upgrades_and_removes(&lab, &[&repository], "publish_rpm", version);
    lab.root_tasks(&["package: {name: demo=2}", "package: {name: demo=1-1}"])
        .changes();
    assert_eq!(lab.as_root(version), "1");
}

/// Debian's rpm keeps its database in each user's home.
const SHARED_DATABASE: &str = "mkdir -p /etc/rpm; echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros";

#[test]
fn dnf_installs_pins_upgrades_and_removes() {
    rpm_manager_works("dnf", "fedora", SHARED_DATABASE);
}

#[test]
fn zypper_installs_pins_upgrades_and_removes() {
    rpm_manager_works("zypper", "opensuse-leap", SHARED_DATABASE);
}

#[test]
fn pacman_installs_pins_upgrades_and_removes() {
    let lab = machine();
    lab.as_root(&helped(
        r"install_packages pacman-package-manager makepkg libarchive-tools; serve
          echo ID=arch >/etc/os-release; mkdir -p /var/lib/pacman/local /var/cache/pacman/pkg
          printf '[options]\n[tests]\nSigLevel = Never\nServer = http://127.0.0.1:8000/pacman\n' >/etc/pacman.conf",
    ));
    let version = "pacman -Q demo >/tmp/found; cut -d ' ' -f 2 /tmp/found";
    installs_pins_upgrades_and_removes(&lab, &[], "publish_pacman", version);
    lab.root_tasks(&["repository: {name: demo, url: 'http://127.0.0.1/'}"]);
    lab.run("apply").exits(1).says("is for apt and rpm");
}

/// The checks of the later tasks go out before the package is installed, and are stale after it.
#[test]
fn what_a_package_brings_is_seen_in_the_same_apply() {
    let lab = machine();
    lab.root_tasks(&[
        "name: first, directory: {path: /srv}",
        "name: package, package: {name: [nginx, cron]}",
        "name: default, absent: {path: /etc/nginx/sites-enabled/default}",
        "name: setting, line: {path: /etc/nginx/nginx.conf, match: ^worker_processes, text: worker_processes 1;}",
        "name: group, group: {name: crontab}",
        "name: job, cron: {name: job, schedule: '@daily', command: 'true'}",
        "name: unit, service: {name: cron, state: stopped}",
        "name: checked, remote-exec: {inline: [exit 1]}, check: test -e /usr/sbin/nginx",
    ]);
    let plan = lab.run("plan --json");
    assert_eq!(
        plan.ok().steps("known_after_apply"),
        [
            "host-1 checked",
            "host-1 default",
            "host-1 job",
            "host-1 setting",
            "host-1 unit"
        ]
    );
    assert_eq!(
        lab.changes(),
        [
            "host-1 default",
            "host-1 job",
            "host-1 package",
            "host-1 setting",
            "host-1 unit"
        ]
    );
    assert_eq!(lab.changes(), NOTHING);
}
