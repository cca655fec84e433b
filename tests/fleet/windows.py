"""What makes real PowerShell 7 on Linux pass for Windows, for each stand-in that needs that.

ROOT/c is drive C: for cmdlets and cmd.exe, but not for .NET calls: resolve a path before passing it to one.
The only programs are powershell, cmd (see cmd_exe.py), tar and shutdown.
`shutdown` and Restart-Computer only end the stand-in, 1 s later: start it again, and LastBootUpTime has moved.
Unlike Windows: 8-bit exit codes, LF from PowerShell, case in names; no ACLs or locks.
"""

import os
from pathlib import Path

# `need_windows` in scripts/tools.sh puts it where any user can run it.
PWSH = "/var/cache/landfall-windows/powershell/bin/pwsh"
NOBODY = 65534

POWERSHELL = r"""#!/bin/bash
kept=()  # Acts like 5.1, which ignores `-OutputFormat Text`. -NoProfile goes too: our profile must load.
while (($#)); do case ${1,,} in
  -nop*) shift;; -no*) kept+=("$1"); shift;; -ex*|-ep|-[ow]*) shift 2 || exit 1;; -i*) kept+=("$1" "$2"); shift 2 || exit 1;;
  -f*) file=${2//\\//}; kept+=(-File "${file/#[Cc]:/$LAB_ROOT/c}"); shift 2; break;;
  -*) break;; *) kept+=(-Command); break;;
esac; done; echo >>"$LAB_ROOT/starts"; PATH=/usr/bin:/bin exec "$LAB_PWSH" "${kept[@]}" "$@"
"""
SHUTDOWN = "#!/bin/bash\nPATH=/usr/bin:/bin setsid -f sh -c 'sleep 1; kill %d' <&- >&- 2>&-\n"
PROFILE = """$env:PATH = "$env:LAB_ROOT/bin"; $null = New-PSDrive C FileSystem "$env:LAB_ROOT/c" -Scope Global
function Restart-Computer { shutdown.exe }; function Stop-Computer { shutdown.exe }
function Get-CimInstance { [pscustomobject]@{ LastBootUpTime = [IO.File]::GetLastWriteTime("$env:LAB_ROOT/bin/cmd")
  Caption = 'Microsoft Windows Server 2022 Datacenter'; TotalVisibleMemorySize = 4193780 } }
Set-Alias rm Remove-Item; Set-Alias ls Get-ChildItem; Set-Alias cat Get-Content; Set-Alias sleep Start-Sleep
if ($env:LAB_CP -ne 65001) { [Console]::OutputEncoding = [Text.Encoding]::GetEncoding([int]$env:LAB_CP) }
[Console]::InputEncoding = [Console]::OutputEncoding; [Console]::Error.NewLine = "`r`n"
"""


def install(folder: Path, user: str, seen_as: Path | None = None, service: int | None = None) -> dict[str, str]:
    """Fills `folder`, which its processes see as `seen_as`, and gives their environment.

    ROOT/starts gets a line for each start of PowerShell. `shutdown` ends the process `service`.
    """
    home = Path("c/Users", user)
    temp = home / "AppData/Local/Temp"
    for name in (temp, "c/Windows/Temp", "bin", "powershell"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "powershell/profile.ps1").write_text(PROFILE)
    programs = {
        "powershell": POWERSHELL,
        "cmd": Path(__file__).with_name("cmd_exe.py").read_text(),
        "tar": '#!/bin/bash\nPATH=/usr/bin:/bin exec tar "$@"\n',
    }
    if service:
        programs["shutdown"] = SHUTDOWN % service
    for name, text in programs.items():
        for file in (folder / "bin" / name, folder / "bin" / f"{name}.exe"):
            file.write_text(text)
            file.chmod(0o755)
    root = seen_as or folder
    env = dict.fromkeys(("LAB_ROOT", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(root))
    env |= dict.fromkeys(("HOME", "USERPROFILE"), str(root / home))
    env |= dict.fromkeys(("TEMP", "TMP", "TMPDIR"), str(root / temp))
    env |= {"LAB_PWSH": PWSH, "USERNAME": user, "OS": "Windows_NT", "TERM": "dumb", "LANG": "C.UTF-8"}
    return env | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "DOTNET_EnableDiagnostics": "0"}


def give_to(folder: Path, uid: int) -> None:
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, uid, uid, follow_symlinks=False)
