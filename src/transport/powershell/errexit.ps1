# Has `lf_judge`, in worker.ps1, look at the exit status after each pipeline that may run a program.
$lf_cmdlet_name = '^(Add|Convert\w*|Copy|Disable|Enable|Export|Format|Get|Import|Invoke|Join|Move|New|Out|Register|Remove|Restart|Select|Set|Start|Stop|Test|Write)-\w+$'

function lf_add_errexit($additions, $tree) {
    foreach ($pipeline in $tree.FindAll({ $args[0] -is [Management.Automation.Language.PipelineAst] }, $true)) {
        $names = @(foreach ($element in $pipeline.PipelineElements) { lf_name_to_judge $element })
        if (-not $names -or (lf_is_exempt $pipeline)) { continue }
        $line = $pipeline.Extent.StartLineNumber
        $judging = "; `$lf_ok = `$?; if (`$global:LASTEXITCODE) { lf_judge `$lf_ok $line $names }"
        if (lf_is $pipeline.Parent NamedBlock StatementBlock) {
            lf_surround $additions $pipeline '' $judging
        } elseif (lf_is $pipeline.Parent ReturnStatement) {
            # A `$(...)` would unroll a collection that it returns.
            lf_surround $additions $pipeline.Parent 'try { ' " } finally { $judging }"
        } else {
            lf_surround $additions $pipeline '$(' "$judging)"
        }
    }
}

# As code that gives it again. A name that cannot safely be worked out twice is left empty.
function lf_name_to_judge($element) {
    if ($element -isnot [Management.Automation.Language.CommandAst]) { return }
    if ($element.GetCommandName() -match $lf_cmdlet_name -or $element.GetCommandName() -in $lf_traceless_commands) { return }
    $name = $element.CommandElements[0]
    if (lf_is $name StringConstantExpression) {
        return "'$([Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($name.Value))'"
    }
    if ((lf_is $name VariableExpression) -or $name.Extent.Text -match '^"[^(\n]*"$') { $name.Extent.Text } else { "''" }
}

function lf_is_exempt($pipeline) {
    $statement = $pipeline
    while ($statement.Parent -and -not (lf_is $statement.Parent NamedBlock StatementBlock)) {
        $is_condition = lf_is $statement.Parent IfStatement SwitchStatement WhileStatement DoWhileStatement DoUntilStatement ForStatement PipelineChain
        if ($is_condition) { return $true }
        $statement = $statement.Parent
    }
    (lf_is_data $pipeline) -or (lf_starts_by_reading_status (lf_next_statement $statement))
}

# After the last of an `if`'s or a `try`'s, it is the one that follows that.
function lf_next_statement($statement) {
    $block = $statement.Parent
    if (-not (lf_is $block NamedBlock StatementBlock)) { return }
    $next = $block.Statements.IndexOf($statement) + 1
    if ($next -lt $block.Statements.Count) { return $block.Statements[$next] }
    if (lf_is $block.Parent IfStatement TryStatement SwitchStatement) { lf_next_statement $block.Parent }
}

# Once it has run a command of its own, the status is that command's.
function lf_starts_by_reading_status($statement) {
    if (-not $statement -or (lf_is $statement FunctionDefinition)) { return $false }
    if ($statement.Extent.Text -notmatch 'LASTEXITCODE|\$\?') { return $false }
    if (lf_is $statement IfStatement) { $statement = $statement.Clauses[0].Item1 }
    $reading = $statement.Find({ $args[0].VariablePath.UserPath -in 'LASTEXITCODE', 'global:LASTEXITCODE', '?' }, $true)
    if (-not $reading) { return $false }
    $first_command = $statement.Find({ lf_is $args[0] Command }, $true)
    -not $first_command -or $first_command.Extent.EndOffset -gt $reading.Extent.StartOffset
}

# It is inside a string, or inside a block that may be read as text or sent elsewhere, as a `-Filter` is.
function lf_is_data($pipeline) {
    for ($node = $pipeline; $node; $node = $node.Parent) {
        switch ($node.GetType().Name) {
            'ExpandableStringExpressionAst' { return $true }
            'DataStatementAst' { return $true }
            'ScriptBlockExpressionAst' { if (-not (lf_is_run_in_place $node)) { return $true } }
        }
    }
    $false
}

function lf_is_run_in_place($block) {
    $command = $block.Parent
    if (-not (lf_is $command Command)) { return $false }
    $command.CommandElements[0] -eq $block -or $command.GetCommandName() -in 'ForEach-Object', 'foreach', '%'
}
