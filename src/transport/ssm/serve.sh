# shellcheck shell=sh
# Runs the command $1 with the files in.1, in.2 and so on as its stdin. That ends when landfall says
# so, or has not asked for output in five minutes, and the shell takes it for a lost connection.
feed() {
  next=1 ticks=0
  while [ ! -e closed ] && [ $ticks -lt 3000 ]; do
    if [ -e "in.$next" ]; then
      cat "in.$next"
      rm "in.$next"
      next=$((next + 1)) ticks=0
    elif [ -e asked ]; then
      rm asked
      ticks=0
    else
      sleep 0.1
      ticks=$((ticks + 1))
    fi
  done
}

feed | { (cd "$HOME" && eval "$1") >>out 2>>err; : >ended; }
rm -rf "$PWD"
