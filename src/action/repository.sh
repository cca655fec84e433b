# shellcheck shell=sh disable=SC2154

repository_ask() {
  find_manager
  echo "manager $manager"
  release=${UBUNTU_CODENAME:-$VERSION_CODENAME}
  [ -z "$release" ] || echo "release $release"
}

# The key's file is what says that this has been done, so it must not stay after a failure.
repository_import() {
  rpm --import "$1" && return
  rm -f "$1"
  return 1
}
