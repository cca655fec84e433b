# shellcheck shell=sh

# Prints `PATH:VALUE` for each setting that can be read.
sysctl_ask() {
  need grep
  grep -s '' /dev/null "$@" || :
}

# Takes the name, the path and the value.
sysctl_set() {
  need_root "change a kernel setting"
  [ -w "$2" ] || fail "$1 is read-only on this host"
  printf '%s\n' "$3" 2>/dev/null >"$2" || fail "the kernel refuses this value for $1"
}
