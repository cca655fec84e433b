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

# Sets $out and $err to how much is there beyond $1 and $2.
ssm_measure() {
  out=$(($(wc -c <out) - $1)) err=$(($(wc -c <err) - $2))
}

# Takes how much of stdout and stderr landfall has, and a pattern for the line that ends an answer.
# It waits up to 20 s for output, and then up to 5 s for the rest of that.
ssm_print_page() {
  cd "$folder" 2>/dev/null || { echo 'landfall-page last , whole'; return; }
  : >asked
  room=17000 ticks=200 state=more
  while [ $ticks -gt 0 ]; do
    if [ -e ended ] || ! ssm_is_serving; then state=last; fi
    ssm_measure "$1" "$2"
    if [ $state = last ] || [ $((out + err)) -ge $room ]; then break; fi
    if [ $((out + err)) -gt 0 ]; then
      if tail -n 1 out | grep -Eq "$3"; then ssm_measure "$1" "$2"; break; fi
      [ $ticks -le 50 ] || ticks=50
    fi
    ticks=$((ticks - 1))
    sleep 0.1
  done
  [ $((out + err)) -le $room ] || state=more
  # stdout may be waiting for a marker on stderr, so that gets at least half of the room.
  [ $((out + err)) -le $room ] || [ $err -le $((room / 2)) ] || err=$((room - (out < room / 2 ? out : room / 2)))
  [ $((out + err)) -le $room ] || out=$((room - err))
  echo "landfall-page $state $(ssm_slice out "$1" $out) , $(ssm_slice err "$2" $err) whole"
}

ssm_slice() {
  tail -c "+$(($2 + 1))" "$1" | head -c "$3" | base64
}

ssm_close() {
  if ssm_is_serving; then : >"$folder/closed"; else rm -rf "$folder"; fi
}
