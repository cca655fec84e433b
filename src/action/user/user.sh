# shellcheck shell=sh
# Where the shadow suite is missing, busybox's tools do what they can.

# Names the arguments of user_add and user_change. One that is empty is not set or not changed.
user_arguments() {
  name=$1 uid=$2 group=$3 groups=$4 shell=$5 home=$6 needs_home=$7 is_system=$8
}

user_add() {
  user_arguments "$@"
  need_root "add a user"
  # Both tools would try to make this group anew.
  if [ -z "$group" ] && grep -q "^$name:" /etc/group; then group=$name; fi
  set -- ${uid:+-u "$uid"} ${shell:+-s "$shell"}
  if has useradd || ! has adduser; then
    need useradd
    if [ -n "$needs_home" ]; then set -- "$@" -m; else set -- "$@" -M; fi
    # sshd may refuse the keys of a locked account, so it gets a password that nothing matches.
    useradd -p '*' "$@" ${group:+-g "$group"} ${groups:+-G "$groups"} ${home:+-d "$home"} ${is_system:+-r} "$name"
  else
    [ -n "$needs_home" ] || set -- "$@" -H
    adduser -D "$@" ${group:+-G "$group"} ${home:+-h "$home"} ${is_system:+-S} "$name" || return
    echo "$name:*" | chpasswd -e && user_join
  fi
}

user_join() (
  IFS=,
  set -f
  for other in $groups; do
    addgroup "$name" "$other" || exit
  done
)

user_change() {
  user_arguments "$@"
  need_root "change a user"
  if [ -z "$uid$group$shell$home" ] && ! has usermod && has addgroup; then
    user_join
    return
  fi
  need usermod
  usermod ${uid:+-u "$uid"} ${group:+-g "$group"} ${groups:+-a -G "$groups"} ${shell:+-s "$shell"} ${home:+-d "$home"} "$name" || return
  [ -z "$home" ] || [ -z "$needs_home" ] || user_make_folder "$name" "$home" 755
}

user_remove() {
  need_root "remove a user"
  case $1 in root | "$SUDO_USER") fail "$1 is root or the user that landfall logs in as, so it is not removed" ;; esac
  if has userdel || ! has deluser; then need userdel && userdel "$1"; else deluser "$1"; fi
}

# Takes a name and an id. Removing a user takes the group of that name along, unless others are in it.
user_restore_group() {
  if grep -q "^$1:" /etc/group; then :
  elif has groupadd; then groupadd -g "$2" "$1"
  else addgroup -g "$2" "$1"
  fi
}

# Takes the user, a folder and its mode. One that exists is left as it is.
user_make_folder() {
  [ -d "$2" ] || { mkdir -p "${2%/*}/" && mkdir -m "$3" "$2" && chown -h "$1:" "$2"; }
}

user_make_ssh_folder() {
  user_make_folder "$1" "${2%/*}" 755 && user_make_folder "$1" "$2" 700
}
