//! `user` and `group`, and hosts that have only busybox.

use super::{NOTHING, helped, machine};

#[test]
fn later_steps_see_the_logins_new_groups() {
    let lab = machine();
    lab.tasks(&[
        "remote-exec: {inline: [id -nG >before]}",
        "become: true, group: {name: docker}",
        "become: true, user: {name: deploy, groups: docker}",
        "remote-exec: {inline: [id -nG >after]}",
    ]);
    lab.changes();
    assert_eq!(
        lab.as_root("cd ~deploy; cat before after"),
        "deploy\ndeploy docker\n"
    );
}

#[test]
fn exclusive_spares_a_users_home() {
    let lab = machine();
    lab.write("site/index", "");
    lab.root_tasks(&[
        "file: {source: site/, destination: /srv/app/, exclusive: true}",
        "user: {name: app, home: /srv/app/home}",
    ]);
    lab.changes();
    lab.as_root("echo theirs >/srv/app/home/data");
    assert_eq!(lab.changes(), NOTHING);
    assert_eq!(lab.as_root("cat /srv/app/home/data"), "theirs\n");
}

#[test]
fn only_our_own_keys_come_and_go() {
    let lab = machine();
    let own = lab.read("machines/key.pub");
    let with_keys = |keys: &str| {
        lab.root_tasks(&[&format!("user: {{name: deploy, authorized_keys: {keys}}}")]);
        lab.changes();
        assert_eq!(lab.changes(), NOTHING);
        lab.as_root("grep -v '^#' ~deploy/.ssh/authorized_keys")
    };
    let both = format!("[ssh-rsa AAAAone, ssh-rsa AAAAtwo, '{}']", own.trim());
    assert_eq!(
        with_keys(&both),
        format!("{own}ssh-rsa AAAAone\nssh-rsa AAAAtwo\n")
    );
    lab.as_root("echo ssh-rsa AAAAtheirs >>~deploy/.ssh/authorized_keys");
    assert_eq!(
        with_keys("ssh-rsa AAAAtwo"),
        format!("{own}ssh-rsa AAAAtwo\nssh-rsa AAAAtheirs\n")
    );
    assert!(
        with_keys("'{{ none }}'").contains("AAAAtwo"),
        "null leaves the keys alone"
    );
    assert!(
        with_keys("''").contains("AAAAtwo"),
        "and so does an empty text"
    );
    assert_eq!(with_keys("[]"), format!("{own}ssh-rsa AAAAtheirs\n"));

    lab.as_root("useradd -m other; mkdir ~other/.ssh; ln -s /etc/motd ~other/.ssh/authorized_keys");
    lab.root_tasks(&["user: {name: other, authorized_keys: ssh-rsa AAAAone}"]);
    lab.run("apply").exits(1).says("is a link");
    lab.root_tasks(&["user: {name: deploy, state: absent}"]);
    lab.run("apply")
        .exits(1)
        .says("the user that landfall logs in as");
}

#[test]
fn new_user_can_log_in_with_its_key() {
    let lab = machine();
    let key = lab.read("machines/key.pub");
    lab.tasks(&[
        &format!("become: true, user: {{name: app, system: true, shell: /bin/sh, authorized_keys: '{}'}}", key.trim()),
        "connection: {user: app}, remote-exec: {inline: [id -un >who]}",
    ]);
    lab.changes();
    assert_eq!(lab.as_root("cat ~app/who"), "app\n");

    for (uid, key) in [(2001, "AAAAone"), (2002, "AAAAtwo")] {
        let keys = format!("name: moved, uid: {uid}, authorized_keys: ssh-rsa {key}");
        lab.root_tasks(&[&format!("user: {{{keys}}}")]).changes();
        assert_eq!(
            lab.as_root("stat -c %U ~moved/.ssh/authorized_keys"),
            "moved\n"
        );
    }
}

#[test]
fn task_that_lacks_root_or_its_tool_says_so() {
    let lab = machine();
    for (task, cause) in [
        ("package: {name: hello}", "does the task need become: true?"),
        ("user: {name: other}", "does the task need become: true?"),
        ("absent: {path: /root/.bashrc}", "Permission denied"),
        ("line: {path: /etc/shadow, text: a}", "Permission denied"),
        (
            "git: {url: /srv/a.git, destination: a}",
            "the host lacks git",
        ),
        (
            "cron: {name: a, schedule: '@daily', command: a}",
            "the host lacks crontab",
        ),
        (
            "download: {url: 'http://127.0.0.1/a', destination: a}",
            "the host lacks curl and wget",
        ),
        (
            "wait: {url: 'http://127.0.0.1/a'}",
            "the host lacks curl and wget",
        ),
    ] {
        lab.tasks(&[task]).run("apply").exits(1).says(cause);
    }
}

#[test]
fn download_by_wget_names_the_cause_of_a_failure() {
    let lab = machine();
    lab.as_root(&helped(
        r#"install_packages wget
           printf 'HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\ncut' >/srv/answer
           systemd-run -q systemd-socket-activate -l 8001 -a --inetd sh -c 'read -r _; cat /srv/answer; sleep 0.2'
           until ss -ltn | grep -q :8001; do sleep 0.05; done"#,
    ));
    for (url, cause) in [
        ("http://127.0.0.1:8001/", "the transfer broke off"),
        ("file:///etc/hostname", "the host lacks curl,"),
    ] {
        lab.tasks(&[&format!("download: {{url: '{url}', destination: a}}")]);
        lab.run("apply").exits(1).says(cause);
    }
}

#[test]
fn built_ins_work_with_busybox_alone() {
    let lab = machine();
    lab.as_root(&helped(
        r#"install_packages busybox-static zip; serve; mkdir -p /tmp/app/bin /opt/box /var/spool/cron/crontabs
           echo hello >/tmp/app/bin/run; cd /tmp; tar -czf /srv/www/app.tgz app; zip -qr /srv/www/app.zip app
           busybox --install -s /opt/box
           echo 'Defaults secure_path=/opt/box' >/etc/sudoers.d/box"#,
    ));
    lab.write("site/index", "");
    lab.root_tasks(&[
        "assert: {that: true}",
        "remote-exec: {inline: ['readlink /proc/$$/exe | grep busybox', '! command -v bash']}",
        "directory: {path: /srv/a b, mode: '0750', owner: mail}",
        "for_each: [one, two], link: {path: '/srv/a b/{{ item }}', target: '-{{ item }}'}",
        "line: {path: /srv/conf, text: 'a & b', create: true, validate: grep -q a %s}",
        "section: {path: /srv/conf, text: c}",
        "download: {url: 'http://127.0.0.1:8000/app.tgz', destination: /srv/}",
        "for_each: [tgz, zip], unpack: {url: 'http://127.0.0.1:8000/app.{{ item }}', destination: '/srv/{{ item }}', strip: 1, owner: mail}",
        "absent: {path: /tmp/app}",
        "file: {source: site/, destination: /srv/www/old, exclusive: true}",
        "cron: {name: job, schedule: '@daily', command: date +%F}",
        "cron: {name: job, user: gone, state: absent}",
        "sysctl: {name: net.ipv4.ip_forward, value: 1}",
        "mount: {path: /mnt/memory, device: none, type: tmpfs}",
        "wait: {port: 8000}",
        "wait: {port: 22, address: 198.18.0.2}",
        "wait: {url: 'http://127.0.0.1:8000/'}",
    ]);
    lab.write(&lab.on_machine("/srv/www/old/stale/file"), "");
    lab.changes();
    assert_eq!(lab.changes(), NOTHING);
    assert_eq!(
        lab.as_root(
            "cat /srv/tgz/bin/run /srv/zip/bin/run; ls /srv/www/old; crontab -l | grep date"
        ),
        "hello\nhello\nindex\n@daily date +%F\n"
    );
}
