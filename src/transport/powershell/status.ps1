# Makes a script's exit status say whether it has failed. By itself PowerShell 5.1 passes over a
# program that fails, and takes `False` for success. What is added keeps every line's number.
$lf_exit_if_failed = '; if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }'

function lf_parse([string]$text) {
    $tokens = $null; $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$tokens, [ref]$errors)
    if ($errors) {
        $lf.Line = $errors[0].Extent.StartLineNumber
        throw "line $($lf.Line) is not valid PowerShell: $($errors[0].Message)"
    }
    $tree
}

# Takes the kinds of node without their `Ast`.
function lf_is($node) {
    $node -and ($node.GetType().Name -replace 'Ast$') -in $args
}

function lf_with_status([string]$text, $tree, [string]$mode) {
    $additions = [Collections.Generic.SortedDictionary[int, string]]::new()
    $endings = @(lf_endings (lf_last_statement $tree))
    $conditions = @($endings.Where({ $mode -eq 'check' -and (lf_is_condition $_) }))
    foreach ($condition in $conditions) { lf_surround $additions $condition '$($lf_found = @(' '); $lf_found; [bool]$lf_found)' }
    if ($mode -ne 'plain') { lf_add_errexit $additions $tree }
    foreach ($ending in $endings) {
        if ($mode -eq 'errexit' -or $ending -in $conditions -or (lf_is $ending.Parent ReturnStatement)) { continue }
        $is_excused = $mode -eq 'plain' -and $ending.Extent.Text -match '-(ErrorAction|EA)\W+(SilentlyContinue|Ignore|0)\b'
        if (-not $is_excused) { lf_surround $additions $ending '' $lf_exit_if_failed }
    }

    $text += "`n"
    $script = [Text.StringBuilder]::new()
    $copied = 0
    foreach ($addition in $additions.GetEnumerator()) {
        $null = $script.Append($text.Substring($copied, $addition.Key - $copied)).Append($addition.Value)
        $copied = $addition.Key
    }
    $script.Append($text.Substring($copied)).ToString()
}

# What is added later goes inside.
function lf_surround($additions, $node, [string]$before, [string]$after) {
    $additions[$node.Extent.StartOffset] = "$($additions[$node.Extent.StartOffset])$before"
    $end = $node.Extent.EndOffset
    # After `--%` the rest of the line would go to the program, so it starts the next.
    if ($node.Extent.Text.Contains('--%') -and $node.Find({ $args[0].Value -eq '--%' -and $args[0].Parent.Extent.EndOffset -eq $end }, $false)) {
        $end += $node.Extent.EndScriptPosition.Line.TrimEnd("`n").Length - $node.Extent.EndColumnNumber + 2
        $after += ';'
    }
    $additions[$end] = "$after$($additions[$end])"
}

function lf_last_statement($tree) {
    foreach ($block in $tree.EndBlock, $tree.ProcessBlock) {
        if ($block.Statements) { return $block.Statements[$block.Statements.Count - 1] }
    }
}

# The pipelines and assignments with which a statement may end.
function lf_endings($statement) {
    if (lf_is $statement Pipeline AssignmentStatement) { return $statement }
    if (lf_is $statement ReturnStatement) { return lf_endings $statement.Pipeline }
    if (lf_is $statement IfStatement) { $blocks = @($statement.Clauses.Item2) + $statement.ElseClause }
    elseif (lf_is $statement TryStatement) { $blocks = @($statement.Body) + $statement.CatchClauses.Body }
    else { return }
    foreach ($block in $blocks) {
        if ($block.Statements) { lf_endings $block.Statements[$block.Statements.Count - 1] }
    }
}

# An expression, or a search: what it gives must be true, whatever else has been printed.
function lf_is_condition($statement) {
    if (-not (lf_is $statement Pipeline) -or (lf_discards_output $statement)) { return $false }
    foreach ($element in $statement.PipelineElements) {
        if ((lf_is $element Command) -and $element.GetCommandName() -in 'Where-Object', 'where', '?', 'Select-String', 'sls') { return $true }
    }
    $statement.PipelineElements.Count -eq 1 -and (lf_is $statement.PipelineElements[0] CommandExpression)
}

function lf_discards_output($statement) {
    (lf_is $statement AssignmentStatement) -or $statement.Extent.Text -match '^\[void\]|(\bOut-Null|(?<!\d)>\s*\$null)$'
}

# Whether a check that gives nothing has found nothing. It may instead have no complaint to make.
function lf_must_give_value($tree) {
    $complaint = $tree.Find({ lf_is $args[0] ExitStatement ThrowStatement }, $true)
    -not $complaint -and -not (lf_discards_output (lf_last_statement $tree))
}
