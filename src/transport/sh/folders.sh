# shellcheck shell=sh
# For uploads and built-ins alike.

# Takes a folder, and the owner, if any, of each that has to be made on the way to it.
lf_make_folders() {
  [ ! -d "$1/" ] || return 0
  lf_make_folders "${1%/*}" "$2" || return
  [ ! -d "$1/" ] || return 0
  mkdir -p "$1" || return
  # The mkdir of uutils drops this bit.
  if [ -g "${1%/*}/" ] && [ ! -g "$1" ]; then chmod g+s "$1"; fi
  [ -z "$2" ] || lf_give "$1" "$2" "$1" || { rmdir "$1"; return 1; }
}

# Takes a path, an owner, and what to call the path.
lf_give() {
  chown "$2" "$1" && return
  echo "cannot give $3 the owner $2 (does the task need become: true?)" >&2
  return 1
}
