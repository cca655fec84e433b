#!/usr/bin/python3 -IS
"""A sketch of cmd.exe. As a program it takes `/c LINE`.

A line has %VAR%, operators, echo, exit, mkdir, type, del, `cmd /c`, batch files, powershell and shutdown.
A batch file also has %%, %errorlevel%, `set`, and an `if` on one line. All else is "not recognized".
"""

import os
import re
import subprocess
import sys
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from shlex import join, quote

FILE_COMMANDS = {"mkdir": ["/bin/mkdir", "-p"], "type": ["/bin/cat"], "del": ["/bin/rm", "-f"]}
IF = re.compile(r"(?i)if (not )?(?:errorlevel (\d+)|exist (\"[^\"]*\"|\S+)|(\S+?) ?(==|equ |neq ) ?(\S+)) (.*)")


class Cmd:
    def __init__(self, env: dict[str, str], cwd: str) -> None:
        self.env, self.errorlevel = env, 0
        self.cwd = Path(env["HOME"], self.path(cwd))

    def path(self, text: str) -> str:
        text = text.strip().strip("\"'").replace("\\", "/")
        return "/dev/null" if text.lower() == "nul" else re.sub("^[Cc]:", self.env["LAB_ROOT"] + "/c", text)

    def to_bash(self, line: str) -> str:
        """One cmd.exe line as bash."""
        if len(r"C:\Windows\system32\cmd.exe /C " + line) > 8191:
            return r"printf 'The command line is too long.\r\n' >&2; exit 1"
        return self.expanded_to_bash(re.sub(r"%(\w+)%", lambda m: self.env.get(m[1].upper(), m[0]), line))

    def expanded_to_bash(self, line: str) -> str:
        parts = ["", ""]
        for token in re.findall(r'"[^"]*"?|\^.|&&|\|\||2>&1|>>|.', line):
            if token in ("&", "&&", "|", "||", "2>&1", ">", ">>", "<"):
                parts += [";" if token == "&" else token, ""]
            else:
                parts[-1] += token.removeprefix("^")
        after = {"2>&1": str.strip} | dict.fromkeys((">", ">>", "<"), lambda text: quote(self.path(text)))
        return " ".join(f"{op} {after.get(op, self.statement)(text)}" for op, text in zip(parts[::2], parts[1::2]))

    def statement(self, text: str) -> str:
        words = re.findall(r'(?:\\"|"(?:\\"|[^"])*"?|[^\s"])+', text.lstrip("@ ")) or ["rem"]
        first, *args = [re.sub(r'\\(")|"', r"\1", word) for word in words]
        name, rest = Path(self.path(first)).name.lower().removesuffix(".exe"), text.partition(words[0])[2][1:]
        if name in ("rem", "chcp", "ver", "echo"):
            return rf"printf '%s\r\n' {quote(rest)}" if name == "echo" and args != ["off"] else ":"
        if name == "exit":
            return join(["exit", *filter(str.isdigit, args)])
        if name in FILE_COMMANDS:
            return join([*FILE_COMMANDS[name], *map(self.path, args)])
        if name == "cmd" and (inner := re.search(r'(?i)/c\s+(?:"(.+)"\s*$|(.*))', rest)):
            return f"( {self.to_bash(inner[1] or inner[2])} )"
        if name in ("powershell", "shutdown"):
            with suppress(ValueError, IndexError):  # Terraform's uploader hands Windows paths straight to .NET.
                if "winrmcp-" in (script := b64decode(args[-1]).decode("utf-16-le")):
                    script = re.sub(r'(?<=GetFullPath\(")[^"]*', lambda m: self.path(m[0]), script)
                    args[-1] = b64encode(script.encode("utf-16-le")).decode()
            return join([f"{self.env['LAB_ROOT']}/bin/{name}", *args])
        if name.endswith((".cmd", ".bat")) and (file := self.cwd / self.path(first)).is_file():
            return join([f"{self.env['LAB_ROOT']}/bin/cmd", "/c", str(file)])
        return rf"""(printf "'%s' is not recognized as a command.\r\n" {quote(first)} >&2; exit 1)"""

    def run_batch(self, file: Path) -> int:
        for line in file.read_text(errors="replace").splitlines():
            self.run_line(re.sub(r"%(\w*)%", self.variable, line).lstrip("@ "))
        return self.errorlevel

    def variable(self, match: re.Match[str]) -> str:
        names = {name.upper(): value for name, value in self.env.items()}
        return (names | {"": "%", "ERRORLEVEL": str(self.errorlevel)}).get(match[1].upper(), "")

    def run_line(self, line: str) -> None:
        if condition := IF.fullmatch(line):
            negated, least, path, left, operator, right, then = condition.groups()
            if least:
                holds = self.errorlevel >= int(least)
            elif path:
                holds = (self.cwd / self.path(path)).exists()
            else:
                holds = (left == right) != (operator.lower() == "neq ")
            if holds != bool(negated):
                self.run_line(then)
        elif assignment := re.fullmatch(r"(?i)set (\w+)=(.*)", line):
            self.env[assignment[1]] = assignment[2]
        elif ending := re.fullmatch(r"(?i)exit(?: /b)?(?: (\d+))?\s*", line):
            sys.exit(int(ending[1] or self.errorlevel))
        else:
            status = subprocess.call(["/bin/bash", "-c", self.expanded_to_bash(line)], cwd=self.cwd, env=self.env)
            # As in the real one, these leave the errorlevel as it was.
            if status or not re.match(r"(?i)(echo|rem)\b|$", line):
                self.errorlevel = status


def main() -> None:
    cmd = Cmd(dict(os.environ), os.getcwd())
    line = " ".join(sys.argv[[word.lower() for word in sys.argv].index("/c") + 1 :])
    if line.lower().endswith((".cmd", ".bat")) and (file := cmd.cwd / cmd.path(line)).is_file():
        sys.exit(cmd.run_batch(file))
    os.execv("/bin/bash", ["bash", "-c", cmd.to_bash(line)])


if __name__ == "__main__":
    main()
