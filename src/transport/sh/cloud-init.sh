# shellcheck shell=sh
# Waits for cloud-init, unless it is installed but takes no part in this boot.
case $(cloud-init status 2>/dev/null) in
  *disabled* | *"status: done"*) exit 0 ;;
  *"not run"* | *"not started"*) [ -d /run/cloud-init ] || exit 0 ;;
esac
cloud-init status --wait >/dev/null 2>&1
exit 0
