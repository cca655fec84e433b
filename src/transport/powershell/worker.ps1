# Runs users' scripts, in a PowerShell of its own. Each line of stdin is one of `lf_hand_over`.
[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)
$ProgressPreference = 'SilentlyContinue'
$lf_usual_view = $ErrorView

# Sets $lf_status. Out-Default has all of a table printed by then.
function lf_run_script([string]$lf_script, [string]$lf_mode) {
    # Inside a `try`, some errors would end the script that otherwise do not.
    if ($lf_mode -eq 'plain') {
        & $lf_script | Out-Default
        $lf_has_passed = $?
    } else {
        $ErrorActionPreference = 'Stop'
        try {
            if ($lf_mode -eq 'check') { $lf_values = & $lf_script } else { & $lf_script | Out-Default }
            $lf_has_passed = $?
        } catch {
            if ($_.InvocationInfo.ScriptName -eq $lf_script) { $global:lf_failed_line = $_.InvocationInfo.ScriptLineNumber }
            [Console]::Error.WriteLine($_.ToString())
            $global:LASTEXITCODE = 1
        }
    }
    $lf_last_value = $null
    if ($null -ne $lf_values) {
        $lf_values | Out-Default
        $lf_last_value = @($lf_values)[-1]
    }
    if (-not $lf_has_passed -and $LASTEXITCODE) { $global:lf_status = $LASTEXITCODE }
    elseif (-not $lf_has_passed) { $global:lf_status = 1 }
    elseif ($lf_last_value -is [bool] -and -not $lf_last_value) { $global:lf_status = 1 }
    else { $global:lf_status = 0 }
}

while ($lf_job = $lf_stdin.ReadLine()) {
    $lf_mark, $lf_script, $lf_folder, $lf_mode, $lf_is_discreet, $lf_environment = foreach ($lf_word in $lf_job.Split(' ')) {
        [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($lf_word))
    }
    $lf_old = @{}
    for ($lf_at = 0; $lf_at -lt $lf_environment.Count; $lf_at += 2) {
        $lf_old[$lf_environment[$lf_at]] = [Environment]::GetEnvironmentVariable($lf_environment[$lf_at])
        [Environment]::SetEnvironmentVariable($lf_environment[$lf_at], $lf_environment[$lf_at + 1])
    }
    Set-Location -LiteralPath $lf_folder
    [Environment]::CurrentDirectory = $lf_folder
    # The other views quote the script, and cut it short where a secret would no longer be recognised.
    $global:ErrorView = if ($lf_is_discreet) { 'CategoryView' } else { $lf_usual_view }
    $global:LASTEXITCODE = $global:lf_failed_line = $null
    # The %s of a `validate` stands for this.
    $lf_new = $env:lf_new

    lf_run_script $lf_script $lf_mode
    [IO.File]::WriteAllText("$lf_script.end", "$lf_status $lf_failed_line")
    if (-not $lf_mark) { exit $lf_status }

    foreach ($lf_name in $lf_old.Keys) {
        [Environment]::SetEnvironmentVariable($lf_name, $(if ($null -eq $lf_old[$lf_name]) { [NullString]::Value } else { $lf_old[$lf_name] }))
    }
    # Windows cannot remove a folder in which a process stands.
    [Environment]::CurrentDirectory = [IO.Path]::GetPathRoot($lf_folder)
    $Error.Clear()
    [Console]::Error.Write($lf_mark)
    [Console]::Out.Write($lf_mark)
}
