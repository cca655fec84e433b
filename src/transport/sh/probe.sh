# shellcheck shell=sh disable=SC2154
# Describes paths, with two processes for any number of them.

lf_hash() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"
  elif command -v shasum >/dev/null; then shasum -a 256 "$@"
  elif command -v sha256 >/dev/null; then sha256 -r "$@"
  elif command -v openssl >/dev/null; then openssl dgst -sha256 -r "$@"
  else
    echo "landfall: comparing files needs sha256sum, shasum, sha256 or openssl on the host" >&2
    return 127
  fi
}

# Prints two letters for each path; a line for each that exists; a hash for each readable file.
lf_probe() {
  lf_kinds=''
  for lf_path; do
    shift
    if [ -L "$lf_path" ]; then lf_kinds=${lf_kinds}l; else lf_kinds=${lf_kinds}p; fi
    if [ ! -e "$lf_path" ]; then lf_kinds=${lf_kinds}-; continue
    elif [ -d "$lf_path" ]; then lf_kinds=${lf_kinds}d
    elif [ -f "$lf_path" ] && [ -r "$lf_path" ]; then lf_kinds=${lf_kinds}f
    else lf_kinds=${lf_kinds}o
    fi
    set -- "$@" "$lf_path"
  done
  echo "$lf_kinds"
  [ $# = 0 ] && return
  stat -L -c %a:%s:%u:%g:%U:%G "$@" 2>/dev/null || stat -L -f %Mp%03Lp:%z:%u:%g:%Su:%Sg "$@" || return
  for lf_path; do
    shift
    if [ -f "$lf_path" ] && [ -r "$lf_path" ]; then set -- "$@" "$lf_path"; fi
  done
  [ $# = 0 ] || lf_hash "$@"
}

lf_points() {
  if [ -L "$1" ] && [ "$(readlink "$1")" = "$2" ]; then echo yes; else echo no; fi
}
