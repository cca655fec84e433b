# The loop that serves requests. Like every .ps1 file here, it keeps to Windows PowerShell 5.1.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$lf_utf8 = [Text.UTF8Encoding]::new($false)
$lf_stdout = [Console]::OpenStandardOutput()
$lf_home = if ($env:USERPROFILE) { $env:USERPROFILE } else { $HOME }
$lf = @{
    # Lines that have come while a command ran, and the read that is under way.
    Waiting = [Collections.Generic.Queue[string]]::new(); Reading = $null; IsClosed = $false
    # As lf_setting has left them. lf_begin adds what belongs to one request.
    Environment = @{}; WorkingFolder = ''
    # Where scripts go, and a PowerShell that waits for the next.
    Scratch = ''; Worker = $null
}

function lf_say([string]$words) {
    $bytes = $lf_utf8.GetBytes("landfall: $words`n")
    $lf_stdout.Write($bytes, 0, $bytes.Length)
    $lf_stdout.Flush()
}

# $stream is `out` or `err`.
function lf_output([string]$stream, [byte[]]$bytes, [int]$count) {
    lf_say "$stream $([Convert]::ToBase64String($bytes, 0, $count))"
}

function lf_print([string]$text, [string]$stream = 'out') {
    $bytes = $lf_utf8.GetBytes($text)
    lf_output $stream $bytes $bytes.Length
}

# .NET knows neither PowerShell's drives nor its current folder.
function lf_path([string]$path) {
    if ($path -match '^[A-Z]:$') { $path += '/' }
    try {
        $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($path)
    } catch [Management.Automation.DriveNotFoundException] {
        # An earlier step may be what makes it.
        $path
    }
}

# Takes the folder for scripts, if the user has chosen one.
function lf_start([string]$scratch) {
    Set-Location -LiteralPath $lf_home
    $lf.Scratch = if ($scratch) { lf_path $scratch } else { [IO.Path]::GetTempPath() }
}

# Takes a working folder, and the names and values of an environment. They hold until the next.
function lf_setting([string]$folder) {
    $lf.WorkingFolder = $folder
    $lf.Environment = @{}
    for ($at = 0; $at -lt $args.Count; $at += 2) { $lf.Environment[$args[$at]] = $args[$at + 1] }
}

function lf_item([string]$index) {
    $lf.Item = $index
}

function lf_take($line) {
    if ($null -eq $line) { $lf.IsClosed = $true }
    if ($null -eq $line -or $line -eq 'kill') { $lf.MustStop = $true } else { $lf.Waiting.Enqueue($line) }
}

# Whether landfall has asked for that, or has gone. Whatever takes long must keep asking.
function lf_must_stop {
    while (-not $lf.IsClosed) {
        if (-not $lf.Reading) { $lf.Reading = $lf_stdin.ReadLineAsync() }
        if (-not $lf.Reading.IsCompleted) { break }
        lf_take $lf.Reading.Result
        $lf.Reading = $null
    }
    $lf.MustStop
}

function lf_heed_stop {
    if (lf_must_stop) {
        $lf.HasStopped = $true
        throw 'stopped'
    }
}

function lf_next_line {
    while ($lf.Waiting.Count -eq 0 -and -not $lf.IsClosed) {
        if ($lf.Reading) { lf_take $lf.Reading.Result } else { lf_take $lf_stdin.ReadLine() }
        $lf.Reading = $null
    }
    if ($lf.Waiting.Count) { $lf.Waiting.Dequeue() }
}

# Takes a function's name and its arguments. Each is base64, after `t` for text or `p` for a path.
function lf_call([string]$line) {
    $words = $line.Split(' ')
    $arguments = [object[]]::new($words.Count - 1)
    for ($at = 1; $at -lt $words.Count; $at++) {
        $text = $lf_utf8.GetString([Convert]::FromBase64String($words[$at].Substring(1)))
        $arguments[$at - 1] = if ($words[$at][0] -eq 'p') { lf_path $text } else { $text }
    }
    $null = & $words[0] @arguments
}

# After a failure, the rest of a request is passed over.
function lf_try([string]$function, [string]$words) {
    if ($lf.Status -ne 0) { return }
    try {
        if ($lf.MustStop) { lf_heed_stop }
        & $function $words
    } catch {
        if (-not $lf.HasStopped) { lf_print "$($_.Exception.GetBaseException().Message)`n" 'err' }
        $lf.Status = 1
    }
}

function lf_begin {
    $lf.Status = 0
    $lf.Item = '-'
    $lf.Line = '-'
    $lf.MustStop = $false
    $lf.HasStopped = $false
}

function lf_end {
    lf_discard
    lf_setting ''
    $how = if ($lf.HasStopped) { 'stopped' } else { 'exited' }
    lf_say "end $how $($lf.Status) $($lf.Item) $($lf.Line)"
}

# It is dot-sourced, so that what a request defines lasts.
$lf_serve = {
    while ($lf_line = lf_next_line) {
        $lf_verb, $lf_rest = $lf_line.Split([char[]]' ', 2)
        switch ($lf_verb) {
            'begin' { lf_begin }
            'define' { . ([ScriptBlock]::Create($lf_utf8.GetString([Convert]::FromBase64String($lf_rest)))) }
            'do' { lf_try 'lf_call' $lf_rest }
            'data' { lf_try 'lf_append' $lf_rest }
            'ask' {
                lf_try 'lf_call' $lf_rest
                lf_say "reply $($lf.Status)"
                if (-not $lf.HasStopped) { $lf.Status = 0 }
            }
            'end' { lf_end }
        }
    }
    lf_discard
}
