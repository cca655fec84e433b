//! Agent forwarding.

use crate::support::{Lab, Run};

const LOGIN: &str = "user: deploy, private_key_file: fleet/key";

fn list_keys(lab: &Lab, flags: &str) -> Run {
    lab.run(&format!("exec host-0 {flags} -- ssh-add -l"))
}

#[test]
fn agent_is_forwarded_only_when_asked() {
    let mut lab = Lab::fleet(1, &[]);
    lab.connect(&format!("{LOGIN}, forward_agent: true"));
    list_keys(&lab, "").exits(2).says("there is no agent");
    let _agent = lab.start_agent();
    lab.sh("ssh-add -q fleet/key");
    list_keys(&lab, "").ok().says("(ED25519)");
    list_keys(&lab, "-b").ok().says("(ED25519)");
    lab.run("ssh host-0 -- ssh-add -l").ok().says("(ED25519)");
    lab.connect(LOGIN);
    list_keys(&lab, "").exits(1).says("Could not open");
    lab.write(".ssh/config", "ForwardAgent yes");
    list_keys(&lab, "").ok();
    lab.connect(&format!("{LOGIN}, forward_agent: false"));
    list_keys(&lab, "").exits(1).says("Could not open");
}

#[test]
fn host_behind_a_bastion_logs_in_to_another_many_times_at_once() {
    let mut lab = Lab::fleet(3, &[]);
    let _agent = lab.start_agent();
    lab.sh("ssh-add -q fleet/key; head -c 8000000 /dev/urandom >blob");
    lab.connect(&format!(
        "user: deploy, forward_agent: true, bastion_host: {}",
        lab.address(1)
    ));
    let ssh = format!(
        "ssh -o StrictHostKeyChecking=no -p 22022 {} hostname",
        lab.address(2)
    );
    lab.playbook(&format!(
        "- hosts: host-0\n  tasks:
    - remote-exec: {{inline: ['for n in 1 2 3 4; do {ssh} >>seen & done; wait']}}
    - remote-exec: {{inline: ['(for n in $(seq 200); do ssh-add -l; done >listed; touch over) >/dev/null 2>&1 &']}}
    - file: {{source: blob, destination: blob}}
    - remote-exec: {{inline: ['until [ -e over ]; do seq 1000; done >&2']}}"
    ));
    lab.run("apply").ok();
    assert_eq!(lab.read_on(0, "seen"), "host-2\n".repeat(4));
    assert_eq!(lab.read_on(0, "listed").lines().count(), 200);
    lab.sh(&format!("cmp blob {}", lab.on(0, "blob")));
}

#[test]
fn agent_that_has_gone_fails_the_command_and_not_the_connection() {
    let mut lab = Lab::fleet(1, &[]);
    drop(lab.start_agent());
    lab.connect(&format!("{LOGIN}, forward_agent: true"))
        .run("exec all -- 'ssh-add -l || echo without'")
        .ok()
        .says("without");
}
