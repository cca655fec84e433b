# Runs users' scripts, in a PowerShell of its own. Each line of stdin is one of `lf_hand_over`.
[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)
$ProgressPreference = 'SilentlyContinue'

# Takes `$?`, a line, and the names of a pipeline's commands. The status may be an earlier program's.
function lf_judge([bool]$has_passed, [int]$line) {
    Set-StrictMode -Off
    foreach ($name in $args) {
        $command = if ($name -is [Management.Automation.CommandInfo]) { $name } elseif ($name) { $ExecutionContext.InvokeCommand.GetCommand($name, 'All') }
        if ($command.ResolvedCommand) { $command = $command.ResolvedCommand }
        $may_have_exited = -not $name -or $command.CommandType -eq 'ExternalScript'
        if ($command.CommandType -eq 'Application' -or ($may_have_exited -and -not $has_passed)) {
            $failure = [Exception]::new("a program has ended with exit status $global:LASTEXITCODE")
            $failure.Data['lf_status'] = $global:LASTEXITCODE
            $failure.Data['lf_line'] = $line
            throw $failure
        }
    }
}

# The usual views quote the script and the target, and cut them where a secret is no longer recognised.
function lf_show_only_messages([string]$file) {
    if ($global:lf_has_own_view) { return }
    $global:lf_has_own_view = $true
    $entry = '<CustomEntry><CustomItem><ExpressionBinding><ScriptBlock>$_.ToString()</ScriptBlock></ExpressionBinding></CustomItem></CustomEntry>'
    $view = "<Name>landfall</Name><OutOfBand/><ViewSelectedBy><TypeName>System.Management.Automation.ErrorRecord</TypeName></ViewSelectedBy><CustomControl><CustomEntries>$entry</CustomEntries></CustomControl>"
    [IO.File]::WriteAllText($file, "<Configuration><ViewDefinitions><View>$view</View></ViewDefinitions></Configuration>")
    Update-FormatData -PrependPath $file
}

# These three set $lf_status.
function lf_run_script([string]$lf_script) {
    & $lf_script
    $global:lf_status = if ($?) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }
}

function lf_run_check([string]$lf_script, [bool]$lf_must_give_value) {
    $lf_values = & $lf_script
    $global:lf_status = if ($?) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }
    $lf_values
    if ($lf_status) { return }
    $value = $null
    foreach ($value in $lf_values) {
        if ($value -is [bool] -and -not $value) { $global:lf_status = 1 }
    }
    # The last one is a count of nothing.
    if ($value -is [int] -and $value -eq 0) { $global:lf_status = 1 }
    # A program answers by its status.
    if ($lf_must_give_value -and $null -eq $lf_values -and $null -eq $LASTEXITCODE) { $global:lf_status = 1 }
}

function lf_note_error($record, [string]$script) {
    $global:lf_status = $record.Exception.Data['lf_status']
    $global:lf_line = $record.Exception.Data['lf_line']
    if ($lf_status) { return }
    $global:lf_status = 1
    if ($record.InvocationInfo.ScriptName -eq $script) { $global:lf_line = $record.InvocationInfo.ScriptLineNumber }
    [Console]::Error.WriteLine($record.ToString())
}

function lf_run_job([string]$lf_script, [string]$lf_mode) {
    # A module sees only the global one.
    $global:ErrorActionPreference = if ($lf_mode -eq 'plain') { 'Continue' } else { 'Stop' }
    # Inside a `try`, some errors would end the script that otherwise do not.
    if ($lf_mode -eq 'plain') {
        lf_show_only_messages "$lf_script.ps1xml"
        return lf_run_script $lf_script
    }
    try {
        if ($lf_mode -eq 'errexit') { lf_run_script $lf_script } else { lf_run_check $lf_script ($lf_mode -eq 'search') }
    } catch {
        lf_note_error $_ $lf_script
    }
}

while ($lf_job = $lf_stdin.ReadLine()) {
    $lf_mark, $lf_script, $lf_folder, $lf_mode, $lf_environment = foreach ($lf_word in $lf_job.Split(' ')) {
        [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($lf_word))
    }
    $lf_old = @{}
    for ($lf_at = 0; $lf_at -lt $lf_environment.Count; $lf_at += 2) {
        $lf_old[$lf_environment[$lf_at]] = [Environment]::GetEnvironmentVariable($lf_environment[$lf_at])
        [Environment]::SetEnvironmentVariable($lf_environment[$lf_at], $lf_environment[$lf_at + 1])
    }
    Set-Location -LiteralPath $lf_folder
    [Environment]::CurrentDirectory = $lf_folder
    $global:LASTEXITCODE = $global:lf_status = $global:lf_line = $null
    # The %s of a `validate` stands for this.
    $lf_new = $env:lf_new

    # A stray `break` or `continue` goes to the nearest loop of any caller. Out-Default prints all of a table.
    do { lf_run_job $lf_script $lf_mode | Out-Default } while ($false)
    if ($null -eq $lf_status) {
        [Console]::Error.WriteLine('a `break` or `continue` outside any loop has ended the script; in ForEach-Object, use `return`')
        $global:lf_status = 1
    }
    [IO.File]::WriteAllText("$lf_script.end", "$lf_status $lf_line")
    if (-not $lf_mark) { break }

    foreach ($lf_name in $lf_old.Keys) {
        [Environment]::SetEnvironmentVariable($lf_name, $(if ($null -eq $lf_old[$lf_name]) { [NullString]::Value } else { $lf_old[$lf_name] }))
    }
    # Windows cannot remove a folder in which a process stands.
    [Environment]::CurrentDirectory = [IO.Path]::GetPathRoot($lf_folder)
    $Error.Clear()
    [Console]::Error.Write($lf_mark)
    [Console]::Out.Write($lf_mark)
}
