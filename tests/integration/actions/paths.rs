//! The actions that need only files, on hosts of type `local`.

use std::io::Write;
use std::net::TcpListener;

use rustix::process::Signal;

use super::NOTHING;
use crate::support::{Lab, wait_until};

fn lab() -> Lab {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a");
    lab
}

#[test]
fn line_replaces_the_last_match_and_is_idle_even_where_its_text_does_not_match() {
    for (old, keys, new) in [
        ("k 1\nk 2\nz\n", "match: ^k, text: k 3", "k 1\nk 3\nz\n"),
        ("#k\n#k\n", "match: '^#k', text: k", "#k\nk\n"),
        ("a\nb\na\nc", "after: ^a, text: n", "a\nb\na\nn\nc"),
        ("a", "after: ^z, text: n", "a\nn\n"),
        ("a.c\nabc\n", "text: a.c, state: absent", "abc\n"),
        ("k 1\nz\nk 2", "match: ^k, state: absent", "z\n"),
        (
            "k 1\r\n",
            r"match: '^k \d$', text: 'k $0 \1 &'",
            "k $0 \\1 &\r\n",
        ),
    ] {
        let lab = lab();
        lab.write("homes/a/f", old)
            .tasks(&[&format!("line: {{path: f, {keys}}}")]);
        assert_eq!(lab.changes(), ["a line f"], "{keys}");
        assert_eq!(lab.read("homes/a/f"), new);
        assert_eq!(lab.changes(), NOTHING, "{keys}");
    }
}

#[test]
fn plan_sees_the_edits_of_earlier_steps_and_no_line_around_them() {
    let lab = lab();
    lab.write("homes/a/f", "password=theirs\nk 1\n").tasks(&[
        "name: one, line: {path: f, match: ^k, text: k 2}",
        "name: same, line: {path: f, text: k 2}",
        "name: file, file: {content: \"a\\n\", destination: new/g}, run: on_change",
        "name: has, line: {path: new/g, text: a}",
        "name: lacks, line: {path: new/g, text: b}",
        "name: parent, directory: {path: new}",
    ]);
    lab.run("plan --diff")
        .ok()
        .says("-k 1\n    +k 2")
        .lacks("theirs");
    let plan = lab.run("plan --json");
    assert_eq!(plan.steps("known_after_apply"), ["a parent"]);
    assert_eq!(plan.steps("will_run"), ["a file", "a lacks", "a one"]);
    assert_eq!(lab.changes(), ["a file", "a lacks", "a one"]);
}

#[test]
fn edit_of_a_file_that_has_changed_meanwhile_is_not_made() {
    let lab = lab();
    lab.write("homes/a/f", "a\n");
    lab.tasks(&["line: {path: f, text: b, validate: 'test -f %s && echo theirs >>f'}"]);
    lab.run("apply")
        .exits(1)
        .says("has changed since it was read");
    assert_eq!(lab.sh("ls -A homes/a; cat homes/a/f"), "f\na\ntheirs\n");
}

#[test]
fn file_that_does_not_validate_is_not_installed() {
    for size in [10, 100_000] {
        let lab = lab();
        let validate = "validate: 'case %s in ./a?b/.landfall*-app.conf) grep -q good ''%s'' ;; *) false ;; esac'";
        lab.tasks(&[
            &format!("file: {{source: new, destination: a b/app.conf, {validate}}}"),
            "remote-exec: {inline: [echo restart]}",
        ]);
        lab.write("new", "bad ".repeat(size))
            .run("apply")
            .exits(1)
            .says("`validate` did not accept");
        assert_eq!(lab.sh("ls -A 'homes/a/a b'"), "");
        lab.write("new", "good".repeat(size)).changes();
        lab.write("new", "bad ".repeat(size)).run("apply").exits(1);
        assert_eq!(
            lab.sh("cd 'homes/a/a b'; ls -A; head -c 4 app.conf"),
            "app.conf\ngood"
        );
        lab.write("new", "good".repeat(size));
        assert_eq!(
            lab.changes(),
            NOTHING,
            "a file that was refused sets off nothing"
        );
    }
    let lab = lab();
    lab.tasks(&["timeout: 1s, file: {content: a, destination: f, validate: sleep 100 %s 2>/dev/null || sleep 100}"]);
    lab.run("apply").exits(1).says("timed out");
    assert_eq!(lab.sh("ls -A homes/a"), "");
}

#[test]
fn exclusive_deletes_what_the_source_lacks_and_follows_no_link() {
    let lab = lab();
    lab.write("site/kept", "1")
        .write("site/sub/kept", "1")
        .write("outside/file", "");
    lab.sh(r#"mkdir -p homes/a/www/sub homes/a/www/old/deep; cd homes/a/www; ln -s ../../../outside link
              touch -- -rf .hidden sub/stale old/deep/file "$(printf 'a\nb\377')""#);
    lab.tasks(&[
        "name: earlier, file: {content: a, destination: www/earlier}",
        "name: site, file: {source: site/, destination: www, exclusive: true}",
        "directory: {path: www}",
        "directory: {path: www/uploads}",
        "name: later, file: {content: a, destination: www/extra/later}",
    ]);
    lab.run("plan --diff")
        .ok()
        .says("8 paths to delete")
        .says("--- ./www/sub/stale\n    to be deleted");
    lab.changes();
    lab.write("homes/a/www/uploads/theirs", "");
    let listing =
        ". ./earlier ./extra ./extra/later ./kept ./sub ./sub/kept ./uploads ./uploads/theirs\n";
    assert_eq!(lab.sh("cd homes/a/www; find . | sort | xargs"), listing);
    assert!(lab.path("outside/file").exists());
    assert_eq!(lab.changes(), NOTHING);
    lab.write("homes/a/www/new", "");
    assert_eq!(lab.changes(), ["a site"]);

    lab.sh("ln -s . homes/a/self");
    lab.tasks(&["file: {source: site/, destination: self, exclusive: true}"]);
    lab.run("apply").exits(1).says("is the login folder");
}

const EXCLUSIVE: &str = "name: site, file: {source: site/, destination: www, exclusive: true}";

#[test]
fn exclusive_spares_what_is_kept_under_another_spelling() {
    let lab = lab();
    lab.write("site/index", "");
    lab.sh(
        "mkdir -p homes/a/www/linked; cd homes/a; ln -s www current; ln -s www/linked data
            touch www/real.conf; ln -s www/real.conf app.conf",
    );
    let absolute = lab.path("homes/a/www/absolute");
    lab.tasks(&[
        EXCLUSIVE,
        &format!("directory: {{path: {}}}", absolute.display()),
        "file: {content: a, destination: current/extra/file}",
        "directory: {path: data}",
        "file: {content: a, destination: app.conf}",
    ]);
    lab.write("homes/a/www/linked/theirs", "").changes();
    lab.write("homes/a/www/absolute/theirs", "");
    assert_eq!(lab.changes(), NOTHING);
    lab.write("homes/a/www/extra/stale", "");
    assert_eq!(lab.changes(), ["a site"]);
    let files = "./absolute/theirs ./extra/file ./index ./linked/theirs ./real.conf\n";
    assert_eq!(
        lab.sh("cd homes/a/www; find . -type f | sort | xargs"),
        files
    );
}

#[test]
fn exclusive_spares_what_other_hosts_delegate_even_outside_the_limit() {
    let lab = Lab::local(&["a", "b"]);
    lab.write("site/index", "").sh("mkdir -p homes/a homes/b");
    lab.playbook(&format!(
        "- {{hosts: a, tasks: [{{{EXCLUSIVE}}}]}}
- {{hosts: b, tasks: [{{delegate_to: a, file: {{content: b, destination: www/b.conf}}}}]}}"
    ));
    lab.changes();
    assert_eq!(lab.changes(), NOTHING);
    lab.run("apply --limit a").ok();
    assert_eq!(lab.read("homes/a/www/b.conf"), "b");
}

#[test]
fn exclusive_deletes_nothing_while_a_path_in_it_is_unknown() {
    let lab = lab();
    lab.write("site/index", "")
        .write("homes/a/www/data/theirs", "")
        .write("homes/a/www/stale", "");
    let find = "name: find, remote-exec: {inline: [echo data]}, register: found";
    let loop_in = |folder: &str| {
        let items = "for_each: '{{ [results.found.stdout] }}'";
        format!("name: folders, {items}, directory: {{path: '{folder}{{{{ item }}}}'}}")
    };
    let one = "name: folders, directory: {path: 'www/{{ results.found.stdout }}'}";
    let named_by_url =
        "name: folders, download: {url: 'file:///{{ results.found.stdout }}', destination: www/}";
    for keeper in [
        &loop_in("www/"),
        &loop_in("./"),
        &loop_in(""),
        one,
        named_by_url,
    ] {
        lab.tasks(&[EXCLUSIVE, find, keeper]);
        lab.run("plan").ok().lacks("to delete");
        lab.run("apply")
            .exits(1)
            .says("which paths there `folders` on a keeps");
        assert!(lab.path("homes/a/www/stale").exists());
    }
    lab.tasks(&[find, &loop_in("www/"), EXCLUSIVE]).changes();
    assert!(lab.path("homes/a/www/data/theirs").exists());
    assert!(!lab.path("homes/a/www/stale").exists());

    lab.write("homes/a/www/stale", "");
    lab.tasks(&[EXCLUSIVE, find, &loop_in("www/data/")])
        .changes();
    assert!(lab.path("homes/a/www/data/theirs").exists());
    assert!(!lab.path("homes/a/www/stale").exists());
}

#[test]
fn exclusive_refuses_a_folder_that_an_archive_fills() {
    let lab = lab();
    lab.write("site/index", "")
        .sh("touch run; tar -cf app.tar run");
    lab.tasks(&["unpack: {source: app.tar, destination: www}", EXCLUSIVE]);
    lab.run("apply").exits(1).says("a folder of its own");
    assert!(lab.path("homes/a/www/run").exists());
}

#[test]
fn exclusive_refuses_a_folder_in_a_checkout() {
    let lab = lab();
    lab.write("site/index", "").write("repo/www/tracked", "");
    lab.sh("cd repo; git init -q; git add .
            git -c user.name=tests -c user.email=tests@example.org commit -qm 1");
    let url = lab.path("repo");
    lab.tasks(&[
        &format!("git: {{url: {}, destination: app}}", url.display()),
        &EXCLUSIVE.replace("www", "app/www"),
    ]);
    lab.run("apply").exits(1).says("a folder of its own");
    assert!(lab.path("homes/a/app/www/tracked").exists());
}

#[test]
fn link_to_a_path_in_the_home_folder_is_made_absolute() {
    let lab = lab();
    lab.write("homes/a/app/file", "text");
    lab.tasks(&["link: {path: bin/file, target: ~/app/file}"])
        .changes();
    assert_eq!(lab.read("homes/a/bin/file"), "text");
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn download_keeps_the_old_file_on_a_wrong_sum_and_follows_its_url_without_one() {
    let lab = lab();
    lab.write("v1", "one").write("v2", "two");
    let url = format!("file://{}", lab.path("v1").display());
    lab.tasks(&[&format!(
        "name: it, download: {{url: '{url}', destination: app}}"
    )])
    .changes();
    lab.sh("chmod 700 homes/a/app; mv v2 later");
    lab.edit("playbook.yml", "/v1", "/v2").run("apply").exits(1);
    lab.sh("mv later v2");
    lab.run("apply").ok().says("the url changed");
    assert_eq!(
        lab.sh("cat homes/a/app; stat -c %a homes/a/app"),
        "two700\n"
    );
    assert_eq!(lab.changes(), NOTHING);

    lab.edit(
        "playbook.yml",
        "/v2', ",
        &format!("/v1', sha256: {}, ", "a".repeat(64)),
    );
    lab.run("apply").exits(1).says("has the sha256 7692c3ad");
    assert_eq!(lab.sh("ls -A homes/a; cat homes/a/app"), "app\ntwo");
}

#[test]
fn nothing_is_unpacked_outside_the_destination() {
    let lab = lab();
    lab.sh(r#"mkdir -p homes/a/outside; python3 - <<'E'
import io, tarfile, zipfile
def archive(name, *entries):
    with tarfile.open(name, "w") as tar:
        for path, kind, target in entries:
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = kind, target
            tar.addfile(entry, io.BytesIO())
archive("dots.tar", ("../../../outside/file", tarfile.REGTYPE, ""))
archive("through.tar", ("up", tarfile.SYMTYPE, "../../../outside"), ("up/file", tarfile.REGTYPE, ""))
archive("pipe.tar", ("pipe", tarfile.FIFOTYPE, ""))
archive("link.tar", ("up", tarfile.SYMTYPE, "../outside"))
archive("second.tar", ("fine", tarfile.REGTYPE, ""), ("up/file", tarfile.REGTYPE, ""))
zipfile.ZipFile("dots.zip", "w").writestr("../../../outside/file", "")
E"#);
    let unpack = |name: &str| {
        lab.tasks(&[&format!("unpack: {{source: {name}, destination: app}}")])
            .run("apply")
    };
    for name in ["dots.tar", "through.tar", "pipe.tar"] {
        unpack(name).exits(1).says("the archive");
        assert_eq!(lab.sh("ls -A homes/a/app"), "", "{name}");
    }
    // unzip drops the `..` by itself.
    unpack("dots.zip");
    lab.sh("rm -rf homes/a/app/outside");
    unpack("link.tar").ok();
    unpack("second.tar")
        .exits(1)
        .says("leads out of the destination");
    assert_eq!(lab.sh("ls homes/a/app; ls -A homes/a/outside"), "up\n");
}

#[test]
fn archive_is_unpacked_again_on_a_rollback() {
    let lab = lab();
    lab.sh("for v in 1 2; do mkdir -p app-$v/bin; echo $v >app-$v/bin/run; tar -czf $v.tgz app-$v; done");
    for version in [1, 2, 1] {
        lab.tasks(&[&format!(
            "name: it, unpack: {{source: {version}.tgz, destination: app, strip: 1}}"
        )]);
        assert_eq!(lab.changes(), ["a it"]);
        assert_eq!(
            lab.sh("cat homes/a/app/bin/run; ls -A homes/a/app | wc -l"),
            format!("{version}\n2\n")
        );
    }
}

#[test]
fn unpack_clears_away_what_a_killed_one_has_left() {
    let lab = lab();
    lab.write("bin/tar", "#!/bin/sh\nkill -KILL 0\n");
    lab.sh("touch run; tar -cf app.tar run; chmod +x bin/tar");
    let task = "unpack: {source: app.tar, destination: app}";
    let path = format!("{}:/usr/bin:/bin", lab.path("bin").display());
    lab.tasks(&[&format!("{task}, environment: {{PATH: '{path}'}}")]);
    lab.run("apply").exits(1);
    let leftovers = || lab.sh("find homes/a/app -name '*scratch*' | wc -l");
    assert_eq!(leftovers(), "1\n");
    lab.tasks(&[task]).changes();
    assert_eq!(leftovers(), "0\n");
}

#[test]
fn git_never_discards_local_work() {
    let lab = lab();
    let commit = "git -c user.name=tests -c user.email=tests@example.org commit -qam";
    lab.sh(&format!(
        "git init -q -b main repo; cd repo; echo 1 >version; git add .; {commit} 1"
    ));
    let first = lab.sh("git -C repo rev-parse HEAD");
    let task = format!(
        "name: it, git: {{url: {}, destination: app, ref: main}}",
        lab.path("repo").display()
    );
    lab.tasks(&[&task]).changes();
    lab.write("homes/a/app/version", "edited");
    assert_eq!(lab.changes(), NOTHING);

    // The branch is rewritten, which makes no local work of the commit that was deployed.
    lab.sh(&format!(
        "cd repo; echo 2 >version; {commit} 2 --amend; git branch old {}",
        first.trim()
    ));
    lab.run("apply").exits(1).says("has local edits");
    lab.sh(&format!("cd homes/a/app; {commit} mine"));
    lab.run("apply").exits(1).says("has local commits");
    assert_eq!(lab.read("homes/a/app/version"), "edited");
    lab.sh("git -C homes/a/app reset -q --hard HEAD~");
    assert_eq!(lab.changes(), ["a it"]);
    assert_eq!(lab.read("homes/a/app/version"), "2\n");

    let tag = lab.sh("cd repo; git -c user.name=tests -c user.email=tests@example.org tag -am 1 v1 old; git rev-parse v1");
    for id in [tag.trim(), &first[..8], first.trim()] {
        lab.tasks(&[&task.replace("ref: main", &format!("ref: '{id}'"))])
            .changes();
        assert_eq!(lab.read("homes/a/app/version"), "1\n");
        assert_eq!(lab.changes(), NOTHING);
    }
    lab.write("homes/a/theirs/file", "");
    lab.edit("playbook.yml", "destination: app", "destination: theirs");
    lab.run("apply").exits(1).says("is no git checkout");
}

#[test]
fn git_finishes_a_checkout_that_was_cut_short() {
    let lab = lab();
    lab.sh(
        "git init -q -b main repo; cd repo; echo 'm filter=gate' >.gitattributes
            for v in 1 2; do
              for file in a b m z only-$v; do echo $v >$file; done
              git add .; git -c user.name=tests -c user.email=tests@example.org commit -qm $v
              git tag v$v; rm only-$v
            done",
    );
    // Git stops at the file `m`, while `gate` exists.
    lab.write(
        "gitconfig",
        "[filter \"gate\"]\nsmudge = \"while test -e ../gate; do touch ../stuck; sleep 0.05; done; cat\"\n",
    );
    let folder = lab.path("").display().to_string();
    lab.tasks(&[&format!(
        "name: it, git: {{url: {folder}/repo, destination: app, ref: '{{{{ vars.ref }}}}'}}, \
         environment: {{GIT_CONFIG_GLOBAL: {folder}/gitconfig}}"
    )]);
    let apply = |reference| format!("apply --json --var ref={reference}");
    let cut_short = |reference| {
        lab.write("homes/a/gate", "");
        let run = lab.spawn(&apply(reference));
        wait_until(|| lab.path("homes/a/stuck").exists());
        run.signal(Signal::TERM);
        run.wait();
        lab.sh("rm homes/a/gate homes/a/stuck");
    };
    let assert_mended_to_v1 = || {
        assert_eq!(lab.run(&apply("v1")).ok().steps("changed"), ["a it"]);
        let tree = lab.sh("cd homes/a/app; git status --porcelain; cat * | xargs");
        assert_eq!(tree, "1 1 1 1 1\n");
        assert_eq!(lab.run(&apply("v1")).ok().steps("changed"), NOTHING);
    };
    cut_short("v1");
    assert_mended_to_v1();
    cut_short("v2");
    assert_eq!(lab.read("homes/a/app/a"), "2\n");
    lab.write("homes/a/app/b", "");
    assert_mended_to_v1();

    cut_short("v2");
    lab.write("homes/a/app/z", "edited");
    lab.run(&apply("v2"))
        .exits(1)
        .says("git will not finish it");
    assert_eq!(lab.read("homes/a/app/z"), "edited");
    lab.sh("rm homes/a/app/z");
    assert_mended_to_v1();
}

#[test]
fn git_that_is_refused_for_a_file_in_its_way_can_stay_where_it_was() {
    let lab = lab();
    lab.sh("git init -q -b main repo; cd repo
            for v in 1 2; do
              echo $v >$v; git add .
              git -c user.name=tests -c user.email=tests@example.org commit -qm $v; git tag v$v
            done");
    let url = lab.path("repo");
    let task = format!("git: {{url: {}, destination: app, ref: v1}}", url.display());
    lab.tasks(&[&task]).changes();
    lab.write("homes/a/app/2", "theirs");
    lab.tasks(&[&task.replace("v1}", "v2}")])
        .run("apply")
        .exits(1);
    assert_eq!(lab.tasks(&[&task]).changes(), NOTHING);
    assert_eq!(lab.read("homes/a/app/2"), "theirs");
}

#[test]
fn a_built_in_that_ends_after_ctrl_c_is_reported_as_the_change_that_it_is() {
    let lab = lab();
    let validate = "echo validating; until test -e go; do sleep 0.05; done; test -s %s";
    lab.tasks(&[
        &format!("name: it, line: {{path: conf, text: a, create: true, validate: '{validate}'}}"),
        "name: below, directory: {path: below}",
    ]);
    let mut apply = lab.spawn("apply --json");
    apply.wait_for("validating");
    apply.press_ctrl_c();
    apply.wait_for("interrupted");
    lab.write("homes/a/go", "");
    let run = apply.wait();
    assert_eq!(run.steps("changed"), ["a it"]);
    assert_eq!(run.steps("cancelled"), ["a below"]);
}

#[test]
fn checks_past_a_step_that_has_work_are_not_repeated_before_it() {
    let lab = lab();
    lab.tasks(&[
        "name: one, directory: {path: one}",
        "name: two, file: {content: a, destination: two}",
        "name: three, directory: {path: three}",
        "remote-exec: {inline: ['false']}, check: echo asked >>log",
    ]);
    assert_eq!(lab.changes(), ["a one", "a three", "a two"]);
    assert_eq!(lab.read("homes/a/log"), "asked\nasked\n");
}

#[test]
fn wait_is_never_a_change_and_later_checks_are_made_after_it() {
    let lab = lab();
    lab.tasks(&[
        "name: wait, wait: {path: ready}",
        "name: folder, directory: {path: made-meanwhile}",
        "name: below, remote-exec: {inline: ['true']}",
    ]);
    for changes in [&["a below"][..], &[]] {
        let mut apply = lab.spawn("apply --json");
        apply.wait_for("waits for ./ready");
        lab.sh("mkdir -p homes/a/made-meanwhile; touch homes/a/ready");
        assert_eq!(apply.wait().ok().steps("changed"), changes);
        lab.sh("rm homes/a/ready");
        lab.run("plan --check").ok();
    }
}

#[test]
fn wait_for_a_server_that_never_answers_keeps_to_its_timeout() {
    let lab = lab();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    lab.tasks(&[&format!("wait: {{url: 'http://{address}/'}}, timeout: 1s")]);
    lab.run("apply").exits(1).says("timed out after 1s");
}

#[test]
fn wait_takes_a_body_that_never_ends_for_an_answer() {
    let lab = lab();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut kept_open = Vec::new();
        for mut client in server.incoming().flatten() {
            client
                .write_all(b"HTTP/1.0 200 OK\r\n\r\nand more")
                .unwrap();
            kept_open.push(client);
        }
    });
    lab.tasks(&[&format!("wait: {{url: 'http://{address}/'}}")]);
    assert_eq!(lab.changes(), NOTHING);
}

#[test]
fn wait_refuses_a_file_as_its_url() {
    let lab = lab();
    lab.tasks(&["wait: {url: 'FILE:///ready'}"]);
    lab.run("apply").exits(2).says("give the file as `path`");
}

#[test]
fn assert_and_print_need_no_connection() {
    let lab = Lab::new();
    lab.write("inventory.yml", "connection: {port: 1, timeout: 1s}\nhosts:\n  a: {address: 127.0.0.1}\n  b: {address: 127.0.0.2}\n");
    lab.tasks(&[
        "name: only a, assert: {that: host.name == 'a'}",
        "name: hello, print: {message: 'hello {{ host.name }}'}",
    ]);
    for command in ["plan", "apply"] {
        let run = lab.run(command);
        run.exits(1)
            .says("`host.name == 'a'` is false")
            .says("hello a")
            .lacks("hello b");
    }
}

#[test]
fn sensitive_download_is_private() {
    let lab = lab();
    let url = format!("file://{}", lab.write("key", "").path("key").display());
    lab.tasks(&[&format!(
        "sensitive: true, download: {{url: '{url}', destination: key}}"
    )]);
    lab.changes();
    assert_eq!(lab.sh("stat -c %a homes/a/key"), "600\n");
}

#[test]
fn download_follows_its_url_whichever_step_last_fetched_the_file() {
    let lab = lab();
    lab.write("v1", "one").write("v2", "two");
    let download = format!(
        "download: {{url: 'file://{}{{{{ item }}}}', destination: app}}",
        lab.path("v").display()
    );
    for (version, content) in [(1, "one"), (2, "two"), (1, "one")] {
        lab.tasks(&[&format!("for_each: [{version}], {download}")])
            .changes();
        assert_eq!(lab.read("homes/a/app"), content);
        assert_eq!(lab.changes(), NOTHING);
    }
}
