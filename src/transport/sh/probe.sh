# shellcheck shell=sh disable=SC2154
# Describes paths, with two processes for any number of them.

# openssl is slower to start, and several times faster on much data, which $lf_bulk announces.
lf_hash() {
  if [ -n "$lf_bulk" ] && command -v openssl >/dev/null; then openssl dgst -sha256 -r "$@"
  elif command -v sha256sum >/dev/null; then sha256sum "$@"
  elif command -v shasum >/dev/null; then shasum -a 256 "$@"
  elif command -v sha256 >/dev/null; then sha256 -r "$@"
  elif command -v openssl >/dev/null; then openssl dgst -sha256 -r "$@"
  else
    echo "landfall: comparing files needs sha256sum, shasum, sha256 or openssl on the host" >&2
    return 127
  fi
}

# Whether the nearest folder above a path is one that we may not look into.
lf_hidden() {
  while [ "$1" != "${1%/*}" ]; do
    set -- "${1%/*}"
    [ -d "$1" ] || continue
    [ ! -x "$1" ]
    return
  done
  return 1
}

# Prints two letters for each path; a line for each that exists; a hash for each readable file.
# With $lf_names, owners are given by name too, which costs a look-up each. $lf_unhashed lists the
# positions of the paths that need no hash.
lf_probe() {
  lf_kinds='' lf_found='"$@"' lf_files='' lf_count=0
  for lf_path; do
    lf_count=$((lf_count + 1))
    if [ -L "$lf_path" ]; then lf_kind=l; else lf_kind=p; fi
    if [ -f "$lf_path" ] && [ -r "$lf_path" ]; then
      lf_kinds=$lf_kinds${lf_kind}f
      case $lf_unhashed in *" $lf_count "*) ;; *) lf_files="$lf_files \"\${$lf_count}\"" ;; esac
    elif [ -d "$lf_path" ]; then lf_kinds=$lf_kinds${lf_kind}d
    elif [ -f "$lf_path" ]; then lf_kinds=$lf_kinds${lf_kind}u
    elif [ -e "$lf_path" ]; then lf_kinds=$lf_kinds${lf_kind}s
    elif lf_hidden "$lf_path"; then lf_kinds=$lf_kinds${lf_kind}h lf_found=''
    else lf_kinds=$lf_kinds$lf_kind- lf_found=''
    fi
  done
  echo "$lf_kinds"
  if [ -z "$lf_found" ]; then
    lf_count=0
    for lf_path; do
      lf_count=$((lf_count + 1))
      [ ! -e "$lf_path" ] || lf_found="$lf_found \"\${$lf_count}\""
    done
  fi
  [ -n "$lf_found" ] || return 0
  # The lists hold references such as "${3}", never the paths themselves.
  eval "stat -L -c %a:%s:%u:%g:${lf_names:+%U}:${lf_names:+%G} $lf_found 2>/dev/null || stat -L -f %Mp%03Lp:%z:%u:%g:%Su:%Sg $lf_found" || return
  [ -z "$lf_files" ] || eval "lf_hash $lf_files"
}

lf_points() {
  if [ -L "$1" ] && [ "$(readlink -n "$1"; echo .)" = "$2." ]; then echo yes; else echo no; fi
}
