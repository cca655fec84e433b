# shellcheck shell=sh
# The only text that a login shell parses, and that may be fish or tcsh: so it is one line, with
# no single quote, backslash or exclamation mark. A line that is cut short is never evaluated.
lf_mark=$1%:; lf_boot=up; command -v cloud-init >/dev/null && { [ -e /run/cloud-init/result.json ] || lf_boot=booting; }; echo "${lf_mark}hello $lf_boot"; echo "${lf_mark}hello" >&2; while IFS= read -r lf_line; do eval "$lf_line"; done
