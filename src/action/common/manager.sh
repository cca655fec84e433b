# shellcheck shell=sh disable=SC2034
# Which package manager a host has.

# Sets $manager. A system may have another's tools too, so its own come first.
find_manager() {
  ID='' ID_LIKE='' VERSION_CODENAME='' UBUNTU_CODENAME=''
  # shellcheck disable=SC1091
  [ ! -r /etc/os-release ] || . /etc/os-release
  case " $ID $ID_LIKE " in
    *suse*) own=zypper ;;
    *" fedora "* | *" rhel "*) own='dnf yum' ;;
    *" alpine "*) own=apk ;;
    *" arch "*) own=pacman ;;
    *) own='' ;;
  esac
  for manager in $own apt-get dnf yum zypper apk pacman; do
    has "$manager" || continue
    manager=${manager%-get}
    return
  done
  fail "the host has none of apt-get, dnf, yum, zypper, apk and pacman"
}
