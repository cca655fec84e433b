//! The built-ins that are only about files or waiting.

use std::net::TcpListener;

use crate::support::{Lab, Running};

/// Serves the folder `www`, and gives its URL.
fn web_server(lab: &Lab) -> (Running, String) {
    let script = "import http.server as h, os; os.chdir('www'); \
                  s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler); \
                  print(f'ready http://127.0.0.1:{s.server_port}', flush=True); s.serve_forever()";
    let mut server = Running::start(lab.command("python3").args(["-c", script]));
    let url = server.wait_for_url();
    (server, url)
}

#[test]
fn each_is_made_is_then_idle_and_mends_its_drift() {
    let (lab, _host) = Lab::winrm();
    lab.write("top/bin/app", "1").write("www/tool.exe", "tool");
    lab.sh("python3 -m zipfile -c app.zip top; tar -czf www/app.tgz top");
    let sum = lab.sh("sha256sum www/tool.exe")[..64].to_owned();
    let (_server, url) = web_server(&lab);
    lab.tasks(&[
        r"name: directory, directory: {path: 'C:\a\logs'}",
        r"name: line, line: {path: 'C:\a\line.ini', text: 'port=1', match: '^port', create: true}",
        r"name: section, section: {path: 'C:\a\section.ini', text: x, create: true}",
        &format!(r"name: download, download: {{url: '{url}/tool.exe', destination: 'C:\a\', sha256: {sum}}}"),
        r"name: zip, unpack: {source: app.zip, destination: 'C:\a\zip', strip: 1}",
        &format!(r"name: tar, unpack: {{url: '{url}/app.tgz', destination: 'C:\a\tar'}}"),
        r"name: link, link: {path: 'C:\a\current', target: 'C:\a\zip'}",
        r"name: absent, absent: {path: 'C:\a\junk'}",
    ]);
    let check = || {
        assert!(lab.path("win/c/a/logs").is_dir() && !lab.path("win/c/a/junk").exists());
        let files = ["line.ini", "tool.exe", "current/bin/app", "tar/top/bin/app"];
        assert_eq!(
            files.map(|name| lab.read(&format!("win/c/a/{name}"))),
            ["port=1\n", "tool", "1", "1"]
        );
        assert!(lab.read("win/c/a/section.ini").contains("\nx\n"));
    };
    assert_eq!(lab.changes().len(), 7);
    check();
    assert_eq!(lab.changes(), [""; 0]);

    lab.sh(
        "cd win/c/a; rmdir logs; echo port=2 >line.ini; : >section.ini; echo x >tool.exe; echo 2 >zip/bin/app
         rm tar/top/bin/app; ln -sfn tar current; mkdir -p junk/b; ln -s ../../zip junk/b/link; chown -hR 65534 .",
    );
    assert_eq!(lab.changes().len(), 8);
    check();
    assert_eq!(lab.sh("find win/c -name '.landfall-[ns]*'"), "");
}

#[test]
fn wrong_sum_keeps_the_old_file_and_vital_folders_stay() {
    let (lab, _host) = Lab::winrm();
    lab.write("www/a", "new");
    let (_server, url) = web_server(&lab);
    let sum = "0".repeat(64);
    lab.tasks(&[
        "file: {content: old, destination: C:/a/a}",
        &format!("download: {{url: '{url}/a', destination: C:/a/a, sha256: '{sum}'}}"),
    ]);
    lab.run("apply")
        .exits(1)
        .says("what was downloaded has the sha256");
    assert_eq!(lab.read("win/c/a/a"), "old");

    lab.tasks(&[r"absent: {path: 'c:\Users\..\Windows'}"]);
    lab.run("validate").exits(2).says("directly in it");
    lab.tasks(&[r"absent: {path: 'C:\Users\Administrator'}"]);
    lab.run("apply").exits(1).says("is the login folder");
}

#[test]
fn wait_goes_on_once_ready_and_says_what_it_waited_for() {
    let (lab, _host) = Lab::winrm();
    lab.write("www/health", "ok");
    let (_server, url) = web_server(&lab);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    lab.tasks(&[
        &format!("wait: {{port: {port}}}"),
        &format!("wait: {{port: {port}, address: 127.0.0.1}}"),
        &format!("wait: {{url: '{url}/health'}}"),
        "wait: {path: C:/Users}",
        "absent: {path: Q:/a/b}",
        &format!("name: last, timeout: 3s, wait: {{url: '{url}/missing'}}"),
    ]);
    let run = lab.run("apply --json");
    assert_eq!(run.exits(1).steps("timed_out"), ["win last"]);
    run.says(&format!("waits for {url}/missing"));
    lab.tasks(&["timeout: 3s, wait: {path: Q:/ready}"])
        .run("apply")
        .exits(1)
        .says("timed out after 3s");
    lab.tasks(&["file: {content: x, destination: Q:/a}"])
        .run("apply")
        .exits(1)
        .says("the drive of Q:");
}
