# The first three arguments are the destination, the name of its list, and an owner, which is empty.

function unpack_is_whole([string]$root, [string]$list) {
    foreach ($entry in unpacked_entries $list) {
        $path = [IO.Path]::Combine($root, $entry.Name)
        if ($entry.Hash -eq 'folder') { $is_whole = [IO.Directory]::Exists($path) }
        else { $is_whole = [IO.File]::Exists($path) -and (lf_hash $path) -eq $entry.Hash }
        if (-not $is_whole) { return $false }
    }
    $true
}

function unpack_ask([string]$root, [string]$list) {
    if (-not [IO.File]::Exists("$root/$list")) { lf_print 'missing' }
    elseif (unpack_is_whole $root "$root/$list") { lf_print 'whole' }
    else { lf_print 'drifted' }
}

function unpack_prepare([string]$root) {
    lf_make_folder $root
}

# Neither .NET nor tar writes outside the folder.
function unpack_extract([string]$archive, [string]$folder) {
    $file = lf_open_to_read $archive
    try { $is_zip = $file.ReadByte() -eq 0x50 -and $file.ReadByte() -eq 0x4b } finally { $file.Dispose() }
    lf_make_folder $folder
    if ($is_zip) {
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, $folder)
    } elseif (-not (Get-Command tar.exe -ErrorAction Ignore)) {
        throw 'the host lacks tar.exe, which an archive other than zip needs'
    } elseif ((lf_run_program 'tar.exe' "-xf `"$archive`"" $folder @{}) -ne 0) {
        throw 'the archive could not be unpacked'
    }
}

# Gives each entry in a folder, parents first, with its name after $strip folders are dropped.
function unpack_walk([string]$folder, [int]$strip, [string]$prefix) {
    foreach ($path in [IO.Directory]::GetFileSystemEntries($folder)) {
        if (lf_link_target $path) { throw 'the archive holds a link, which is not unpacked on Windows' }
        $is_folder = [IO.Directory]::Exists($path)
        if ($strip -gt 0) {
            if ($is_folder) { unpack_walk $path ($strip - 1) '' }
            continue
        }
        $name = $prefix + [IO.Path]::GetFileName($path)
        @{ Path = $path; Name = $name; IsFolder = $is_folder }
        if ($is_folder) { unpack_walk $path 0 "$name/" }
    }
}

function unpack_refuse_misfit($entry, [string]$root) {
    $to = [IO.Path]::Combine($root, $entry.Name)
    if (-not (lf_is_there $to)) { return }
    if (-not $entry.IsFolder) {
        if ([IO.Directory]::Exists($to) -and -not (lf_link_target $to)) { throw "$to is a folder on the host, and not in the archive" }
    } elseif (-not [IO.Directory]::Exists($to)) {
        throw "$to is a folder in the archive, and not on the host"
    } elseif (-not "$(comparable (real_path $to))/".StartsWith("$(comparable (real_path $root))/")) {
        throw "$to is a link that leads out of the destination"
    }
}

# The URL is empty where the archive was uploaded.
function unpack([string]$root, [string]$list, [string]$owner, [int]$strip, [string]$url, [string]$holds_secret, [string]$sum) {
    with_scratch $root {
        param($scratch)
        if ($url) { fetch $url $sum "$scratch/archive" } else { [IO.File]::Move("$root/$list.archive", "$scratch/archive") }
        unpack_extract "$scratch/archive" "$scratch/all"
        $entries = @(unpack_walk "$scratch/all" $strip '')
        if (-not $entries) { throw "the archive has nothing in it, after stripping $strip folders" }
        foreach ($entry in $entries) { unpack_refuse_misfit $entry $root }
        [string[]]$lines = foreach ($entry in $entries) {
            $to = [IO.Path]::Combine($root, $entry.Name)
            if ($entry.IsFolder) {
                lf_make_folder $to
                "folder $($entry.Name)"
            } else {
                "$(lf_hash $entry.Path) $($entry.Name)"
                lf_replace $entry.Path $to
            }
        }
        # The lists of archives that this one has replaced.
        foreach ($old in unpacked_lists $root) {
            if (-not (unpack_is_whole $root $old)) { [IO.File]::Delete($old) }
        }
        [IO.File]::WriteAllLines("$scratch/list", $lines)
        lf_replace "$scratch/list" "$root/$list"
    }
}
