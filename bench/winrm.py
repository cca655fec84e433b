"""Time landfall beside OpenTofu's provisioners over WinRM, on one stand-in host, and check what each one did.

    steps     10 files and 10 commands, interleaved
    commands  20 commands
    programs  20 commands that run a program, after each of which landfall needs a new PowerShell
    file      one 5 MB file
    again     20 files that have not changed, for landfall alone

Both use Basic over plain HTTP, and take turns. landfall's commands are PowerShell, and the provisioners' batch.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lab import FLEET, measure

PYTHON = "/var/cache/landfall-windows/python/bin/python3"
PASSWORD = "made-up-password"
LANDFALL = '"$LANDFALL" apply --state state'
TOFU = "tofu apply -auto-approve -state=state/tofu"


@dataclass
class Job:
    """The same work, as landfall's tasks and as provisioner blocks."""

    tasks: list[object] = field(default_factory=list)
    blocks: str = ""
    # What C:/w must then hold.
    files: dict[str, bytes] = field(default_factory=dict)

    def send(self, work: Path, name: str, content: bytes) -> None:
        (work / name).write_bytes(content)
        self.tasks.append({"file": {"source": name, "destination": f"C:/w/{name}"}})
        self.blocks += f'provisioner "file" {{\nsource = "{name}"\ndestination = "C:/w/{name}"\n}}\n'
        self.files[name] = content

    def run(self, name: str, echo: str) -> None:
        self.tasks.append({"remote-exec": {"inline": [f"{echo} done >C:/w/{name}"]}})
        self.blocks += f'provisioner "remote-exec" {{\ninline = ["{echo} done >C:/w/{name}"]\n}}\n'
        self.files[name] = b"done"


def job_of(title: str, work: Path) -> Job:
    job = Job()
    if title == "file":
        job.send(work, "blob", os.urandom(5_000_000))
        return job
    for n in range(20):
        if title == "again" or (title == "steps" and n % 2 == 0):
            job.send(work, f"{n}.conf", f"setting {n}".encode())
        else:
            job.run(f"{n}.log", "cmd /c echo" if title == "programs" else "echo")
    return job


@contextlib.contextmanager
def stand_in(work: Path) -> Iterator[int]:
    """Gives its port."""
    work.chmod(0o755)
    flags = ["--port=0", f"--root={work}/win", "--user=Administrator", f"--password={PASSWORD}", "--allow-unencrypted"]
    command = [PYTHON, "-B", str(FLEET.with_name("winrm.py")), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().rpartition(":")[2].partition("/")[0])
        finally:
            server.terminate()


def write_projects(work: Path, job: Job, port: int) -> None:
    connection = {"type": "winrm", "port": port, "password": PASSWORD}
    (work / "inventory.yml").write_text(json.dumps({"hosts": {"127.0.0.1": {"connection": connection}}}))
    (work / "playbook.yml").write_text(json.dumps([{"hosts": "all", "tasks": job.tasks}]))
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (connection | {"host": "127.0.0.1"}).items())
    (work / "main.tf").write_text(f'resource "terraform_data" "win" {{\nconnection {{\n{settings}}}\n{job.blocks}}}\n')


def run_once(work: Path, job: Job, command: str, is_warm: bool) -> tuple[float, int]:
    """Its seconds, and how often it started PowerShell."""
    made, starts = work / "win/c/w", work / "win/starts"
    for folder in (work / "state", made):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    made.chmod(0o777)
    if is_warm:
        measure(command, work)
    starts.unlink(missing_ok=True)
    seconds = measure(command, work).seconds
    if any((made / name).read_bytes().strip() != content.strip() for name, content in job.files.items()):
        sys.exit(f"{command} did not do the job")
    return seconds, len(starts.read_text())


def hold(title: str, runs: int) -> None:
    commands = {"landfall": LANDFALL} if title == "again" else {"landfall": LANDFALL, "tofu": TOFU}
    results: dict[str, list[tuple[float, int]]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory(prefix="bench") as folder, stand_in(work := Path(folder)) as port:
        job = job_of(title, work)
        write_projects(work, job, port)
        for _ in range(runs):
            for name, command in commands.items():
                results[name].append(run_once(work, job, command, is_warm=title == "again"))
    print(f"{title} (min, median and max seconds; starts of PowerShell)")
    for name, own in results.items():
        times = [seconds for seconds, _ in own]
        print(f"  {name:10}{min(times):8.2f}{statistics.median(times):8.2f}{max(times):8.2f}{own[-1][1]:5}", flush=True)


def main() -> None:
    titles = ["steps", "commands", "programs", "file", "again"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("races", nargs="*", metavar="RACE")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.races) - set(titles):
        parser.error(f"no such race: {', '.join(unknown)}")
    for title in args.races or titles:
        hold(title, args.runs)


if __name__ == "__main__":
    main()
