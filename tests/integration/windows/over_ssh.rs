//! Real sshd, with PowerShell as the login shell.

use crate::support::Lab;

const TASKS: [&str; 3] = [
    r#"name: command, vars: {odd: "it's"}, check: 'Test-Path C:\said', remote-exec: {inline: ['Set-Content C:\said {{ vars.odd | quote }}']}"#,
    r#"name: plain, vars: {odd: "it's"}, remote-exec: {inline: ['Add-Content C:\log {{ vars.odd | quote }}']}"#,
    r"name: file, file: {source: blob, destination: 'C:\app\'}",
];

fn assert_configured(lab: &Lab) {
    assert_eq!(lab.read_on(0, "/srv/windows/c/said"), "it's\n");
    assert_eq!(lab.read_on(0, "/srv/windows/c/log"), "it's\n");
    assert_eq!(lab.read_on(0, "/srv/windows/c/app/blob"), lab.read("blob"));
}

#[test]
fn banner_is_enough_and_is_remembered() {
    let lab = Lab::fleet(1, &["0:powershell,windows"]);
    lab.write("blob", "0123456789".repeat(100_000))
        .tasks(&TASKS);
    lab.run("plan").ok();
    assert_eq!(lab.changes().len(), 3);
    assert_configured(&lab);
    assert_eq!(lab.changes(), [""; 0]);

    let logins = lab.logins(0);
    lab.run("plan --check --only plain").ok();
    assert_eq!(lab.logins(0), logins);
    lab.run("exec all -- Write-Output \"it's\"")
        .ok()
        .says("it's");
}

#[test]
fn target_platform_says_so_without_the_banner() {
    let lab = Lab::fleet(1, &["0:powershell"]);
    lab.connect("user: deploy, private_key_file: fleet/key, target_platform: windows, script_path: 'C:/Temp/x_%RAND%.cmd'");
    lab.write("blob", "x").tasks(&TASKS).run("apply").ok();
    assert_configured(&lab);
    lab.run("exec all -- '$PSScriptRoot'")
        .ok()
        .says("/c/Temp/.landfall-");
}

#[test]
fn step_that_the_banner_rules_out_is_refused_and_not_run() {
    let lab = Lab::fleet(2, &["0:powershell,windows"]);
    lab.tasks(&[
        "name: batch, on_failure: continue, remote-exec: {shell: cmd, inline: ['echo x>made']}",
        "name: mode, file: {content: x, destination: private, mode: '0600'}",
    ]);
    let run = lab.run("apply --json");
    assert_eq!(
        run.exits(1).steps("changed"),
        ["host-0 batch", "host-1 mode"]
    );
    run.says("`shell` is for Windows")
        .says("`mode` does not work on Windows");
    assert_eq!(lab.read_if_there(&lab.on(1, "made")), None);
}
