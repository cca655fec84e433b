# Makes a script's exit status say whether it has failed. By itself PowerShell 5.1 passes over a
# program that fails, and takes `False` for success. What is added keeps every line's number.
$lf_is_command = { $args[0] -is [Management.Automation.Language.CommandAst] }

function lf_parse([string]$text) {
    $tokens = $null; $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$tokens, [ref]$errors)
    if ($errors) {
        $lf.Line = $errors[0].Extent.StartLineNumber
        throw "line $($lf.Line) is not valid PowerShell: $($errors[0].Message)"
    }
    $tree
}

function lf_with_status([string]$text, $tree, [string]$mode) {
    if ($mode -eq 'errexit') { return lf_with_errexit $text $tree }
    if (-not $tree.EndBlock -or -not $tree.EndBlock.Statements) { return $text }

    $last = $tree.EndBlock.Statements[$tree.EndBlock.Statements.Count - 1]
    $code = $last.Extent.Text
    if ($mode -eq 'check' -and (lf_is_condition $last)) {
        $code = "[bool]($code)"
    } elseif ($mode -eq 'plain' -and $code -match '\b(SilentlyContinue|Ignore)\b') {
        $code += lf_exit_if_program_failed $last
    } else {
        $code += '; if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }'
    }
    $text.Substring(0, $last.Extent.StartOffset) + $code + $text.Substring($last.Extent.EndOffset)
}

# An expression, or a search: to give nothing is then to be false.
function lf_is_condition($statement) {
    if ($statement -isnot [Management.Automation.Language.PipelineAst]) { return $false }
    $last = $statement.PipelineElements[$statement.PipelineElements.Count - 1]
    if ($last -is [Management.Automation.Language.CommandExpressionAst]) { return $true }
    $last.GetCommandName() -in 'Where-Object', 'where', '?', 'Select-String', 'sls'
}

function lf_with_errexit([string]$text, $tree) {
    $after = [Collections.Generic.SortedDictionary[int, string]]::new()
    foreach ($command in $tree.FindAll($lf_is_command, $true)) {
        $statement = $command.Parent
        while ($statement.Parent -is [Management.Automation.Language.PipelineBaseAst]) { $statement = $statement.Parent }
        if (lf_is_unjudged $statement) { $after[$statement.Extent.EndOffset] = lf_exit_if_program_failed $statement }
    }
    $guarded = [Text.StringBuilder]::new()
    $copied = 0
    foreach ($entry in $after.GetEnumerator()) {
        $null = $guarded.Append($text.Substring($copied, $entry.Key - $copied)).Append($entry.Value)
        $copied = $entry.Key
    }
    $guarded.Append($text.Substring($copied)).ToString()
}

function lf_exit_if_program_failed($statement) {
    '; if (-not $? -and $LASTEXITCODE) { $global:lf_failed_line = ' + $statement.Extent.StartLineNumber + '; exit $LASTEXITCODE }'
}

# Whether it is a statement of its own, whose status the next one does not look at.
function lf_is_unjudged($statement) {
    $block = $statement.Parent
    $is_in_block = $block -is [Management.Automation.Language.NamedBlockAst] -or $block -is [Management.Automation.Language.StatementBlockAst]
    if (-not $is_in_block -or (lf_is_data $statement)) { return $false }
    $next = $block.Statements.IndexOf($statement) + 1
    $next -eq $block.Statements.Count -or -not (lf_starts_by_reading_status $block.Statements[$next])
}

# Once it has run a command of its own, the status is that command's.
function lf_starts_by_reading_status($statement) {
    if ($statement -is [Management.Automation.Language.FunctionDefinitionAst]) { return $false }
    $is_status = { $args[0] -is [Management.Automation.Language.VariableExpressionAst] -and $args[0].VariablePath.UserPath -in 'LASTEXITCODE', 'global:LASTEXITCODE', '?' }
    $reading = $statement.Find($is_status, $true)
    if (-not $reading) { return $false }
    $first_command = $statement.Find($lf_is_command, $true)
    -not $first_command -or $first_command.Extent.EndOffset -gt $reading.Extent.StartOffset
}

# It is inside a string, or inside a block that a command may read as text, as `-Filter {...}` is.
function lf_is_data($statement) {
    for ($node = $statement; $node; $node = $node.Parent) {
        if ($node -is [Management.Automation.Language.ExpandableStringExpressionAst]) { return $true }
        if ($node -is [Management.Automation.Language.DataStatementAst]) { return $true }
        $command = $node.Parent
        if ($node -is [Management.Automation.Language.ScriptBlockExpressionAst] -and $command -is [Management.Automation.Language.CommandAst]) {
            $name = $command.GetCommandName()
            if ($name -and $name -notin 'ForEach-Object', 'foreach', '%') { return $true }
        }
    }
    $false
}
