# Starts processes, and passes their output on as it comes.
$lf_latin1 = [Text.Encoding]::GetEncoding(28591)

# Returns its exit status.
function lf_run_program([string]$program, [string]$arguments, [string]$working_folder, [hashtable]$environment) {
    $child = lf_spawn $program $arguments $working_folder $environment
    lf_attend_to_exit $child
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
        @{ Name = 'out'; Stream = $process.StandardOutput.BaseStream; Buffer = [byte[]]::new(32768); Held = '' }
        @{ Name = 'err'; Stream = $process.StandardError.BaseStream; Buffer = [byte[]]::new(32768); Held = '' }
    )
    @{ Process = $process; Pipes = $pipes }
}

function lf_attend_to_exit($child) {
    $child.Process.StandardInput.Close()
    while (-not $child.Process.HasExited) {
        if ((lf_pass_output $child 50) -eq 'ended') { $null = $child.Process.WaitForExit(50) }
        lf_kill_if_asked $child.Process
    }
    # What it has left running may hold the pipes, and may never fall silent.
    $most_reads = 64
    $longest_silence = 1000
    foreach ($read in 1..$most_reads) {
        if ((lf_pass_output $child $longest_silence) -ne 'output') { break }
    }
    foreach ($pipe in $child.Pipes) {
        if (-not $pipe.HasEnded) { $null = $pipe.Stream.CopyToAsync([IO.Stream]::Null) }
    }
}

# Until both its pipes have come to a mark that starts with a NUL, unless it exits instead.
function lf_attend_to_mark($child, [string]$mark) {
    foreach ($pipe in $child.Pipes) { $pipe.Mark = $mark }
    while (-not $child.Process.HasExited -and (lf_pass_output $child 50) -ne 'ended') {
        lf_kill_if_asked $child.Process
    }
    if ($lf.HasStopped -or -not $child.Pipes[0].Held.Equals($mark)) { return lf_attend_to_exit $child }
    foreach ($pipe in $child.Pipes) {
        $pipe.Mark = $null
        $pipe.Held = ''
        $pipe.HasEnded = $false
    }
}

# Waits for output on either pipe. Returns `output`, `quiet` or `ended`.
function lf_pass_output($child, [int]$milliseconds) {
    $open = @(foreach ($pipe in $child.Pipes) { if (-not $pipe.HasEnded) { $pipe } })
    if (-not $open) { return 'ended' }
    [Threading.Tasks.Task[]]$reads = foreach ($pipe in $open) {
        if (-not $pipe.Read) { $pipe.Read = $pipe.Stream.ReadAsync($pipe.Buffer, 0, $pipe.Buffer.Length) }
        $pipe.Read
    }
    if ([Threading.Tasks.Task]::WaitAny($reads, $milliseconds) -lt 0) { return 'quiet' }
    foreach ($pipe in $open) {
        if ($pipe.Read.IsCompleted) { lf_take_read $pipe }
    }
    'output'
}

function lf_take_read($pipe) {
    $count = $pipe.Read.Result
    $pipe.Read = $null
    # In Latin-1, a character is a byte.
    $text = $pipe.Held + $lf_latin1.GetString($pipe.Buffer, 0, $count)
    $end = if ($count -and $pipe.Mark) { lf_start_of_mark $text $pipe.Mark } else { $text.Length }
    if ($end) { lf_output $pipe.Name $lf_latin1.GetBytes($text) $end }
    $pipe.Held = $text.Substring($end)
    $pipe.HasEnded = $count -eq 0 -or $pipe.Held.Equals($pipe.Mark)
}

# Where the text ends in the mark or a first part of it, or else its length.
function lf_start_of_mark([string]$text, [string]$mark) {
    $start = $text.LastIndexOf([char]0)
    if ($start -ge 0 -and $mark.StartsWith($text.Substring($start), 'Ordinal')) { $start } else { $text.Length }
}

# With all that it has started. It may have just ended by itself.
function lf_kill_if_asked($process) {
    if ($lf.HasStopped -or -not (lf_must_stop)) { return }
    $lf.HasStopped = $true
    try {
        if ($PSVersionTable.PSEdition -eq 'Core') { $process.Kill($true) }
        else { $null = taskkill.exe /T /F /PID $process.Id 2>&1 }
    } catch { }
}
