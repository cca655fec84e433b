#!/usr/bin/env python3
"""A strict stand-in for AWS Systems Manager's Run Command, on 127.0.0.1, that really runs commands.

    ssm.py DIR [--linux ID=FOLDER]... [--windows ID]... [--rate CALLS_A_SECOND]

Prints `ready URL`. It takes the key id `landfall-test`, the secret `made-up-password` and the region `eu-west-1`.
A Linux instance is the host of fleet.py in FOLDER, where commands run as root with no HOME. A Windows one is
DIR/ID (see windows.py), where they run as nobody. It needs root.

As AWS does, it checks signatures, limits parameters and rates, cuts output, shows a command only after a moment,
and runs a script again that exits with 194 or 3010. DIR/log gets a line for each command, with all that AWS would
keep of it, and for each refusal. These files in DIR make faults:

    unregistered  no instance is known
    lose          the next command with this text in it, or in its base64, is run, but answered with HTTP 500
    fail          each command that ends with this text is not run, and is answered with HTTP 500
    cut           output with this text in its base64 is cut in the middle
"""

import argparse
import base64
import contextlib
import hmac
import json
import os
import re
import signal
import subprocess
import threading
import time
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass, field
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import windows

KEY_ID, SECRET, REGION = "landfall-test", "made-up-password", "eu-west-1"
LARGEST_PARAMETERS, LONGEST_STDOUT, LONGEST_STDERR = 64 * 1024, 24_000, 8_000
Json = dict[str, Any]


class Refused(Exception):
    """AWS's code, and its message."""


@dataclass
class Instance:
    document: str
    folder: Path
    env: dict[str, str]
    # The agent runs five commands at a time.
    workers: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(5))

    def namespace(self) -> str | None:
        pid = (self.folder / "pid").read_text().split()[0]
        return pid if Path(f"/proc/{pid}/ns/uts").exists() else None

    def is_online(self) -> bool:
        return self.document == "AWS-RunPowerShellScript" or self.namespace() is not None

    def start(self, script: str) -> subprocess.Popen[bytes]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if self.document == "AWS-RunShellScript":
            command = ["nsenter", "-t", str(self.namespace()), "-m", "-u", "--wd=/usr/bin", "sh", "-c", script]
            return subprocess.Popen(command, env=self.env, process_group=0, **streams)
        file = self.folder / f"{uuid.uuid4()}.ps1"
        file.write_text(script)
        command = [str(self.folder / "bin/powershell"), "-NonInteractive", "-NoProfile", "-File", str(file)]
        nobody = {"user": windows.NOBODY, "group": windows.NOBODY, "extra_groups": []}
        return subprocess.Popen(command, env=self.env, cwd=self.folder, process_group=0, **streams, **nobody)


def decoded(text: str) -> str:
    """With all that is base64 in it decoded, twice over, as a curious reader of AWS's logs could."""
    for _ in range(2):
        for blob in re.findall(r"[A-Za-z0-9+/]{8,}=*", text):
            for piece in {blob, blob[1:]}:
                with contextlib.suppress(ValueError):
                    text += "\n" + base64.b64decode(piece).decode(errors="replace")
    return text


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.rate, self.lock = args.dir.resolve(), args.rate, threading.Lock()
        self.instances: dict[str, Instance] = {}
        self.invocations: dict[tuple[str, str], Json] = {}
        self.recent_calls: dict[str, deque[float]] = defaultdict(deque)
        self.folder.mkdir(exist_ok=True)
        for name, folder in (given.split("=") for given in args.linux):
            env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
            self.instances[name] = Instance("AWS-RunShellScript", Path(folder).resolve(), env)
        for name in args.windows:
            env = windows.install(self.folder / name, "SYSTEM") | {"LAB_CP": "437"}
            windows.give_to(self.folder / name, windows.NOBODY)
            self.instances[name] = Instance("AWS-RunPowerShellScript", self.folder / name, env)

    def log(self, kind: str, text: str) -> None:
        with self.lock, (self.folder / "log").open("a") as log:
            print(kind, json.dumps(text), file=log)

    def has_fault(self, name: str, text: str) -> bool:
        file = self.folder / name
        return file.exists() and file.read_text() in decoded(text)

    def throttle(self, action: str) -> None:
        with self.lock:
            calls = self.recent_calls[action]
            while calls and calls[0] < time.monotonic() - 1:
                calls.popleft()
            if len(calls) >= self.rate:
                raise Refused("ThrottlingException", "Rate exceeded")
            calls.append(time.monotonic())

    def send_command(self, call: Json) -> Json:
        if unknown := call.keys() - {"InstanceIds", "DocumentName", "Comment", "TimeoutSeconds", "Parameters"}:
            raise Refused("ValidationException", f"This stand-in lacks {unknown}")
        (name,), parameters = call["InstanceIds"], call["Parameters"]
        if not re.fullmatch(r"i-(\w{8}|\w{17})|mi-\w{17}", name):
            raise Refused("ValidationException", "instanceIds failed to satisfy its pattern")
        if len(call.get("Comment", "")) > 100 or call.get("TimeoutSeconds", 3600) < 30:
            raise Refused("ValidationException", "comment or timeoutSeconds is out of range")
        instance = self.instances.get(name)
        if not instance or not instance.is_online() or (self.folder / "unregistered").exists():
            raise Refused("InvalidInstanceId", "Instances not in a valid state for account")
        if call["DocumentName"] != instance.document:
            raise Refused("UnsupportedPlatformType", "The document does not support the instance's platform")
        if len(json.dumps(parameters)) > LARGEST_PARAMETERS:
            raise Refused("MaxDocumentSizeExceeded", "The total size of the parameters is too large")
        script = "\n".join(parameters["commands"])
        if re.search(r"\{\{\s*ssm", script) or parameters.keys() - {"commands", "executionTimeout", "workingDirectory"}:
            raise Refused("InvalidParameters", "A parameter is unknown, or names one of Parameter Store")
        if (self.folder / "fail").exists() and script.endswith((self.folder / "fail").read_text()):
            raise ConnectionError
        command_id, invocation = str(uuid.uuid4()), {"Status": "Pending", "ResponseCode": -1}
        self.invocations[command_id, name] = invocation
        seconds = int(parameters.get("executionTimeout", ["3600"])[0])
        self.log("command", decoded(script))
        threading.Thread(target=self.execute, args=[instance, script, seconds, invocation], daemon=True).start()
        if self.has_fault("lose", script):
            (self.folder / "lose").unlink()
            raise ConnectionError
        return {"Command": {"CommandId": command_id, "Status": "Pending"}}

    def execute(self, instance: Instance, script: str, seconds: int, invocation: Json) -> None:
        """Like the agent, it waits for whatever holds the script's output."""
        with instance.workers:
            invocation["Status"] = "InProgress"
            for _ in range(2):
                process = instance.start(script)
                try:
                    stdout, stderr = (stream.decode(errors="replace") for stream in process.communicate(timeout=seconds))
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    return invocation.update(Status="TimedOut", StatusDetails="ExecutionTimedOut")
                # In 8 bits, 3010 is 194 too.
                if process.returncode != 194:
                    break
                self.log("rerun", script)
        stdout = stdout[: len(stdout) // 2 if self.has_fault("cut", stdout) else LONGEST_STDOUT]
        self.log("output", decoded(stdout))
        status = "Success" if process.returncode == 0 else "Failed"
        invocation.update(StandardOutputContent=stdout, StandardErrorContent=stderr[:LONGEST_STDERR])
        invocation.update(ResponseCode=process.returncode, StatusDetails=status, Status=status)

    def get_command_invocation(self, call: Json) -> Json:
        invocation = self.invocations.get((call["CommandId"], call["InstanceId"]), {})
        was_asked, invocation["CommandId"] = "CommandId" in invocation, call["CommandId"]
        if not was_asked:
            raise Refused("InvocationDoesNotExist", "")
        return dict(invocation)


class Handler(BaseHTTPRequestHandler):
    server: Service
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def check_signature(self, body: bytes) -> None:
        pattern = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        if not (given := re.fullmatch(pattern, self.headers.get("Authorization", ""))) or given[1] != KEY_ID:
            raise Refused("UnrecognizedClientException", "The security token included in the request is invalid.")
        date, names = self.headers["X-Amz-Date"], given[3]
        scope = f"{date[:8]}/{REGION}/ssm/aws4_request"
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = "\n".join(["POST", self.path, "", headers, names, sha256(body).hexdigest()])
        key = f"AWS4{SECRET}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{sha256(request.encode()).hexdigest()}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        if key.hex() != given[4] or not {"host", "x-amz-date", "x-amz-target"} <= set(names.split(";")):
            raise Refused("InvalidSignatureException", "The request signature we calculated does not match.")

    def do_POST(self) -> None:
        body, action = self.rfile.read(int(self.headers["Content-Length"])), self.headers["X-Amz-Target"]
        actions = {
            "AmazonSSM.SendCommand": self.server.send_command,
            "AmazonSSM.GetCommandInvocation": self.server.get_command_invocation,
        }
        try:
            if action not in actions or self.headers["Content-Type"] != "application/x-amz-json-1.1":
                raise Refused("UnknownOperationException", "")
            self.check_signature(body)
            self.server.throttle(action)
            status, answer = 200, actions[action](json.loads(body))
        except Refused as refused:
            self.server.log("refused", refused.args[0])
            status, answer = 400, {"__type": refused.args[0], "message": refused.args[1]}
        except ConnectionError:
            status, answer = 500, {"__type": "InternalServerError"}
        content = json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--linux", action="append", default=[], metavar="ID=FOLDER")
    parser.add_argument("--windows", action="append", default=[], metavar="ID")
    parser.add_argument("--rate", type=int, default=20)
    # Started with `&`, we would hand these down as ignored. The real agent, a service, does not.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    service = Service(parser.parse_args())
    print(f"ready http://127.0.0.1:{service.server_port}", flush=True)
    service.serve_forever()


if __name__ == "__main__":
    main()
