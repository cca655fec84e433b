//! The same ssh configuration gives the same login as with ssh.

use crate::support::{Lab, PORT, Run};

/// Runs `id -un` on host-0, of which the inventory says only its address.
fn with_config(lab: &Lab, config: &str) -> Run {
    let config = format!("{config}\nHost *\n Port {PORT}\n UserKnownHostsFile fleet/known_hosts\n");
    lab.write("config", config).write(
        "inventory.yml",
        format!(
            "connection: {{ssh_config: config}}\nhosts: {{a: {{address: {}}}}}",
            lab.address(0)
        ),
    );
    lab.run("exec a -- id -un")
}

/// Both log in, and as that user.
#[track_caller]
fn agrees(lab: &Lab, config: &str, user: &str) {
    with_config(lab, config).ok().says(user);
    let by_ssh = lab.sh(&format!("ssh -F config {} id -un", lab.address(0)));
    assert_eq!(by_ssh.trim(), user);
}

#[test]
fn tokens_and_variables_are_expanded() {
    let mut lab = Lab::fleet(2, &[]);
    lab.environment.push(("KEYS".into(), "keys".into()));
    lab.write("keys/0-ops", lab.read("fleet/key"));
    lab.sh("chmod 600 keys/*");
    let config = format!(
        "Host {}\n User ops\n ProxyJump %r@{}\nHost *\n IdentityFile ${{KEYS}}/%i-%r",
        lab.address(0),
        lab.address(1)
    );
    agrees(&lab, &config, "ops");
    assert!(lab.read_on(1, "/log").contains("publickey for ops"));
    with_config(&lab, "IdentityFile ${UNSET}/key")
        .exits(2)
        .says("needs UNSET, which is not set");
    with_config(&lab, "IdentityFile %z")
        .exits(2)
        .says("`%` token");
}

#[test]
fn match_final_reads_the_file_again() {
    let lab = Lab::fleet(1, &[]);
    let config = "Match final\n User ops\nHost *\n User deploy\nMatch final user deploy\n IdentityFile fleet/key";
    agrees(&lab, config, "deploy");
}

#[test]
fn match_exec_runs_in_the_users_shell_and_any_line_ending_will_do() {
    let mut lab = Lab::fleet(1, &[]);
    lab.environment.push(("SHELL".into(), "/bin/bash".into()));
    let config = "IdentityFile fleet/key\nMatch exec \"[[ %h == 127.* ]]\"\n User ops";
    agrees(&lab, config, "ops");
    with_config(&lab, &config.replace('\n', "\r"))
        .ok()
        .says("ops");
}

#[test]
fn jump_host_of_ssh_gets_the_local_user() {
    let lab = Lab::fleet(2, &[]);
    lab.write(
        ".ssh/config",
        format!("ProxyJump {}:{PORT}", lab.address(1)),
    );
    lab.run("exec host-0 --connect-timeout 1s -- true")
        .exits(1)
        .says(&format!("at the bastion root@{}", lab.address(1)));
    lab.write(
        "hosts.ini",
        "a ansible_user=deploy ansible_ssh_common_args='-J gate'",
    );
    lab.run("inventory -i hosts.ini --format ssh-config")
        .ok()
        .says("HostName gate\n  User \"root\"");
}

#[test]
fn certificate_file_goes_with_its_key_and_may_be_missing() {
    let lab = Lab::fleet(1, &["0:certificates"]);
    agrees(
        &lab,
        "User deploy\nCertificateFile missing\nIdentityFile fleet/key",
        "deploy",
    );
    let forms = ["-t ed25519", "-t ecdsa -m PEM", "-t rsa -b 2048 -m PKCS8"];
    let mut config = String::new();
    for (number, form) in forms.iter().enumerate() {
        lab.sh(&format!(
            "ssh-keygen -q {form} -N '' -f id{number}; ssh-keygen -q -s {} -I test -n deploy id{number}.pub
            mv id{number}-cert.pub signed{number}; rm id{number}.pub",
            lab.on(0, "/etc/lab/authority")
        ));
        config += &format!("CertificateFile signed{number}\n");
    }
    lab.write(".ssh/config", config);
    for number in 0..forms.len() {
        lab.connect(&format!("user: deploy, private_key_file: id{number}"));
        lab.run("exec all -- true").ok();
    }
}

#[test]
fn short_name_is_made_canonical() {
    let lab = Lab::new();
    lab.write("hosts", "192.0.2.7 web.two.test.\n");
    lab.write(
        "inventory.yml",
        "connection: {ssh_config: config}\nhosts: {web: , db: }",
    );
    let config = "CanonicalizeHostname yes\nCanonicalDomains one.test two.test\nHost *.two.test\n User found\nMatch canonical\n User other\n";
    // With no network, so that no name server is asked.
    let apart = |script: &str| {
        lab.write("script", format!("mount --bind hosts /etc/hosts\n{script}"))
            .shell("unshare --mount --net sh -e script")
    };
    lab.write("config", config);
    apart("$LANDFALL inventory --format ssh-config >exported").ok();
    for (host, user) in [("web", "user found"), ("db", "user other")] {
        let read = |file| {
            apart(&format!(
                "ssh -GF {file} {host} | grep -E '^(hostname|user) '"
            ))
        };
        assert_eq!(read("exported").says(user).stdout, read("config").stdout);
    }
    lab.write("config", format!("CanonicalizeFallbackLocal no\n{config}"));
    apart("$LANDFALL exec db -- true")
        .exits(2)
        .says("db is in none of");
}

#[test]
fn source_address_and_family_are_obeyed() {
    let lab = Lab::fleet(1, &[]);
    let login = "User deploy\nIdentityFile fleet/key";
    with_config(&lab, &format!("{login}\nBindAddress 127.0.0.77")).ok();
    assert!(lab.read_on(0, "/log").contains("deploy from 127.0.0.77"));
    with_config(&lab, &format!("{login}\nAddressFamily inet6"))
        .exits(1)
        .says("no address of the family");
}

#[test]
fn ways_in_that_are_turned_off_are_not_tried() {
    let lab = Lab::fleet(1, &[]);
    for option in [
        "PubkeyAuthentication no",
        "PreferredAuthentications password",
    ] {
        with_config(
            &lab,
            &format!("User deploy\nIdentityFile fleet/key\n{option}"),
        )
        .exits(1)
        .says("no key, agent or password");
    }
    with_config(
        &lab,
        "PasswordAuthentication no\nPreferredAuthentications password,publickey",
    );
    lab.converse("exec a -- true", &[])
        .exits(1)
        .lacks("SSH password");
    assert_eq!(lab.logins(0), 0);
}

#[test]
fn what_cannot_be_obeyed_is_refused_by_name() {
    let lab = Lab::fleet(1, &[]);
    for (config, cause) in [
        ("StrictHostKeyCheking yes", "`StrictHostKeyChecking`?"),
        ("BindInterface eth9", "`BindInterface eth9`"),
        ("ProxyCommand x\nProxyUseFdpass yes", "`ProxyUseFdpass yes`"),
        ("RefuseConnection 'use the other'", "use the other"),
        ("IdentitiesOnly maybe", "is not yes or no"),
        ("ServerAliveInterval soon", "is not a time"),
        ("Include %h.conf", "`Include %h.conf`"),
        (
            "CanonicalizeHostname yes\nCanonicalizePermittedCNAMEs *:*",
            "`CanonicalizePermittedCNAMEs",
        ),
    ] {
        with_config(&lab, config).exits(2).says(cause);
    }
    let unknown = "UseKeychain yes\nIgnoreUnknown Usr\nUsr x\nUser deploy\nIdentityFile fleet/key";
    with_config(&lab, unknown).ok();
}

#[test]
fn known_hosts_command_lists_and_revokes_keys() {
    let lab = Lab::fleet(1, &[]);
    let login =
        "User deploy\nIdentityFile fleet/key\nUserKnownHostsFile none\nStrictHostKeyChecking yes";
    let command = |line: &str| format!("{login}\nKnownHostsCommand {line}");
    agrees(&lab, &command("/bin/echo %H %t %K"), "deploy");
    with_config(&lab, &command("/bin/echo @revoked %H %t %K"))
        .exits(1)
        .says("is revoked");
    with_config(&lab, &command("/missing"))
        .exits(1)
        .says("is unknown");
    with_config(&lab, &command("/bin/false"))
        .exits(1)
        .says("KnownHostsCommand failed");
}
