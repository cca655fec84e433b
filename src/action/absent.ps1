function absent_ask([string]$path) {
    if (-not (lf_is_there $path)) { return }
    lf_print "home $(comparable (real_path $lf_home))`npath $(comparable_place $path)`n"
}

function absent_remove([string]$path) {
    remove_tree $path
}
