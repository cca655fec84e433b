# All that goes on a command line, which cmd.exe limits. The rest is the first line of stdin.
# It must hold no quote of either kind.
$lf_stdin = [IO.StreamReader]::new([Console]::OpenStandardInput(), [Text.Encoding]::UTF8, $true, 65536)
. ([ScriptBlock]::Create([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($lf_stdin.ReadLine()))))
