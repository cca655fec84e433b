//! A write changes the content of that file, and nothing else.

use crate::support::{Lab, require};

/// The device is a node of the test's own, with the numbers of the null device.
#[test]
fn only_a_regular_file_is_ever_replaced() {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a/tree links; cd homes/a; mknod null c 1 3; ln -s null masked; mkfifo pipe tree/pipe");
    lab.write("files/pipe", "x").write("files/other", "x").sh("ln -s nowhere links/pipe");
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
