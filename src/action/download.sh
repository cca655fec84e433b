# shellcheck shell=sh disable=SC2154

# Takes the first three arguments of fetch, and then those of set_attributes.
download() {
  to=$4
  [ ! -L "$to" ] || to=$(readlink -f "$to") || return
  lf_make_folders "${to%/*}" "$5" || return
  make_scratch "${to%/*}/"
  fetch "$1" "$2" "$3" "$scratch/new"
  set_attributes "$scratch/new" "$5" "$6" && mv -f "$scratch/new" "$to"
}
