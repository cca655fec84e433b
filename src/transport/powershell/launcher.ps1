# Starts script.ps1 beside it, in the process that `lf_run` has made for that.
param([string]$lf_mode, [string]$lf_is_discreet)
[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)
$ProgressPreference = 'SilentlyContinue'
# The other views quote the script, and cut it short where a secret would no longer be recognised.
if ($lf_is_discreet) { $global:ErrorView = 'CategoryView' }
$lf_script = [IO.Path]::Combine($PSScriptRoot, 'script.ps1')
$lf_new = $env:lf_new

function lf_fail($status) {
    if ($global:lf_failed_line) { [IO.File]::WriteAllText("$PSScriptRoot/line", $global:lf_failed_line) }
    if ($status) { exit $status }
    exit 1
}

# Inside a `try`, some errors would end the script that otherwise do not.
if ($lf_mode -eq 'plain') {
    & $lf_script
    if (-not $?) { lf_fail $LASTEXITCODE }
    return
}

$ErrorActionPreference = 'Stop'
try {
    if ($lf_mode -eq 'check') { $lf_values = & $lf_script } else { & $lf_script }
    $lf_has_passed = $?
} catch {
    if ($_.InvocationInfo.ScriptName -eq $lf_script) { $global:lf_failed_line = $_.InvocationInfo.ScriptLineNumber }
    [Console]::Error.WriteLine($_.ToString())
    lf_fail 1
}
if ($lf_mode -eq 'check') { $lf_values }
if (-not $lf_has_passed) { lf_fail $LASTEXITCODE }
foreach ($lf_value in $lf_values) { $lf_is_false = $lf_value -is [bool] -and -not $lf_value }
if ($lf_is_false) { lf_fail 1 }
