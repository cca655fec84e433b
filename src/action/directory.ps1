function directory_make([string]$path) {
    lf_make_folder $path
}

# A home always has content on Windows.
function directory_ask_use([string]$path) {
    if (has_content $path) { lf_print 'content' }
}

function directory_remove([string]$path) {
    [IO.Directory]::Delete($path)
}
