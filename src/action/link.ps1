# For each path prints `l` for a link, `c` for a folder with content, or `-`. Then come the targets.
function link_ask {
    $letters = ''
    $targets = ''
    foreach ($path in $args) {
        if ($target = lf_link_target $path) {
            $letters += 'l'
            $targets += "$(with_slashes $target)`0"
        } elseif (has_content $path) { $letters += 'c' } else { $letters += '-' }
    }
    lf_print "$letters`n$targets"
}

# Windows must know whether it leads to a file or a folder, and cannot rename over a folder's link.
function link_make([string]$path, [string]$target) {
    if (-not (lf_is_there $target)) { throw "$target does not exist, and on Windows a link's target must" }
    $new = lf_name_for_new $path
    $null = New-Item -ItemType SymbolicLink -Path $new -Value ([IO.Path]::GetFullPath($target))
    try { if (lf_is_there $path) { lf_remove_one $path } } catch { lf_remove_one $new; throw }
    if ([IO.Directory]::Exists($new)) { [IO.Directory]::Move($new, $path) } else { [IO.File]::Move($new, $path) }
}

function link_remove([string]$path) {
    if (lf_link_target $path) { lf_remove_one $path }
}
