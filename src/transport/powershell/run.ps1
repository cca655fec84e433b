# Runs users' commands in another process, where an `exit`, the environment or stdin cannot harm the loop.

# $mode is `errexit`, `plain` or `check`.
function lf_run([string]$shell, [string]$mode, [string]$text) {
    $working_folder = if ($lf.WorkingFolder) { lf_path $lf.WorkingFolder } else { $lf_home }
    if (-not [IO.Directory]::Exists($working_folder)) { throw "the folder $($lf.WorkingFolder) does not exist" }
    $folder = [IO.Path]::Combine($lf.Scratch, ".landfall-$([Guid]::NewGuid().ToString('N'))")
    lf_make_folder $folder
    try {
        if ($shell -eq 'cmd') {
            $script = [IO.Path]::Combine($folder, 'script.cmd')
            [IO.File]::WriteAllText($script, $text, $lf_utf8)
            $lf.Status = lf_run_program 'cmd' "/d /s /c `"`"$script`"`"" $working_folder $lf.Environment
        } else {
            $script = [IO.Path]::Combine($folder, 'script.ps1')
            $tree = lf_parse $text
            # Without a byte order mark, 5.1 reads a script as ANSI.
            [IO.File]::WriteAllText($script, (lf_with_status $text $tree $mode), [Text.Encoding]::UTF8)
            if ($mode -eq 'check' -and (lf_must_give_value $tree)) { $mode = 'search' }
            lf_hand_over $script @($working_folder, $mode) (lf_leaves_no_trace $tree)
        }
    } finally {
        # What the command has left running may hold a file open.
        try { [IO.Directory]::Delete($folder, $true) } catch { }
    }
}

# Has worker.ps1 run a script. With a mark to end its output, that then waits for the next.
function lf_hand_over([string]$script, [string[]]$settings, [bool]$keeps_worker) {
    if (-not $lf.Worker -or $lf.Worker.Process.HasExited) {
        # Under -EncodedCommand its errors would come as XML.
        $lf.Worker = lf_spawn 'powershell' "-NoProfile -NonInteractive -ExecutionPolicy Bypass -Command `"$lf_boot`"" $lf_home @{}
        $lf.Worker.Process.StandardInput.Write("$lf_worker`n")
    }
    $mark = if ($keeps_worker) { "`0$([Guid]::NewGuid())" } else { '' }
    $words = @($mark, $script) + $settings
    foreach ($name in $lf.Environment.Keys) { $words += $name, $lf.Environment[$name] }
    $encoded = foreach ($word in $words) { [Convert]::ToBase64String($lf_utf8.GetBytes($word)) }
    $lf.Worker.Process.StandardInput.Write("$($encoded -join ' ')`n")
    if ($keeps_worker) { lf_attend_to_mark $lf.Worker $mark } else { lf_attend_to_exit $lf.Worker }
    if ([IO.File]::Exists("$script.end")) {
        $status, $line = [IO.File]::ReadAllText("$script.end").Split(' ')
        $lf.Status = [int]$status
        if ($line) { $lf.Line = [int]$line }
    }
    # The script may have ended the process, or have set its status through $host.
    if ($lf.Status -eq 0 -and $lf.Worker.Process.HasExited) { $lf.Status = $lf.Worker.Process.ExitCode }
}

# Takes the path of `creates`, and then the arguments of lf_run if there is an `unless`.
function lf_guard([string]$creates) {
    if ($creates -and (lf_exists (lf_path $creates))) { return }
    if ($args) { lf_run @args } else { $lf.Status = 1 }
}

function lf_boot_id {
    lf_print (Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().Ticks
}
