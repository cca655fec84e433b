# shellcheck shell=sh

# Takes the path and the device. Prints the path without links, and the device's other names.
mount_ask() {
  [ -r /proc/self/mountinfo ] || fail "the host lacks /proc/self/mountinfo, which this task needs"
  if [ -d "$1" ] && cd -P "$1"; then printf 'path %s\n' "$PWD"; else printf 'path %s\n' "$1"; fi
  device=$2
  case $2 in /*) ;; *=*) device=$(findfs "$2" 2>/dev/null) ;; *) return 0 ;; esac
  # shellcheck disable=SC3013
  if [ -b "$device" ]; then
    printf 'alias %s\n' "$(readlink -f "$device")"
    numbers=$(stat -L -c %t:%T "$device") && echo "alias $((0x${numbers%:*})):$((0x${numbers#*:}))"
  elif [ "$device" -ef "$1" ]; then
    echo bound yes
  elif [ -f "$device" ]; then
    losetup -j "$device" 2>/dev/null | sed 's/:.*//; s/^/alias /'
  fi
}

# These two take the device, the path, the type and the options.
mount_now() {
  need mount
  need_root "mount a file system"
  mkdir -p "$2" && mount -t "$3" -o "$4" "$1" "$2" || return
  # Under `nofail`, mount says nothing of a device that is missing.
  has mountpoint || return 0
  mountpoint -q "$2" || fail "$1 was not mounted: is it there?"
}

mount_again() {
  need_root "mount a file system"
  mount -o "remount,rw,$4" "$1" "$2"
}

mount_undo() {
  need_root "unmount a file system"
  umount "$1"
}

mount_tell_systemd() {
  if [ -d /run/systemd/system ] && has systemctl; then systemctl daemon-reload; fi
}
