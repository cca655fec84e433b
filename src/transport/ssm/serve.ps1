# As serve.sh. The file `shell` has the command.
$ErrorActionPreference = 'Stop'
$folder = $PSScriptRoot
$lock = [IO.File]::Open("$folder/lock", 'CreateNew', 'Write', 'None')

$program, $arguments = [IO.File]::ReadAllText("$folder/shell").Split([char[]]' ', 2)
$start = [Diagnostics.ProcessStartInfo]::new($program, $arguments)
$start.UseShellExecute = $false
$start.CreateNoWindow = $true
$start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
$shell = [Diagnostics.Process]::Start($start)
$stdin = $shell.StandardInput.BaseStream
# A buffer of one byte is none.
$files = foreach ($name in 'out', 'err') { [IO.FileStream]::new("$folder/$name", 'Append', 'Write', 'ReadWrite, Delete', 1) }
$copies = $shell.StandardOutput.BaseStream.CopyToAsync($files[0]), $shell.StandardError.BaseStream.CopyToAsync($files[1])

$next = 1
$unasked = [Diagnostics.Stopwatch]::StartNew()
while (-not [IO.File]::Exists("$folder/closed") -and $unasked.Elapsed.TotalMinutes -lt 5) {
    # As on a full disk. Output with a gap in it must not go on.
    if ($copies[0].IsFaulted) { break }
    if ($shell.HasExited -and -not [IO.File]::Exists("$folder/ended")) {
        $null = [Threading.Tasks.Task]::WaitAll($copies, 1000)
        [IO.File]::WriteAllText("$folder/ended", '')
    }
    if (-not $shell.HasExited -and [IO.File]::Exists("$folder/in.$next")) {
        $bytes = [IO.File]::ReadAllBytes("$folder/in.$next")
        $stdin.Write($bytes, 0, $bytes.Length)
        $stdin.Flush()
        [IO.File]::Delete("$folder/in.$next")
        $next++
        $unasked.Restart()
    } elseif ([IO.File]::Exists("$folder/asked")) {
        # A command may be writing it just now.
        try { [IO.File]::Delete("$folder/asked") } catch { }
        $unasked.Restart()
    } else {
        [Threading.Thread]::Sleep(50)
    }
}

$stdin.Dispose()
if (-not $shell.WaitForExit(30000)) { $shell.Kill() }
foreach ($file in $files + $lock) { $file.Dispose() }
[IO.Directory]::Delete($folder, $true)
