function download([string]$url, [string]$holds_secret, [string]$sum, [string]$path) {
    $destination = lf_follow $path
    with_scratch ([IO.Path]::GetDirectoryName($destination)) {
        param($scratch)
        fetch $url $sum "$scratch/new"
        lf_replace "$scratch/new" $destination
    }
}
