# Prints what a Windows host's facts are made from, in sections as facts.sh does.

function section([string]$name, $lines) {
    lf_print "`n==> $name`n$($lines -join "`n")"
}

function facts_read([string]$wants_fqdn, [string]$wants_network, [string]$wants_mounts) {
    $system = Get-CimInstance Win32_OperatingSystem
    $network = [Net.NetworkInformation.IPGlobalProperties]::GetIPGlobalProperties()
    section 'windows' @(
        "caption=$($system.Caption)"
        "version=$([Environment]::OSVersion.Version)"
        "bits=$(if ([Environment]::Is64BitOperatingSystem) { 64 } else { 32 })"
        "hostname=$($network.HostName)"
        "domain=$($network.DomainName)"
        "processors=$([Environment]::ProcessorCount)"
        "kilobytes=$($system.TotalVisibleMemorySize)"
    )
    if ($wants_network) { facts_of_network }
    if ($wants_mounts) { facts_of_drives }
}

# A route is an address with its prefix, a gateway of its family, and its interface.
function facts_of_network {
    $interfaces = [Net.NetworkInformation.NetworkInterface]::GetAllNetworkInterfaces()
    section 'interfaces' $(foreach ($interface in $interfaces) { $interface.Name })
    section 'routes' $(foreach ($interface in $interfaces) {
        if ($interface.OperationalStatus -ne 'Up') { continue }
        $settings = $interface.GetIPProperties()
        foreach ($own in $settings.UnicastAddresses) {
            foreach ($gateway in $settings.GatewayAddresses) {
                if ($gateway.Address.AddressFamily -ne $own.Address.AddressFamily -or $own.Address.IsIPv6LinkLocal) { continue }
                "$($own.Address)/$($own.PrefixLength)`t$($gateway.Address)`t$($interface.Name)"
            }
        }
    })
}

function facts_of_drives {
    section 'drives' $(foreach ($drive in [IO.DriveInfo]::GetDrives()) {
        if ($drive.DriveType -ne 'Fixed' -or -not $drive.IsReady) { continue }
        "$($drive.Name)`t$($drive.DriveFormat)`t$($drive.TotalSize)`t$($drive.AvailableFreeSpace)"
    })
}
