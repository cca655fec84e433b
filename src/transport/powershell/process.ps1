# Starts processes, and passes their output on as it comes.
$lf_latin1 = [Text.Encoding]::GetEncoding(28591)

# Returns its exit status.
function lf_run_program([string]$program, [string]$arguments, [string]$working_folder, [hashtable]$environment) {
    $child = lf_spawn $program $arguments $working_folder $environment
    lf_attend $child ''
    $child.Process.ExitCode
}

function lf_spawn([string]$program, [string]$arguments, [string]$working_folder, [hashtable]$environment) {
    $start = [Diagnostics.ProcessStartInfo]::new($program, $arguments)
    foreach ($name in $environment.Keys) { $start.EnvironmentVariables[$name] = $environment[$name] }
    $start.WorkingDirectory = $working_folder
    $start.UseShellExecute = $false
    $start.CreateNoWindow = $true
    $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    $process = [Diagnostics.Process]::Start($start)
    $pipes = @(
        @{ Name = 'out'; Stream = $process.StandardOutput.BaseStream; Buffer = [byte[]]::new(32768) }
        @{ Name = 'err'; Stream = $process.StandardError.BaseStream; Buffer = [byte[]]::new(32768) }
    )
    @{ Process = $process; Pipes = $pipes }
}

# Until it ends, or until both its pipes have come to $mark, which starts with a NUL.
function lf_attend($child, [string]$mark) {
    $process, $pipes = $child.Process, $child.Pipes
    if (-not $mark) { $process.StandardInput.Close() }
    foreach ($pipe in $pipes) { $pipe.HasEnded = $false; $pipe.Held = '' }
    while (-not $process.HasExited) {
        if ((lf_must_stop) -and -not $lf.HasStopped) {
            $lf.HasStopped = $true
            lf_kill $process
        }
        if ((lf_relay $pipes $mark 50) -ne 'ended') { continue }
        if ($mark -and $pipes[0].Held.Equals($mark) -and -not $lf.HasStopped) { return }
        $null = $process.WaitForExit(50)
    }
    # What it has left running may hold the pipes, and may never fall silent.
    for ($reads = 0; $reads -lt 64 -and (lf_relay $pipes $mark 1000) -eq 'output'; $reads++) { }
    foreach ($pipe in $pipes) {
        if (-not $pipe.HasEnded) { $null = $pipe.Stream.CopyToAsync([IO.Stream]::Null) }
    }
}

# Waits for output on either pipe. Returns `output`, `quiet` or `ended`.
function lf_relay($pipes, [string]$mark, [int]$milliseconds) {
    $open = @(foreach ($pipe in $pipes) { if (-not $pipe.HasEnded) { $pipe } })
    if (-not $open) { return 'ended' }
    [Threading.Tasks.Task[]]$reads = foreach ($pipe in $open) {
        if (-not $pipe.Read) { $pipe.Read = $pipe.Stream.ReadAsync($pipe.Buffer, 0, $pipe.Buffer.Length) }
        $pipe.Read
    }
    if ([Threading.Tasks.Task]::WaitAny($reads, $milliseconds) -lt 0) { return 'quiet' }
    foreach ($pipe in $open) {
        if ($pipe.Read.IsCompleted) { lf_pass_on $pipe $mark }
    }
    'output'
}

# It holds back what may be the start of the mark. In Latin-1, a character is a byte.
function lf_pass_on($pipe, [string]$mark) {
    $count = $pipe.Read.Result
    $pipe.Read = $null
    $text = $pipe.Held + $lf_latin1.GetString($pipe.Buffer, 0, $count)
    $end = $text.LastIndexOf([char]0)
    if ($count -eq 0 -or $end -lt 0 -or -not $mark.StartsWith($text.Substring($end), 'Ordinal')) { $end = $text.Length }
    if ($end) { lf_output $pipe.Name $lf_latin1.GetBytes($text) $end }
    $pipe.Held = $text.Substring($end)
    $pipe.HasEnded = $count -eq 0 -or ($mark -and $pipe.Held.Equals($mark))
}

# With all that it has started. It may have just ended by itself.
function lf_kill($process) {
    try {
        if ($PSVersionTable.PSEdition -eq 'Core') { $process.Kill($true) }
        else { $null = taskkill.exe /T /F /PID $process.Id 2>&1 }
    } catch { }
}
