# Prints a file or a folder as a tar archive. Windows has had a tar program only since 2018.

function lf_archive([string]$path, [string]$name) {
    if (-not (lf_exists $path)) { throw "there is no $path" }
    lf_archive_entry (lf_follow $path) "./$name"
    lf_output 'out' ([byte[]]::new(1024)) 1024
}

function lf_archive_entry([string]$path, [string]$name) {
    if (lf_link_target $path) {
        lf_archive_header $name '2' 0
    } elseif ([IO.Directory]::Exists($path)) {
        lf_archive_header $name '5' 0
        foreach ($inside in [IO.Directory]::GetFileSystemEntries($path)) {
            lf_archive_entry $inside "$name/$([IO.Path]::GetFileName($inside))"
        }
    } else {
        $file = lf_open_to_read $path
        try {
            $size = $file.Length
            if ($size -ge 8GB) { throw "$path has 8 GiB or more" }
            lf_archive_header $name '0' $size
            if ((lf_send $file $size) -ne $size) { throw "$path shrank while it was being read" }
            lf_archive_padding $size
        } finally { $file.Dispose() }
    }
}

# $type is tar's letter. A long name goes before its header, as GNU tar has it.
function lf_archive_header([string]$name, [string]$type, [long]$size) {
    $name_bytes = $lf_utf8.GetBytes($name)
    if ($name_bytes.Length -gt 100) {
        lf_archive_header '././@LongLink' 'L' $name_bytes.Length
        lf_output 'out' $name_bytes $name_bytes.Length
        lf_archive_padding $name_bytes.Length
    }
    $header = [byte[]]::new(512)
    [Array]::Copy($name_bytes, $header, [Math]::Min(100, $name_bytes.Length))
    $fields = @(
        @{ Name = 'mode'; At = 100; Text = '0000644' }
        @{ Name = 'size'; At = 124; Text = [Convert]::ToString($size, 8).PadLeft(11, '0') }
        @{ Name = 'checksum'; At = 148; Text = ' ' * 8 }
        @{ Name = 'type'; At = 156; Text = $type }
        @{ Name = 'format'; At = 257; Text = 'ustar  ' }
    )
    foreach ($field in $fields) { $lf_utf8.GetBytes($field.Text).CopyTo($header, $field.At) }
    $sum = 0
    foreach ($byte in $header) { $sum += $byte }
    $lf_utf8.GetBytes([Convert]::ToString($sum, 8).PadLeft(6, '0') + "`0").CopyTo($header, 148)
    lf_output 'out' $header 512
}

function lf_archive_padding([long]$size) {
    lf_output 'out' ([byte[]]::new(512)) ((512 - $size % 512) % 512)
}
