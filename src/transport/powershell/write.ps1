# Writes files under a temporary name, and puts them in place only when they are whole.
$lf_staged = [Collections.Generic.List[hashtable]]::new()

function lf_expect_nothing([string]$path) {
    if (lf_is_there $path) { $lf.Status = 'exists' }
}

function lf_make_folder([string]$path) {
    if (-not [IO.Directory]::Exists([IO.Path]::GetPathRoot($path))) { throw "the drive of $path does not exist" }
    $null = [IO.Directory]::CreateDirectory($path)
}

# Gives a free name beside a path. It ends as that does, by which a validator may tell its format.
function lf_name_for_new([string]$path) {
    $folder = [IO.Path]::GetDirectoryName($path)
    lf_make_folder $folder
    $name = [IO.Path]::GetFileName($path)
    if ($lf_utf8.GetByteCount($name) -gt 200) { $name = "$([Guid]::NewGuid())$([IO.Path]::GetExtension($name))" }
    $new = [IO.Path]::Combine($folder, ".landfall-new-$name")
    # A lost connection has left it.
    if (lf_is_there $new) { lf_remove_one $new }
    $new
}

# Starts the new file for a destination. A link there is written through, unless $replaces_link.
function lf_open([string]$destination, [string]$replaces_link) {
    if (-not $replaces_link) { $destination = lf_follow $destination }
    if ([IO.Directory]::Exists($destination) -and -not (lf_link_target $destination)) {
        throw "$destination is a folder: end the destination with / to put a file inside it"
    }
    $new = lf_name_for_new $destination
    $lf_staged.Add(@{ New = $new; Destination = $destination; Stream = [IO.File]::Open($new, 'CreateNew', 'Write') })
}

function lf_newest {
    $lf_staged[$lf_staged.Count - 1]
}

function lf_append([string]$base64) {
    $bytes = [Convert]::FromBase64String($base64)
    (lf_newest).Stream.Write($bytes, 0, $bytes.Length)
}

function lf_close([string]$hash) {
    $file = lf_newest
    $file.Stream.Dispose()
    if ((lf_hash $file.New) -ne $hash) { throw "$($file.Destination) did not arrive whole, so it is left as it is" }
}

# Takes the arguments of lf_run.
function lf_validate {
    $lf.Environment['lf_new'] = (lf_newest).New
    lf_run @args
    if ($lf.Status -ne 0 -and -not $lf.HasStopped) { $lf.Status = 'invalid' }
}

# Takes the hash that the old file had when it was read, or nothing if it was missing.
function lf_expect_hash([string]$hash) {
    $old = (lf_newest).Destination
    $now = if ([IO.File]::Exists($old)) { lf_hash $old } else { '' }
    if ($now -ne $hash) { throw "$old has changed since it was read, so it is left as it is: apply again" }
}

function lf_install {
    foreach ($file in $lf_staged) { lf_replace $file.New $file.Destination }
    $lf_staged.Clear()
}

# The new file takes the old one's ACL and attributes.
function lf_replace([string]$new, [string]$old) {
    if (lf_link_target $old) { lf_remove_one $old }
    if (-not [IO.File]::Exists($old)) { return [IO.File]::Move($new, $old) }
    $was_read_only = [IO.FileInfo]::new($old).IsReadOnly
    if ($was_read_only) { [IO.FileInfo]::new($old).IsReadOnly = $false }
    try { [IO.File]::Replace($new, $old, [NullString]::Value) }
    finally { if ($was_read_only) { [IO.FileInfo]::new($old).IsReadOnly = $true } }
}

# A file, a link or an empty folder.
function lf_remove_one([string]$path) {
    $attributes = [IO.File]::GetAttributes($path)
    $is_link = [bool](lf_link_target $path)
    if (-not $is_link -and $attributes.HasFlag([IO.FileAttributes]::ReadOnly)) {
        [IO.File]::SetAttributes($path, $attributes -bxor [IO.FileAttributes]::ReadOnly)
    }
    if ($attributes.HasFlag([IO.FileAttributes]::Directory)) { [IO.Directory]::Delete($path) } else { [IO.File]::Delete($path) }
}

function lf_discard {
    foreach ($file in $lf_staged) {
        try {
            $file.Stream.Dispose()
            [IO.File]::Delete($file.New)
        } catch { }
    }
    $lf_staged.Clear()
}
