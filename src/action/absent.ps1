function absent_ask([string]$path) {
    if (-not (is_there $path)) { return }
    lf_print "home $(comparable (real_path $lf_home))`npath $(comparable (place_of ([IO.Path]::GetFullPath($path))))`n"
}

function absent_remove([string]$path) {
    remove_tree $path
}
