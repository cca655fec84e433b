//! A secret from each source is found nowhere but in the file that it was sent to.

use crate::support::{Lab, Store, StoreProxy};

const SOURCES: [&str; 4] = ["env", "file", "command", "vault"];

/// Each source's canary goes to a file, a line, a command's text and its environment, a failure and
/// a hook.
fn declare_canaries(lab: &mut Lab) {
    lab.environment.push(("TOKEN".into(), "canary-env".into()));
    lab.write("sources/file", "canary-file\n")
        .write("sources/command", r#"{"token": "canary-command"}"#)
        .write("sources/vault", "canary-vault\n")
        .write("pass", "canary-password")
        .ansible_vault("encrypt --vault-password-file pass sources/vault");
    lab.environment
        .push(("LANDFALL_VAULT_PASSWORD_FILE".into(), "pass".into()));
    lab.playbook(
        "- hosts: all
  secrets:
    env: {env: TOKEN}
    file: {file: sources/file}
    command: {command: [cat, sources/command], format: json}
    vault: {ansible_vault: sources/vault}
  vars:
    all: '{{ secrets.env }} {{ secrets.file }} {{ secrets.command.token }} {{ secrets.vault }}'
  environment: {ALL: '{{ vars.all }}'}
  tasks:
    - file: {content: \"{{ vars.all }}\\n\", destination: /srv/sent}
      become: true
    - line: {path: /srv/sent, text: '{{ vars.all }}'}
      become: true
    - remote-exec: {inline: ['echo {{ vars.all | quote }} $ALL', ps -eww -o args, 'false {{ vars.all | quote }}']}
      on_failure: continue
    - local-exec: {command: 'ps -eww -o args >>processes; env; echo {{ vars.all | quote }}'}
    - print: {message: '{{ vars.all }}'}
    - remote-exec: {inline: ['echo {{ vars.all | quote }}']}
      when: destroy
"
    );
}

/// Returns all that they print.
fn run_every_command(lab: &Lab) -> String {
    let mut shown = lab.converse("apply", &[]).ok().all.clone();
    for command in [
        "plan --diff",
        "apply --json",
        "apply",
        "logs",
        "logs --json",
        "state list --json",
        "state pull pulled",
        "destroy --auto-approve",
    ] {
        shown += &lab.run(command).ok().all;
    }
    assert!(shown.contains("(sensitive) (sensitive) (sensitive) (sensitive)"));
    shown
}

#[track_caller]
fn assert_lacks_canaries(place: &str, text: &str) {
    assert!(text.len() > 500, "{place}: nothing was looked at");
    for source in SOURCES.iter().chain(&["password"]) {
        assert!(
            !text.contains(&format!("canary-{source}")),
            "{place} has that of {source}"
        );
    }
}

#[test]
fn canaries_reach_no_screen_no_state_and_no_bucket() {
    let store = Store::s3();
    let proxy = StoreProxy::to(&store);
    let mut lab = Lab::fleet(1, &[]);
    lab.environment.clone_from(&proxy.environment);
    declare_canaries(&mut lab);
    assert_lacks_canaries("the screen", &run_every_command(&lab));
    assert_lacks_canaries("S3", &proxy.saves().concat());
    assert_lacks_canaries(
        "state",
        &lab.sh("cat pulled; find .landfall -type f -exec cat {} +"),
    );
    assert_lacks_canaries("the process list", &lab.read("processes"));
}

#[test]
fn canaries_reach_no_command_line_and_no_other_file_of_a_host() {
    let mut lab = Lab::machines(1);
    declare_canaries(&mut lab);
    let mut shown = String::new();
    let programs = lab.programs_started(|| shown = run_every_command(&lab));
    assert_lacks_canaries("the screen", &shown);
    assert_lacks_canaries("a command line", &programs.concat());
    assert_lacks_canaries("state", &lab.sh("find .landfall -type f -exec cat {} +"));
    assert_eq!(
        lab.as_root("cat /srv/sent"),
        SOURCES.map(|it| format!("canary-{it}")).join(" ") + "\n"
    );
    // The pattern does not match itself, which sudo logs.
    let holders = "grep -rlsaE 'canary-[efcvp]' /etc /home /root /srv /tmp /run /dev/shm /var/tmp /var/log /var/lib || :";
    assert_eq!(lab.as_root(holders), "/srv/sent\n");
}
