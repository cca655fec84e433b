# shellcheck shell=sh disable=SC2154

# Takes a file, and the sum that it had when it was looked at.
file_prune() {
  find_hasher
  sum=$($hasher <"$1") || return
  if [ -L "$1" ] || [ "${sum%% *}" != "$2" ]; then fail "$1 has just changed, so it is left as it is"; fi
  rm -f "$1"
}
