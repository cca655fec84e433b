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
        .says("is unknown");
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

/// Has `authority` sign that key of host-0, which then shows the certificate.
fn certify(lab: &Lab, key: &str, options: &str) {
    let config = lab.on(0, "/etc/lab/sshd_config");
    lab.sh(&format!(
        "ssh-keygen -q -s authority -I test {options} {}.pub
        sed -i /HostCertificate/d {config}; echo HostCertificate /etc/lab/{key}-cert.pub >>{config}",
        lab.on(0, &format!("/etc/lab/{key}"))
    ));
    lab.manage("stop fleet 0");
    lab.manage("start fleet 0");
}

#[test]
fn host_certificate_is_judged_as_ssh_judges_it() {
    let lab = Lab::fleet(1, &["0:rsa-host-key-too"]);
    let address = lab.address(0);
    lab.connect(&format!(
        "{LOGIN}, host_key_check: strict, known_hosts: known"
    ));
    let ssh = "ssh -F fleet/ssh_config -o UserKnownHostsFile=known -o StrictHostKeyChecking=yes host-0 true";
    let good = format!("-h -n {address}");
    for (kind, key, options, flaw) in [
        ("ecdsa -b 521", "host_key", good.as_str(), None),
        ("rsa -b 2048", "rsa_host_key", "-h", None),
        ("ed25519", "host_key", "-h -n other", Some("is for other")),
        (
            "ed25519",
            "host_key",
            &format!("{good} -V -2d:-1d"),
            Some("has expired"),
        ),
        (
            "ed25519",
            "host_key",
            &format!("{good} -V +1d:+2d"),
            Some("not valid yet"),
        ),
        (
            "ed25519",
            "host_key",
            &format!("{good} -O critical:x@y=z"),
            Some("critical"),
        ),
        ("ed25519", "host_key", &good, None),
    ] {
        lab.sh(&format!(
            "rm -f authority; ssh-keygen -q -t {kind} -N '' -f authority
            echo \"@cert-authority 127.* $(cat authority.pub)\" >known"
        ));
        certify(&lab, key, options);
        assert_eq!(lab.shell(ssh).status == 0, flaw.is_none(), "{options}");
        let run = lab.run("exec all -- true");
        match flaw {
            Some(flaw) => run.exits(1).says(flaw),
            None => run.ok(),
        };
    }
    lab.run("ssh host-0 -- true").ok();
    lab.sh("ssh-keygen -q -k -f binary authority.pub");
    for (config, cause) in [
        ("CASignatureAlgorithms ecdsa-*", "does not allow"),
        ("RevokedHostKeys ~/authority.pub", "is revoked"),
        ("RevokedHostKeys ~/binary", "is revoked"),
    ] {
        lab.write(".ssh/config", config);
        lab.run("exec all -- true").exits(1).says(cause);
    }
    lab.sh("rm .ssh/config; echo \"@revoked * $(cat authority.pub)\" >>known");
    lab.run("exec all -- true").exits(1).says("is revoked");

    lab.connect(LOGIN)
        .write(".ssh/known_hosts", lab.read("known"));
    lab.run("exec all -- true").exits(1).says("is revoked");
    lab.sh("rm .ssh/known_hosts; echo 'RevokedHostKeys ~/binary' >.ssh/config");
    lab.run("exec all -- true").exits(1).says("is revoked");
    lab.sh("rm .ssh/config");

    let with_host_key = |file: &str| {
        lab.connect(&format!("{LOGIN}, host_key: '{}'", lab.read(file).trim()))
            .run("exec all -- true")
    };
    with_host_key("authority.pub").ok();
    with_host_key(&lab.on(0, "/etc/lab/host_key.pub")).ok();
    with_host_key(&lab.on(0, "/etc/lab/rsa_host_key.pub")).ok();
    with_host_key("fleet/key.pub")
        .exits(1)
        .says("which is no authority for it");
}
