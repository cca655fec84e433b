# shellcheck shell=sh
# What each Run Command does with the files of the shell that serve.sh runs. None exits with a user's
# status: on 194 the agent would reboot the host, and run the script again.

# Takes the folder's name. The agent sets no HOME.
ssm_enter() {
  [ -n "$HOME" ] || HOME=$(eval echo "~$(id -un)")
  export HOME
  folder=$HOME/$1
}

ssm_boot_id() {
  cat /proc/sys/kernel/random/boot_id 2>/dev/null
}

# Takes serve.sh and the command that starts the shell, in base64.
ssm_start() {
  server=$(printf %s "$1" | base64 -d) && shell=$(printf %s "$2" | base64 -d) || exit
  mkdir -m 700 "$folder" && cd "$folder" && : >out && : >err || exit
  ssm_boot_id >boot
  # In a session of its own, the agent does not take it for a part of this command.
  $(command -v setsid) sh -c "$server" sh "$shell" </dev/null >/dev/null 2>&1 &
  echo $! >pid
  echo started
}

ssm_is_serving() {
  read -r pid <"$folder/pid" && kill -0 "$pid" && [ "$(cat "$folder/boot")" = "$(ssm_boot_id)" ]
} 2>/dev/null

# Takes its number, and its bytes in base64. After a reboot the agent may run a command again.
ssm_add_input() {
  ssm_is_serving || return 0
  printf %s "$2" | base64 -d >"$folder/new.$1" && mv "$folder/new.$1" "$folder/in.$1" || exit
}

# Sets $out_bytes and $err_bytes to how much there is that landfall lacks.
ssm_measure() {
  out_bytes=$(($(wc -c <out) - out_heard))
  err_bytes=$(($(wc -c <err) - err_heard))
  bytes=$((out_bytes + err_bytes))
}

# Takes a pattern for the line that ends an answer. It waits 20 s for output, and then 5 s for the rest.
ssm_await_answer() {
  ticks=200
  while [ $ticks -gt 0 ] && [ ! -e ended ] && ssm_is_serving; do
    ssm_measure
    [ "$bytes" -lt "$room" ] || return
    if [ "$bytes" -gt 0 ]; then
      if tail -n 1 out | grep -Eq "$1"; then return; fi
      [ $ticks -le 50 ] || ticks=50
    fi
    ticks=$((ticks - 1))
    sleep 0.1
  done
}

# Either stream may be waiting at a marker for the other, so each may have half.
ssm_share_room() {
  half=$((room / 2))
  if [ "$out_bytes" -lt $half ]; then
    err_bytes=$((room - out_bytes))
  elif [ "$err_bytes" -lt $half ]; then
    out_bytes=$((room - err_bytes))
  else
    out_bytes=$half err_bytes=$half
  fi
}

# Takes how much of stdout and of stderr landfall has, and the pattern for ssm_await_answer.
ssm_print_page() {
  out_heard=$1 err_heard=$2 room=17000
  cd "$folder" 2>/dev/null || { echo 'landfall-page last , whole'; return; }
  : >asked
  ssm_await_answer "$3"
  if [ -e ended ] || ! ssm_is_serving; then state='last'; else state='more'; fi
  ssm_measure
  if [ "$bytes" -gt $room ]; then
    state='more'
    ssm_share_room
  fi
  echo "landfall-page $state $(ssm_slice out "$out_heard" "$out_bytes") , $(ssm_slice err "$err_heard" "$err_bytes") whole"
}

ssm_slice() {
  tail -c "+$(($2 + 1))" "$1" | head -c "$3" | base64
}

ssm_close() {
  if ssm_is_serving; then : >"$folder/closed"; else rm -rf "$folder"; fi
}
