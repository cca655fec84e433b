"""A fleet to measure against, and a stopwatch."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FLEET = Path(__file__).parent.parent / "tests/fleet/fleet.py"


@dataclass
class Measure:
    seconds: float
    megabytes: float


@contextlib.contextmanager
def fleet(hosts: int, rtt: float) -> Iterator[Path]:
    """A working folder with the fleet in `fleet`, and an inventory.yml for it."""
    with tempfile.TemporaryDirectory(prefix="bench") as folder:
        work = Path(folder)
        try:
            up = [str(FLEET), "up", str(work / "fleet"), f"--hosts={hosts}", f"--rtt={rtt}"]
            subprocess.run(up, check=True, stdout=subprocess.DEVNULL)
            (work / "inventory.yml").write_text(
                "terraform: fleet/outputs.json\ngroups:\n  web: {from: outputs.web_ips}\n"
                'connection: {user: deploy, port: "{{ outputs.ssh_port }}", private_key_file: fleet/key, agent: no}\n'
            )
            yield work
        finally:
            subprocess.run([FLEET, "down", work / "fleet"], check=False)


def measure(command: str, work: Path, env: dict[str, str] | None = None) -> Measure:
    """Wall time, and the peak memory of the command's largest process."""
    timed = ["time", "-f", "%M", "-o", "peak", "bash", "-c", command]
    with (work / "log").open("w") as log:
        start = time.monotonic()
        code = subprocess.call(
            timed, cwd=work, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        seconds = time.monotonic() - start
    if code != 0:
        sys.exit(f"{(work / 'log').read_text()[-2000:]}\nexit {code}: {command}")
    return Measure(seconds, int((work / "peak").read_text()) / 1000)
