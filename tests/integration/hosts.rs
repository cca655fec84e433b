//! The same results whatever a host's shell, tools and sudo are.

use rustix::process::Signal;

use crate::support::{Lab, is_alive, wait_until};

const KINDS: [&str; 9] = [
    "no-scp",
    "bash-as-sh",
    "busybox,busybox-tools",
    "uutils",
    "log_input",
    "log_output,bash-as-sh",
    "use_pty",
    "requiretty",
    "requiretty,use_pty,log_input,log_output",
];

/// One host of each kind. The first is plain Debian, with dash.
fn every_kind() -> Lab {
    let numbered = KINDS.iter().enumerate();
    let quirks = Vec::from_iter(numbered.map(|(host, kind)| format!("{host}:{kind}")));
    Lab::fleet(
        KINDS.len(),
        &Vec::from_iter(quirks.iter().map(String::as_str)),
    )
}

/// What a script prints in each host's root, which must be the same on all.
#[track_caller]
fn on_each(lab: &Lab, script: &str, expected: &str) {
    for (host, kind) in KINDS.iter().enumerate() {
        let printed = lab.sh(&format!("lab=$PWD; cd {}; {script}", lab.on(host, "/")));
        assert_eq!(printed.trim(), expected, "{kind}");
    }
}

#[test]
fn files_and_built_ins_settle_and_are_mended() {
    let lab = every_kind();
    lab.connect(&format!(
        "user: ops, private_key_file: fleet/key, become_password: '{}'",
        lab.read("fleet/password")
    ));
    lab.sh("mkdir -p tree/sub few; head -c 5000000 /dev/urandom >big; ln -s sub tree/link
        for n in $(seq 60); do echo $n >tree/sub/file-with-a-long-name-$n; done; tar -czf app.tgz tree");
    lab.tasks(&[
        "name: big, file: {source: big, destination: /opt/big}, become: true",
        "name: tree, file: {source: tree, destination: ., exclusive: true}",
        "name: owned, file: {source: tree, destination: /opt/, owner: ops}, become: true",
        "name: conf, file: {content: \"a=1\\n\", destination: conf, validate: 'grep -q a %s'}",
        "name: line, line: {path: /etc/shells, text: /bin/other}, become: true",
        "name: folder, directory: {path: made/deep, mode: '0750'}",
        "name: link, link: {path: /opt/current, target: tree}, become: true",
        "name: unpack, unpack: {source: app.tgz, destination: app}",
        "name: absent, absent: {path: .ssh/unwanted}",
        "name: check, remote-exec: {inline: ['seq 100000 >/opt/count']}, check: 'test -s /opt/count', become: true",
        "name: loud, remote-exec: {inline: [seq 9000]}, register: loud",
        "name: heard, assert: {that: 'results.loud.stdout | length > 1000'}",
    ]);
    assert_eq!(lab.changes().len(), 10 * KINDS.len());
    let compare = "cmp $lab/big opt/big; for copy in opt home/ops home/ops/app; do \
                   diff -r --no-dereference $lab/tree $copy/tree; done; readlink opt/current";
    on_each(&lab, compare, "tree");
    assert_eq!(lab.changes(), [""; 0]);
    let spoil = "for copy in opt home/ops home/ops/app; do for file in $copy/tree/sub/*; do \
                 echo >>$file; done; done; touch home/ops/tree/more; rm opt/current";
    on_each(&lab, spoil, "");
    assert_eq!(lab.changes().len(), 5 * KINDS.len());
    on_each(&lab, compare, "tree");
    for host in 0..KINDS.len() {
        wait_until(|| lab.litter(host).is_empty());
    }
}

#[test]
fn steps_go_in_and_out_of_sudo_and_none_is_lost() {
    let lab = every_kind();
    let step = |number| {
        let becomes = number % 2 == 0;
        format!(
            "name: s{number}, remote-exec: {{inline: ['id -un >>/tmp/$(id -u)']}}, become: {becomes}"
        )
    };
    let tasks = Vec::from_iter((0..12).map(step));
    lab.tasks(&Vec::from_iter(tasks.iter().map(String::as_str)));
    lab.run("apply").ok().lacks("waiting");
    on_each(
        &lab,
        "cat tmp/0 tmp/61001 | uniq -c | xargs",
        "6 root 6 deploy",
    );
    assert_eq!(lab.logins(0), 1);
}

#[test]
fn command_under_sudo_ends_at_its_timeout_and_a_daemon_lives_on() {
    let lab = every_kind();
    lab.tasks(&[
        "remote-exec: {inline: ['nohup sh -c \"until [ -e /opt/go ]; do sleep 0.1; done; seq 9; /bin/echo; echo \\$? >/opt/status\" &']}, become: true",
        "remote-exec: {inline: ['echo $$ >/opt/pid; exec sleep 600']}, timeout: 3s, become: true",
    ]);
    lab.run("apply").exits(1).says("timed out");
    for (host, kind) in KINDS.iter().enumerate() {
        wait_until(|| !is_alive(&lab.read_on(host, "/opt/pid")));
        wait_until(|| lab.litter(host).is_empty());
        lab.write(&lab.on(host, "/opt/go"), "");
        wait_until(|| !lab.written_on(host, "/opt/status").is_empty());
        assert_eq!(lab.read_on(host, "/opt/status"), "0\n", "{kind}");
    }
}

#[test]
fn mounted_file_is_written_in_place() {
    let lab = every_kind();
    let mount = "mkdir /opt/d; echo old | tee /opt/real1 /opt/real2 /opt/one /opt/d/two; \
                 mount --bind /opt/real1 /opt/one; mount --bind /opt/real2 /opt/d/two";
    lab.run(&format!("exec all -b -- '{mount}'")).ok();
    lab.write("d/two", "2").write("d/three", "3").tasks(&[
        "file: {content: '1', destination: /opt/one, mode: '0640', owner: ops}, become: true",
        "file: {source: d/, destination: /opt/d}, become: true",
    ]);
    lab.run("apply").ok();
    on_each(&lab, "cat opt/real1 opt/real2 opt/d/three", "123");
    on_each(&lab, "stat -c %a:%u opt/real1", "640:61002");
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn new_parents_take_the_owner() {
    let lab = every_kind();
    lab.write("tree/sub/x", "x").sh("tar -cf app.tar tree");
    lab.tasks(&[
        "file: {content: x, destination: /opt/a/b/x, owner: ops}, become: true",
        "file: {source: tree, destination: /opt/c/d/, owner: ops}, become: true",
        "directory: {path: /opt/e/f, owner: ops}, become: true",
        "unpack: {source: app.tar, destination: /opt/g/h, owner: ops}, become: true",
        "download: {url: 'file:///etc/shells', destination: /opt/i/j, owner: ops}, become: true",
    ]);
    lab.run("apply").ok();
    on_each(&lab, "find opt -type d ! -uid 61002", "opt");
}

#[test]
fn what_is_new_under_a_setgid_folder_inherits_from_it() {
    let lab = every_kind();
    let prepare = "mkdir -p opt/shared/kept opt/plain/shared; chgrp 61002 opt/shared opt/plain/shared; \
                   chmod g+s opt/shared opt/plain/shared";
    on_each(&lab, prepare, "");
    for file in [
        "one/new/deep/x",
        "one/kept/new/x",
        "two/x",
        "two/shared/new/x",
    ] {
        lab.write(file, "x");
    }
    lab.tasks(&[
        "file: {source: one/, destination: /opt/shared}, become: true",
        "file: {source: two/, destination: /opt/plain}, become: true",
        "file: {content: x, destination: /opt/shared/single/x}, become: true",
        "link: {path: /opt/shared/links/x, target: y}, become: true",
    ]);
    lab.run("apply").ok();
    on_each(
        &lab,
        "cd opt; find * -type d ! -perm -2000 -o ! -gid 61002 | sort | xargs",
        "plain plain/x shared/kept shared/kept/new shared/kept/new/x",
    );
    on_each(
        &lab,
        "cd opt; find * -type d -gid 61002 -perm -2000 | wc -l",
        "7",
    );
}

#[test]
fn symlink_is_written_through_at_the_destination_and_replaced_inside_a_folder() {
    let lab = Lab::local(&["a"]);
    lab.sh(
        "mkdir -p homes/a/real homes/a/elsewhere; cd homes/a; echo old >outside
        ln -s real link; ln -s ../outside real/file; ln -s ../elsewhere real/sub",
    );
    lab.write("tree/file", "new").write("tree/sub/x", "x");
    lab.tasks(&["file: {source: tree/, destination: link}"]);
    lab.run("apply").ok();
    let found = lab.sh("cd homes/a; find * -type l | sort; cat real/file elsewhere/x outside");
    assert_eq!(found, "link\nreal/sub\nnewxold\n");
}

#[test]
fn become_user_who_may_not_enter_the_login_folder_starts_at_home() {
    let lab = Lab::fleet(1, &[]);
    let pwd = |user| lab.run(&format!("exec all -b --become-user {user} -- 'pwd; ls'"));
    pwd("ops").ok().says("/home/deploy");
    lab.sh(&format!("chmod 700 {}", lab.on(0, "")));
    pwd("ops").ok().says("/home/ops");
    pwd("nobody").ok().says("usr");
    lab.run("exec all -b -- 'git init -q /srv/repo; git -C /srv/repo -c user.name=a -c user.email=a@b commit --allow-empty -qm m; chown -R ops /srv/repo'").ok();
    lab.tasks(&[
        "name: git, git: {url: /srv/repo, destination: ~ops/clone}, become_user: ops",
        "name: mark, remote-exec: {inline: [touch mark]}, check: test -e mark, become_user: ops",
        "name: relative, file: {content: x, destination: ~/x}, become_user: ops",
    ]);
    let run = lab.run("apply --json");
    assert_eq!(run.steps("changed"), ["host-0 git", "host-0 mark"]);
    assert_eq!(lab.read_if_there(&lab.on(0, "/home/ops/x")), None);
}

#[test]
fn rerun_waits_for_a_command_that_outlived_a_killed_landfall() {
    let lab = Lab::fleet(1, &[]);
    lab.tasks(&[
        "remote-exec: {inline: ['trap \"\" TERM', 'if [ -e pid ]; then ! kill -0 $(cat pid); exit; fi', \
         'echo $$ >pid', 'while :; do sleep 0.1; done']}",
    ]);
    let apply = lab.spawn("apply");
    wait_until(|| !lab.written_on(0, "pid").is_empty());
    apply.signal(Signal::KILL);
    apply.wait();
    lab.run("apply").ok();
}

#[test]
fn cloud_init_is_waited_for_after_an_early_error() {
    let lab = Lab::fleet(1, &["0:cloud-init"]);
    lab.write(
        &lab.on(0, "/etc/lab/bin/cloud-init"),
        "#!/bin/sh\n[ \"$2\" != --wait ] || touch asked\necho 'status: error'; exit 1",
    );
    let mut apply = lab
        .tasks(&["remote-exec: {inline: [test -e /run/cloud-init/result.json]}"])
        .spawn("apply");
    wait_until(|| lab.path(&lab.on(0, "asked")).exists());
    apply.wait_for("waiting: cloud-init is still running");
    lab.write(&lab.on(0, "/run/cloud-init/result.json"), "");
    apply.wait().ok();
}
