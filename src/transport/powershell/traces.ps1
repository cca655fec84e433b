# Tells which scripts leave no trace in the PowerShell that runs them, so that it can run the next.
# Starting one takes longer than most scripts do. What is not listed here counts as a trace.

$lf_traceless_commands = -split @'
Add-Content Clear-Content Get-Content Set-Content Out-File Get-FileHash Get-Acl Set-Acl
Get-ChildItem Get-Item Copy-Item Move-Item New-Item Remove-Item Rename-Item Set-Item
Get-ItemProperty Get-ItemPropertyValue New-ItemProperty Remove-ItemProperty Set-ItemProperty
Test-Path Join-Path Split-Path Resolve-Path Get-Location Set-Location
Get-Service Set-Service Start-Service Stop-Service Restart-Service Get-Process Get-Date Start-Sleep
ForEach-Object Where-Object Select-Object Sort-Object Measure-Object Compare-Object Select-String
ConvertFrom-Json ConvertTo-Json Out-String Out-Null Write-Output Write-Host Write-Error Write-Warning
echo cd dir mkdir rm cp mv cat ls sleep foreach where select % ?
'@

function lf_leaves_no_trace($tree) {
    # These drives, scopes and variables are the process's own.
    $shared = '(?<!\$)\benv:|\b(alias|function|variable|global|script):|\$(host|ExecutionContext|input)\b|#requires'
    $tree.Extent.Text -notmatch $shared -and -not $tree.Find({ lf_is_trace $args[0] }, $true)
}

function lf_is_trace($node) {
    switch ($node.GetType().Name) {
        'CommandAst' { $node.GetCommandName() -notin $lf_traceless_commands }
        'AssignmentStatementAst' { $node.Left.Extent.Text -notmatch '^(\[\w+\])?\$\w+$' }
        'UnaryExpressionAst' { $node.TokenKind -match 'PlusPlus|MinusMinus' -and $node.Child.Extent.Text -notmatch '^\$\w+$' }
        # A method of text can hold no file open.
        'InvokeMemberExpressionAst' { $node.Member.Extent.Text -notmatch '^(Trim\w*|Split|Replace|Contains|StartsWith|EndsWith|Substring|To(Lower|Upper|String))$' }
        'TypeDefinitionAst' { $true }
        'UsingStatementAst' { $true }
    }
}
