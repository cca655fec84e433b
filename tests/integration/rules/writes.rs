//! A write changes the content of that file, and nothing else.

use crate::support::{Lab, require};

/// The device is a node of the test's own, with the numbers of the null device.
#[test]
fn only_a_regular_file_is_ever_replaced() {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a/tree links; cd homes/a; mknod null c 1 3; ln -s null masked; mkfifo pipe tree/pipe");
    lab.write("files/pipe", "x")
        .write("files/other", "x")
        .sh("ln -s nowhere links/pipe");
    for file in [
        "content: x, destination: masked",
        "content: x, destination: null",
        "content: x, destination: pipe",
        "source: files/, destination: tree",
        "source: links/, destination: tree",
    ] {
        lab.tasks(&[&format!("file: {{{}}}", file.replace("null", "'null'"))]);
        for command in ["plan", "apply"] {
            lab.run(command).exits(1).says("not a regular file");
        }
    }
    assert_eq!(
        lab.sh("cd homes/a; stat -c %F null masked pipe tree/pipe"),
        "character special file\nsymbolic link\nfifo\nfifo\n"
    );
}

#[test]
fn rewritten_file_keeps_its_acl_and_attributes() {
    let _ = ["setfacl", "setfattr", "busybox"].map(require);
    let lab = Lab::fleet(2, &[]);
    // Host 1 has busybox's cp, which knows nothing of attributes.
    lab.write(&lab.on(1, "/home/deploy/.bashrc"), "PATH=/opt:$PATH");
    lab.sh(&format!(
        "ln -s $(command -v busybox) {}",
        lab.on(1, "/opt/cp")
    ));
    let files = "small big tree/one tree/sub/two";
    let describe = |host| {
        lab.sh(&format!(
            "cd {}; getfacl -n {files} tree/plain; getfattr -d {files}",
            lab.on(host, "")
        ))
    };
    for host in 0..2 {
        lab.sh(&format!(
            "cd {}; mkdir -p tree/sub; touch -d 2001-01-01 {files} tree/plain; chown -R 61001:61001 {files} tree
            chmod 400 {files}; setfacl -m u:61002:r {files}; setfattr -n user.note -v kept {files}",
            lab.on(host, "")
        ));
    }
    let before = describe(0);
    assert!(
        before.contains("user:61002:r--\ngroup::---") && before.contains("user.note"),
        "{before}"
    );
    lab.write("big", "x".repeat(100_000))
        .write("tree/one", "1")
        .write("tree/sub/two", "2")
        .write("tree/plain", "3");
    lab.tasks(&[
        "file: {content: new, destination: small}",
        "file: {source: big, destination: big}",
        "file: {source: tree/, destination: tree}",
    ]);
    assert_eq!(lab.changes().len(), 6);
    assert_eq!([describe(0), describe(1)], [before.clone(), before]);
    assert_eq!(lab.changes(), [""; 0]);
    assert_eq!(
        lab.sh(&format!(
            "find {} -name '.landfall*' -o -mtime +1",
            lab.on(0, "")
        )),
        ""
    );
}

#[test]
fn tilde_and_a_name_is_that_users_home_wherever_a_path_is_taken() {
    let lab = Lab::fleet(2, &["1:busybox"]);
    lab.write("dir/a", "a").write("dir/b", "b").tasks(&[
        "file: {content: x, destination: ~ops/new dir/x}",
        "file: {source: dir/a, destination: ~ops}",
        "file: {source: dir/, destination: ~ops/contents}",
        "file: {source: dir, destination: ~ops}",
        "remote-exec: {inline: [touch here], working_dir: ~ops/dir}",
        "remote-exec: {inline: ['false']}, creates: ~ops/a",
    ]);
    lab.edit("playbook.yml", "hosts: all", "hosts: all\n  become: true")
        .run("apply")
        .ok();
    let files = format!(
        "cd {}; find deploy ops -type f ! -path '*/.ssh/*' | sort | xargs",
        lab.on(1, "/home")
    );
    assert_eq!(
        lab.sh(&files),
        "ops/a ops/contents/a ops/contents/b ops/dir/a ops/dir/b ops/dir/here ops/new dir/x\n"
    );
    assert_eq!(lab.changes(), [""; 0]);
    lab.write(&lab.on(0, "/home/ops/a"), "drifted")
        .run("plan --diff")
        .ok()
        .says("-drifted");
    lab.run("fetch host-0 ~ops/dir got --become").ok();
    assert_eq!(lab.read("got/host-0/dir/b"), "b");
    for source in ["dir/a", "dir/", "dir"] {
        lab.run(&format!("copy host-0 {source} ~absent"))
            .exits(1)
            .says("no user absent");
    }
    assert_eq!(lab.sh(&format!("ls {}", lab.on(0, ""))), "");
}
