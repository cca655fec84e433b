//! Hosts behind bastions, jump hosts and proxy commands.

use crate::support::{Lab, PORT};

fn behind(lab: &Lab, hosts: std::ops::Range<usize>, settings: &str) {
    lab.set_hosts(
        &hosts
            .map(|host| {
                format!(
                    "host-{host}: {{address: {}, connection: {{{settings}}}}}",
                    lab.address(host)
                )
            })
            .collect::<Vec<_>>(),
    );
}

#[test]
fn forty_hosts_share_one_login_to_a_bastion_that_only_forwards() {
    let lab = Lab::fleet(41, &["0:only-forwarding"]);
    behind(&lab, 1..41, &format!("bastion_host: {}", lab.address(0)));
    lab.sh("head -c 600000 /dev/urandom >blob");
    lab.tasks(&[
        "file: {source: blob, destination: blob}",
        "remote-exec: {inline: [seq 2000]}",
    ])
    .run("apply")
    .ok()
    .says("host-[1-40]  2 changed");
    lab.sh("for n in $(seq 40); do cmp blob fleet/hosts/host-$n/home/deploy/blob; done");
    assert_eq!(lab.logins(0), 1);
}

#[test]
fn two_jumps_carry_bulk_both_ways() {
    let lab = Lab::fleet(3, &[]);
    behind(
        &lab,
        2..3,
        &format!(
            "proxy_jump: 'ops@{}:{PORT},{}:{PORT}'",
            lab.address(0),
            lab.address(1)
        ),
    );
    lab.sh("head -c 30000000 /dev/urandom >blob; $LANDFALL copy all blob blob; $LANDFALL fetch all blob back; cmp blob back/host-2/blob");
    assert!(
        lab.read_on(0, "/log")
            .contains("Accepted publickey for ops")
            && lab.logins(1) == 2
    );
    lab.run("ssh host-2 -- hostname").ok().says("host-2");
    assert_eq!(lab.logins(1), 4);
}

#[test]
fn bastion_takes_its_own_user_and_password() {
    let lab = Lab::fleet(2, &["0:password-only"]);
    behind(
        &lab,
        1..2,
        &format!(
            "bastion_host: {}, bastion_user: ops, bastion_password: '{}'",
            lab.address(0),
            lab.read("fleet/password")
        ),
    );
    lab.run("exec all -- hostname").ok().says("host-1");
}

#[test]
fn proxy_command() {
    let lab = Lab::fleet(2, &[]);
    behind(
        &lab,
        1..2,
        "proxy_command: 'ssh -F fleet/ssh_config -W %h:%p host-0'",
    );
    lab.run("exec all -- hostname").ok().says("host-1");
    assert_eq!(lab.logins(0), 1);
    behind(&lab, 1..2, "proxy_command: 'no-such-tunnel %h'");
    lab.run("exec all -- true")
        .exits(1)
        .says("no-such-tunnel: not found");
}

#[test]
fn trouble_at_or_behind_the_bastion_is_named() {
    let lab = Lab::fleet(4, &["0:no-forwarding"]);
    behind(&lab, 2..4, &format!("bastion_host: {}", lab.address(0)));
    lab.run("exec all -- true")
        .exits(1)
        .says("does not allow forwarding");
    behind(&lab, 2..4, &format!("bastion_host: {}", lab.address(1)));
    lab.manage("stop fleet 2");
    lab.run("exec all --connect-timeout 3s -- hostname")
        .exits(1)
        .says("the bastion cannot connect to it")
        .says("1 ok, 1 unreachable");
    lab.manage("stop fleet 1");
    lab.run("exec all --connect-timeout 3s -- true")
        .exits(1)
        .says("at the bastion")
        .says("connection refused");
}

#[test]
fn host_that_never_answers_does_not_hold_up_the_others_behind_a_bastion() {
    let lab = Lab::fleet(2, &[]);
    // A listener whose queue is full drops further SYNs, as a firewall does.
    let hole = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    hole.bind(
        &"127.0.0.1:0"
            .parse::<std::net::SocketAddr>()
            .unwrap()
            .into(),
    )
    .and_then(|()| hole.listen(0))
    .unwrap();
    let address = hole.local_addr().unwrap().as_socket().unwrap();
    let _queued = std::net::TcpStream::connect(address).unwrap();
    let via = format!("bastion_host: {}, bastion_port: {PORT}", lab.address(0));
    lab.set_hosts(&[
        format!(
            "dead: {{address: 127.0.0.1, connection: {{port: {}, {via}}}}}",
            address.port()
        ),
        format!(
            "live: {{address: {}, connection: {{{via}}}}}",
            lab.address(1)
        ),
    ]);
    lab.run("exec all --forks 1 -- hostname")
        .exits(1)
        .says("no answer through the bastion")
        .says("1 ok, 1 unreachable");
}
