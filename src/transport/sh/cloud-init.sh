# shellcheck shell=sh
# Waits for cloud-init, unless it is installed but takes no part in this boot.
case $(cloud-init status 2>/dev/null) in
  *disabled* | *"status: done"*) exit 0 ;;
  *"not run"* | *"not started"*) [ -d /run/cloud-init ] || exit 0 ;;
esac
said=$(cloud-init status --wait 2>/dev/null)

# Up to 22.4 that returns at an early stage's error, while the last stage is yet to end.
has_stages_left() {
  if [ -d /run/systemd/system ] && jobs=$(systemctl list-jobs 2>/dev/null); then
    case $jobs in *cloud-*) return 0 ;; *) return 1 ;; esac
  fi
  case $said in *error*) [ -d /run/cloud-init ] ;; *) return 1 ;; esac
}
while [ ! -e /run/cloud-init/result.json ] && has_stages_left; do sleep 1; done
exit 0
