# Runs users' commands, each in a process of its own: an `exit` in this one would end the loop.
$lf_login_path = $env:PATH

# A task's environment may have another PATH.
function lf_program([string]$name) {
    foreach ($folder in $lf_login_path.Split([IO.Path]::PathSeparator)) {
        if ([IO.File]::Exists("$folder/$name.exe")) { return [IO.Path]::GetFullPath("$folder/$name.exe") }
    }
    $name
}

# $mode is `errexit`, `plain` or `check`. With $is_discreet, an error does not quote the script.
function lf_run([string]$shell, [string]$mode, [string]$is_discreet, [string]$text) {
    $working_folder = lf_path $(if ($lf.Folder) { $lf.Folder } else { '.' })
    if (-not [IO.Directory]::Exists($working_folder)) { throw "the folder $($lf.Folder) does not exist" }
    $folder = [IO.Path]::Combine($lf.Scratch, ".landfall-$([Guid]::NewGuid().ToString('N'))")
    $null = [IO.Directory]::CreateDirectory($folder)
    try {
        if ($shell -eq 'cmd') {
            $script = [IO.Path]::Combine($folder, 'script.cmd')
            [IO.File]::WriteAllText($script, $text, $lf_utf8)
            $lf.Status = lf_spawn 'cmd' "/d /s /c `"`"$script`"`"" $working_folder
            return
        }
        # Without a byte order mark, 5.1 reads a script as ANSI.
        [IO.File]::WriteAllText("$folder/script.ps1", (lf_with_status $text $mode), [Text.Encoding]::UTF8)
        $launcher = [IO.Path]::Combine($folder, 'launcher.ps1')
        [IO.File]::WriteAllText($launcher, $lf_launcher)
        $arguments = "-NoProfile -NonInteractive -ExecutionPolicy Bypass -File `"$launcher`" $mode $is_discreet"
        $lf.Status = lf_spawn 'powershell' $arguments $working_folder
        if ([IO.File]::Exists("$folder/line")) { $lf.Line = [int][IO.File]::ReadAllText("$folder/line") }
    } finally {
        # What the command has left running may hold a file open.
        try { [IO.Directory]::Delete($folder, $true) } catch { }
    }
}

# Takes the path of `creates`, and then the arguments of lf_run if there is an `unless`.
function lf_guard([string]$creates) {
    if ($creates -and (lf_describe $creates) -match '^(file|folder) ') { return }
    if ($args) { lf_run @args } else { $lf.Status = 1 }
}

# Passes a program's output on as it comes, and returns its exit status.
function lf_spawn([string]$name, [string]$arguments, [string]$working_folder) {
    $start = [Diagnostics.ProcessStartInfo]::new((lf_program $name), $arguments)
    $start.WorkingDirectory = $working_folder
    $start.UseShellExecute = $false
    $start.CreateNoWindow = $true
    $start.RedirectStandardInput = $true
    $start.RedirectStandardOutput = $true
    $start.RedirectStandardError = $true
    $process = [Diagnostics.Process]::Start($start)
    $process.StandardInput.Close()
    $pipes = @(
        @{ Name = 'out'; Stream = $process.StandardOutput.BaseStream; Buffer = [byte[]]::new(32768) }
        @{ Name = 'err'; Stream = $process.StandardError.BaseStream; Buffer = [byte[]]::new(32768) }
    )
    while (-not $process.HasExited) {
        if ((lf_must_stop) -and -not $lf.HasStopped) {
            $lf.HasStopped = $true
            lf_kill $process
        }
        if ((lf_relay $pipes 50) -eq 'closed') { $null = $process.WaitForExit(50) }
    }
    # What it has left running may hold the pipes, and may never fall silent.
    for ($reads = 0; $reads -lt 64 -and (lf_relay $pipes 300) -eq 'output'; $reads++) { }
    foreach ($pipe in $pipes) {
        if (-not $pipe.HasEnded) { $null = $pipe.Stream.CopyToAsync([IO.Stream]::Null) }
    }
    $process.ExitCode
}

# Waits for output on either pipe. Returns `output`, `quiet` or `closed`.
function lf_relay($pipes, [int]$milliseconds) {
    $open = @(foreach ($pipe in $pipes) { if (-not $pipe.HasEnded) { $pipe } })
    if (-not $open) { return 'closed' }
    [Threading.Tasks.Task[]]$reads = foreach ($pipe in $open) {
        if (-not $pipe.Read) { $pipe.Read = $pipe.Stream.ReadAsync($pipe.Buffer, 0, $pipe.Buffer.Length) }
        $pipe.Read
    }
    if ([Threading.Tasks.Task]::WaitAny($reads, $milliseconds) -lt 0) { return 'quiet' }
    foreach ($pipe in $open) {
        if (-not $pipe.Read.IsCompleted) { continue }
        $count = $pipe.Read.Result
        $pipe.Read = $null
        if ($count) { lf_output $pipe.Name $pipe.Buffer $count } else { $pipe.HasEnded = $true }
    }
    'output'
}

# With all that it has started. It may have just ended by itself.
function lf_kill($process) {
    try {
        if ($PSVersionTable.PSEdition -eq 'Core') { $process.Kill($true) }
        else { $null = & (lf_program 'taskkill') /T /F /PID $process.Id 2>&1 }
    } catch { }
}

function lf_boot_id {
    lf_print (Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().Ticks
}
