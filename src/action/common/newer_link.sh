# shellcheck shell=sh

newer_link_time() {
  stat -c %Z "$1" 2>/dev/null || stat -f %c "$1"
}

# Takes a path, and `follow` if it may be a link itself. Prints `yes` if a link on the way to it is
# newer than what is there.
newer_link_ask() {
  way=$1 end=$1
  [ -e "$end" ] || [ -L "$end" ] || return 0
  if [ "$2" != follow ]; then way=${way%/*}
  elif [ -L "$end" ] && [ -e "$end" ]; then end=$(readlink -f "$end")
  fi
  while :; do
    if [ -L "$way" ] && [ "$(newer_link_time "$way")" -gt "$(newer_link_time "$end")" ]; then
      echo yes
      return
    fi
    case $way in */*) way=${way%/*} ;; *) return 0 ;; esac
  done
}
