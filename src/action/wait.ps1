# wait_ask and wait_until take the name of one of the other functions, and its arguments. Those
# throw where they are not ready, and take first how many seconds a try may last.

function wait_ask([string]$function) {
    try { & $function 1 @args } catch { lf_heed_stop; return }
    lf_print 'ready'
}

# landfall stops it when the time is up. What a try complains of is shown once.
function wait_until([string]$function) {
    $shown = ''
    while ($true) {
        try { & $function 10 @args; return } catch { $said = $_.Exception.GetBaseException().Message }
        lf_heed_stop
        if ($said -ne $shown) { lf_print "$said`n" 'err' }
        $shown = $said
        [Threading.Thread]::Sleep(250)
    }
}

function wait_path([int]$seconds, [string]$path) {
    if (-not (lf_exists $path)) { throw "there is no $path" }
}

function wait_url([int]$seconds, [string]$url) {
    (open_url $url $seconds).Close()
}

# Takes the port, and the address if it is another host's.
function wait_port([int]$seconds, [int]$port, [string]$address) {
    if (-not $address) {
        # It may listen on one address alone.
        foreach ($listener in [Net.NetworkInformation.IPGlobalProperties]::GetIPGlobalProperties().GetActiveTcpListeners()) {
            if ($listener.Port -eq $port) { return }
        }
        $address = '127.0.0.1'
    }
    $family = if ($address.Contains(':')) { 'InterNetworkV6' } else { 'InterNetwork' }
    $client = [Net.Sockets.TcpClient]::new([Net.Sockets.AddressFamily]$family)
    try { $null = await $client.ConnectAsync($address, $port) $seconds } finally { $client.Close() }
}
