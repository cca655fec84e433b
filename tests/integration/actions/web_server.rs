//! playbooks/web.yml, over a server's life.

use super::NOTHING;
use crate::support::{Lab, repository};

const APPLY: &str = "apply playbooks/web.yml --var-file admins.yml --json";

fn page(lab: &Lab, host: usize) -> String {
    lab.try_as_root(host, "curl -fsi http://127.0.0.1/")
        .ok()
        .stdout
        .clone()
}

#[test]
fn web_server_example_is_set_up_mended_released_and_stopped() {
    let lab = Lab::machines(2);
    lab.sh(&format!("cp -r {} .", repository("playbooks").display()));
    let key = lab.read("machines/key.pub");
    lab.write(
        "admins.yml",
        format!("admins: {{ops: [{}], dev: []}}", key.trim()),
    );
    lab.run("plan playbooks/web.yml --var-file admins.yml --check")
        .exits(3);
    lab.run(APPLY).ok();
    assert!(page(&lab, 2).contains("Release 1, served by host-2"));
    assert!(page(&lab, 1).contains("Server: nginx\r\n"));
    lab.run("exec host-1 -u ops -- sudo -n systemctl reload nginx")
        .ok();

    // With nothing to do, a host runs one script, which asks each tool once.
    let programs =
        lab.programs_started(|| assert_eq!(lab.run(APPLY).ok().steps("changed"), NOTHING));
    let count = |name: &str| {
        programs
            .iter()
            .filter(|it| it.contains(&format!("/{name}\", [")))
            .count()
    };
    let tools = [
        "setsid",
        "dpkg-query",
        "stat",
        "sha256sum",
        "getent",
        "systemctl",
    ];
    assert_eq!(tools.map(count), [1, 1, 1, 1, 2, 2], "{programs:#?}");

    lab.as_root(
        "dpkg -r --force-depends nginx; gpasswd -d ops webadmins; rm /srv/site/current
         touch /srv/site/releases/1/stray; crontab -r; systemctl disable --now cron
         sed -i /server_tokens/d /etc/nginx/nginx.conf",
    );
    assert_eq!(
        lab.run(APPLY).ok().steps("changed"),
        [
            "host-1 admins[ops]",
            "host-1 cron tidy the cache",
            "host-1 hide the version",
            "host-1 link /srv/site/current",
            "host-1 package nginx",
            "host-1 release",
            "host-1 service cron",
            "host-1 service nginx",
        ]
    );
    lab.run(&format!("{APPLY} --var release=2")).ok();
    assert!(page(&lab, 1).contains("Release 2"));
    lab.run("destroy playbooks/web.yml --auto-approve").ok();
    assert!(!lab.holds("curl -fs http://127.0.0.1/"));
}
