# shellcheck shell=sh disable=SC2154
# What every request needs. Descriptors: 3 and 4 are the channel's stdout and stderr, 9 its stdin.
exec 3>&1 4>&2 9<&0
lf_dir='' lf_tmp='' lf_relays='' lf_watcher='' lf_left=1 lf_stop=''
trap : PIPE
trap 'lf_stop=${lf_stop:-drain}' USR1
trap lf_stop=kill USR2
trap exit HUP TERM
trap lf_exit EXIT

lf_say() {
  echo "$lf_mark$*" >&2
  echo "$lf_mark$*"
}

# Starts a request of $1 operations. With $2, a watcher listens for a cancel meanwhile.
lf_begin() {
  lf_left=$1 lf_stop=''
  [ -z "$2" ] && return
  lf_watch <&9 >/dev/null 2>&1 3>&- 4>&- &
  lf_watcher=$!
}

# Ends an operation with status $1, and succeeds if the next one may start. The watcher is gone
# before the last marker, so it cannot swallow the next request.
lf_end() {
  lf_left=$((lf_left - 1))
  if [ "$1$lf_stop" = 0 ] && [ $lf_left -gt 0 ]; then
    lf_say end 0 more
    return 0
  fi
  if [ -n "$lf_watcher" ]; then
    kill -KILL "$lf_watcher"
    wait "$lf_watcher"
    lf_watcher=''
  fi 2>/dev/null
  lf_say end "$1" "${lf_stop:-last}" "$2"
  return 1
}

# Hands the output pipes to a drain, so that a daemon that holds them neither blocks nor dies.
lf_retire() {
  [ -n "$lf_relays" ] || return 0
  exec >&3 2>&4
  # shellcheck disable=SC2086
  { kill -KILL $lf_relays; wait $lf_relays; } 2>/dev/null
  (read -r _ && exec cat) <&5 >/dev/null 2>&1 3>&- 4>&- 9<&- &
  (read -r _ && exec cat) <&6 >/dev/null 2>&1 3>&- 4>&- 9<&- &
  exec 5<&- 6<&- 7>&-
  lf_relays=''
}

lf_exit() {
  trap '' HUP TERM
  lf_retire
  [ -z "$lf_dir$lf_tmp" ] || rm -rf ${lf_dir:+"$lf_dir"} ${lf_tmp:+"$lf_tmp"}
}

# Runs the loop $2 as user $1. Unless that loop leaves on request, with status 77, what it has not
# read could be half a file, which this shell must never evaluate.
lf_sudo() {
  lf_retire
  # sudo drops the agent's socket, which root can use.
  lf_agent=''
  [ "$1" != root ] || lf_agent=$SSH_AUTH_SOCK
  # The prompt is a marker, with its % doubled for sudo.
  sudo -H -S -p "${lf_mark%:}%:password$lf_nl" -u "$1" -- sh -c "${lf_agent:+export SSH_AUTH_SOCK=\"\$2\"; }$2" sh "${lf_mark%??}" ${lf_agent:+"$lf_agent"} 3>&- 4>&- 9<&-
  lf_status=$?
  if [ $lf_status != 77 ]; then
    echo "sudo ended with exit status $lf_status" >&2
    exit $lf_status
  fi
  lf_say ready
}
