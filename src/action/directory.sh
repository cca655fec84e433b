# shellcheck shell=sh

# Takes the arguments of set_attributes. A folder that cannot be given them is not left behind.
directory_make() {
  lf_make_folders "${1%/*}" "$2" && mkdir ${3:+-m 700} "$1" || return
  set_attributes "$@" && return
  rmdir "$1"
  return 1
}

# Prints `home` or `content`, if either keeps a folder from being pruned.
directory_ask_use() {
  while IFS=: read -r _ _ _ _ _ home _; do
    # shellcheck disable=SC3013
    if [ "$home" -ef "$1" ]; then echo home; return; fi
  done </etc/passwd
  if has_content "$1"; then echo content; fi
}

directory_remove() {
  rmdir "$1"
}
