# shellcheck shell=sh disable=SC2154,SC2034
# Writes files under a temporary name, and renames them only when they are whole.
lf_umask='' lf_cp=''

lf_absent() {
  if [ -e "$1" ] || [ -L "$1" ]; then lf_end exists; fi
}

# Takes a user, and what the shell made of that user's tilde.
lf_has_home() {
  case $2 in /*) [ -d "$2" ] && return ;; esac
  echo "the host has no user $1 with a home folder (for a name that starts with a tilde, write ./~$1)" >&2
  return 1
}

# Creates the new file, $lf_new, for the destination $1. With a mode, $2, only we can read it
# meanwhile. $3 is its owner.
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
  lf_make_folders "${lf_to%/*}" "$3" || return
  if [ ! -w "${lf_to%/*}/" ]; then
    echo "cannot write in ${lf_to%/*}/: Permission denied (does the task need become: true?)" >&2
    return 1
  fi
  lf_tmp=${lf_to%/*}/$lf_name.new
  lf_new=$lf_tmp
  # It will have the old file's permissions for a moment, which may be wider than its own.
  if [ -e "$lf_to" ]; then
    mkdir -m 700 "$lf_tmp" || return
    lf_new=$lf_tmp/${lf_to##*/}
  fi
  [ -z "$2" ] || { lf_umask=${lf_umask:-$(umask)}; umask 077; }
  set -C
  true >"$lf_new"
  lf_status=$?
  set +C
  [ -z "$2" ] || umask "$lf_umask"
  return $lf_status
}

# Gives each file in the folder $1 the ACL, extended attributes and label of its namesake among the rest.
lf_keep() {
  lf_into=$1
  shift
  lf_cp=${lf_cp:-$(cp --version 2>&1 || :)}
  case $lf_cp in *"GNU coreutils"*)
    cp --attributes-only --preserve=all,xattr --no-preserve=timestamps,ownership,links "$@" "$lf_into/"
    return
  esac
  for lf_old; do
    lf_keep_one "$lf_old" "$lf_into/${lf_old##*/}" || return
  done
}

# Without GNU cp, the tools that set such things can also copy them. On Linux an ACL is an attribute.
lf_keep_one() {
  if command -v getfattr >/dev/null; then
    lf_listed=$(getfattr --absolute-names -d -m - -e hex "$1") || return
    setfattr -x system.posix_acl_access "$2" 2>/dev/null
    printf '%s\n' "$lf_listed" | while IFS='=' read -r lf_attribute lf_value; do
      case $lf_attribute in '' | '#'*) continue ;; esac
      chmod u+w "$2" && setfattr -n "$lf_attribute" -v "$lf_value" "$2" || exit
    done
  elif command -v getfacl >/dev/null; then
    lf_listed=$(getfacl "$1" 2>/dev/null) && printf '%s\n' "$lf_listed" | setfacl -b -M - "$2"
  else
    case $(ls -ld "$1") in ??????????+*)
      echo "$1 has an ACL, and keeping it takes GNU cp, getfattr or getfacl" >&2
      return 1
    esac
  fi
}

# Takes the mode and the owner. chown comes first, since it clears setuid and capabilities.
lf_settle() {
  [ -z "$2" ] || lf_give "$lf_new" "$2" "$lf_to" || return
  [ "$lf_new" = "$lf_tmp" ] || lf_keep "$lf_tmp" "$lf_to" || return
  [ -z "$1" ] || chmod "$1" "$lf_new"
}

# Takes the hash that the old file had when it was read, or nothing if it was missing.
lf_unchanged() {
  lf_now='' lf_bulk=''
  [ ! -e "$lf_to" ] || lf_now=$(lf_hash <"$lf_to") || return
  [ "${lf_now%% *}" = "$1" ] && return
  echo "$lf_to has changed since it was read, so it is left as it is: apply again" >&2
  return 1
}

# The mv of uutils copies over a mount, and leaves its owner as it was.
lf_mv() {
  case $lf_cp in "cp 0."*) return 1 ;; esac
  mv -f "$@" 2>/dev/null
}

lf_install() {
  lf_mv "$lf_new" "$lf_to" || lf_move_slowly "$lf_new" "$lf_to" "$lf_to" || return
  [ "$lf_new" != "$lf_tmp" ] || lf_tmp=''
}

# Takes a folder, and what moves into it.
lf_move() {
  lf_into=$1
  shift
  lf_mv "$@" "$lf_into/" && return
  for lf_one; do
    if [ -e "$lf_one" ] || [ -L "$lf_one" ]; then
      lf_move_slowly "$lf_one" "$lf_into/" "$lf_into/${lf_one##*/}" || return
    fi
  done
}

# Takes the arguments of mv, and the path that it would replace. A file that is a mount, as
# /etc/hosts is in a container, can only be written in place.
lf_move_slowly() {
  if [ -f "$1" ] && [ ! -L "$1" ] && [ -f "$3" ] && [ ! -L "$3" ] && lf_is_mount "$3"; then
    lf_overwrite "$1" "$3"
  else
    mv -f "$1" "$2"
  fi
}

lf_is_mount() {
  [ -r /proc/self/mountinfo ] && lf_real=$(readlink -f "$1") || return
  while read -r _ _ _ _ lf_point _; do
    case $lf_point in *\\*) lf_point=$(printf %b "$lf_point") ;; esac
    [ "$lf_point" != "$lf_real" ] || return 0
  done </proc/self/mountinfo
  return 1
}

# The new content gets no reader that its mode leaves out.
lf_overwrite() {
  lf_wanted=$(stat -c '%a %u:%g' "$1") || return
  if [ "$(stat -c '%a %u:%g' "$2")" != "$lf_wanted" ]; then
    chown "${lf_wanted#* }" "$2" && chmod "${lf_wanted% *}" "$2" || return
  fi
  [ -w "$2" ] || { echo "cannot write $2, which is a mount" >&2; return 1; }
  cat "$1" >"$2" || { echo "$2 is a mount, and may be left half written" >&2; return 1; }
  rm -f "$1"
}

# Takes a folder, and what is new in it. They get the group and setgid bit that being made there
# gives, as far as we may give them.
lf_inherit() {
  lf_into=$1
  shift
  if [ -g "$lf_into" ]; then
    chgrp -hR "$(stat -L -c %g "$lf_into" || stat -L -f %g "$lf_into")" "$@"
    find "$@" -type d -exec chmod g+s {} +
  elif [ -g "${lf_tmp%/*}/" ]; then
    chgrp -hR "$(id -g)" "$@"
  fi 2>/dev/null
  return 0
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
  lf_receive "$1" >>"$lf_new" && [ "$(($(wc -c <"$lf_new")))" = "$1" ]
}

# Unpacks $2 bytes of tar in a private folder inside $1, whose owner is $3 if it is new. The last
# entry shows that it is whole.
lf_unpack() {
  lf_make_folders "$1" "$3" || return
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

# Puts the new file beside the old one, where its relative includes hold. Its name ends as that
# one's does, by which a validator may tell its format.
lf_expose() {
  lf_beside=${lf_to%/*}/$lf_name-${lf_to##*/}
  mv -f "$lf_new" "$lf_beside" || return
  rm -rf "$lf_tmp"
  lf_new=$lf_beside lf_tmp=$lf_beside
}

# Ends the first part of an upload that is to be validated. With $1, a payload came with it.
lf_staged() {
  case $?$1 in
    0*) export lf_new; lf_end 0 ;;
    *payload) false; lf_received ;;
    *) false; lf_written ;;
  esac
}

# After a failure the rest of a payload may be unread, and must never be evaluated.
lf_received() {
  lf_written
  [ "$lf_status" = 0 ] || exit 1
}
