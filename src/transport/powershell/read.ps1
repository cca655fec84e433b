# Describes and reads files.

function lf_hash([string]$path) {
    $file = lf_open_to_read $path
    try { $sum = [Security.Cryptography.SHA256]::Create().ComputeHash($file) } finally { $file.Dispose() }
    [BitConverter]::ToString($sum).Replace('-', '').ToLowerInvariant()
}

# Another program may be writing it, as a log.
function lf_open_to_read([string]$path) {
    [IO.File]::Open($path, 'Open', 'Read', 'ReadWrite, Delete')
}

# Whether anything is there, even a link to nothing.
function lf_is_there([string]$path) {
    [int][IO.FileInfo]::new($path).Attributes -ne -1
}

# Whether it leads to a file or a folder.
function lf_exists([string]$path) {
    $real = lf_follow $path
    [IO.File]::Exists($real) -or [IO.Directory]::Exists($real)
}

# The full path that a symlink or a junction holds. Not every reparse point is one of those.
function lf_link_target([string]$path) {
    if (-not (lf_is_there $path) -or -not [IO.File]::GetAttributes($path).HasFlag([IO.FileAttributes]::ReparsePoint)) { return }
    $item = Get-Item -LiteralPath $path -Force
    if ($item.LinkType -notin 'SymbolicLink', 'Junction') { return }
    $target = @($item.Target)[0] -replace '^\\[\\?]\?\\'
    # A mounted volume shows as a junction.
    if ($target -like 'Volume{*') { return }
    [IO.Path]::GetFullPath([IO.Path]::Combine([IO.Path]::GetDirectoryName($path), $target))
}

# Where a path leads, if it is a link.
function lf_follow([string]$path) {
    for ($hops = 0; $hops -lt 40; $hops++) {
        $target = lf_link_target $path
        if (-not $target) { return $path }
        $path = $target
    }
    throw "$path is a link that leads back to itself"
}

# Gives KIND LINK SIZE HASH.
function lf_describe([string]$path, [string]$wants_hash) {
    try {
        $real = lf_follow $path
    } catch {
        if ($_.Exception.GetBaseException() -is [UnauthorizedAccessException]) { return 'hidden - 0 -' }
        return 'missing link 0 -'
    }
    $link = if ($real -ceq $path) { '-' } else { 'link' }
    if ([IO.Directory]::Exists($real)) { return "folder $link 0 -" }
    if (-not [IO.File]::Exists($real)) { return "missing $link 0 -" }
    $size = [IO.FileInfo]::new($real).Length
    if (-not $wants_hash) { return "file $link $size -" }
    try { "file $link $size $(lf_hash $real)" } catch { "unreadable $link $size -" }
}

# Takes pairs of a path and whether its hash is wanted.
function lf_probe {
    $lines = for ($at = 0; $at -lt $args.Count; $at += 2) { lf_describe $args[$at] $args[$at + 1] }
    lf_print ($lines -join "`n")
}

function lf_read([string]$path, [long]$limit) {
    $file = lf_open_to_read $path
    try { $null = lf_send $file $limit } finally { $file.Dispose() }
}

# Returns how many bytes there were.
function lf_send($file, [long]$limit) {
    $buffer = [byte[]]::new(49152)
    for ([long]$sent = 0; $sent -lt $limit; $sent += $count) {
        lf_heed_stop
        $count = $file.Read($buffer, 0, [Math]::Min([long]$buffer.Length, $limit - $sent))
        if (-not $count) { break }
        lf_output 'out' $buffer $count
    }
    $sent
}
