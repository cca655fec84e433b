# shellcheck shell=sh
# The first five arguments are the destination, the URL, its user and password, and the ref.

# While a checkout is under way, this ref names the commit that it is going to.
moving=refs/landfall/moving

git_prepare() {
  need git
  # git needs a folder to start in, and the login folder may be closed to a become_user.
  case $1 in /*) [ -x . ] || cd / || exit ;; esac
  export GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 LANDFALL_GIT_USER="$3" LANDFALL_GIT_PASSWORD="$4"
}

# git, with the login from its environment.
git_online() {
  # shellcheck disable=SC2016
  helper='!f() { printf "username=%s\npassword=%s\n" "$LANDFALL_GIT_USER" "$LANDFALL_GIT_PASSWORD"; }; f'
  [ -z "$LANDFALL_GIT_USER$LANDFALL_GIT_PASSWORD" ] || set -- -c credential.helper= -c "credential.helper=$helper" "$@"
  git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=60 "$@"
}

# With $6, the repository itself is not asked.
git_ask() {
  git_prepare "$@"
  if [ -e "$1/.git" ]; then
    git -C "$1" rev-parse --git-dir >/dev/null || return
    head=$(git -C "$1" rev-parse -q --verify HEAD) && git_describe "$1" "$head"
    ! git -C "$1" show-ref -q --verify $moving || echo unfinished yes
    # An id may be that of an annotated tag.
    commit=$(git -C "$1" rev-parse -q --verify "$5^{commit}" 2>/dev/null) && echo "known $commit"
  elif has_content "$1" || { [ -e "$1" ] && [ ! -d "$1" ]; }; then
    echo occupied yes
  fi
  [ -n "$6" ] || git_online ls-remote -- "$2" "$5" "$5^{}"
}

git_describe() {
  echo "head $2"
  printf 'origin %s\n' "$(git -C "$1" config remote.origin.url)"
  edits=$(git -C "$1" status --porcelain --untracked-files=no) || exit
  commits=$(git -C "$1" rev-list -n 1 HEAD --not --remotes --tags --glob='refs/landfall/*') || exit
  [ -z "$edits" ] || echo edits yes
  [ -z "$commits" ] || echo commits yes
}

# $6 is the commit. HEAD is left detached, so that no local branch ever moves.
git_check_out() {
  git_prepare "$@"
  [ -e "$1/.git" ] || git init -q "$1" || return
  cd "$1" || return
  git config remote.origin.url "$2" &&
    git config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*' &&
    git_online fetch -q --force --tags origin || return
  git cat-file -e "$6^{commit}" 2>/dev/null || git_online fetch -q origin "$5" || return
  if git show-ref -q --verify $moving && ! git_finish_move; then
    git reset -q
    fail "an earlier checkout was cut short, and git will not finish it: move away the files that it names"
  fi
  before=$(git status --porcelain --untracked-files=all) || return
  git update-ref $moving "$6^{commit}" && git_move && return
  # Git may have refused before it touched anything.
  [ "$(git status --porcelain --untracked-files=all)" != "$before" ] || git update-ref -d $moving
  return 1
}

git_move() {
  git checkout -q --detach --no-overwrite-ignore $moving -- || return
  # By this a commit is known not to be local, even after its branch has been rewritten.
  git update-ref refs/landfall/deployed HEAD && git update-ref -d $moving
}

# Tells git of the files that an interrupted checkout has written, and drops one that it had only
# begun. Git then still refuses any that is of neither commit.
git_finish_move() {
  # shellcheck disable=SC2016
  git diff-index --cached --diff-filter=a --name-only -z $moving | xargs -0 sh -c '
    for path; do
      if [ -L "$path" ] || { [ -f "$path" ] && [ -s "$path" ]; }; then printf "%s\0" "$path"
      elif [ -f "$path" ] && [ "$(readlink -f "./$path")" = "$(pwd -P)/$path" ]; then rm -f "./$path"
      fi
    done' sh | git update-index --add --replace -z --stdin && git_move
}
