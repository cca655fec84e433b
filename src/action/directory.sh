# shellcheck shell=sh

# Takes the arguments of set_attributes. A folder that cannot be given them is not left behind.
directory_make() {
  mkdir -p "${1%/*}/" && mkdir ${3:+-m 700} "$1" || return
  set_attributes "$@" && return
  rmdir "$1"
  return 1
}
