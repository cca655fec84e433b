# shellcheck shell=sh disable=SC2154
# The first three arguments are the destination, the name of its list, and the owner if any.
#
# A list has a line `sum OWNED SUM`, and one for each entry of the archive: `f`, `l` or `d`, and its
# path. SUM is of what those entries were like on the host just after they were unpacked.

# Takes a list, a letter or several, and a command to which those entries' paths are added.
unpack_each() {
  letters=$2
  sed -n "s/^[$letters] //p" "$1" | tr '\n' '\0' | { shift 2; xargs -0 "$@"; }
}

# Takes a list, and `owned` if owners count. It runs in the destination.
unpack_sum() (
  export LC_ALL=C
  find_hasher
  owners=''
  [ "$2" != owned ] || owners='%u %g'
  format=-c of_files="%a $owners %N" of_folders="%F $owners"
  # BSD's stat has other letters.
  stat -c %a . >/dev/null 2>&1 || format=-f of_files="%p $owners %N%SY" of_folders="%HT $owners"
  # shellcheck disable=SC2086
  {
    unpack_each "$1" fl stat $format "$of_files"
    unpack_each "$1" d stat -L $format "$of_folders"
    unpack_each "$1" f $hasher
  } 2>/dev/null | $hasher | cut -c 1-64
)

unpack_is_whole() {
  read -r _ owned sum <"$1" && [ "$(unpack_sum "$1" "$owned")" = "$sum" ]
}

unpack_ask() {
  if [ ! -f "$1/$2" ]; then
    echo missing
    return
  fi
  [ -r "$1/$2" ] || fail "cannot read $1/$2: Permission denied (does the task need become: true?)"
  cd "$1" || return
  if unpack_is_whole "./$2"; then echo whole; else echo drifted; fi
}

unpack_prepare() {
  need find xargs sed stat od
  lf_make_folders "$1" "$3"
}

# Takes the file `archive`, and an empty folder beside it. Neither tar nor unzip writes outside that.
unpack_extract() {
  # Not every tar can tell how an archive is compressed.
  case $(od -A n -t x1 -N 3 "$1" | tr -d ' ') in
    504b03) extract='unzip -q' ;;
    1f8b08) extract='tar -xozf' ;;
    425a68) extract='tar -xojf' ;;
    fd377a) extract='tar -xoJf' ;;
    *) extract='tar -xof' ;;
  esac
  need "${extract%% *}"
  # Both would give a meaning to some characters in a path.
  (cd "$2" && $extract ../archive) || fail "the archive could not be unpacked"
  [ -z "$(find "$2" -name "*$nl*")" ] || fail "the archive has a line break in a name"
  [ -z "$(find "$2" ! -type f ! -type d ! -type l)" ] || fail "the archive holds a device or a pipe"
  # Without write access a folder can be neither moved nor updated later.
  find "$2" -type d ! -perm -700 -exec chmod u+rwx {} +
}

# Moves what is in the folder $1 into $2, or with `try` as $3 only sees whether it could.
unpack_merge() {
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    to=$2/${entry##*/}
    if [ ! -e "$entry" ] && [ ! -L "$entry" ]; then continue; fi
    if [ ! -e "$to" ] && [ ! -L "$to" ]; then continue; fi
    if [ -L "$entry" ] || [ ! -d "$entry" ]; then
      [ -L "$to" ] || [ ! -d "$to" ] || fail "$to is a folder on the host, and not in the archive"
      continue
    fi
    [ -d "$to" ] || fail "$to is a folder in the archive, and not on the host"
    if [ -L "$to" ]; then
      case $(cd -P "$to" && pwd)/ in
        "${root%/}"/*) ;;
        *) fail "$to is a link that leads out of the destination" ;;
      esac
    fi
    unpack_merge "$entry" "$to" "$3" || return
  done
  [ "$3" != try ] || return 0
  # shellcheck disable=SC2016
  find "$1" -mindepth 1 -maxdepth 1 -exec sh -c 'mv -f "$@" "$0"' "$2/" {} + && rmdir "$1"
}

# $4 is how many folders to strip. The first three arguments of fetch follow, unless it was uploaded.
unpack() {
  list=$2 owner=$3 strip=$4 url=$5
  cd -P "$1" || return
  root=$PWD
  make_scratch "$root"
  if [ -n "$url" ]; then fetch "$url" "$6" "$7" "$scratch/archive"; else mv "./$list.archive" "$scratch/archive" || return; fi
  mkdir "$scratch/all" "$scratch/kept" && unpack_extract "$scratch/archive" "$scratch/all" || return
  find "$scratch/all" -mindepth "$strip" -maxdepth "$strip" -type d >"$scratch/tops" || return
  while IFS= read -r top; do
    unpack_merge "$top" "$scratch/kept" move </dev/null || return
  done <"$scratch/tops"
  has_content "$scratch/kept" || fail "the archive has nothing in it, after stripping $strip folders"

  for letter in f l d; do
    (cd "$scratch/kept" && find . -mindepth 1 -type $letter) | sed "s/^/$letter /"
  done >"$scratch/entries"
  [ -z "$owner" ] || chown -hR "$owner" "$scratch/kept" || return
  unpack_merge "$scratch/kept" "$root" try && unpack_merge "$scratch/kept" "$root" move || return
  # The folders that were there already.
  [ -z "$owner" ] || ! grep -q '^d ' "$scratch/entries" || unpack_each "$scratch/entries" d chown -h "$owner" || return

  # The lists of archives that this one has replaced.
  for old in ./.landfall-unpacked-????????????????; do
    [ ! -r "$old" ] || unpack_is_whole "$old" || rm -f "$old"
  done
  owned=${owner:+owned}
  echo "sum ${owned:=-} $(unpack_sum "$scratch/entries" "$owned")" | cat - "$scratch/entries" >"$scratch/list" &&
    chmod 600 "$scratch/list" && mv -f "$scratch/list" "./$list"
}
