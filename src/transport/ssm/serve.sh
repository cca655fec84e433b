# shellcheck shell=sh
# Runs the command $1 on the files of this folder, for as long as the file `open` is there. Without
# that its stdin ends, which the shell takes for a lost connection.
echo $$ >pid

# Prints in.1, in.2 and so on, until landfall has not asked for output in five minutes.
feed() {
  next=1 ticks=0
  while [ -e open ] && [ $ticks -lt 3000 ]; do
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
  rm -f open
}

# Makes the files $1.1, $1.2 and so on of a stream. In base64, a step that prints one prints no marker.
# It waits while 32 are unread, as a socket would, and a chunk that cannot be kept ends the shell.
collect() {
  next=1
  while chunk=$(dd bs=4200 count=1 2>/dev/null | base64 | tr -d '\n') && [ -n "$chunk" ]; do
    echo "$chunk" >"$1.new" || break
    mv "$1.new" "$1.$next" || break
    next=$((next + 1))
    while [ -e "$1.$((next - 32))" ] && [ -e open ]; do sleep 0.1; done
  done
  [ -z "$chunk" ] || rm -f open
}

feed | {
  { (cd "$HOME" && eval "$1") 2>&1 >&3 3>&- | collect err; } 3>&1 | collect out
  : >ended
}
rm -rf "$PWD"
