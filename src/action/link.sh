# shellcheck shell=sh disable=SC2154

# For each path prints `l` for a link, `c` for a folder with content, or `-`. Then come the targets.
link_ask() {
  for path; do
    shift
    if [ -L "$path" ]; then
      printf l
      set -- "$@" "$path"
    elif has_content "$path"; then printf c
    else printf %s -
    fi
  done
  echo
  [ $# != 0 ] || return 0
  # Only GNU's takes several.
  readlink -z "$@" 2>/dev/null && return
  for path; do
    readlink -n "$path" && printf '\0' || return
  done
}

# A rename replaces the old link at once. It goes to the folder, since mv would follow the link.
link_make() {
  make_scratch "${1%/*}/"
  ln -s -- "$2" "$scratch/${1##*/}" || return
  if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1" || return; fi
  mv -f "$scratch/${1##*/}" "${1%/*}/"
}

link_remove() {
  [ ! -L "$1" ] || rm -f "$1"
}
