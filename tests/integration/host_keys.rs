//! The three ways to check a host's key.

use crate::support::Lab;

const LOGIN: &str = "user: deploy, private_key_file: fleet/key";

fn host_key(lab: &Lab, host: usize, file: &str) -> String {
    lab.read_on(host, &format!("/etc/lab/{file}.pub"))
        .trim()
        .to_owned()
}

#[test]
fn changed_key_is_refused_at_once_until_the_host_is_forgotten() {
    let lab = Lab::fleet(1, &[]);
    lab.run("exec all -- true").ok();
    lab.rebuild(0);
    lab.tasks(&["remote-exec: {inline: ['true']}"])
        .run("apply")
        .exits(1)
        .says("host key has changed")
        .says("landfall state forget host-0")
        .lacks("waiting");
    lab.run("ssh host-0 -- true")
        .exits(1)
        .says("host key has changed");
    lab.run("state forget host-0").ok();
    lab.run("apply").ok();
    lab.rebuild(0);
    lab.connect(&format!("{LOGIN}, host_key_check: off"))
        .run("exec all -- true")
        .ok();
}

#[test]
fn new_id_takes_a_new_key() {
    let lab = Lab::fleet(1, &[]);
    for id in ["one", "two"] {
        lab.rebuild(0);
        lab.set_hosts(&[format!("a: {{address: {}, id: {id}}}", lab.address(0))])
            .run("exec all -- true")
            .ok();
    }
}

#[test]
fn strict_needs_a_given_or_known_key() {
    let lab = Lab::fleet(2, &["0:rsa-host-key-too"]);
    let check = |settings: &str| {
        lab.connect(&format!("{LOGIN}, host_key_check: strict, {settings}"))
            .run("exec host-0 -- true")
    };
    let known = |lines: String| {
        lab.write("known", lines);
        check("known_hosts: known")
    };
    check("")
        .exits(1)
        .says("is unknown, and checking is strict");
    check(&format!(
        "host_key: '{}'",
        host_key(&lab, 0, "rsa_host_key")
    ))
    .ok();
    check(&format!("host_key: '{}'", host_key(&lab, 1, "host_key")))
        .exits(1)
        .says("has changed");
    let key = host_key(&lab, 0, "host_key");
    known(format!("a bad line\n[127.*]:22022 {key}\n")).ok();
    known(format!("[127.*]:22022,![{}]:22022 {key}\n", lab.address(0)))
        .exits(1)
        .says("unknown");
    known(format!("@revoked * {key}\n* {key}\n"))
        .exits(1)
        .says("revoked");
    known(format!("@cert-authority * {key}\n"))
        .exits(1)
        .says("not supported");
    lab.sh("ssh-keygen -q -H -f fleet/known_hosts");
    check("known_hosts: fleet/known_hosts").ok();
}

#[test]
fn bastion_has_its_own_key() {
    let lab = Lab::fleet(2, &[]);
    let behind = |settings: &str| {
        lab.set_hosts(&[format!(
            "a: {{address: {}, connection: {{bastion_host: {}, {settings}}}}}",
            lab.address(1),
            lab.address(0)
        )])
        .run("exec all -- true")
    };
    let own = format!(
        "host_key_check: strict, host_key: '{}'",
        host_key(&lab, 1, "host_key")
    );
    behind(&format!(
        "{own}, bastion_host_key: '{}'",
        host_key(&lab, 0, "host_key")
    ))
    .ok();
    behind(&format!(
        "{own}, bastion_host_key: '{}'",
        host_key(&lab, 1, "host_key")
    ))
    .exits(1)
    .says("at the bastion")
    .says("has changed");
    behind(&own).exits(1).says("at the bastion").says("strict");
    lab.rebuild(0);
    let door = format!("{}:22022", lab.address(0));
    behind("")
        .exits(1)
        .says(&format!("landfall state forget {door}"));
    lab.run(&format!("state forget {door}")).ok();
    behind("").ok();
    lab.rebuild(0);
    behind("host_key_check: off").ok();
}
