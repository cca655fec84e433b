# shellcheck shell=sh disable=SC2034
# What the actions' own files share. No function here or there puts a secret on a command line.
PATH=$PATH:/usr/sbin:/sbin
nl=${IFS#??}
# A folder for small files, which goes when the connection ends.
private=${0%/*}

fail() {
  printf '%s\n' "$*" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

need() {
  for tool; do
    has "$tool" || fail "the host lacks $tool, which this task needs"
  done
}

need_root() {
  [ "$(id -u)" = 0 ] || fail "only root may $1 (does the task need become: true?)"
}

# Prints up to $2 bytes of a file, if it can be read.
read_file() {
  if [ -f "$1" ] && [ -r "$1" ]; then head -c "$2" "$1"; fi
}

remove_file() {
  rm -f "$1"
}

# Prints a path as an absolute one, without following any link.
absolute() {
  case $1 in
    /*) printf %s "$1" ;;
    .) printf %s "$PWD" ;;
    *) printf %s "$PWD/${1#./}" ;;
  esac
}

has_content() {
  for inside in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -e "$inside" ] || [ -L "$inside" ]; then return 0; fi
  done
  return 1
}

# Takes a folder and a name in it. Prints where that really is, and where the login folder is.
locate() (
  for home in "$HOME" "$PWD"; do
    (cd -P "$home" 2>/dev/null && printf 'home %s\n' "$PWD")
  done
  cd -P "$1" && printf 'path %s/%s\n' "${PWD%/}" "$2"
)

mount_table() {
  [ ! -r /proc/self/mountinfo ] || cat /proc/self/mountinfo
}

# Takes a path, and its owner as chown takes it and its mode, either of which may be empty.
set_attributes() {
  [ -z "$2" ] || chown "$2" "$1" || return
  [ -z "$3" ] || chmod "$3" "$1"
}

# Makes $scratch, a private folder inside $1 that goes when the script ends.
make_scratch() {
  lf_make_folders "${1%/}" || exit
  # Other hosts may share the folder.
  stem=$1/.landfall-$(uname -n)-scratch-
  # A script that was killed has left its own behind.
  for old in "$stem"*; do
    [ -d "$old" ] || continue
    pid=${old#"$stem"}
    if [ "$pid" = $$ ] || ! kill -0 "$pid"; then rm -rf "$old"; fi
  done 2>/dev/null
  scratch=$stem$$
  mkdir -m 700 "$scratch" || exit
  # The mkdir of busybox drops this bit, by which what is made here gets the folder's group.
  if [ -g "$1" ] && [ ! -g "$scratch" ]; then chmod g+s "$scratch"; fi
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 143' TERM HUP INT
}

# Sets $hasher to the words of a program that prints SHA-256 sums.
find_hasher() {
  for hasher in sha256sum 'shasum -a 256' 'sha256 -r' 'openssl dgst -sha256 -r'; do
    has "${hasher%% *}" && return
  done
  need sha256sum
}

# Takes a URL, and more options.
curl_url() {
  printf 'url = "%s"\n' "$1" | { shift; curl -K - -fsSLg "$@"; }
}

# Takes a URL, whether that holds a secret, the SHA-256 sum that its content must have, if any, and a
# file for that content. It gives up on a server that is silent for $patience seconds.
# $limit is a command that bounds the whole of wget's try.
patience=60 limit=''
fetch() {
  if has curl; then
    curl_url "$1" --connect-timeout $patience --speed-limit 1 --speed-time $patience -o "$4" || exit
  elif ! has wget; then
    fail "the host lacks curl and wget, one of which this task needs"
  elif [ "${1#file:}" != "$1" ]; then
    fail "the host lacks curl, which a file:// URL needs"
  elif wget --version >/dev/null 2>&1; then
    said=$(printf '%s\n' "$1" | $limit wget -i - -nv -t 1 -T $patience -O "$4" 2>&1) ||
      fail "${said:-the transfer broke off: wget ended with status $?}"
  elif [ -z "$2" ]; then
    # Some builds of busybox crash on -T.
    $limit wget -q -O "$4" "$1" || exit
  else
    fail "busybox's wget would have the secret in this URL on its command line: install curl"
  fi
  [ -n "$3" ] || return 0
  find_hasher
  sum=$($hasher <"$4") || exit
  [ "${sum%% *}" = "$3" ] || fail "what was downloaded has the sha256 ${sum%% *}, and not $3"
}
