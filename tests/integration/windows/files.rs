//! `file`, `copy`, `fetch` and pruning.

use crate::support::{Lab, blob};

#[test]
fn folder_is_sent_and_its_drift_mended() {
    let (lab, _host) = Lab::winrm();
    lab.write("site/blob", blob(1_500_000))
        .write("site/[ü] a/it's.txt", "a\r\nb\n")
        .write("site/empty", "");
    lab.write(&format!("site/{}.txt", "a".repeat(250)), "long");
    lab.write("site/run.sh", "x")
        .sh("chmod +x site/run.sh; mkdir site/bare");
    lab.tasks(&[r"name: site, file: {source: site, destination: 'c:\inetpub\'}"]);
    assert_eq!(lab.changes(), ["win site"]);
    lab.sh("diff -r site win/c/inetpub/site");
    assert_eq!(lab.changes(), [""; 0]);

    lab.write("win/c/inetpub/site/[ü] a/it's.txt", "edited\n")
        .sh("rm win/c/inetpub/site/blob");
    lab.run("plan --diff").ok().says("@@ -1 +1,2 @@");
    assert_eq!(lab.changes(), ["win site"]);
    lab.sh("diff -r site win/c/inetpub/site");
}

#[test]
fn twenty_unchanged_files_start_powershell_once() {
    let (lab, host) = Lab::winrm();
    lab.tasks(&["for_each: '{{ range(20) | list }}', file: {content: '{{ item }}', destination: 'C:/app/{{ item }}'}"]);
    assert_eq!(lab.changes().len(), 20);
    assert_eq!(lab.powershell_starts(), 1);
    let sends = host.calls("Send");
    assert_eq!(lab.changes(), [""; 0]);
    assert_eq!(lab.powershell_starts(), 1);
    assert!(host.calls("Send") - sends < 10);
}

#[test]
fn file_is_replaced_only_when_it_is_whole_and_valid() {
    let (lab, _host) = Lab::winrm();
    let task = |content: &str| {
        format!(
            "file: {{content: '{content}', destination: C:/app/a.json, validate: 'Get-Content %s | ConvertFrom-Json'}}"
        )
    };
    lab.tasks(&[&task("[1]")]).run("apply").ok();
    // A reader that has the old one open keeps all of it.
    lab.sh("ln win/c/app/a.json held; chmod a-w held");
    lab.tasks(&[&task("[1, oops")])
        .run("apply")
        .exits(1)
        .says("`validate` did not accept");
    assert_eq!(lab.read("win/c/app/a.json"), "[1]");
    lab.tasks(&[&task("[2]")]).run("apply").ok();
    assert_eq!(
        [lab.read("win/c/app/a.json"), lab.read("held")],
        ["[2]", "[1]"]
    );
    assert_eq!(lab.sh("ls -A win/c/app"), "a.json\n");
}

#[test]
fn copy_and_fetch_carry_the_same_bytes() {
    let (lab, _host) = Lab::winrm();
    let long = "long-ü-".repeat(20);
    lab.write(
        &format!("logs/{long}/a.bin"),
        Vec::from_iter((0..70_001).map(|at| at as u8)),
    );
    lab.write("logs/empty", "");
    lab.run(r"copy all logs 'C:\'").ok();
    lab.run(r"fetch all 'C:\logs' back").ok();
    lab.sh("diff -r logs back/win/logs");
    lab.run(r"fetch all C:/logs/empty one").ok();
    assert_eq!(lab.read("one/win/empty"), "");
    lab.run(r"fetch all C:/missing none")
        .exits(1)
        .says("there is no");
}

#[test]
fn pruning_removes_what_was_made_and_spares_another_spelling_of_it() {
    let (lab, _host) = Lab::winrm();
    lab.write("win/c/Windows/Temp/hosts", "first\r\n")
        .sh("chmod 666 win/c/Windows/Temp/hosts");
    let kept = r"name: kept, file: {content: x, destination: 'C:\app\Kept.txt'}";
    lab.tasks(&[
        r"directory: {path: 'C:\old'}",
        r"file: {content: x, destination: 'C:\old\a'}",
        r"link: {path: 'C:\old\b', target: a}",
        r"line: {path: 'C:\Windows\Temp\hosts', text: added}",
        kept,
    ]);
    lab.run("apply").ok();
    assert_eq!(lab.read("win/c/Windows/Temp/hosts"), "first\r\nadded\r\n");

    lab.tasks(&[&kept.replace("Kept", "kept")]);
    lab.run("apply --prune --auto-approve").ok();
    assert!(!lab.path("win/c/old").exists());
    assert_eq!(lab.read("win/c/Windows/Temp/hosts"), "first\r\n");
    // On Windows itself, that is the file that the task has just kept.
    assert_eq!(lab.read("win/c/app/Kept.txt"), "x");
}
