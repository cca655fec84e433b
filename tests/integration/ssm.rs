//! Hosts behind SSM, through a stand-in that runs commands and keeps to AWS's limits.

use std::net::{TcpListener, TcpStream};

use crate::support::{
    LINUX_ID, Lab, PORT, Running, WINDOWS_ID, blob, is_alive, require, wait_until,
};

fn assert_no_litter(lab: &Lab, home: &str) {
    wait_until(|| {
        lab.sh(&format!("find {home} -maxdepth 1 -name '.landfall*'"))
            .is_empty()
    });
}

#[test]
fn commands_checks_built_ins_and_files_work_and_are_then_idle() {
    let (lab, _ssm) = Lab::ssm("");
    lab.write("site/blob", blob(200_000))
        .write("site/a.txt", "{{ssm:/a}}");
    lab.tasks(&[
        "name: site, file: {source: site, destination: /srv/}",
        "name: line, line: {path: /srv/conf, text: a, create: true, validate: 'grep -q a %s'}",
        "name: checked, check: test -e made, remote-exec: {inline: [touch made]}",
        "name: sudo, become_user: deploy, remote-exec: {inline: ['id -un >/tmp/who']}",
    ]);
    assert_eq!(lab.changes().len(), 4);
    lab.sh(&format!("diff -r site {}", lab.on(0, "/srv/site")));
    assert_eq!(lab.read_on(0, "/root/made"), "");
    assert_eq!(lab.read_on(0, "/tmp/who"), "deploy\n");
    assert_eq!(lab.changes(), [""; 0]);

    lab.run("fetch all /srv/site back").ok();
    lab.sh("diff -r site back/cloud/site");
    assert_eq!(lab.logins(0), 0);
    assert_no_litter(&lab, &lab.on(0, "/run"));
}

#[test]
fn windows_instance_runs_the_same_loop() {
    let mut lab = Lab::new();
    let _ssm = lab.start_ssm(&format!("--windows {WINDOWS_ID}"));
    let inventory = |platform: &str| {
        format!(
            "hosts:\n  win: {{id: {WINDOWS_ID}, connection: {{type: ssm, target_platform: {platform}}}}}\n"
        )
    };
    lab.write("inventory.yml", inventory("unix"))
        .write("blob", blob(60_000));
    lab.run("exec all -- true")
        .exits(1)
        .says("set `target_platform`");

    lab.write("inventory.yml", inventory("windows")).tasks(&[
        r"name: file, file: {source: blob, destination: 'C:\app\'}",
        "name: long, register: long, failed_if: result.status != 3010, remote-exec: {inline: [\"'ü' * 20000\", exit 3010]}",
        "assert: {that: results.long.stdout | length == 20000}",
    ]);
    assert_eq!(lab.changes(), ["win file", "win long"]);
    lab.sh(&format!("cmp blob ssm/{WINDOWS_ID}/c/app/blob"));
    assert_eq!(lab.ssm_log("rerun"), [""; 0]);
    assert_no_litter(&lab, &format!("ssm/{WINDOWS_ID}/c/Users/SYSTEM"));
}

#[test]
fn result_is_whole_beyond_what_ssm_returns_and_never_what_it_has_cut() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&[
        "name: long, run: always, register: long, remote-exec: {inline: ['seq 20000', 'seq 9000 >&2']}",
        "local-exec: {command: 'echo {{ results.long.stdout.split() | length }} {{ results.long.stderr.split() | length }} >>seen'}, run: always",
    ]);
    lab.run("apply").ok();
    assert_eq!(lab.drain("seen"), ["20000 9000"]);

    lab.write("ssm/cut", "\n1999");
    lab.run("apply")
        .exits(1)
        .says("SSM has cut its output short");
    assert_eq!(lab.drain("seen"), [""; 0]);
}

#[test]
fn command_is_not_sent_again_when_its_answer_is_lost_or_its_status_asks_for_a_reboot() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&["remote-exec: {inline: ['echo ran >>log', exit 194]}"]);
    lab.run("apply").exits(1).says("exit status 194");
    assert_eq!(lab.read_on(0, "/root/log"), "ran\n");
    assert_eq!(lab.ssm_log("rerun"), [""; 0]);

    lab.write("ssm/lose", "only-once")
        .tasks(&["name: lost, remote-exec: {inline: [': only-once']}"]);
    assert_eq!(
        lab.run("apply --json").exits(1).steps("unknown"),
        ["cloud lost"]
    );
    let commands = lab.ssm_log("command");
    assert_eq!(
        commands
            .iter()
            .filter(|it| it.contains("only-once"))
            .count(),
        1
    );
}

#[test]
fn step_that_prints_the_shells_own_files_or_processes_ends_by_its_own_status() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&[
        "remote-exec: {inline: ['grep SigIgn /proc/self/status >ignored']}",
        "remote-exec: {inline: ['cat /run/.landfall-ssm-*/* >copy 2>&1 || :', 'cat copy; cat copy >&2', \
         'ps -eww -o args | grep -F %', sleep 1, exit 7]}",
    ]);
    lab.run("apply").exits(1).says("exit status 7");
    let ignored = u64::from_str_radix(lab.read_on(0, "/root/ignored")[7..].trim(), 16).unwrap();
    assert_eq!(ignored & 0b110, 0, "SIGINT or SIGQUIT is ignored");
}

#[test]
fn output_that_the_host_cannot_keep_ends_the_step_as_unknown() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&["name: a, register: a, remote-exec: {inline: ['cd /run/.landfall-ssm-*', mkdir out.new, seq 9]}"]);
    assert_eq!(
        lab.run("apply --json").exits(1).steps("unknown"),
        ["cloud a"]
    );
}

#[test]
fn step_outlives_a_lost_poll_and_a_retry_waits_for_the_lost_try_to_end() {
    let (lab, _ssm) = Lab::ssm("");
    let long = "'echo $$ >>pids', 'until test -e go; do seq 5000; sleep 1; done'";
    lab.tasks(&[&format!("remote-exec: {{inline: [{long}]}}")]);
    let running = lab.spawn("apply");
    wait_until(|| lab.written_on(0, "/root/pids").ends_with('\n'));
    lab.write("ssm/unregistered", "");
    wait_until(|| {
        lab.ssm_log("refused")
            .concat()
            .contains("InvalidInstanceId")
    });
    lab.sh("rm ssm/unregistered");
    lab.write(&lab.on(0, "/root/go"), "");
    running.wait().ok();

    // The answer to the first try is lost, and its shell is never told to close.
    let retried =
        "'test ! -e first || { ! kill -0 $(cat first); exit; }', 'echo $$ >first', sleep 600";
    lab.tasks(&[&format!(
        "retries: 1, delay: 3s, remote-exec: {{inline: [{retried}]}}"
    )]);
    lab.write("ssm/lose", "sleep 600")
        .write("ssm/fail", "\nssm_close");
    lab.run("apply").ok();
    assert!(lab.written_on(0, "/root/first").ends_with('\n'));
}

#[test]
fn host_that_is_still_registering_is_waited_for_and_throttling_is_borne() {
    let (lab, _ssm) = Lab::ssm("--rate 1");
    lab.write("ssm/unregistered", "")
        .tasks(&["remote-exec: {inline: ['echo ran >>log']}"]);
    let mut running = lab.spawn("apply");
    running.wait_for("not registered with SSM");
    lab.sh("rm ssm/unregistered");
    running.wait().ok();
    assert_eq!(lab.read_on(0, "/root/log"), "ran\n");
    assert!(
        lab.ssm_log("refused")
            .concat()
            .contains("ThrottlingException")
    );
}

#[test]
fn second_interrupt_ends_the_command() {
    let (lab, _ssm) = Lab::ssm("");
    let pid = || lab.written_on(0, "/root/pid");
    lab.tasks(&["remote-exec: {inline: ['echo $$ >pid', sleep 600]}"]);
    let running = lab.spawn("apply");
    wait_until(|| pid().ends_with('\n'));
    running.interrupt_twice().exits(130);
    wait_until(|| !is_alive(&pid()));
}

#[test]
fn timeout_ends_the_command() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&["timeout: 10s, remote-exec: {inline: ['echo $$ >pid', sleep 600]}"]);
    lab.run("apply").exits(1).says("timed out after 10s");
    wait_until(|| !is_alive(&lab.read_on(0, "/root/pid")));
}

#[test]
fn reboot_is_waited_for() {
    let (lab, _ssm) = Lab::ssm("");
    lab.tasks(&[
        "name: restart, remote-exec: {inline: ['echo ran >>log', sleep 600], reboot: true}",
        "name: after, remote-exec: {inline: ['echo after >>log']}",
    ]);
    let running = lab.spawn("apply");
    wait_until(|| lab.written_on(0, "/root/log") == "ran\n");
    lab.manage("stop fleet 0");
    lab.manage("start fleet 0");
    running.wait().ok();
    assert_eq!(lab.read_on(0, "/root/log"), "ran\nafter\n");
}

#[test]
fn step_that_holds_a_secret_is_refused_before_any_call() {
    let (mut lab, _ssm) = Lab::ssm("");
    lab.environment
        .push(("TOKEN".into(), "made-up-token".into()));
    lab.write("a.sh", "echo {{ secrets.token }}")
        .write("large", vec![0; 17 << 20]);
    lab.write("pin", "123")
        .write("plain", "made-up-token")
        .sh("tar -cf a.tar plain");
    let play = |tasks: &str| {
        format!(
            "- hosts: all\n  secrets: {{token: {{env: TOKEN}}, pin: {{file: pin}}}}\n  tasks: [{tasks}]\n"
        )
    };
    for tasks in [
        "{remote-exec: {inline: ['echo {{ secrets.token | b64encode }}']}}",
        "{remote-exec: {script: a.sh, template: true}}",
        "{remote-exec: {inline: [a]}, environment: {A: '{{ secrets.token }}'}}",
        "{remote-exec: {inline: [a]}, check: 'test {{ secrets.token }}'}",
        "{remote-exec: {inline: [a]}, unless: 'test {{ secrets.token }}'}",
        "{remote-exec: {inline: [a]}, sensitive: true}",
        "{remote-exec: {inline: ['echo {{ secrets.token }}']}, when: destroy}",
        "{file: {content: '{{ secrets.token }}', destination: a}}",
        "{line: {path: a, text: '{{ secrets.token }}'}}",
        "{line: {path: a, text: a, validate: 'grep {{ secrets.token }} %s'}}",
        "{remote-exec: {inline: ['echo {{ secrets.pin }}']}}",
        "{file: {content: a, destination: a, owner: '{{ secrets.token }}'}}",
        "{remote-exec: {inline: [a]}, become_user: '{{ secrets.token }}'}",
        "{local-exec: {command: 'test {{ secrets.token }}'}}, {unpack: {source: a.tar, destination: a}}",
        "{directory: {path: a}, environment: {A: '{{ secrets.token }}'}}",
        "{local-exec: {command: date}, register: a, sensitive: true, run: always}, \
         {file: {content: '{{ results.a.stdout }}', destination: a}}",
    ] {
        lab.playbook(&play(tasks))
            .run("apply")
            .exits(2)
            .says("AWS logs all");
    }
    lab.playbook(&play("{file: {source: large, destination: a}}"));
    lab.run("apply").exits(2).says("no file larger than 16 MiB");
    lab.edit("inventory.yml", "type: ssm", "type: local").playbook(&play(
        "{local-exec: {command: echo ssm}, register: a}, \
         {remote-exec: {inline: ['echo {{ secrets.token }}']}, connection: {type: '{{ results.a.stdout }}'}}",
    ));
    lab.run("apply").exits(1).says("AWS logs all");
    lab.edit("inventory.yml", "type: local", "type: ssm");
    assert_eq!(lab.ssm_log(""), [""; 0]);

    lab.playbook(&play("{local-exec: {command: 'test {{ secrets.token }}'}}, {remote-exec: {inline: [': public']}}"));
    lab.run("apply").ok();
    assert!(
        lab.read("ssm/log").contains(": public") && !lab.read("ssm/log").contains("made-up-token")
    );
}

#[test]
fn hook_of_a_host_that_has_left_goes_by_its_id() {
    let (lab, _ssm) = Lab::ssm("");
    lab.edit("inventory.yml", "type: ssm", "type: ssm, user: deploy");
    lab.tasks(&[
        "when: destroy, remote-exec: {inline: [touch /tmp/left]}",
        "directory: {path: a}",
    ]);
    lab.run("apply").ok().says("whatever `user` says");
    lab.set_local_hosts(&["other"]);
    // That AWS fails says nothing of the host, so the hook stays owed.
    lab.write("ssm/fail", "")
        .run("apply --auto-approve --connect-timeout 1s")
        .exits(1)
        .says("HTTP 500");
    lab.sh("rm ssm/fail");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.read_on(0, "/tmp/left"), "");
}

#[test]
fn wrong_credentials_are_named_at_once() {
    let (mut lab, _ssm) = Lab::ssm("");
    lab.environment
        .push(("AWS_SECRET_ACCESS_KEY".into(), "another-password".into()));
    lab.run("exec all -- true")
        .exits(1)
        .says("InvalidSignatureException");
    assert_eq!(lab.ssm_log("").len(), 1);
}

/// moto runs nothing, so that is as far as it gets.
#[test]
fn moto_takes_both_calls_and_its_empty_success_is_not_believed() {
    let mut lab = Lab::new();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let port = address.port().to_string();
    let _moto =
        Running::start(
            lab.command(require("moto_server"))
                .args(["-H", "127.0.0.1", "-p", &port]),
        );
    wait_until(|| TcpStream::connect(address).is_ok());
    lab.use_ssm_at(&format!("http://{address}"));
    lab.write(
        "inventory.yml",
        format!("hosts:\n  a: {{id: {LINUX_ID}, connection: {{type: ssm}}}}\n"),
    );
    lab.run("exec all -- true")
        .exits(1)
        .says("SSM reports a success, but the host has printed nothing");
}

#[test]
fn tunnel_goes_through_session_manager_and_may_carry_secrets() {
    let mut lab = Lab::fleet(1, &[]);
    let address = lab.address(0);
    lab.replace_program(
        "aws",
        &format!(
            "echo \"$*\" >asked; echo; echo 'Starting session with SessionId: a-1'\n\
             exec bash -c 'exec 3<>/dev/tcp/{address}/{PORT}; cat <&3 & cat >&3'"
        ),
    );
    lab.set_hosts(&[format!("a: {{id: {LINUX_ID}, address: nowhere.invalid, connection: {{tunnel: ssm, region: eu-west-2}}}}")]);
    lab.tasks(&["sensitive: true, file: {content: x, destination: a}"])
        .run("apply")
        .ok();
    assert_eq!(lab.read_on(0, "a"), "x");
    assert_eq!(
        lab.read("asked"),
        format!(
            "ssm start-session --target {LINUX_ID} --document-name AWS-StartSSHSession \
             --parameters portNumber={PORT} --region eu-west-2\n"
        )
    );
}

#[test]
fn hook_stays_owed_when_the_tunnel_fails_and_is_skipped_when_the_instance_is_gone() {
    let mut lab = Lab::fleet(1, &[]);
    lab.replace_program("aws", "cat said >&2; exit 254");
    lab.set_hosts(&[format!(
        "a: {{id: {LINUX_ID}, address: {}}}",
        lab.address(0)
    )]);
    lab.tasks(&[
        "name: leave, when: destroy, connection: {tunnel: ssm}, remote-exec: {inline: [':']}",
    ]);
    lab.run("apply").ok();
    lab.set_hosts(&["b: {connection: {type: local}}".into()]);
    let after = |said: &str| {
        lab.write("said", said)
            .run("apply --auto-approve --json --connect-timeout 1s")
    };
    assert_eq!(
        after("ExpiredTokenException").exits(1).steps("unreachable"),
        ["a leave"]
    );
    assert_eq!(
        after("TargetNotConnected").ok().steps("skipped"),
        ["a leave"]
    );
}
