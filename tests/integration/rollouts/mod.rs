//! Changing a fleet without an outage.

mod guards;
mod haproxy;
mod interrupts;
mod replacement;

use crate::support::Lab;

/// Each host is drained, released, restarted and undrained. Those steps fail, or wait, where a file
/// in the lab says so.
fn release_playbook(serial: &str) -> String {
    let step = |name: &str| {
        let own = format!("{name}-{{{{ host.name }}}}");
        let wait = format!("while test -e hold-{own}; do sleep 0.01; done");
        let command = format!("echo {own} >>log; {wait}; test ! -e fail-{own}");
        format!("{{name: {name}, local-exec: {{command: '{command}'}}}}")
    };
    let [drain, restart, undrain, rollback] = ["drain", "restart", "undrain", "rollback"].map(step);
    format!(
        "- name: app
  hosts: web
  serial: {serial}
  vars: {{release: 1}}
  tasks:
    - before: [{drain}]
      tasks:
        - {{name: config, file: {{content: '{{{{ vars.release }}}}', destination: conf}}}}
        - {restart}
      rescue: [{rollback}]
      after: [{undrain}]
"
    )
}

fn released(lab: Lab, serial: &str) -> Lab {
    lab.playbook(&release_playbook(serial)).run("apply").ok();
    lab.log();
    lab
}

/// The hosts that have been drained since the log was last read, in order.
fn drained(lab: &Lab) -> String {
    let log = lab.log();
    let hosts = log.split(' ').filter_map(|it| it.strip_prefix("drain-"));
    Vec::from_iter(hosts).join(" ")
}
