# shellcheck shell=sh disable=SC2154
# The first argument is the user, or empty for our own.

cron_prepare() {
  need crontab
  user=$1
  # Only root may name a user, even itself.
  [ -z "$user" ] || [ "$user" != "$(id -un)" ] || user=''
}

# Prints the crontab. Having none is no failure.
cron_read() {
  LC_ALL=C crontab ${user:+-u "$user"} -l 2>"$private/cron" && return
  IFS= read -r said <"$private/cron"
  case $said in *"no crontab"* | *"No such file"*) return 0 ;; esac
  fail "$said"
}

# Its first line says whose cron this is, since busybox's gives `%` no meaning; or that there is no
# such user.
cron_ask() {
  cron_prepare "$1"
  if [ -n "$user" ] && ! id "$user" >/dev/null 2>&1; then
    echo no user
    return
  fi
  case $(crontab --help 2>&1) in *BusyBox*) echo busybox ;; *) echo usual ;; esac
  cron_read
}

# Takes the crontab as it was read, and the new one.
cron_write() {
  cron_prepare "$1"
  now=$(cron_read && echo .) || return
  [ "$now" = "$2." ] || fail "the crontab has changed since it was read, so it is left as it is: apply again"
  printf %s "$3" | crontab ${user:+-u "$user"} -
}
