//! What Windows cannot do is refused by `validate`, by name.

use crate::support::Lab;

fn lab(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.write(
        "inventory.yml",
        format!("vars: {{odd: 'a \"b'}}\nhosts:\n  win: {{connection: {{{settings}}}}}\n"),
    );
    lab
}

#[test]
fn task_that_cannot_work_there_is_named() {
    let lab = lab("type: winrm, use_ntlm: true");
    lab.write("setup.sh", "true")
        .write("twins/A", "")
        .write("twins/a", "")
        .write("odd/a:b", "");
    lab.sh("mkdir links; ln -s a links/b");
    for (task, expected) in [
        (
            "package: {name: nginx}",
            "`package` does not work on Windows",
        ),
        (
            "service: {name: W3SVC, state: running}",
            "`service` does not work",
        ),
        (
            "git: {url: 'https://example.com/a', destination: a}",
            "`git` does not work",
        ),
        (
            "become: true, remote-exec: {inline: [a]}",
            "`become` does not work",
        ),
        (
            "file: {content: x, destination: a, mode: '0600'}",
            "`mode` does not work",
        ),
        ("directory: {path: a, owner: b}", "`owner` does not work"),
        (
            "file: {source: odd/, destination: C:/a/b, exclusive: true}",
            "`exclusive` does not work",
        ),
        (
            "file: {source: twins, destination: C:/a}",
            "would be one file",
        ),
        (
            "file: {source: odd, destination: C:/a}",
            "`a:b` cannot be a path",
        ),
        ("file: {source: links, destination: C:/a}", "is a symlink"),
        (
            r"file: {content: x, destination: '%TEMP%\a'}",
            "not expanded",
        ),
        (
            r#"file: {content: x, destination: "C:\temp"}"#,
            "control character",
        ),
        (
            "remote-exec: {script: setup.sh}",
            "ends in .ps1, .cmd or .bat",
        ),
        (
            "remote-exec: {inline: ['echo {{ vars.odd }}']}",
            "add `| quote`",
        ),
        (
            r"remote-exec: {inline: ['dir {{ vars.odd | quote }}\logs']}",
            "separate words",
        ),
        (
            "remote-exec: {inline: ['@\"', '{{ vars.odd | quote }}', '\"@']}",
            "$env:NAME",
        ),
        (
            "remote-exec: {shell: cmd, inline: ['echo {{ vars.odd | quote }}']}",
            "batch cannot quote",
        ),
    ] {
        lab.tasks(&[task]).run("validate").exits(2).says(expected);
    }
    lab.tasks(&[
        r#"remote-exec: {inline: ['copy "C:\a\" {% for it in [vars.odd, 1] %}{{ it | quote }} {% endfor %}']}"#,
        "local-exec: {command: 'echo {{ vars.odd | quote }}/x'}",
        "if: 'false', package: {name: nginx}",
    ]);
    lab.run("validate").ok();
}

#[test]
fn hook_that_could_never_log_in_is_refused_before_it_is_saved() {
    for (inherited, own, expected) in [
        ("bastion_host: gate", "type: winrm", "does not work with"),
        ("region: eu-west-1", "type: ssm", "instance id"),
    ] {
        let hook = format!("when: destroy, connection: {{{own}}}, remote-exec: {{inline: [a]}}");
        lab(inherited)
            .tasks(&[&hook])
            .run("apply")
            .exits(2)
            .says(expected);
    }
}

#[test]
fn setting_that_cannot_be_obeyed_is_named() {
    for (settings, expected) in [
        (
            "type: winrm, bastion_host: gate",
            "`bastion_host` does not work with `type: winrm`",
        ),
        ("type: winrm, target_platform: unix", "does not go with"),
        ("type: winrm, cacert: ca.pem", "`cacert_file` its path"),
        (
            "type: winrm, cacert: '-----BEGIN CERTIFICATE-----'",
            "without `https: true`",
        ),
        (
            "type: winrm, https: true, cacert: '-----BEGIN CERTIFICATE-----'",
            "holds no certificate",
        ),
        ("type: winrm, https: maybe", "not a valid `https`"),
        ("target_platform: window", "not a valid `target_platform`"),
        (
            "type: ssm, region: eu-west-1",
            "needs the host's instance id",
        ),
        ("type: ssm", "needs a `region`"),
        (
            "type: ssm, bastion_host: gate",
            "`bastion_host` does not work with `type: ssm`",
        ),
        (
            "type: ssm, tunnel: ssm",
            "`tunnel` does not work with `type: ssm`",
        ),
        (
            "type: ssm, host_key: ssh-ed25519 AAAA",
            "`host_key` does not work with `type: ssm`",
        ),
        ("tunnel: ssm", "needs the host's instance id"),
    ] {
        lab(settings)
            .tasks(&["remote-exec: {inline: [a]}"])
            .run("validate")
            .exits(2)
            .says(expected);
    }
    let unix = lab("type: local");
    unix.tasks(&["remote-exec: {shell: cmd, inline: [a]}"]);
    unix.run("validate").exits(2).says("`shell` is for Windows");
}
