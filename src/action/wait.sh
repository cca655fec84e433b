# shellcheck shell=sh disable=SC2154,SC2034
# wait_ask and wait_until take one of the other functions, with its arguments. Each try may take
# $patience seconds.

wait_be_patient() {
  patience=$1
  if has timeout; then limit="timeout $1"; fi
}

wait_ask() {
  wait_be_patient 1
  if "$@"; then echo ready; fi
}

# landfall stops it when the time is up. What a try complains of is shown once.
wait_until() {
  wait_be_patient 10
  shown=''
  until said=$("$@" 2>&1); do
    [ "$said" = "$shown" ] || printf '%s\n' "$said" >&2
    shown=$said
    sleep 0.25 2>/dev/null || sleep 1
  done
}

wait_path() {
  [ -e "$1" ]
}

wait_url() {
  if has curl; then
    status=$(curl_url "$1" --max-time "$patience" -o /dev/null -w '%{http_code}') && return
    # A body that is too long to read in time is an answer all the same.
    case $status in 2??) return 0 ;; *) return 1 ;; esac
  fi
  has wget || fail "the host lacks curl and wget, one of which this task needs"
  (fetch "$1" "$2" '' /dev/null)
}

# Takes the port, and the address if it is another host's.
wait_port() {
  if [ -n "$2" ]; then
    has bash || has nc || fail "the host lacks bash and nc, one of which this task needs"
    wait_connect "$2" "$1"
  else
    # It may listen on one address alone.
    wait_connect 127.0.0.1 "$1" ||
      grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
  fi
}

wait_connect() {
  # shellcheck disable=SC2016
  if has bash; then
    $limit bash -c ': <>"/dev/tcp/$1/$2"' bash "$1" "$2"
  else
    nc -w "$patience" "$1" "$2" </dev/null
  fi >/dev/null 2>&1
}
