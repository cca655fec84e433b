# shellcheck shell=sh disable=SC2154
# Runs the queries of a survey, each in a subshell whose errors go to the file $lf_said.
lf_said=${0%/*}/said

# Ends a query's output, and adds its status and, if it failed, its last words.
lf_reply() {
  set -- $?
  printf '\n%s\n%s\n' "$lf_fence" "$1"
  [ "$1" = 0 ] || [ ! -s "$lf_said" ] || tail -n 15 "$lf_said"
  printf '\n%s\n' "$lf_fence"
}

# Takes a user's script, and the words that run it.
lf_script() {
  printf '%s\n' "$1" >"$lf_said.sh" || exit
  shift
  exec "$@" "$lf_said.sh" >&2
}
