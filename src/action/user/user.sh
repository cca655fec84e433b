# shellcheck shell=sh
# user_add and user_change take the name, uid, group, groups, shell and home, and whether to make
# that home. Where the shadow suite is missing, busybox's tools do what they can.

# With $8, it is a system account.
user_add() {
  need_root "add a user"
  group=$3
  # Both tools would try to make this group anew.
  if [ -z "$group" ] && grep -q "^$1:" /etc/group; then group=$1; fi
  if has useradd || ! has adduser; then
    need useradd
    if [ -n "$7" ]; then home=-m; else home=-M; fi
    # sshd may refuse the keys of a locked account, so it gets a password that nothing matches.
    useradd -p '*' $home ${2:+-u "$2"} ${group:+-g "$group"} ${4:+-G "$4"} ${5:+-s "$5"} ${6:+-d "$6"} ${8:+-r} "$1"
  else
    if [ -n "$7" ]; then home=''; else home=-H; fi
    adduser -D $home ${2:+-u "$2"} ${group:+-G "$group"} ${5:+-s "$5"} ${6:+-h "$6"} ${8:+-S} "$1" || return
    echo "$1:*" | chpasswd -e && user_join "$1" "$4"
  fi
}

user_join() (
  IFS=,
  set -f
  for group in $2; do
    addgroup "$1" "$group" || exit
  done
)

user_change() {
  need_root "change a user"
  if [ -z "$2$3$5$6" ] && ! has usermod && has addgroup; then
    user_join "$1" "$4"
    return
  fi
  need usermod
  usermod ${2:+-u "$2"} ${3:+-g "$3"} ${4:+-a -G "$4"} ${5:+-s "$5"} ${6:+-d "$6"} "$1" || return
  [ -z "$6" ] || [ -z "$7" ] || user_make_folder "$1" "$6" 755
}

user_remove() {
  need_root "remove a user"
  case $1 in root | "$SUDO_USER") fail "$1 is root or the user that landfall logs in as, so it is not removed" ;; esac
  if has userdel || ! has deluser; then need userdel && userdel "$1"; else deluser "$1"; fi
}

# Takes the user, a folder and its mode. One that exists is left as it is.
user_make_folder() {
  [ -d "$2" ] || { mkdir -p "${2%/*}/" && mkdir -m "$3" "$2" && chown -h "$1:" "$2"; }
}

user_make_ssh_folder() {
  user_make_folder "$1" "${2%/*}" 755 && user_make_folder "$1" "$2" 700
}
