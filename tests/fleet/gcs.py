#!/usr/bin/env python3
"""A strict stand-in for the part of Google Cloud Storage's XML API that state uses.

    gcs.py DIR ADDRESS:PORT

Prints `ready URL`. Each folder in DIR is a bucket. It takes the access token `made-up-token`.

As Google does, it gives each write a new generation, and obeys `x-goog-if-generation-match`, where 0 means that there
must be no object. While the file DIR/slow exists, it also refuses a second write to an object within a second.
"""

import hashlib
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

ROOT = Path(sys.argv[1])
ONE_AT_A_TIME = threading.Lock()


class Refused(Exception):
    """The status, Google's code, and its message."""


def read(file: Path) -> tuple[int, bytes]:
    """An object's generation, which is the microsecond of its write, and its content."""
    generation, content = file.read_bytes().split(b"\n", 1)
    return int(generation), content


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with ONE_AT_A_TIME:
                self.act(self.file(), body)
        except Refused as refusal:
            status, code, message = refusal.args
            self.answer(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode(), {})

    do_GET = do_PUT = do_DELETE = serve

    def file(self) -> Path:
        if self.headers.get("Authorization") != "Bearer made-up-token":
            raise Refused(401, "AuthenticationRequired", "The token is not valid.")
        _, bucket, name = self.path.split("/", 2)
        folder = ROOT / unquote(bucket)
        if not folder.is_dir():
            raise Refused(404, "NoSuchBucket", "There is no such bucket.")
        return folder / quote(unquote(name), safe="")

    def act(self, file: Path, body: bytes) -> None:
        if self.command == "PUT":
            self.write(file, body)
        elif not file.exists():
            raise Refused(404, "NoSuchKey", "There is no such object.")
        elif self.command == "GET":
            generation, content = read(file)
            self.answer(200, content, self.describe(generation, content))
        else:
            file.unlink()
            self.answer(204, b"", {})

    def write(self, file: Path, content: bytes) -> None:
        if "If-Match" in self.headers or "If-None-Match" in self.headers:
            raise Refused(400, "NotImplemented", "An ETag is a precondition only of a read.")
        old = read(file)[0] if file.exists() else 0
        if self.headers.get("x-goog-if-generation-match", str(old)) != str(old):
            raise Refused(412, "PreconditionFailed", "The object has another generation.")
        new = time.time_ns() // 1000
        if (ROOT / "slow").exists() and new - old < 1_000_000:
            print("slowed down", flush=True)
            raise Refused(429, "SlowDown", "The object is written too often.")
        draft = ROOT / "draft"
        draft.write_bytes(b"%d\n%s" % (new, content))
        draft.replace(file)
        self.answer(200, b"", self.describe(new, content))

    def describe(self, generation: int, content: bytes) -> dict[str, str]:
        return {
            "ETag": f'"{hashlib.md5(content).hexdigest()}"',
            "Last-Modified": formatdate(generation / 1e6, usegmt=True),
            "x-goog-generation": str(generation),
        }

    def answer(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    address, port = sys.argv[2].split(":")
    server = ThreadingHTTPServer((address, int(port)), Handler)
    print(f"ready http://{sys.argv[2]}", flush=True)
    server.serve_forever()
