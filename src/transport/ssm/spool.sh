# shellcheck shell=sh
# What each Run Command does with the files of the shell that serve.sh runs. None exits with a user's
# status: on 194 the agent would reboot the host, and run the script again.

# Takes the folder's name. The agent sets no HOME.
ssm_enter() {
  [ -n "$HOME" ] || HOME=$(eval echo "~$(id -un)")
  export HOME
  if [ -w /run ]; then folder=/run/$1; else folder=$HOME/$1; fi
}

ssm_boot_id() {
  cat /proc/sys/kernel/random/boot_id 2>/dev/null
}

ssm_is_serving() {
  read -r pid <"$1/pid" && kill -0 "$pid" && [ "$(cat "$1/boot")" = "$(ssm_boot_id)" ]
} 2>/dev/null

ssm_close() {
  set -- "${1:-$folder}"
  if ssm_is_serving "$1"; then rm -f "$1/open"; else rm -rf "$1"; fi
}

# Takes serve.sh and the command that starts the shell, in base64.
ssm_start() {
  server=$(printf %s "$1" | base64 -d) && shell=$(printf %s "$2" | base64 -d) || exit
  # A step may still be running in the shell that this one replaces.
  for lost in "${folder%-*}"-*; do
    ssm_close "$lost"
    while ssm_is_serving "$lost"; do sleep 0.1; done
  done
  mkdir -m 700 "$folder" && cd "$folder" && : >open || exit
  ssm_boot_id >boot
  # In a session of its own, the agent does not take it for a part of this command. After `&`, every
  # step would ignore SIGINT.
  if setsid -f true; then
    setsid -f sh -c "$server" sh "$shell"
  else
    $(command -v setsid) sh -c "$server" sh "$shell" &
  fi </dev/null >/dev/null 2>&1
  until [ -s pid ]; do sleep 0.1; done
  echo started
}

# Takes its number, and its bytes in base64. After a reboot the agent may run a command again.
ssm_add_input() {
  ssm_is_serving "$folder" || return 0
  printf %s "$2" | base64 -d >"$folder/new.$1" && mv "$folder/new.$1" "$folder/in.$1" || exit
}

# Takes a stream, and the last of its chunks that landfall has.
ssm_forget() {
  number=$2 heard=''
  while [ -e "$1.$number" ]; do
    heard="$heard $1.$number"
    number=$((number - 1))
  done
  # shellcheck disable=SC2086
  rm -f $heard
}

# Reads that file into $chunk, if it is there and the page has room for it.
ssm_take() {
  [ -e "$1" ] && read -r chunk <"$1" || return
  if [ $((${#out} + ${#err} + ${#chunk})) -gt 23000 ]; then
    is_full=yes
    return 1
  fi
}

# Adds chunks to $out and $err by turns, since either stream may be waiting at a marker for the other.
ssm_fill_page() {
  size=$((${#out} + ${#err}))
  if ssm_take "out.$((out_count + 1))"; then out="$out $chunk" out_count=$((out_count + 1)); fi
  if ssm_take "err.$((err_count + 1))"; then err="$err $chunk" err_count=$((err_count + 1)); fi
  [ $((${#out} + ${#err})) = $size ] || ssm_fill_page
}

# Takes a pattern for the line that ends an answer. It waits 20 s for output, and 5 s for the rest of that.
ssm_await_answer() {
  started=$(date +%s)
  while ssm_fill_page && [ -z "$is_full" ] && [ ! -e ended ] && ssm_is_serving .; do
    if [ -n "$out$err" ]; then patience=5; else patience=20; fi
    [ $(($(date +%s) - started)) -lt $patience ] || return
    sleep 0.1
    if echo "$out $err" | tr ' ' '\n' | base64 -d | grep -Eq "$1"; then return; fi
  done
}

# Takes how many chunks of stdout and of stderr landfall has, and the pattern for ssm_await_answer.
ssm_print_page() {
  out_count=$1 err_count=$2 out='' err='' is_full='' state='last'
  if cd "$folder" 2>/dev/null; then
    : >asked
    ssm_forget out "$1"
    ssm_forget err "$2"
    ssm_await_answer "$3"
    if [ ! -e ended ] && ssm_is_serving .; then state='more'; fi
    ssm_fill_page
    [ -z "$is_full" ] || state='more'
  fi
  echo "landfall-page $state $out_count $err_count $out , $err whole"
}
