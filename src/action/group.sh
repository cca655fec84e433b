# shellcheck shell=sh
# Each takes the name and the id. The tools of the second kind are busybox's.

# With $3, it is a system group.
group_add() {
  need_root "add a group"
  if has groupadd || ! has addgroup; then
    need groupadd
    groupadd ${2:+-g "$2"} ${3:+-r} "$1"
  else
    addgroup ${2:+-g "$2"} ${3:+-S} "$1"
  fi
}

group_change() {
  need_root "change a group"
  need groupmod
  groupmod -g "$2" "$1"
}

group_remove() {
  need_root "remove a group"
  if has groupdel || ! has delgroup; then need groupdel && groupdel "$1"; else delgroup "$1"; fi
}

# Prints the id of each local user's primary group.
group_ask_primary() {
  cut -d : -f 4 /etc/passwd
}
