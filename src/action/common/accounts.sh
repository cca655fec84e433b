# shellcheck shell=sh
# Looks up users and groups. Each function takes names or ids, and prints their entries.

look_up() {
  database=$1
  shift
  if has getent; then getent "$database" "$@" || [ $? = 2 ]; else cat "/etc/$database"; fi
}

look_up_users() {
  look_up passwd "$@"
}

look_up_groups() {
  look_up group "$@"
}
