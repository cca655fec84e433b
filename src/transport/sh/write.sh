# shellcheck shell=sh disable=SC2154
# Writes files under a temporary name, and renames them only when they are whole.
lf_umask=''

lf_absent() {
  if [ -e "$1" ] || [ -L "$1" ]; then lf_end exists; fi
}

# Creates the temporary file for the destination $1. With a mode, $2, only we can read it meanwhile.
lf_open() {
  lf_to=$1
  [ ! -L "$1" ] || lf_to=$(readlink -f "$1") || return
  if [ -d "$lf_to" ]; then
    echo "$1 is a folder: end the destination with / to put a file inside it" >&2
    return 1
  fi
  if [ -e "$lf_to" ] && [ ! -f "$lf_to" ]; then
    echo "$lf_to is not a regular file, so it is not replaced" >&2
    return 1
  fi
  [ -d "${lf_to%/*}/" ] || mkdir -p "${lf_to%/*}" || return
  if [ ! -w "${lf_to%/*}/" ]; then
    echo "cannot write in ${lf_to%/*}/: Permission denied (does the task need become: true?)" >&2
    return 1
  fi
  lf_tmp=${lf_to%/*}/$lf_name.new
  [ -z "$2" ] || { lf_umask=${lf_umask:-$(umask)}; umask 077; }
  set -C
  true >"$lf_tmp"
  lf_status=$?
  set +C
  [ -z "$2" ] || umask "$lf_umask"
  return $lf_status
}

# Takes the mode and the owner. chown comes first, since it clears setuid.
lf_install() {
  if [ -n "$2" ] && ! chown "$2" "$lf_tmp"; then
    echo "cannot give $lf_to the owner $2 (does the task need become: true?)" >&2
    return 1
  fi
  { [ -z "$1" ] || chmod "$1" "$lf_tmp"; } && mv -f "$lf_tmp" "$lf_to" && lf_tmp=''
}

# Copies $1 bytes from the channel. Nothing is sent after them, so reading ahead is harmless.
lf_receive() {
  if [ "$1" -gt 4000000 ] && dd iflag=fullblock,count_bytes status=none count=0 </dev/null 2>/dev/null; then
    dd iflag=fullblock,count_bytes status=none bs=256k count="$1"
  else
    head -c "$1"
  fi
}

lf_fill() {
  lf_receive "$1" >>"$lf_tmp" && [ "$(($(wc -c <"$lf_tmp")))" = "$1" ]
}

# Unpacks $2 bytes of tar in a private folder inside $1. Its last entry shows that it is whole.
lf_unpack() {
  [ -d "$1" ] || mkdir -p "$1" || return
  lf_tmp=$1/$lf_name.new
  mkdir -m 700 "$lf_tmp" || return
  lf_receive "$2" | (cd "$lf_tmp" && tar -xpof - && cat >/dev/null) && [ -e "$lf_tmp/whole" ]
}

lf_written() {
  lf_status=$?
  [ -z "$lf_tmp" ] || rm -rf "$lf_tmp"
  lf_tmp=''
  lf_end $lf_status
}

# After a failure the rest of a payload may be unread, and must never be evaluated.
lf_received() {
  lf_written
  [ "$lf_status" = 0 ] || exit 1
}
