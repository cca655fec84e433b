# Takes a file, and the sum that it had when it was looked at.
function file_prune([string]$path, [string]$sum) {
    if ((lf_link_target $path) -or (lf_hash $path) -ne $sum) { throw "$path has just changed, so it is left as it is" }
    lf_remove_one $path
}
