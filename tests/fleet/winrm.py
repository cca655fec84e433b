#!/usr/bin/env python3
"""A strict stand-in for Windows' WinRM service, on 127.0.0.1, that runs real PowerShell 7.

    winrm.py --port N --root DIR --user U --password P [--https] [--auth basic,ntlm] [--allow-unencrypted]
             [--max-shells 30] [--max-operations 1500] [--max-envelope-kb 500]

Prints `ready URL` (port 0 picks a free one), then a line on stderr for each request. SIGTERM stops it.
With --https, trust DIR/cert.pem; NTLM must then be bound to that channel, as on a hardened host.
windows.py says what the host is like. It is no sandbox, so started as root it goes on as nobody.
"""

import argparse
import os
import queue
import re
import signal
import ssl
import subprocess
import sys
import threading
import xml.etree.ElementTree as ET
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import spnego
import windows
from cmd_exe import Cmd
from spnego._ntlm_raw.crypto import ntowfv1
from spnego.channel_bindings import GssChannelBindings

SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
NS = {"s": "http://www.w3.org/2003/05/soap-envelope", "a": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
      "x": "http://schemas.xmlsoap.org/ws/2004/09/transfer", "w": "http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd",
      "f": "http://schemas.microsoft.com/wbem/wsman/1/wsmanfault", "rsp": SHELL}  # fmt: skip
ACTIONS = [f"{NS['x']}/Create", f"{NS['x']}/Delete", *(f"{SHELL}/{v}" for v in ("Command", "Send", "Receive", "Signal"))]
PAYLOADS = {"Send": "rsp:Send/rsp:Stream[@Name='stdin']", "Receive": "rsp:Receive/rsp:DesiredStream", "Signal": "rsp:Signal"}
PLAIN, SPNEGO = "application/soap+xml;charset=UTF-8", "application/HTTP-SPNEGO-session-encrypted"
SEALED, TAIL = f'multipart/encrypted;protocol="{SPNEGO}";boundary="Encrypted Boundary"', b"--Encrypted Boundary--\r\n"
HEAD = (f"--Encrypted Boundary\r\n\tContent-Type: {SPNEGO}\r\n\tOriginalContent: type={PLAIN};Length=%d\r\n"
        "--Encrypted Boundary\r\n\tContent-Type: application/octet-stream\r\n\x10\0\0\0").encode()  # fmt: skip
NEGOTIATE = spnego.NegotiateOptions.use_negotiate
TIMED_OUT = (2150858793, "w:TimedOut", "Nothing happened within the OperationTimeout.")


class Fault(Exception):
    """A WSManFault: its code, SOAP subcode and text. The texts are ours; Windows translates its own."""


def need(parent: ET.Element, path: str) -> ET.Element:
    if (found := parent.find(path, NS)) is None:
        raise Fault(2150858817, "w:SchemaValidationError", f"The request lacks {path}.")
    return found


class Command(subprocess.Popen[bytes]):
    """A process, and the output that no Receive has taken yet. It stalls once 1 MB is waiting."""

    def __init__(self, script: str, cwd: Path, env: dict[str, str]) -> None:
        io = subprocess.PIPE
        super().__init__(["/bin/bash", "-c", script], stdin=io, stdout=io, stderr=io, cwd=cwd, env=env, process_group=0)
        self.chunks: queue.Queue[tuple[str, bytes]] = queue.Queue(256)
        self.sender, self.open = threading.Thread(), 2
        for name in ("stdout", "stderr"):
            threading.Thread(target=self.collect, args=[name], daemon=True).start()

    def collect(self, name: str) -> None:
        with getattr(self, name) as pipe:
            while data := pipe.read1(4001):  # An odd size splits characters.
                self.chunks.put((name, data))
        self.ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)  # Unreaped, so its group id stays ours.
        self.chunks.put((name, b""))
        self.feed(b"", end=True)

    def feed(self, data: bytes, end: bool) -> None:
        assert self.stdin
        with suppress(OSError, ValueError):
            self.stdin.write(data)
            (self.stdin.close if end else self.stdin.flush)()

    def receive(self, of: str, room: int, timeout: float) -> str:
        xml = ""
        with suppress(queue.Empty):
            while self.open and len(xml) + 5500 < room:
                name, data = self.chunks.get(timeout=0.002 if xml else timeout)
                self.open, end = (self.open, "") if data else (self.open - 1, ' End="true"')
                xml += f'<rsp:Stream Name="{name}" {of}{end}>{b64encode(data).decode()}</rsp:Stream>'
        if self.open and not xml:
            raise Fault(*TIMED_OUT)
        state = 'Running">' if self.open or not self.ended else f'Done"><rsp:ExitCode>{self.ended.si_status}</rsp:ExitCode>'
        return f'{xml}<rsp:CommandState {of} State="{SHELL}/CommandState/{state}</rsp:CommandState>'

    def send_signal(self, sig: int) -> None:
        os.killpg(self.pid, sig)


class Shell(Cmd):
    def __init__(self, env: dict[str, str], cwd: str) -> None:
        super().__init__(env, cwd)
        self.commands = dict[str, Command]()


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", args.port), Handler)
        self.args, self.shells, self.lock, root = args, dict[str, Shell](), threading.Lock(), args.root.resolve()
        account = f"{args.user}:0:{'0' * 32}:{ntowfv1(args.password).hex()}:[U]:0\n"
        self.env, self.bindings = windows.install(root, args.user, service=os.getpid()), None
        (root / "users").write_text(f"{account}.\\{account}{os.uname().nodename}\\{account}")
        os.environ["NTLM_USER_FILE"] = str(root / "users")
        if args.https:
            cert, key, tls = root / "cert.pem", root / "key.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
            if not cert.exists():
                subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
            tls.load_cert_chain(cert, key)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
            end_point = sha256(ssl.PEM_cert_to_DER_cert(cert.read_text())).digest()
            self.bindings = GssChannelBindings(application_data=b"tls-server-end-point:" + end_point)
        if os.geteuid() == 0:
            windows.give_to(root, windows.NOBODY)
            os.setgroups([])
            os.setgid(windows.NOBODY)
            os.setuid(windows.NOBODY)

    def delete(self, *ids: str) -> None:
        for command in [command for i in ids for command in list(self.shells.pop(i).commands.values())]:
            command.kill()

    def perform(self, action: str, head: ET.Element, body: ET.Element) -> str:
        for header in ("a:To", "a:ReplyTo/a:Address", "a:MessageID", f"w:ResourceURI[.='{SHELL}/cmd']"):
            need(head, header)
        if action not in ACTIONS:
            raise Fault(2150858771, "a:ActionNotSupported", "No such action.")
        if not 8192 <= (size := int(head.findtext("w:MaxEnvelopeSize", "153600", NS))) <= self.args.max_envelope_kb * 1024:
            raise Fault(2150858878 if size < 8192 else 2150858823, "w:EncodingLimit", "MaxEnvelopeSize is out of range.")
        span = re.fullmatch(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", head.findtext("w:OperationTimeout", "PT60S", NS))
        if not span:
            raise Fault(2150858881, "a:InvalidMessageInformationHeader", "The timeout is not a duration.")
        timeout = min(60, sum(float(n or 0) * unit for n, unit in zip(span.groups(), (3600, 60, 1))))
        verb, new = action.rpartition("/")[2], str(uuid4()).upper()
        if verb == "Create":
            env = {v.get("Name", ""): v.text or "" for v in need(body, "rsp:Shell").iterfind("*/rsp:Variable", NS)}
            env["LAB_CP"] = head.findtext("w:OptionSet/w:Option[@Name='WINRS_CODEPAGE']", "437", NS)
            with self.lock:
                if len(self.shells) >= self.args.max_shells:
                    raise Fault(2150859173, "w:QuotaLimit", "This user has too many shells open.")
                self.shells[new] = Shell(env | self.env, body.findtext("rsp:Shell/rsp:WorkingDirectory", "", NS))
            return (f'<x:ResourceCreated><a:ReferenceParameters><w:SelectorSet><w:Selector Name="ShellId">{new}'
                    "</w:Selector></w:SelectorSet></a:ReferenceParameters></x:ResourceCreated>"
                    f"<rsp:Shell><rsp:ShellId>{new}</rsp:ShellId></rsp:Shell>")  # fmt: skip
        if not (shell := self.shells.get(shell_id := need(head, "w:SelectorSet/w:Selector[@Name='ShellId']").text or "")):
            raise Fault(2150858843, "w:InvalidSelectors", "No such shell.")
        if verb == "Delete":
            self.delete(shell_id)
            return ""
        if verb == "Command":  # Like current Windows, ignores WINRS_SKIP_CMD_SHELL and counts finished commands.
            if sum(len(s.commands) for s in list(self.shells.values())) >= self.args.max_operations:
                raise Fault(2150859174, "w:InternalError", "This user has too many operations open.")
            words = [need(body, "rsp:CommandLine/rsp:Command"), *body.iterfind("rsp:CommandLine/rsp:Arguments", NS)]
            shell.commands[new] = Command(shell.to_bash(" ".join(w.text or "" for w in words)), shell.cwd, shell.env)
            return f"<rsp:CommandResponse><rsp:CommandId>{new}</rsp:CommandId></rsp:CommandResponse>"
        node = need(body, PAYLOADS[verb])
        if not (command := shell.commands.get(command_id := node.get("CommandId", ""))):
            raise Fault(2150858843, "w:InvalidSelectors", "No such command.")
        xml = command.receive(f'CommandId="{command_id}"', size - 2000, timeout) if verb == "Receive" else ""
        if verb == "Signal":
            codes = {"terminate": signal.SIGKILL, "ctrl_c": signal.SIGINT, "ctrl_break": signal.SIGINT}
            command.send_signal(codes[node.findtext("rsp:Code", "", NS).lower().removeprefix(f"{SHELL}/signal/")])
        if verb == "Send":
            if command.sender.is_alive():
                raise Fault(170, "w:InternalError", "The command has not yet read the last Send.")
            feed = b64decode(node.text or "", validate=True), node.get("End", "").lower() in ("true", "1")
            command.sender = threading.Thread(target=command.feed, args=feed, daemon=True)
            command.sender.start()
            command.sender.join(timeout)
            if command.sender.is_alive():
                raise Fault(*TIMED_OUT)
        return f"<rsp:{verb}Response>{xml}</rsp:{verb}Response>"

    def answer(self, request: ET.Element) -> tuple[int, str, bytes]:
        action, asked = (request.findtext(f"s:Header/a:{name}", "", NS) for name in ("Action", "MessageID"))
        try:
            xml = self.perform(action, need(request, "s:Header"), need(request, "s:Body"))
            status, note, action = 200, action.rpartition("/")[2], action + "Response"
        except (Fault, ValueError, KeyError, OSError) as error:
            code, sub, text = error.args if isinstance(error, Fault) else (87, "w:InvalidParameter", repr(error))
            status, note, action = 500, f"fault {code}: {text}", "http://schemas.dmtf.org/wbem/wsman/1/wsman/fault"
            side, text = "Receiver" if sub in ("w:TimedOut", "w:InternalError") else "Sender", escape(text)
            xml = (f"<s:Fault><s:Code><s:Value>s:{side}</s:Value><s:Subcode><s:Value>{sub}</s:Value></s:Subcode></s:Code>"
                   f'<s:Reason><s:Text>{text}</s:Text></s:Reason><s:Detail><f:WSManFault Code="{code}" Machine="lab">'
                   f"<f:Message>{text}</f:Message></f:WSManFault></s:Detail></s:Fault>")  # fmt: skip
        spaces = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NS.items())
        head = f"<a:Action>{action}</a:Action><a:RelatesTo>{escape(asked)}</a:RelatesTo>"
        return status, note, f"<s:Envelope {spaces}><s:Header>{head}</s:Header><s:Body>{xml}</s:Body></s:Envelope>".encode()


class Handler(BaseHTTPRequestHandler):
    """One TCP connection. An NTLM login, and its cipher state, last only as long as it does."""

    server: Service
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    ntlm: spnego.ContextProxy | None = None

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def reply(self, status: int, note: str, body: bytes = b"", kind: str = "", offers: tuple[str, ...] = ()) -> None:
        sys.stderr.write(f"{self.client_address[1]} {status} {note}\n")
        self.send_response_only(status)
        for name, value in [("Content-Type", kind), *(("WWW-Authenticate", offer) for offer in offers)]:
            if value:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        args, kind = self.server.args, self.headers.get("Content-Type", "").replace("; ", ";").lower()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        offers = ("Negotiate" * ("ntlm" in args.auth), 'Basic realm="WSMAN"' * ("basic" in args.auth))
        if self.path.partition("?")[0].lower() != "/wsman":
            return self.reply(404, "not /wsman")
        try:
            if scheme == "Negotiate" and "ntlm" in args.auth:
                if not self.ntlm or b64decode(token).startswith((b"NTLMSSP\0\1", b"\x60")):  # Bare, or in SPNEGO.
                    self.ntlm = spnego.server(options=NEGOTIATE, channel_bindings=self.server.bindings)
                if (step := b64encode(self.ntlm.step(b64decode(token)) or b"").decode()) and not (self.ntlm.complete and body):
                    return self.reply(200 if self.ntlm.complete else 401, "NTLM step", offers=(f"Negotiate {step}",))
            user, _, password = b64decode(token if scheme == "Basic" else "").decode().partition(":")
        except Exception as error:  # noqa: BLE001 - pyspnego raises many kinds for a malformed token.
            self.ntlm = None
            return self.reply(401, f"login refused: {error}", offers=offers)
        ntlm = self.ntlm if self.ntlm and self.ntlm.complete else None
        if not ntlm and not ("basic" in args.auth and (user.lower(), password) == (args.user.lower(), args.password)):
            return self.reply(401, "not logged in on this connection", offers=offers)
        if ntlm and not body:
            return self.reply(200, "NTLM login")
        sealer = ntlm if kind.startswith("multipart/encrypted") else None
        if not (sealer or args.https or args.allow_unencrypted):
            return self.reply(401, "unencrypted traffic is not allowed", offers=offers)
        if kind != (SEALED if sealer else PLAIN).lower():
            return self.reply(415, f"wrong Content-Type: {kind}")
        try:
            if sealer:
                length = int(body.partition(b"Length=")[2].partition(b"\r")[0])
                if len(sealed := body.removeprefix(HEAD % length).removesuffix(TAIL)) != 16 + length:
                    raise ValueError("wrong MIME framing or Length")
                body = sealer.unwrap_winrm(sealed[:16], sealed[16:])
            if len(body) > args.max_envelope_kb * 1024:
                return self.reply(413, "envelope too large")
            status, note, xml = self.server.answer(ET.fromstring(body))
        except (ValueError, ET.ParseError, spnego.exceptions.SpnegoError) as error:
            return self.reply(400, f"unreadable message: {error}")
        if sealer:
            xml = HEAD % len(xml) + sealer.wrap(xml).data + TAIL
        self.reply(status, note, xml, SEALED if sealer else PLAIN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, kind in (("port", int), ("root", Path), ("user", str), ("password", str)):
        parser.add_argument(f"--{name}", required=True, type=kind)
    for name, default in {"max-shells": 30, "max-operations": 1500, "max-envelope-kb": 500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--https", action="store_true")
    parser.add_argument("--allow-unencrypted", action="store_true")
    parser.add_argument("--auth", type=lambda text: set(text.split(",")), default="basic,ntlm")
    if (args := parser.parse_args()).auth - {"basic", "ntlm"}:
        parser.error("--auth takes basic and ntlm")
    service = Service(args)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"ready http{'s' * args.https}://127.0.0.1:{service.server_port}/wsman", flush=True)
    try:
        service.serve_forever()
    finally:
        service.delete(*service.shells)


if __name__ == "__main__":
    main()
