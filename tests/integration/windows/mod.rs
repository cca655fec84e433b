//! Windows hosts, as stand-ins that run real PowerShell 7.

mod built_ins;
mod commands;
mod files;
mod logins;
mod over_ssh;
mod refusals;
mod syntax;

use crate::support::{LINUX_ID, Lab, PORT, repository};

/// The login folder of the WinRM stand-in.
const HOME: &str = "win/c/Users/Administrator";

#[test]
fn one_playbook_configures_linux_winrm_and_ssm_and_runs_their_hooks() {
    let mut lab = Lab::fleet(2, &[]);
    let windows = lab.start_winrm(0, "");
    let _ssm = lab.start_ssm(&format!("--linux {LINUX_ID}=fleet/hosts/host-1"));
    let ssh = format!("{{port: {PORT}, user: deploy, private_key_file: fleet/key}}");
    lab.write(
        "inventory.yml",
        format!(
            "hosts:
  leader: {{groups: leaders, address: {}, connection: {ssh}}}
  win: {}
  cloud: {{groups: private, id: {LINUX_ID}, connection: {{type: ssm}}}}
",
            lab.address(0),
            windows.entry("use_ntlm: true")
        ),
    );
    lab.playbook(&std::fs::read_to_string(repository("playbooks/mixed.yml")).unwrap());

    assert_eq!(lab.changes().len(), 6);
    let token = lab.read_on(0, "cluster/token");
    assert_eq!(token.len(), 33);
    assert_eq!(lab.read("win/c/Cluster/token"), token);
    let receipt = lab.read_on(1, "/root/cluster/members");
    assert_eq!(receipt, format!("Windows joined with {}\n", &token[..4]));

    assert_eq!(lab.changes(), [""; 0]);
    lab.run("plan --check").ok();

    let hooks = lab
        .run("destroy --auto-approve --json")
        .ok()
        .steps("changed");
    assert_eq!(hooks, ["cloud leave", "leader leave", "win leave"]);
    for path in [
        lab.on(0, "cluster"),
        "win/c/Cluster".into(),
        lab.on(1, "/root/cluster"),
    ] {
        assert!(!lab.path(&path).exists(), "{path}");
    }
}

#[test]
fn facts_choose_what_runs_on_each_platform() {
    let (lab, host) = Lab::winrm();
    let local = "{connection: {type: local, home: home}}";
    lab.write(
        "inventory.yml",
        format!(
            "hosts:\n  unix: {local}\n  win: {}\n",
            host.entry("use_ntlm: true")
        ),
    );
    lab.tasks(&[
        "name: a, if: \"facts.os_family != 'Windows'\", file: {content: x, destination: a, mode: '0600'}",
        "name: b, if: \"facts.os_family == 'Windows'\", remote-exec: {shell: cmd, inline: ['echo x>b']}",
        "name: c, if: \"facts.system == 'Plan9'\", package: {name: acme}",
        "name: d, if: \"facts.system == 'Win32NT'\", file: {destination: d, content: \
         '{{ facts.distribution }}, {{ facts.architecture }}, {{ facts.memtotal_mb }}, \
          {{ facts.processor_vcpus > 0 }}, {{ facts.interfaces | length > 0 }}, {{ facts.mounts | length > 0 }}'}",
    ]);
    assert_eq!(lab.changes(), ["unix a", "win b", "win d"]);
    assert_eq!(
        lab.read(&format!("{HOME}/d")),
        "Microsoft Windows Server 2022 Datacenter, 64-bit, 4096, true, true, true"
    );
}
