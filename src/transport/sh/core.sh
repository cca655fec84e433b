# shellcheck shell=sh disable=SC2154,SC2034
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
# The drain outlives any terminal that sudo was given.
lf_retire() {
  [ -n "$lf_relays" ] || return 0
  exec >&3 2>&4
  # shellcheck disable=SC2086
  { kill -KILL $lf_relays; wait $lf_relays; } 2>/dev/null
  (trap '' HUP; read -r _ && exec cat) <&5 >/dev/null 2>&1 3>&- 4>&- 9<&- &
  (trap '' HUP; read -r _ && exec cat) <&6 >/dev/null 2>&1 3>&- 4>&- 9<&- &
  exec 5<&- 6<&- 7>&-
  lf_relays=''
}

lf_exit() {
  trap '' HUP TERM
  lf_retire
  [ -z "$lf_dir$lf_tmp" ] || rm -rf ${lf_dir:+"$lf_dir"} ${lf_tmp:+"$lf_tmp"}
}

# Runs the loop $2 as user $1, and with $3 on a terminal. Unless that loop leaves on request, with
# status 77, what it has not read could be half a file, which this shell must never evaluate.
lf_sudo() {
  lf_retire
  lf_user=$1
  lf_loop=$2
  lf_needs_terminal=$3
  lf_bare_mark=${lf_mark%??}
  # The prompt is a marker, with its % doubled for sudo.
  lf_prompt=${lf_mark%:}%:password$lf_nl
  lf_agent=''
  # sudo drops the agent's socket, which root can use.
  if [ "$lf_user" = root ] && [ -n "$SSH_AUTH_SOCK" ]; then
    lf_agent=$SSH_AUTH_SOCK
    lf_loop="SSH_AUTH_SOCK=\$2; export SSH_AUTH_SOCK; $lf_loop"
  fi
  # It is text, since script takes nothing else.
  # shellcheck disable=SC2016
  lf_call='sudo -H -S -p "$lf_prompt" -u "$lf_user" -- sh -c "$lf_loop" sh "$lf_bare_mark" "$lf_agent" <&9 >&3 2>&4 3>&- 4>&- 9<&-'
  if [ -n "$lf_needs_terminal" ]; then lf_on_terminal; else eval "$lf_call"; fi
  lf_status=$?
  if [ $lf_status != 77 ]; then
    echo "sudo ended with exit status $lf_status" >&2
    exit $lf_status
  fi
  if lf_is_spoilt; then lf_say spoilt; else lf_say ready; fi
}

# For `requiretty`. Nothing passes through the terminal, which would alter it.
lf_on_terminal() (
  export lf_prompt lf_user lf_loop lf_bare_mark lf_agent SHELL=/bin/sh
  exec script -qec "$lf_call" /dev/null </dev/null >/dev/null
)

# A sudo that logs or relays the channel leaves it non-blocking, which a shell cannot undo.
lf_is_spoilt() {
  for lf_fd in 3 4 9; do
    [ -r "/proc/$$/fdinfo/$lf_fd" ] || continue
    while read -r lf_key lf_value; do
      [ "$lf_key" = flags: ] && [ $((lf_value & 04000)) != 0 ] && return 0
    done <"/proc/$$/fdinfo/$lf_fd"
  done
  return 1
}
