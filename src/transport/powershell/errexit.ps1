# Has `lf_judge`, in worker.ps1, look at the exit status after each pipeline that may run a program.

function lf_add_errexit($additions, $tree) {
    foreach ($pipeline in $tree.FindAll({ $args[0] -is [Management.Automation.Language.PipelineAst] }, $true)) {
        $names = @(foreach ($element in $pipeline.PipelineElements) { lf_name_to_judge $element })
        if (-not $names -or (lf_is_exempt $pipeline)) { continue }
        $line = $pipeline.Extent.StartLineNumber
        $judging = "; `$lf_ok = `$?; if (`$global:LASTEXITCODE) { lf_judge `$lf_ok $line $names }"
        if (lf_is $pipeline.Parent NamedBlock StatementBlock) { lf_surround $additions $pipeline '' $judging }
        else { lf_surround $additions $pipeline '$(' "$judging)" }
    }
}

# As code that gives it again. A name that cannot safely be worked out twice is left empty.
function lf_name_to_judge($element) {
    if (-not (lf_is $element Command) -or $element.GetCommandName() -in $lf_traceless_commands) { return }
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

# After the last of an `if`'s, it is the one that follows the `if`.
function lf_next_statement($statement) {
    $block = $statement.Parent
    if (-not (lf_is $block NamedBlock StatementBlock)) { return }
    $next = $block.Statements.IndexOf($statement) + 1
    if ($next -lt $block.Statements.Count) { return $block.Statements[$next] }
    if (lf_is $block.Parent IfStatement) { lf_next_statement $block.Parent }
}

# Once it has run a command of its own, the status is that command's.
function lf_starts_by_reading_status($statement) {
    if (-not $statement -or (lf_is $statement FunctionDefinition)) { return $false }
    $reading = $statement.Find({ $args[0].VariablePath.UserPath -in 'LASTEXITCODE', 'global:LASTEXITCODE', '?' }, $true)
    if (-not $reading) { return $false }
    $first_command = $statement.Find({ lf_is $args[0] Command }, $true)
    -not $first_command -or $first_command.Extent.EndOffset -gt $reading.Extent.StartOffset
}

# It is inside a string, or inside a block that a command may read as text, as `-Filter {...}` is.
function lf_is_data($pipeline) {
    for ($node = $pipeline; $node; $node = $node.Parent) {
        if (lf_is $node ExpandableStringExpression DataStatement) { return $true }
        if ((lf_is $node ScriptBlockExpression) -and (lf_is $node.Parent Command)) {
            $name = $node.Parent.GetCommandName()
            if ($name -and $name -notin 'ForEach-Object', 'foreach', '%') { return $true }
        }
    }
    $false
}
