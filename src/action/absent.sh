# shellcheck shell=sh

absent_ask() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  locate "${1%/*}/" "${1##*/}" || return
  [ -L "$1" ] || [ ! -d "$1" ] || mount_table
}

absent_remove() {
  rm -rf "$1"
}
