#!/usr/bin/env python3
"""Whole Debian machines for tests: systemd, apt, users, a firewall and reboots. Linux, as root.

    machines.py image                  builds their image, if that is missing (a minute or so)
    machines.py up DIR --hosts 3       starts host-1 to host-3
    machines.py add DIR NAME ADDRESS   starts one more, as a Terraform provider would
    machines.py remove DIR NAME        and ends it
    machines.py run DIR COMMAND...     runs a command on their network: landfall, ssh, bash
    machines.py down DIR

Each is a systemd-nspawn container with its own disk, processes and address (198.18.0.N, port 22).
Their network is a namespace with no way out, named in DIR/network, so they are reached only from
inside it. apt installs from a folder that holds the packages in PACKAGES. A machine's files lie
under DIR/hosts/NAME/root, and those that it has changed under DIR/hosts/NAME/upper.

The account `deploy` takes the key DIR/key and has sudo without a password. DIR/outputs.json lists
the machines, in the shape of `terraform output -json`.

Needs Debian's mmdebstrap, systemd-container, dpkg-dev and iproute2.
"""

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import platform
import secrets
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

BASE = "systemd-sysv dbus libpam-systemd openssh-server sudo procps iproute2 python3 python3-apt strace"
PACKAGES = (
    "nginx haproxy cron curl wget git jq acl unzip zip xz-utils hello busybox-static gnupg apt-utils "
    "dnf zypper rpm createrepo-c pacman-package-manager makepkg libarchive-tools openrc"
)
# Its name follows its recipe, so that a changed recipe builds a new one.
IMAGE = Path("/var/cache/landfall-images") / hashlib.sha256((BASE + PACKAGES).encode()).hexdigest()[:12]
NETWORK = "198.18.0"
# Of the kernel's settings, only those of its own network are a machine's to change.
NSPAWN_SETTINGS = {"SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network"}
# nspawn leaves with 133 when the machine asks for a reboot.
BOOT = 'while "$@"; [ $? = 133 ]; do sleep 2; done'


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def debian_sources() -> list[str]:
    own = [str(path) for path in Path("/etc/apt").glob("sources.list*/*") if "debian" in path.name]
    is_debian = platform.freedesktop_os_release()["ID"] == "debian"
    return own or (["/etc/apt/sources.list"] if is_debian else [])


def need_image() -> None:
    IMAGE.parent.mkdir(parents=True, exist_ok=True)
    with IMAGE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not IMAGE.exists():
            build_image()


def build_image() -> None:
    system = platform.freedesktop_os_release()
    release = system["VERSION_CODENAME"] if system["ID"] == "debian" else "bookworm"
    draft = IMAGE.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    download = (
        f'chroot "$1" apt-get install -qq -y --no-install-recommends --download-only {PACKAGES}'
        ' && mkdir "$1/packages" && mv "$1"/var/cache/apt/archives/*.deb "$1/packages"'
    )
    options = ["-q", "--variant=apt", f"--include={BASE}", f"--customize-hook={download}"]
    run("mmdebstrap", *options, release, draft, *debian_sources())
    index = subprocess.check_output(["dpkg-scanpackages", "."], cwd=draft / "packages", stderr=subprocess.DEVNULL)
    (draft / "packages/Packages").write_bytes(index)
    for stale in [*draft.glob("etc/apt/sources.list.d/*"), *draft.glob("etc/ssh/ssh_host_*")]:
        stale.unlink()
    (draft / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/packages ./\n")
    (draft / "etc/resolv.conf").write_text("")
    (draft / "etc/sudoers.d/deploy").write_text("deploy ALL=(ALL) NOPASSWD: ALL\n")
    run("chroot", draft, "useradd", "-m", "-s", "/bin/bash", "deploy")
    run("chroot", draft, "apt-get", "update", "-qq")
    draft.rename(IMAGE)


def namespace(folder: Path, host: str = "") -> str:
    return f"lab-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}{host and '-'}{host}"


def hosts(folder: Path) -> dict[str, dict[str, str]]:
    return {p.parent.name: json.loads(p.read_text()) for p in sorted(folder.glob("hosts/*/host.json"))}


def add(folder: Path, name: str, address: str) -> None:
    home, hub, own = folder / "hosts" / name, namespace(folder), namespace(folder, name)
    root = home / "root"
    for part in ("root", "upper", "work"):
        (home / part).mkdir(parents=True)
    (home / "host.json").write_text(json.dumps({"ip": address, "id": f"m-{secrets.token_hex(6)}"}))
    run("mount", "-t", "overlay", "overlay", "-o", f"lowerdir={IMAGE},upperdir={home}/upper,workdir={home}/work", root)
    (root / "etc/hostname").write_text(f"{name}\n")
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost\n{address} {name}\n")
    (root / "etc/machine-id").write_text(f"{secrets.token_hex(16)}\n")
    (root / "home/deploy/.ssh").mkdir(mode=0o700)
    shutil.copy(folder / "key.pub", root / "home/deploy/.ssh/authorized_keys")
    run("chroot", root, "chown", "-R", "deploy:", "/home/deploy/.ssh")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / "etc/ssh/ssh_host_ed25519_key")
    port = f"to-{address.rsplit('.')[-1]}"
    run("ip", "netns", "add", own)
    run("ip", "-n", hub, "link", "add", port, "up", "master", "lan", "type", "veth", "peer", "eth0", "netns", own)
    run("ip", "-n", own, "address", "add", f"{address}/24", "dev", "eth0")
    run("ip", "-n", own, "link", "set", "eth0", "up")
    run("ip", "-n", own, "link", "set", "lo", "up")
    run("ip", "-n", hub, "neighbour", "flush", "to", address)
    nspawn = [
        "systemd-nspawn",
        "-qb",
        "--register=no",
        "--keep-unit",
        "--console=passive",
        "--resolv-conf=off",
        "--timezone=off",
        "--capability=CAP_NET_ADMIN",
    ]
    nspawn += ["-M", own, "--hostname", name, "-D", str(root), f"--network-namespace-path=/run/netns/{own}"]
    # Each systemd needs a control group of its own.
    enter = "".join(f"mkdir -p {group} && echo $$ >{group}/cgroup.procs; " for group in control_groups(own))
    with (home / "log").open("w") as log:
        subprocess.Popen(
            ["sh", "-c", enter + BOOT, "sh", *nspawn],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            env=os.environ | NSPAWN_SETTINGS,
        )


def control_groups(name: str) -> list[Path]:
    top = Path("/sys/fs/cgroup")
    return [top / name] if (top / "cgroup.procs").exists() else [top / "systemd" / name, top / "unified" / name]


def remove(folder: Path, name: str) -> None:
    home, own = folder / "hosts" / name, namespace(folder, name)
    groups = [group for group in control_groups(own) if group.exists()]
    while members := {
        int(pid) for group in groups for procs in group.rglob("cgroup.procs") for pid in procs.read_text().split()
    }:
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.1)
    for group in groups:
        for inner, _, _ in os.walk(group, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(inner)
    port = f"to-{hosts(folder)[name]['ip'].rsplit('.')[-1]}"
    subprocess.run(["ip", "-n", namespace(folder), "link", "delete", port], check=False)
    subprocess.run(["ip", "netns", "delete", own], check=False)
    subprocess.run(["umount", "-l", home / "root"], check=False)


def wait_for_ssh(folder: Path, address: str) -> None:
    knock = ["ip", "netns", "exec", namespace(folder), "ssh-keyscan", "-T", "1", "-t", "ed25519", address]
    deadline = time.monotonic() + 90
    while not subprocess.run(knock, capture_output=True, check=False).stdout:
        if time.monotonic() > deadline:
            sys.exit(f"{address} did not boot: see {folder}/hosts/*/log")
        time.sleep(0.3)


def up(folder: Path, count: int) -> None:
    need_image()
    (folder / "hosts").mkdir(parents=True)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / "key")
    hub = namespace(folder)
    run("ip", "netns", "add", hub)
    run("ip", "-n", hub, "link", "set", "lo", "up")
    run("ip", "-n", hub, "link", "add", "lan", "up", "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "-n", hub, "address", "add", f"{NETWORK}.1/24", "dev", "lan")
    (folder / "network").write_text(f"/run/netns/{hub}")
    for number in range(1, count + 1):
        add(folder, f"host-{number}", f"{NETWORK}.{number + 1}")
    outputs = {"hosts": {"sensitive": False, "type": "dynamic", "value": hosts(folder)}}
    (folder / "outputs.json").write_text(json.dumps(outputs))
    for host in hosts(folder).values():
        wait_for_ssh(folder, host["ip"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["image", "up", "add", "remove", "run", "down"])
    parser.add_argument("folder", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    folder, rest = given.folder, given.rest
    match given.verb:
        case "up":
            up(folder, int(rest[-1].split("=")[-1]) if rest else 0)
        case "add":
            add(folder, rest[0], rest[1])
            wait_for_ssh(folder, rest[1])
        case "remove":
            remove(folder, rest[0])
            shutil.rmtree(folder / "hosts" / rest[0])
        case "image":
            need_image()
        case "run":
            os.execvp("nsenter", ["nsenter", f"--net=/run/netns/{namespace(folder)}", *rest])
        case "down":
            for name in hosts(folder):
                remove(folder, name)
            subprocess.run(["ip", "netns", "delete", namespace(folder)], check=False)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
