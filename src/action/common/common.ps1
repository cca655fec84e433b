# What the actions' own files share on Windows. A function that common.sh has too answers as that does.
# Each takes the arguments of its namesake, even those that it has no use for.

function read_file([string]$path, [long]$limit) {
    if ([IO.File]::Exists($path)) { lf_read $path $limit }
}

function remove_file([string]$path) {
    [IO.File]::Delete($path)
}

function absolute([string]$path) {
    lf_print (with_slashes $path)
}

# An owner and a mode are refused before a host is asked.
function set_attributes { }

function with_slashes([string]$path) {
    $path.Replace('\', '/')
}

function has_content([string]$path) {
    [IO.Directory]::Exists($path) -and [IO.Directory]::GetFileSystemEntries($path).Count -gt 0
}

# Where a path lies, through any link above it.
function place_of([string]$path) {
    $folder = [IO.Path]::GetDirectoryName($path)
    if (-not $folder) { return $path }
    [IO.Path]::Combine((real_path $folder), [IO.Path]::GetFileName($path))
}

# Where it leads, through a link at its own name too.
function real_path([string]$path) {
    $place = place_of ([IO.Path]::GetFullPath($path))
    $target = lf_follow $place
    if ($target -ceq $place) { $place } else { place_of $target }
}

# The same text for every spelling of one path.
function comparable([string]$path) {
    (with_slashes $path).TrimEnd('/').ToLowerInvariant()
}

function comparable_place([string]$path) {
    comparable (place_of ([IO.Path]::GetFullPath($path)))
}

# An unpack's list has a line for each entry of its archive: a file's hash, or `folder`, and its name.
function unpacked_lists([string]$folder) {
    [IO.Directory]::GetFiles($folder, '.landfall-unpacked-????????????????')
}

function unpacked_entries([string]$list) {
    foreach ($line in [IO.File]::ReadAllLines($list)) {
        $hash, $name = $line.Split([char[]]' ', 2)
        @{ Hash = $hash; Name = $name }
    }
}

# Remove-Item in 5.1 would empty the folder that a link leads to.
function remove_tree([string]$path) {
    lf_heed_stop
    if ([IO.Directory]::Exists($path) -and -not (lf_link_target $path)) {
        if ([IO.File]::GetAttributes($path).HasFlag([IO.FileAttributes]::ReparsePoint)) { throw "a volume may be mounted at $path" }
        foreach ($inside in [IO.Directory]::GetFileSystemEntries($path)) { remove_tree $inside }
    }
    lf_remove_one $path
}

# Gives $work a new folder inside $parent, which goes afterwards.
function with_scratch([string]$parent, [scriptblock]$work) {
    $scratch = [IO.Path]::Combine($parent, ".landfall-scratch-$PID")
    lf_make_folder $scratch
    try { & $work $scratch } finally { [IO.Directory]::Delete($scratch, $true) }
}

# Gives a .NET task's result, unless that takes more than $seconds.
function await($task, [int]$seconds) {
    $clock = [Diagnostics.Stopwatch]::StartNew()
    while ([Threading.Tasks.Task]::WaitAny(@($task), 100) -lt 0) {
        lf_heed_stop
        if ($clock.Elapsed.TotalSeconds -gt $seconds) { throw "no answer in $seconds s" }
    }
    $task.GetAwaiter().GetResult()
}

# Gives the response, which the caller closes.
function open_url([string]$url, [int]$seconds) {
    # 5.1 may offer no more than TLS 1.0 by itself.
    if ([int][Net.ServicePointManager]::SecurityProtocol -ne 0) {
        [Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor [Net.SecurityProtocolType]::Tls12
    }
    $uri = [Uri]$url
    $request = [Net.WebRequest]::Create($uri)
    if ($request -is [Net.HttpWebRequest]) {
        $request.UserAgent = 'landfall'
        $request.KeepAlive = $false
        if ($proxy = proxy_for $uri) { $request.Proxy = $proxy }
        if ($uri.UserInfo) {
            $login = $lf_utf8.GetBytes([Uri]::UnescapeDataString($uri.UserInfo))
            $request.Headers['Authorization'] = "Basic $([Convert]::ToBase64String($login))"
        }
    }
    try { await $request.GetResponseAsync() $seconds } catch { $request.Abort(); throw }
}

# The task's, or else the login's.
function variable([string]$name) {
    if ($lf.Environment.ContainsKey($name)) { $lf.Environment[$name] } else { "$([Environment]::GetEnvironmentVariable($name))" }
}

# By the variables that curl reads. Without them the system's setting holds.
function proxy_for([Uri]$uri) {
    $address = variable "$($uri.Scheme)_proxy"
    if (-not $address) { return }
    foreach ($domain in (variable 'no_proxy').Split([char[]]', ', 'RemoveEmptyEntries')) {
        if ($domain -eq '*' -or ".$($uri.Host)".EndsWith(".$($domain.TrimStart('.'))")) { return [Net.WebProxy]::new() }
    }
    [Net.WebProxy]::new($address)
}

# Takes a URL, the SHA-256 sum that its content must have, if any, and a file for that content.
function fetch([string]$url, [string]$sum, [string]$path) {
    $patience = 60
    $response = open_url $url $patience
    $file = [IO.File]::Create($path)
    try {
        $body = $response.GetResponseStream()
        $buffer = [byte[]]::new(262144)
        while ($count = await $body.ReadAsync($buffer, 0, $buffer.Length) $patience) {
            $file.Write($buffer, 0, $count)
            lf_heed_stop
        }
        if ($file.Length -lt $response.ContentLength) { throw 'the transfer broke off' }
    } finally {
        $file.Dispose()
        $response.Close()
    }
    if ($sum -and ($found = lf_hash $path) -ne $sum) { throw "what was downloaded has the sha256 $found, and not $sum" }
}
