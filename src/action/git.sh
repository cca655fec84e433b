# shellcheck shell=sh
# The first five arguments are the destination, the URL, its user and password, and the ref.

git_prepare() {
  need git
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
  [ -z "$edits" ] || echo local edits
  [ -z "$commits" ] || echo local commits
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
  git checkout -q --detach --no-overwrite-ignore "$6" -- || return
  # By this a commit is known not to be local, even after its branch has been rewritten.
  git update-ref refs/landfall/deployed HEAD
}
