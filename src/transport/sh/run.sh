# shellcheck shell=sh disable=SC2154,SC2034
# Runs commands. Their output passes through a pair of pipes that is reused until a command leaves
# something running, since new ones for each would double the processes that a step costs.
#
# Descriptors 5 and 6 read the output pipes. 7 writes to the pipe `held`, which only commands hold
# open, as their 8. In $lf_dir, 0 is the launcher and 1, 2, ... are its scripts; `pid` is the running
# command, `item` the item that it has reached, and `doomed` what the watcher has told to stop.
lf_setsid='' lf_pipes=0
command -v setsid >/dev/null && lf_setsid=setsid

# A private folder, in memory where the host allows.
lf_scratch() {
  [ -d "$lf_dir" ] && return
  for lf_base in "$lf_script_dir" /dev/shm "$TMPDIR" /tmp "$PWD"; do
    case $lf_base in '') continue ;; /*) ;; *) lf_base=$PWD/$lf_base ;; esac
    lf_dir=$lf_base/$lf_name
    if [ -w "$lf_base" ] && mkdir -m 700 "$lf_dir" 2>/dev/null; then
      lf_await_doomed 2>/dev/null
      return 0
    fi
  done
  lf_dir=''
  echo "landfall: cannot make a folder in /dev/shm, /tmp or the login folder: is mkdir missing?" >&2
  return 126
}

# A command whose connection has gone has a moment to end, and must not meet its own rerun.
lf_await_doomed() {
  for lf_list in "$lf_base"/.landfall-*/doomed; do
    # shellcheck disable=SC3067
    if [ ! -f "$lf_list" ] || [ ! -O "$lf_list" ]; then continue; fi
    read -r lf_doomed <"$lf_list"
    for _ in 1 2 3; do
      for lf_one in $lf_doomed; do
        kill -0 "$lf_one" && sleep 1 && break
      done
    done
  done
}

lf_relay() {
  cat <&5 >&3 2>/dev/null &
  lf_relays=$!
  cat <&6 >&4 2>/dev/null &
  lf_relays="$lf_relays $!"
}

# Makes the pipes, if there are none. Opening each as 8 first keeps the other opens from blocking.
lf_prepare() {
  lf_scratch || return
  [ -n "$lf_relays" ] && [ -p "$lf_pipe.held" ] && return
  lf_retire
  lf_pipes=$((lf_pipes + 1))
  lf_pipe=$lf_dir/$lf_pipes
  command -v cat >/dev/null || cat || return
  mkfifo "$lf_pipe.out" "$lf_pipe.err" "$lf_pipe.held" || return
  # shellcheck disable=SC2094
  exec 8<>"$lf_pipe.out" 5<"$lf_pipe.out" >"$lf_pipe.out" 8<>"$lf_pipe.err" 6<"$lf_pipe.err" 2>"$lf_pipe.err" 8<>"$lf_pipe.held" 7>"$lf_pipe.held" 8<&-
  lf_relay
}

# Takes the printf formats of a launcher and of the scripts that it runs.
lf_run() {
  lf_prepare || { lf_end 126; return; }
  lf_count=0
  for lf_text; do
    # shellcheck disable=SC2059
    printf "$lf_text" >"$lf_dir/$lf_count" || { lf_end 126; return; }
    lf_count=$((lf_count + 1))
  done
  : >"$lf_dir/item"
  $lf_setsid sh "$lf_dir/0" </dev/null 3>&- 4>&- 5<&- 6<&- 7>&- 8<"$lf_pipe.held" 9<&-
  lf_status=$? lf_pid='' lf_item=''
  {
    read -r lf_pid <"$lf_dir/pid"
    read -r lf_item <"$lf_dir/item"
    true >"$lf_dir/pid"
    if [ "$lf_stop" = kill ]; then
      # The watcher ends with the command, perhaps before it has reached all that the command started.
      read -r lf_doomed <"$lf_dir/doomed" && for lf_one in $lf_doomed; do
        # shellcheck disable=SC2086
        kill -0 "$lf_one" && sleep 1 && { kill -KILL $lf_doomed; break; }
      done
      true >"$lf_dir/doomed"
    elif kill -0 "-$lf_pid" || echo >&7; then
      # Its process group lives on, or something still holds the pipe, or else the write would fail.
      lf_stop=lingers
    fi
    # A command may have killed the relays by name.
    # shellcheck disable=SC2086
    kill -0 $lf_relays || { kill -KILL $lf_relays; lf_relay; }
  } 2>/dev/null
  lf_end $lf_status "$lf_item"
}

# One `#` asks to start nothing more. Two, or the end of the connection, also stop the command.
lf_watch() {
  while read -r lf_line && [ "$lf_line" = '#' ]; do kill -USR1 $$; done
  while kill -USR2 $$; do
    if read -r lf_pid <"$lf_dir/pid"; then
      [ -n "$lf_setsid" ] && lf_pid=-$lf_pid || lf_pid=$(lf_family "$lf_pid")
      # shellcheck disable=SC2086
      echo $lf_pid >"$lf_dir/doomed"
      # shellcheck disable=SC2086
      kill -TERM $lf_pid && sleep 2 && kill -KILL $lf_pid
    fi
    sleep 1
  done
}

# Without setsid there is no process group, so descendants are found with ps.
lf_family() {
  echo "$1"
  ps -A -o pid= -o ppid= | while read -r lf_child lf_parent; do
    [ "$lf_parent" != "$1" ] || lf_family "$lf_child"
  done
}
