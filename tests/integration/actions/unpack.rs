//! `unpack`, from local archives.

use super::local_host;

#[test]
fn nothing_is_unpacked_outside_the_destination() {
    let lab = local_host();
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
    let lab = local_host();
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
    let lab = local_host();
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
