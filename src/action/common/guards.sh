# shellcheck shell=sh

# Prints the user that has logged in, and on the next line that user's groups.
guard_ask_login() {
  set -- "${SUDO_USER:-$(id -un)}"
  printf '%s\n' "$1"
  id -Gn "$1" 2>/dev/null || :
}

guard_changed_at() {
  stat -c %Z "$1" 2>/dev/null || stat -f %c "$1"
}

# Takes a path, and `follow` if it may be a link itself. Prints `yes` if a link on the way to it is
# newer than what is there.
guard_ask_newer_link() {
  way=$1 end=$1
  [ -e "$end" ] || [ -L "$end" ] || return 0
  if [ "$2" != follow ]; then way=${way%/*}
  elif [ -L "$end" ] && [ -e "$end" ]; then end=$(readlink -f "$end")
  fi
  while :; do
    if [ -L "$way" ] && [ "$(guard_changed_at "$way")" -gt "$(guard_changed_at "$end")" ]; then
      echo yes
      return
    fi
    case $way in */*) way=${way%/*} ;; *) return 0 ;; esac
  done
}
